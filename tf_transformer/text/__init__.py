"""Text to tokens and back."""

__all__: list[str] = []
