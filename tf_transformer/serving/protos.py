"""The protocol buffers of TensorFlow and TensorFlow Serving, imported without TensorFlow itself.

They are plain generated modules. But they lie inside the `tensorflow` package, whose `__init__`
takes seconds and hundreds of megabytes.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec, module_from_spec


@contextmanager
def _without_running(package: str) -> Iterator[None]:
    """Lets a package's modules be imported without its `__init__`, and then forgets them.

    So a later import of the package is an ordinary one. No other thread may import it meanwhile.
    """
    if package in sys.modules or (spec := find_spec(package)) is None:
        yield
        return
    sys.modules[package] = module_from_spec(spec)
    try:
        yield
    finally:
        for name in list(sys.modules):
            if name.partition(".")[0] == package:
                del sys.modules[name]


with _without_running("tensorflow"):
    from tensorflow.core.framework import types_pb2
    from tensorflow.core.protobuf import saved_model_pb2
    from tensorflow_serving.apis import get_model_metadata_pb2, get_model_status_pb2, predict_pb2

__all__ = ["get_model_metadata_pb2", "get_model_status_pb2", "predict_pb2", "saved_model_pb2"]

# The types that our signatures have: the number of each, and its field in a `TensorProto`.
DTYPES = {
    "string": (types_pb2.DT_STRING, "string_val"),
    "bool": (types_pb2.DT_BOOL, "bool_val"),
    "int32": (types_pb2.DT_INT32, "int_val"),
    "int64": (types_pb2.DT_INT64, "int64_val"),
    "float32": (types_pb2.DT_FLOAT, "float_val"),
}
