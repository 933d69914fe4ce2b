"""gettext catalogues: `document.py` fills in the entries, by the rules in the files beside it."""
