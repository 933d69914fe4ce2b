"""A generated Chinese→English corpus, for trying the whole pipeline without a download."""
