"""What a run stores: settings, checkpoints, and the fingerprint that lets it resume."""
