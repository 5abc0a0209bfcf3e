"""A value as it is written in a file, for the checks that must know more than what it evaluates to."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Generic, Protocol, TypeVar

from msgspec import Struct

from stoker.model.errors import InputError
from stoker.template import versions
from stoker.template.expressions import Function
from stoker.template.position import Position
from stoker.template.scope import Scope
from stoker.template.template import Template

Keys = tuple[Any, ...]


class Context(Protocol):
    """The stack in which a part of a template is evaluated."""

    template: Template
    scope: Scope


S = TypeVar("S", bound=Context)


class Written(Struct, Generic[S], frozen=True):
    """A part of a file, before any function in it is evaluated."""

    position: Position
    stack: S | None
    """Whose functions it may call. None in an environment or a default, which are plain data."""
    hidden: bool = False

    @property
    def data(self) -> Any:
        return self.position.data

    def at(self, key: Any) -> "Written[S]":
        return Written(self.position.at(key), self.stack, self.hidden)

    def entries(self) -> Iterator[tuple[Any, "Written[S]"]]:
        keys = self.data if isinstance(self.data, dict) else range(len(self.data)) if type(self.data) is list else ()
        return ((key, self.at(key)) for key in keys)

    def call(self) -> "tuple[str, Function, Written[S]] | None":
        """The name, the function and the arguments, if it is a call."""
        if self.stack and isinstance(self.data, dict) and len(self.data) == 1:
            [name] = self.data
            if function := self.stack.template.language.functions.get(name):
                return name, function, self.at(name)
        return None

    def choices(self, keys: Keys) -> Iterator[tuple["Written[S]", Keys]]:
        """What stands under these keys, past any `if`. Another call comes with the keys that lead into its value."""
        if (call := self.call()) is None and keys:
            yield from self.at(keys[0]).choices(keys[1:]) if _has(self.data, keys[0]) else ()
        elif call and call[1] in (versions.IF, versions.IF_OR_NOTHING):
            yield from (it for branch in _branches(call[2]) for it in branch.choices(keys))
        else:
            yield self, keys

    def parameter(self) -> str | None:
        """The name, if it is a call that reads a declared parameter."""
        if self.stack and (call := self.call()) and call[1] in (versions.GET_PARAM, versions.REF):
            name = call[2].data[0] if isinstance(call[2].data, list) and call[2].data else call[2].data
            return name if isinstance(name, str) and name in self.stack.template.parameters else None
        return None


def _has(data: Any, key: Any) -> bool:
    if isinstance(data, list):
        return isinstance(key, int) and 0 <= key < len(data)
    return isinstance(data, dict) and isinstance(key, str) and key in data


def _branches(arguments: Written[S]) -> list[Written[S]]:
    """Of an `if`: both, unless its condition has a name and is known."""
    assert arguments.stack
    if not isinstance(arguments.data, list) or not arguments.data:
        return []
    name, branches = arguments.data[0], [it for _, it in arguments.entries()][1:]
    conditions = arguments.stack.template.conditions
    with suppress(InputError):  # The evaluation reports that.
        holds = arguments.stack.scope.holds(conditions[name]) if isinstance(name, str) and name in conditions else name
        if isinstance(holds, bool):
            return branches[:1] if holds else branches[1:]
    return branches
