"""Makes translators to ship. `__main__.py` has the command."""
