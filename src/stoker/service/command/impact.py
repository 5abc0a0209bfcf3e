"""Works out the worst that changing each of a stack's parameters would do. It only plans."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from stoker.engine.plan.planner import plan
from stoker.engine.state.options import Options, Update
from stoker.model.changes import Action, Change, Disruption, worst
from stoker.model.errors import InputError, Problem
from stoker.model.paths import tree_order
from stoker.model.values import Unknown, Value
from stoker.runner.wanted_state import with_stack_settings
from stoker.service.command.workspace import Workspace
from stoker.service.common.planning import LoadedStack
from stoker.template import AllowedValues, Bundle, Modulo, Parameter

_MOST_VALUES = 20
RAISED, LOWERED, CHANGED = "raised", "lowered", "changed"


class Effect(Struct, frozen=True):
    """Of one way to change a parameter."""

    when: str
    """`raised` or `lowered` for a number, and otherwise `changed`."""
    disruption: Disruption
    changes: tuple[Change, ...]
    """The leaves that have this disruption."""
    refusal: str = ""
    """Why the plan would be refused, if it would."""


class Impact(Struct, frozen=True):
    name: str
    effects: tuple[Effect, ...]

    @property
    def disruption(self) -> Disruption:
        return worst(*(it.disruption for it in self.effects))

    @property
    def paths(self) -> list[str]:
        """Those that would suffer the worst."""
        hit = {change.path for it in self.effects if it.disruption is self.disruption for change in it.changes}
        return sorted(hit, key=tree_order)


async def impact(workspace: Workspace, name: str) -> list[Impact]:
    """For each parameter, the worst that changing it would do."""
    stack = await workspace.open(name)
    if not (stored := stack.stored_input()):
        raise InputError(Problem(f"the stack {name} is being destroyed, and has no parameters"))
    stack = replace(stack, ledger=stack.ledger.copy())
    stack.ledger.marks.clear()  # What a mark or a finding would cause is no parameter's doing.
    stack.ledger.findings.clear()
    options = Options(settled=stack.stored_input(settled=True), is_guarded=False)
    options = with_stack_settings(options, stack.store, stack.ledger, stored)
    bundle = Bundle(stored, workspace.limits)
    anyway, impacts = await _leaves(stack, bundle, options), []
    for parameter in bundle.template.parameters.values():
        worst_of: dict[str, Effect] = {}
        for when, value in _other_values(parameter, stack.ledger.root.parameters.get(parameter.name)):
            varied = replace(options, mode=Update(assumed_parameters={parameter.name: value}))
            effect = await _effect(stack, Bundle(stored, workspace.limits), varied, when, anyway)
            worst_of[when] = max(worst_of.get(when, effect), effect, key=_severity)
        refused = Effect(CHANGED, Disruption.NONE, (), "it can have no other value")
        impacts.append(Impact(parameter.name, tuple(worst_of.values()) or (refused,)))
    return impacts


def _severity(effect: Effect) -> tuple[int, int, bool]:
    return effect.disruption.rank, len(effect.changes), not effect.refusal


def _other_values(parameter: Parameter, now: Any) -> Iterator[tuple[str, Value]]:
    """Where the values cannot be listed it gives an unknown one, for which a plan assumes the worst."""
    rules = parameter.constraints
    allowed = next((it.values for it in rules if isinstance(it, AllowedValues)), None)
    if parameter.immutable:
        return
    if parameter.type == "number" and isinstance(now, int | float):
        step = next((it.step for it in rules if isinstance(it, Modulo)), 1)
        numbers = [it for it in allowed or (now + step, now - step) if not any(rule.violation(it) for rule in rules)]
        yield from ((RAISED if it > now else LOWERED, it) for it in numbers[:_MOST_VALUES] if it != now)
    elif parameter.type == "boolean":
        yield CHANGED, not now
    elif parameter.type == "string" and allowed and len(allowed) <= _MOST_VALUES:
        yield from ((CHANGED, it) for it in allowed if it != now)
    else:
        yield CHANGED, Unknown("", f"parameter {parameter.name}", differs=True)


async def _effect(
    stack: LoadedStack, bundle: Bundle, varied: Options, when: str, anyway: Mapping[str, Change]
) -> Effect:
    try:
        leaves = await _leaves(stack, bundle, varied)
    except InputError as error:
        return Effect(when, Disruption.NONE, (), error.problems[0].message)
    own = [it for path, it in leaves.items() if path not in anyway or _effect_of(anyway[path]) != _effect_of(it)]
    disruption = worst(*(it.disruption for it in own))
    return Effect(when, disruption, tuple(it for it in own if it.disruption is disruption))


def _effect_of(change: Change) -> tuple[object, ...]:
    return change.action, change.diff


async def _leaves(stack: LoadedStack, bundle: Bundle, options: Options) -> dict[str, Change]:
    """A holder counts only if its contents are not known."""
    changes = (await plan(stack.world, stack.ledger, bundle, options)).changes
    return {path: it for path, it in changes.items() if it.action is not Action.KEEP and (it.open or not it.holder)}
