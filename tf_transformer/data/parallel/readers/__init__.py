"""From rows to pairs: a reader for each corpus format. `choice.py` picks one for a file."""
