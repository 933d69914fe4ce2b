"""The server: one batching core, and a file for each protocol. `serve` is the public part."""

__all__: list[str] = []
