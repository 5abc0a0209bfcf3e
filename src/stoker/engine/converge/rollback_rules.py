"""A rollback undoes only its own operation. It leaves older data, and what is protected, for a later plan to show."""

from collections.abc import Iterable, Iterator, Mapping, Set

from msgspec.structs import replace

from stoker.engine.converge.decide import Decision, Displaced, Recorded, decide
from stoker.engine.graph.cycles import reachable
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Options
from stoker.engine.state.terms import DISPLACED
from stoker.model.changes import Disruption
from stoker.model.paths import lineage
from stoker.model.records import Copy, Health, LastUpdate, Spared
from stoker.model.values import Value, identical, union
from stoker.resources.base import METADATA, ResourceType
from stoker.resources.copies import is_replaced_if_broken
from stoker.resources.registry import holds_data
from stoker.resources.wanted import Wanted


def is_own(options: Options, copy: Copy) -> bool:
    """Whether the running operation has made the copy."""
    return options.first_epoch is not None and copy.epoch >= options.first_epoch


def note_update(ledger: Ledger, options: Options, copy: Copy, decision: Decision) -> LastUpdate | None:
    """What a rollback of this operation will need to know of an update that is about to be made."""
    if options.rolling_back or not holds_data(copy):
        return copy.last_update
    own, intent = _own_update(options, copy), ledger.intents.get(copy.key)
    # An earlier operation may have written these already, so their recorded values are not what the object had.
    unsure = intent.changed if intent else ()
    former = {name: copy.properties.get(name) for name in decision.changed if name not in unsure}
    wiped = decision.disruption is Disruption.DATA_LOSS or bool(own and own.wiped)
    return LastUpdate(ledger.root.epoch, {**former, **(own.former if own else {})}, wiped)


def with_displacement(ledger: Ledger, copy: Copy, displaced: Displaced) -> Mapping[str, Value]:
    """The copy's data, with a note for a rollback that its properties are written though they have not changed."""
    return {**copy.data, DISPLACED: {"epoch": ledger.root.epoch, "rewrites": list(displaced.rewrites)}}


def has_made_way(copy: Copy) -> bool:
    """Whether it has done so for an operation that did not complete."""
    return DISPLACED in copy.data


def forget_displacements(ledger: Ledger) -> None:
    for copy in list(filter(has_made_way, ledger.copies.values())):
        ledger.amend(copy.key, data={name: note for name, note in copy.data.items() if name != DISPLACED})


def displaced_back(options: Options, copy: Copy) -> Displaced | None:
    """In a rollback: what has made way for its operation is written again."""
    note = copy.data.get(DISPLACED) if options.rolling_back else None
    if note and note["epoch"] >= (options.first_epoch or 0):
        return Displaced("it had made way for the update", is_replaced=False, rewrites=tuple(note["rewrites"]))
    return None


def former_values(options: Options, copy: Copy) -> Mapping[str, Value]:
    """In a rollback: the properties that its operation has changed, as they were before."""
    own = _own_update(options, copy) if options.rolling_back else None
    return own.former if own else {}


def _own_update(options: Options, copy: Copy) -> LastUpdate | None:
    last = copy.last_update
    return last if last and options.first_epoch is not None and last.epoch >= options.first_epoch else None


def must_stay(ledger: Ledger, options: Options, copy: Copy) -> bool:
    """Whether this operation may neither replace nor wipe the copy, whatever its template says."""
    if options.rolling_back:
        is_precious = (copy.ready and holds_data(copy)) or (copy.id and ledger.root.protection_of(copy.path))
        return bool(is_precious) and not is_own(options, copy) and not _is_given_up(ledger, options, copy)
    # A heal or a resize uses the stored template too, but must not do what a rollback has left for a real update.
    if copy.spared is Spared.NO or not options.is_maintenance:
        return False
    finding = ledger.findings.get(copy.key)
    needs_healing = finding and finding.finding is Health.BROKEN and is_replaced_if_broken(copy)
    return not ledger.is_marked(copy) and not (needs_healing and copy.spared is Spared.CHANGE)


def may_not_go(ledger: Ledger, options: Options, copy: Copy) -> bool:
    """Whether this operation may not delete the copy. A resize may drop a member whose change a rollback skipped."""
    return must_stay(ledger, options, copy) and (options.rolling_back or copy.spared is Spared.DELETE)


def _is_given_up(ledger: Ledger, options: Options, copy: Copy) -> bool:
    """Whether its planned delete or wipe has begun, so that it is lost anyway. Storage is never given up."""
    own = _own_update(options, copy)
    has_failed_to_wipe = own is not None and own.wiped and bool(copy.error)
    # A copy that was not in use when the operation began is an earlier one's leftover, and so is its delete.
    is_going = ledger.is_being_deleted(copy) and copy.key in options.restoring
    return (has_failed_to_wipe or is_going) and is_replaced_if_broken(copy)


def with_all_they_need(ledger: Ledger, staying: Iterable[Copy], doomed: Set[str]) -> set[str]:
    """The keys of the doomed copies among these, and of those that they are in, use or depend on."""
    within: dict[str, list[Copy]] = {}
    for copy in (ledger.copies[key] for key in doomed):
        for path in lineage(copy.path):
            within.setdefault(path, []).append(copy)

    def needed_by(copy: Copy) -> Iterator[Copy]:
        yield from (*ledger.holders(copy), *ledger.used_by(copy))
        # It cannot depend on a copy that was made after it.
        yield from (it for path in copy.needs for it in within.get(path, ()) if it.ready and it.serial < copy.serial)

    def spared_for(copy: Copy) -> Iterator[Copy]:
        return (it for it in needed_by(copy) if it.key in doomed and not ledger.is_being_deleted(it))

    return {copy.key for copy in reachable(staying, spared_for, lambda copy: copy.key)} & doomed


def is_harmless(decision: Decision) -> bool:
    return decision.reuses and decision.disruption is not Disruption.DATA_LOSS


def without_harm(
    kind: ResourceType, wanted: Wanted, recorded: Recorded, decision: Decision, former: Mapping[str, Value]
) -> tuple[Decision, Wanted]:
    """Decides again, with each property that would replace or wipe the copy kept at its `former` or current value."""
    copy, seen, intent = recorded.copy, recorded.seen, recorded.intent

    def wipes(name: str) -> bool:
        return name in kind.properties and kind.rule(name, wanted.properties, copy)[1] is Disruption.DATA_LOSS

    def may_be_written(name: str) -> bool:
        return name in former or not wipes(name)

    untouched = replace(
        recorded,
        mark=None,
        displaced=None if recorded.displaced and recorded.displaced.is_replaced else recorded.displaced,
        intent=intent and replace(intent, changed=tuple(filter(may_be_written, intent.changed))),
        seen=replace(
            seen,
            health=Health.UNKNOWN if seen.health is Health.BROKEN else seen.health,
            drift={name: found for name, found in seen.drift.items() if may_be_written(name)},
        ),
    )
    harmful = {*decision.replacing, *decision.refused, *filter(wipes, decision.edited)}
    as_they_are = {name: copy.properties.get(name) for name in harmful}
    as_they_were = as_they_are | {name: value for name, value in former.items() if name in harmful}
    all_as_it_is = {**dict.fromkeys([*wanted.properties, METADATA]), **copy.properties}
    # Undoing a change may need a replacement, and changes may depend on each other. So each try keeps more.
    for kept in (as_they_were, as_they_are, all_as_it_is):
        rest = _keeping(wanted, copy, kept)
        decision = decide(kind, rest, untouched, may_force=False)
        if decision.reuses and not decision.refused and all(map(may_be_written, decision.edited)):
            break
    is_all_undone = identical(rest.properties, wanted.properties) and identical(rest.metadata, wanted.metadata)
    if is_all_undone and seen.health is not Health.BROKEN:
        return decision, wanted
    return replace(decision, defers_harm=True), rest


def _keeping(wanted: Wanted, copy: Copy, kept: Mapping[str, Value]) -> Wanted:
    properties = {name: value for name, value in wanted.properties.items() if name not in kept}
    return replace(
        wanted,
        properties=properties | {name: value for name, value in kept.items() if value is not None},
        metadata=copy.metadata if METADATA in kept else wanted.metadata,
        secrets=union(wanted.secrets, copy.secrets),
        names={**copy.names, **wanted.names},
        uses=union(wanted.uses, copy.uses),
        opaque=False,
    )
