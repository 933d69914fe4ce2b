"""From bytes to rows: a reader for each file format. `reading.py` says what a reader is."""
