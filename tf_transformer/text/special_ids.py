"""The ids that every tokeniser reserves. Keras masks id 0."""

PAD_ID = 0
UNKNOWN_ID = 1
START_ID = 2
END_ID = 3
BYTES_AND_SPECIALS = 256 + 4 + 3  # the last three escape U+2581 and stand for a space
