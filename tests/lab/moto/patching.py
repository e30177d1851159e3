"""Helpers for changing moto's classes and for walking its backends."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

Function = Callable[..., Any]


def around(owner: Any, name: str) -> Callable[[Function], Function]:
    """Replaces a method with the decorated function, which gets the original as its first argument."""

    def decorate(wrapper: Function) -> Function:
        original = getattr(owner, name)

        def method(*args: Any, **kwargs: Any) -> Any:
            return wrapper(original, *args, **kwargs)

        setattr(owner, name, method)
        return wrapper

    return decorate


def backends(service: str) -> Iterator[Any]:
    """Yields the backends of a service that have been used, without loading or creating any."""
    module = sys.modules.get(f"moto.{service}.models")
    if module is not None:
        for account in getattr(module, f"{service}_backends").values():
            yield from dict.values(account)
