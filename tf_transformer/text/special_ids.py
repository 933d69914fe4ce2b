"""The ids that every tokeniser reserves. Keras masks id 0."""

PAD_ID = 0
UNKNOWN_ID = 1
START_ID = 2
END_ID = 3
BYTES_AND_SPECIALS = 256 + 4 + 3  # the last three escape U+2581 and stand for a space

# A placeholder holds the place of what a model must copy, such as a number or an address. Each is
# a control character, which our tokenisers spell as one byte, so every vocabulary has them already.
NUMBER_PLACEHOLDERS = "\x01\x02\x03\x04\x05\x06\x07\x08"
NAME_PLACEHOLDERS = "\x0e\x0f\x10\x11\x12\x13\x14\x15"
PLACEHOLDERS = NUMBER_PLACEHOLDERS + NAME_PLACEHOLDERS
PLACEHOLDER_IDS = [END_ID + 1 + ord(character) for character in PLACEHOLDERS]
