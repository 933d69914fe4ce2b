"""Markdown: `document.py` walks the blocks, and the files beside it read and write a line."""
