"""The one place that chooses between rows in memory and rows on Dask. It does not import Dask."""

import inspect
import pkgutil
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

from boostcore.batches.arguments import is_lazy_type
from boostcore.batches.methods import by_batch
from boostcore.data.readers.containers import is_dask, is_dask_type

_Function = TypeVar("_Function", bound=Callable[..., Any])


def on_dask(target: str) -> Callable[[_Function], _Function]:
    """Send the calls whose argument `X` is a Dask collection to another function.

    `target` is "module:function" within this package. That function gets the same arguments, and
    is imported only when it is needed.
    """

    def decorate(in_memory: _Function) -> _Function:
        position = list(inspect.signature(in_memory).parameters).index("X")

        @wraps(in_memory)
        def dispatch(*arguments: Any, **keywords: Any) -> Any:
            X = arguments[position] if position < len(arguments) else keywords.get("X")
            function = _import(target) if is_dask(X) else in_memory
            return function(*arguments, **keywords)

        return cast(_Function, dispatch)

    return decorate


def by_partition(method: _Function) -> _Function:
    """Make a method that predicts row by row return a lazy collection for a Dask `X`.

    For other lazy tables, it does what `by_batch` does.
    """
    by_batch_method = by_batch(method)

    @wraps(method)
    def dispatch(self: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        # The usual call comes first and forwards nothing, since one row takes a microsecond.
        if not (arguments or options) and _is_in_memory(X.__class__):
            return method(self, X)
        if not is_dask(X):
            return by_batch_method(self, X, *arguments, **options)
        named = inspect.signature(method).bind(self, X, *arguments, **options).arguments
        del named["self"]
        return _import("lazy:predict_lazily")(self, method.__name__, **named)

    return cast(_Function, dispatch)


@cache
def _is_in_memory(container: type) -> bool:
    return not (is_dask_type(container) or is_lazy_type(container))


def _import(target: str) -> Callable[..., Any]:
    try:
        return pkgutil.resolve_name(f"boostcore.distributed.{target}")
    except ModuleNotFoundError as error:
        raise ImportError(
            f"Dask collections need the module {error.name!r}: pip install 'boostcore[dask]'."
        ) from error
