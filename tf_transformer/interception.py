"""Lets a tool step into the calls of our layers, wherever a user's model has put them."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any, TypeVar, cast

# Takes a layer, its own `call`, and all arguments by name. Returns what the layer then returns.
Interceptor = Callable[[Any, Callable[..., Any], dict[str, Any]], Any]
_Call = TypeVar("_Call", bound=Callable[..., Any])
_INTERCEPTOR: ContextVar[Interceptor | None] = ContextVar("interceptor", default=None)


def interceptable(call: _Call) -> _Call:
    """Marks a layer's `call`. Outside `intercepted` it changes nothing."""
    signature = inspect.signature(call)

    @wraps(call)
    def wrapper(layer: Any, *args: Any, **kwargs: Any) -> Any:
        interceptor = _INTERCEPTOR.get()
        if interceptor is None:
            return call(layer, *args, **kwargs)
        bound = signature.bind(layer, *args, **kwargs)
        bound.apply_defaults()
        del bound.arguments["self"]
        return interceptor(layer, partial(call, layer), bound.arguments)

    return cast(_Call, wrapper)


@contextmanager
def intercepted(interceptor: Interceptor | None) -> Iterator[None]:
    """Within this block, every marked `call` of this thread goes to the interceptor, if any."""
    token = _INTERCEPTOR.set(interceptor)
    try:
        yield
    finally:
        _INTERCEPTOR.reset(token)
