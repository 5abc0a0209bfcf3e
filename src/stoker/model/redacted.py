"""The base of the records that may hold a secret."""

from msgspec import Struct

_SAFE = ("stack", "name", "path", "type", "status", "file", "line")


class Redacted(Struct, frozen=True):
    """Its `repr`, which may end up in a log or a traceback, only says which one it is."""

    def __repr__(self) -> str:
        shown = (f"{name}={getattr(self, name)!r}" for name in self.__struct_fields__ if name in _SAFE)
        return f"{type(self).__name__}({', '.join([*shown, '...'])})"
