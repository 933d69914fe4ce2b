"""Running text, for pretraining."""
