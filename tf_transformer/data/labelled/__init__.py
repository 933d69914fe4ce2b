"""Labelled data, for fine-tuning on a task."""
