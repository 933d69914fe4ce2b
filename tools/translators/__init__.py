"""Makes the shipped translators. `__main__.py` has the command."""
