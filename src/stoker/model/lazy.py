"""An attribute that is worked out when it is first read."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class lazy(Generic[T]):
    """On Python 3.11 `cached_property` has one lock for all instances, so one slow request would hold up the others."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, _: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]  # Only introspection asks the class.
        value: T = instance.__dict__.setdefault(self._compute.__name__, self._compute(instance))
        return value
