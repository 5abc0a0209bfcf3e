"""A rollback undoes only its own operation. It leaves older data, and what is protected, for a later plan to show."""

from collections.abc import Iterable, Iterator, Set

from msgspec.structs import replace

from stoker.engine.decide import Decision, Recorded, decide
from stoker.engine.ledger import Ledger, holds_data
from stoker.engine.options import Options
from stoker.engine.wanted import Wanted
from stoker.model.changes import Disruption
from stoker.model.paths import lineage
from stoker.model.records import Copy, Health, Verb
from stoker.resources.base import METADATA, ResourceType


def is_own(options: Options, copy: Copy) -> bool:
    """Whether the running operation has made the copy or wiped it, so that nothing in it is older."""
    return not copy.ready or (options.began is not None and copy.epoch >= options.began)


def must_stay(ledger: Ledger, options: Options, copy: Copy) -> bool:
    """Whether this operation may neither delete, replace nor wipe the copy, whatever its template says."""
    if (intent := ledger.intents.get(copy.key)) and intent.verb is Verb.DELETE:
        return False
    if options.rolling_back:
        return not is_own(options, copy) and (holds_data(copy) or bool(ledger.root.protection_of(copy.path)))
    # A heal or a resize goes by the stored template, but is not the update that the rollback left this for.
    if not copy.left_by_rollback or not (options.healing or options.resizing):
        return False
    finding = ledger.findings.get(copy.key)
    is_marked = any(it.key in ledger.marks for it in (copy, *ledger.holders(copy)))
    return not is_marked and not (finding and finding.finding is Health.BROKEN)


def with_all_they_need(ledger: Ledger, staying: Iterable[Copy], doomed: Set[str]) -> set[str]:
    """The keys of the doomed copies among these, and of those that they are in, use or depend on."""
    within: dict[str, list[Copy]] = {}
    for copy in (ledger.copies[key] for key in doomed):
        for path in lineage(copy.path):
            within.setdefault(path, []).append(copy)

    def needed_by(copy: Copy) -> Iterator[Copy]:
        yield from (*ledger.holders(copy), *ledger.used_by(copy))
        # An object that came later cannot be what it was made with.
        yield from (it for path in copy.needs for it in within.get(path, ()) if it.ready and it.serial < copy.serial)

    pending = list(staying)
    found = {copy.key for copy in pending}
    while pending:
        for copy in needed_by(pending.pop()):
            if copy.key in doomed and copy.key not in found:
                found.add(copy.key)
                pending.append(copy)
    return found & doomed


def is_harmless(decision: Decision) -> bool:
    return decision.reuses and decision.disruption is not Disruption.DATA_LOSS


def without_harm(kind: ResourceType, wanted: Wanted, recorded: Recorded, decision: Decision) -> tuple[Decision, Wanted]:
    """Decides again, with each property that would replace or wipe the copy left as it is."""
    copy, seen, intent = recorded.copy, recorded.seen, recorded.intent

    def wipes(name: str) -> bool:
        return name in kind.properties and kind.rule(name, wanted.properties, copy)[1] is Disruption.DATA_LOSS

    untouched = replace(
        recorded,
        mark=None,
        intent=intent and replace(intent, changed=tuple(name for name in intent.changed if not wipes(name))),
        seen=replace(
            seen,
            health=Health.UNKNOWN if seen.health is Health.BROKEN else seen.health,
            drift={name: found for name, found in seen.drift.items() if not wipes(name)},
        ),
    )
    harmful = {*decision.replacing, *decision.refused, *filter(wipes, decision.edited)}
    for kept in (harmful, {*wanted.properties, *copy.properties, METADATA}):  # One change may hang on another.
        rest = _keeping(wanted, copy, kept)
        if is_harmless(decision := decide(kind, rest, untouched, unprompted=False)) and not decision.refused:
            break
    return replace(decision, spares=True), rest


def _keeping(wanted: Wanted, copy: Copy, kept: Set[str]) -> Wanted:
    properties = {name: value for name, value in wanted.properties.items() if name not in kept}
    return replace(
        wanted,
        properties=properties | {name: value for name, value in copy.properties.items() if name in kept},
        metadata=copy.metadata if METADATA in kept else wanted.metadata,
        secrets=tuple(dict.fromkeys((*wanted.secrets, *copy.secrets))),
        names={**copy.names, **wanted.names},
        uses=tuple(dict.fromkeys((*wanted.uses, *copy.uses))),
        opaque=False,
    )
