"""Refuses `******`, the mask that is shown for a secret, as a hidden parameter's value.

Where a client sends the mask to mean "keep the value", the real value has replaced it before the walk.
"""

from stoker.engine.converge.checks.value_sources import given_values
from stoker.engine.converge.tree import Stack, Tree
from stoker.model.errors import Location, Problem
from stoker.model.lazy import lazy
from stoker.model.masks import contains_mask, is_mask
from stoker.model.values import MASK, Value, reveal
from stoker.resources.holder_notes import notes_of
from stoker.resources.registry import is_holder
from stoker.template import select
from stoker.template.coercion import TYPES


class StrayMasks:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    def in_stack(self, stack: Stack) -> tuple[list[Problem], list[Problem]]:
        """The problems, and the warnings about a secret that the mask has overwritten already."""
        problems: list[Problem] = []
        warnings: list[Problem] = []
        options = self._tree.options
        is_updated = stack.path in options.scope.focus or (stack.holder is not None and not stack.holder.frozen)
        if not is_updated or (options.validating and self._tree.world.dialect.lenient):
            return problems, warnings
        for name, parameter in stack.template.parameters.items():
            if not (parameter.hidden and contains_mask(stack.parameters[name])):
                continue
            value, where = reveal(stack.parameters[name]), _location(stack, name)
            message = f"the hidden parameter '{name}' {'is' if is_mask(value) else 'contains'} {MASK}"
            message += ", which is how a secret is shown"
            if self._is_in_use(stack, name, value):
                hint = "Give the real value. That is a change, which may replace a server: read the plan first."
                warnings.append(Problem(message, where, hint))
            else:
                hint = (
                    "Give the real value. The mask keeps a secret only as the whole value of a hidden parameter, "
                    "in a request or an environment."
                )
                problems.append(Problem(message, where, hint))
        return problems, warnings

    def _is_in_use(self, stack: Stack, name: str, value: Value) -> bool:
        options = self._tree.options
        if options.input_is_in_use:
            return True
        if options.scope.resizing and name not in stack.previous_parameters:  # A new member is like the others.
            return name in self._recorded_with_mask
        return not _has_new_mask(value, stack.previous_parameters.get(name))

    @lazy
    def _recorded_with_mask(self) -> set[str]:
        self._tree.ledger.read_all()
        recorded = (notes_of(copy).parameters for copy in self._tree.ledger.copies.values() if is_holder(copy))
        return {name for parameters in recorded for name, value in parameters.items() if contains_mask(value)}


def _has_new_mask(value: Value, old: Value) -> bool:
    if isinstance(value, dict):
        return any(_has_new_mask(item, select(old, [key])) for key, item in value.items())
    if isinstance(value, list):
        return any(_has_new_mask(item, select(old, [index])) for index, item in enumerate(value))
    return is_mask(value) and value != old


def _location(stack: Stack, name: str) -> Location:
    """Where the value is written, or else what passes it down, or else the parameter."""
    if written := next(given_values(stack, name, TYPES), None):
        return written.position.location
    return (stack.holder.definition if stack.holder else stack.template.parameters[name]).position.location
