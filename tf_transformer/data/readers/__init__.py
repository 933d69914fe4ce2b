"""One reader for each way of storing a corpus. `seam.py` says what a reader is."""
