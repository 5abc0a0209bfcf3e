"""Large lists and maps that many resources pass on. Each is kept once, and never changed."""

from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

T = TypeVar("T")

LARGE = 1024
"""From this many characters on, a text, a list or a map is stored once for all the records that have it."""

_MOST_RESULTS = 16


def _refuse(*_: object, **__: object) -> NoReturn:
    raise TypeError("many resources share this value, so only a copy of it can be changed")


class SharedList(list[Any]):
    """It holds no secret. So whatever would only copy it, to take the marks off secrets, passes it on as it is.

    Only holders are given one. Any other resource type gets plain lists and maps.
    """

    __setitem__ = __delitem__ = __iadd__ = __imul__ = append = extend = insert = _refuse
    pop = remove = clear = sort = reverse = _refuse

    def __reduce__(self) -> tuple[type, tuple[object]]:
        return list, (self.copy(),)


class SharedMap(dict[str, Any]):
    """Likewise."""

    __setitem__ = __delitem__ = __ior__ = update = setdefault = pop = popitem = clear = _refuse

    def __reduce__(self) -> tuple[type, tuple[object]]:
        return dict, (self.copy(),)


SHARED = frozenset({SharedList, SharedMap})


def as_shared(value: Any) -> Any:
    """The caller knows that it holds no secret."""
    return SharedList(value) if type(value) is list else SharedMap(value) if type(value) is dict else value


def once(work: Callable[..., T], value: SharedList | SharedMap, *others: object) -> T:
    """`work(value, *others)`, which is worked out once for all who pass the value on."""
    results: dict[Any, tuple[T, object]] = vars(value)
    if (known := results.get(key := (work, *map(id, others)))) is None:
        if len(results) >= _MOST_RESULTS:
            results.clear()
        known = results[key] = work(value, *others), others  # `others` are kept so that their ids stay theirs.
    return known[0]
