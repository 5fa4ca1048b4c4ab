"""Decorators that let a public method take lazy tables."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from boostcore.batches.arguments import is_lazy_type, open_rows, read_rows
from boostcore.batches.predictions import predict_in_batches

_Function = TypeVar("_Function", bound=Callable[..., Any])


def by_batch(method: _Function) -> _Function:
    """Make a method that treats each row alone run batch by batch."""

    @wraps(method)
    def dispatch(self: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        if not has_lazy(X, options):
            return method(self, X, *arguments, **options)
        return call_by_batch(method, self, X, *arguments, **options)

    return cast(_Function, dispatch)


def has_lazy(X: Any, options: dict[str, Any]) -> bool:
    """Tell whether the table of a prediction, or a keyword such as `offset`, is lazy."""
    if is_lazy_type(X.__class__):
        return True
    return bool(options) and any(is_lazy_type(one.__class__) for one in options.values())


def call_by_batch(method: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    given = _by_name(method, arguments, options)
    return predict_in_batches(given.pop("self"), method, given)


def reads_whole(function: _Function) -> _Function:
    """Give a function that needs all rows at once its lazy arguments in memory."""
    return _reading(function, read_rows)


def reads_vectors(function: _Function) -> _Function:
    """Read a function's lazy y and weights. It may pass X only to methods that go `by_batch`."""
    return _reading(function, open_rows)


def _reading(function: _Function, read: Callable[..., dict[str, Any]]) -> _Function:
    @wraps(function)
    def dispatch(*arguments: Any, **options: Any) -> Any:
        if not any(is_lazy_type(one.__class__) for one in (*arguments, *options.values())):
            return function(*arguments, **options)
        given = _by_name(function, arguments, options)
        # X_test and the arguments that end as it does are a set of rows of their own.
        suffixes = sorted((name[1:] for name in given if name.startswith("X")), reverse=True)
        opened: dict[str, Any] = {}
        for suffix in suffixes:
            names = [name for name in given if name.endswith(suffix)]
            own = read({name.removesuffix(suffix): given.pop(name) for name in names}, suffix)
            opened |= {name + suffix: one for name, one in own.items()}
        return function(**given, **opened)

    return cast(_Function, dispatch)


def _by_name(
    function: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]
) -> dict[str, Any]:
    signature = inspect.signature(function)
    signature.bind(*arguments, **options)  # Refuses a call that the function would.
    return dict(zip(signature.parameters, arguments, strict=False)) | options
