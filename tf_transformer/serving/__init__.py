"""An HTTP server with TensorFlow Serving's REST API. The `serve` command is the public part."""

__all__: list[str] = []
