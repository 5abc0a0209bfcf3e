"""Finds what an expression reads, without asking any resource for a value."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Literal

from msgspec import Struct

from stoker.model.errors import Location
from stoker.model.values import Unknown, Value, reveal
from stoker.template import versions
from stoker.template.budget import Budget
from stoker.template.evaluation import Evaluation, Stack
from stoker.template.expressions import Call, Expression, Fault, ListOf, MapOf, Misuse


class Read(Struct, frozen=True):
    kind: Literal["parameter", "resource", "file"]
    name: str
    """For a file, its key."""
    path: tuple[Value, ...] = ()
    """The keys, as far as they are known and not secret. A resource's start with the attribute's name."""


class _Unread:
    def reference(self, name: str) -> Value:
        return Unknown(name)

    def attribute(self, name: str, path: Sequence[Value], location: Location) -> Value:
        return Unknown(name)


class Reading:
    def __init__(self, stack: Stack, budget: Budget, *, only_resources: bool) -> None:
        self.evaluation = Evaluation(stack, _Unread(), budget)
        self.reads: dict[Read, None] = {}
        self._conditions = stack.template.conditions
        self._only_resources = only_resources
        self._seen_conditions: set[str] = set()
        self._pending: list[Expression] = []

    def read(self, expression: Expression) -> None:
        # Named conditions wait their turn, since a chain of them can be longer than the stack is deep.
        self._pending.append(expression)
        while self._pending:
            self._visit(self._pending.pop())

    def _visit(self, expression: Expression) -> None:
        if isinstance(expression, Call):
            # Evaluating the call reports that.
            with suppress(Misuse):
                self._visit_call(expression)
        elif isinstance(expression, MapOf | ListOf):
            for part in expression.values() if isinstance(expression, dict) else expression:
                self._visit(part)
        elif isinstance(expression, Fault):
            self.evaluation.value(expression)

    def _visit_call(self, call: Call) -> None:
        function = call.function
        if function in (versions.IF, versions.IF_OR_NOTHING):
            self._visit_if(*call.arguments)
        elif function is versions.CONDITION:
            self._visit_condition(call)
        else:
            self._visit(call.arguments)
        if function in versions.RESOURCE_READERS:
            self._note("resource", *self.evaluation.resource_path(call))
        elif function is versions.GET_PARAM and not self._only_resources:
            self._note("parameter", *self.evaluation.parameter_path(call))
        elif function is versions.GET_FILE and not self._only_resources:
            self._note("file", self.evaluation.file(call))

    def _visit_if(self, condition: Expression, if_true: Expression, if_false: Expression = None) -> None:
        self._visit(condition)
        holds = self.evaluation.holds(condition)
        if holds is not False:
            self._visit(if_true)
        if holds is not True:
            self._visit(if_false)

    def _visit_condition(self, call: Call) -> None:
        if self._only_resources:
            return
        self._visit(call.arguments)
        name = reveal(self.evaluation.arguments(call))
        if isinstance(name, str) and name not in self._seen_conditions:
            self._seen_conditions.add(name)
            self._pending.append(self._conditions.get(name))

    def _note(self, kind: Literal["parameter", "resource", "file"], name: Value, *keys: Value) -> None:
        if isinstance(name := reveal(name), str):
            self.reads[Read(kind, name, tuple(takewhile(lambda key: isinstance(key, str | int), keys)))] = None
