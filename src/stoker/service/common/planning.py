"""Turns what a user asks for into a plan."""

from collections.abc import Sequence

from msgspec.structs import replace

from stoker.engine.plan.planner import plan
from stoker.engine.plan.public_url import without_address
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Options
from stoker.engine.state.world import World
from stoker.model.changes import Action, Change, Disruption
from stoker.model.errors import InputError, Problem, suggest
from stoker.model.records import Finding, Input, Progress, Record, Root, Verb
from stoker.model.redacted import Redacted
from stoker.runner.operation import Planned
from stoker.store import Store
from stoker.template import Bundle


class Plan(Redacted, frozen=True):
    """What an apply would do. It is good for one apply, while the stack stays as it was."""

    stack: str
    cloud: str
    verb: Verb
    changes: tuple[Change, ...]
    """Every resource, in tree order, with secrets masked."""
    warnings: tuple[Problem, ...]
    findings: tuple[Finding, ...]
    _world: World
    _planned: Planned

    @property
    def changed(self) -> bool:
        return any(change.action is not Action.KEEP for change in self.changes)

    def without_public_url(self) -> tuple[Problem, ...]:
        """The warnings of an apply that is given no `public_url`. Raises `InputError` if that would wait for ever."""
        return tuple(without_address(self._planned.course))


def disruption(most: str | None) -> Disruption:
    try:
        return Disruption(most or Disruption.DATA_LOSS)
    except ValueError:
        raise InputError(Problem(f"'{most}' is no disruption", hint=suggest(most, Disruption))) from None


def stored_input(store: Store, root: Root, input_id: str | None) -> Input | None:
    return store.input(root, input_id) if input_id else None


def stored_inputs(store: Store, root: Root) -> list[Input]:
    """Those that the stack's objects may have been made from, the latest first."""
    return [store.input(root, key) for key in dict.fromkeys((root.input, root.settled_input)) if key]


async def make_plan(
    world: World,
    ledger: Ledger,
    wanted: Input | None,
    settled: Input | None,
    options: Options,
    assumed: Sequence[Record] = (),
    findings: Sequence[Finding] = (),
) -> Plan:
    """With nothing wanted, it plans the stack's delete."""
    root, ledger = ledger.root, ledger.copy()
    for record in assumed:
        ledger.remember(record)
    overwritten = (
        ()
        if options.healing or not options.scope.is_whole
        else tuple(ledger.edits.pop(key) for key in list(ledger.edits))
    )
    bundle = Bundle(wanted, world.limits) if wanted else None
    began = root.began if root.progress is Progress.IN_PROGRESS else 0
    options = replace(options, settled=settled, began=began or None)
    course = await plan(world, ledger, bundle, options, quotas=True)
    verb = Verb.DELETE if wanted is None else Verb.UPDATE if root.settled_input else Verb.CREATE
    unfinished = _unfinished(root, healing=options.healing) if wanted else ()
    warnings = (*unfinished, *course.warnings, *course.shortfalls)
    planned = Planned(root, ledger, verb, bundle, options, course, tuple(assumed), overwritten)
    return Plan(root.name, root.cloud, verb, tuple(course.changes.values()), warnings, tuple(findings), world, planned)


def refuse_if_rearranged(root: Root) -> None:
    if root.rearranged:
        message = f"{root.name} has not been applied since a resource was moved, adopted or released"
        raise InputError(Problem(message, hint="Apply the template that goes with that first."))


def refuse_to_heal_a_wreck(root: Root) -> None:
    refuse_if_rearranged(root)
    if root.verb is Verb.DELETE:
        hint = "Finish that with `stoker destroy`, or have `stoker apply` make again, empty, what is deleted."
        raise InputError(Problem(f"the stack {root.name} is partly destroyed", hint=hint))
    if root.input is None:
        hint = "Make it with `stoker apply -t FILE`."
        raise InputError(Problem(f"the create of {root.name} was rolled back, so there is nothing to heal", hint=hint))


def _unfinished(root: Root, *, healing: bool) -> list[Problem]:
    if not root.epoch or root.is_settled or (root.rearranged and root.progress is Progress.COMPLETE):
        return []
    outcome = "failed" if root.progress is Progress.FAILED else "is unfinished"
    verb = root.verb if root.verb.converges else Verb.UPDATE
    sequel = "this heal goes on with that too" if healing else "this plan starts from where it stopped"
    return [Problem(f"the last {verb.lower()} of {root.name} {outcome}; {sequel}")]
