"""The one decision: what is wanted, what is recorded and what was observed, to an action. Pure."""

from msgspec import Struct
from msgspec.structs import replace

from stoker.model.changes import Action, Disruption, worst
from stoker.model.records import Copy, Health, Intent, Mark, Verb
from stoker.model.values import Unknown, Value, assume_unchanged, identical, unknowns
from stoker.resources.base import METADATA, Observation, ResourceType
from stoker.resources.copies import is_replaced_if_broken
from stoker.resources.holder import HolderType
from stoker.resources.schema import Update
from stoker.resources.wanted import POLICY, Wanted


class Displaced(Struct, frozen=True):
    """Why a copy must make way for another step."""

    why: str
    is_replaced: bool
    """If not, it lets go of a claim, and its own step then takes that back or takes another."""
    rewrites: tuple[str, ...] = ()
    """The properties that this step writes."""


class Recorded(Struct, frozen=True):
    copy: Copy
    kind: ResourceType
    intent: Intent | None
    mark: Mark | None
    seen: Observation
    displaced: Displaced | None = None


class Decision(Struct, frozen=True):
    action: Action
    reuses: bool = False
    """The recorded copy is used: it is kept, updated, or its create is resumed."""
    edited: tuple[str, ...] = ()
    """What differs between the wanted and the recorded definition."""
    replacing: tuple[str, ...] = ()
    """Those edits that cannot be made in place."""
    refused: tuple[str, ...] = ()
    """Those edits that cannot be made at all."""
    repairs: tuple[str, ...] = ()
    """What must be written again though it was not edited."""
    notes: tuple[str, ...] = ()
    """The reasons that are not edits."""
    certain: bool = True
    disruption: Disruption = Disruption.NONE
    defers_harm: bool = False
    """The template asks for a replacement or a wipe, which a rollback skips and leaves for a later plan."""

    @property
    def changed(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.edited + self.repairs))


NEW = Decision(Action.CREATE)
KEEP = Decision(Action.KEEP, reuses=True)


def decide(kind: ResourceType, wanted: Wanted, recorded: Recorded, *, may_force: bool = True) -> Decision:
    """`may_force` lets a type demand a replacement or an update though nothing has changed."""
    copy, seen = recorded.copy, recorded.seen
    if copy.external or wanted.external_id is not None:
        return _of_external(kind, wanted, copy)
    if seen.health is Health.MISSING:
        return Decision(Action.CREATE, notes=(f"missing: {seen.detail}",))
    if not copy.id and not recorded.intent:
        return NEW
    loss = recorded.kind.loss_of(copy) if copy.ready and wanted.policy != "Retain" else Disruption.NONE
    if copy.kind != kind.name:
        return Decision(Action.REPLACE, notes=(f"its type changes from {copy.type}",), disruption=loss)

    edit = _of_opaque(kind, loss) if wanted.opaque else _of_edits(kind, wanted, copy, loss)
    if notes := _grounds_to_replace(kind, wanted, recorded, may_force):
        return Decision(Action.REPLACE, edited=edit.edited, replacing=edit.replacing, notes=notes, disruption=loss)
    if not copy.ready:
        return _of_unfinished(kind, edit, copy)
    return edit if edit.action is Action.REPLACE else _with_repairs(kind, wanted, recorded, edit, may_force)


def _grounds_to_replace(kind: ResourceType, wanted: Wanted, recorded: Recorded, may_force: bool) -> tuple[str, ...]:
    notes: tuple[str, ...] = (recorded.mark.reason,) if recorded.mark else ()
    if recorded.displaced and recorded.displaced.is_replaced:
        notes += (recorded.displaced.why,)
    if recorded.seen.health is Health.BROKEN and not recorded.seen.restorable and not is_left_broken(recorded):
        notes += (f"broken: {recorded.seen.detail}",)
    if may_force and recorded.copy.ready and not wanted.opaque and (why := kind.always_replaced(wanted.properties)):
        notes += (why,)
    return notes


def is_left_broken(recorded: Recorded) -> bool:
    """A broken object that holds data is replaced only if it is marked, since its error may pass or be repaired."""
    is_being_deleted = recorded.intent is not None and recorded.intent.verb is Verb.DELETE
    is_broken = recorded.seen.health is Health.BROKEN and not recorded.seen.restorable
    return is_broken and not is_being_deleted and not is_replaced_if_broken(recorded.copy)


def _of_external(kind: ResourceType, wanted: Wanted, copy: Copy) -> Decision:
    if not copy.ready:
        return NEW
    same_object = wanted.external_id == copy.id or isinstance(wanted.external_id, Unknown)
    return KEEP if copy.external and same_object and copy.kind == kind.name else replace(KEEP, refused=("external_id",))


def _of_unfinished(kind: ResourceType, edit: Decision, copy: Copy) -> Decision:
    notes = ("its create did not complete",)
    if isinstance(kind, HolderType) and edit.reuses:
        return replace(edit, action=Action.UPDATE, notes=notes)
    if edit.action is Action.KEEP:
        return Decision(Action.CREATE, reuses=True, notes=notes)
    action = Action.REPLACE if copy.id else Action.CREATE
    return Decision(action, edited=edit.edited, replacing=edit.replacing, notes=notes, certain=edit.certain)


def _of_opaque(kind: ResourceType, loss: Disruption) -> Decision:
    notes = ("its properties are not known yet",)
    if isinstance(kind, HolderType):
        return Decision(Action.UPDATE, reuses=True, notes=notes, certain=False)
    return Decision(Action.REPLACE, notes=notes, certain=False, disruption=loss)


def _of_edits(kind: ResourceType, wanted: Wanted, copy: Copy, loss: Disruption) -> Decision:
    new, old = wanted.properties, copy.properties
    if identical(new, old) and identical(wanted.metadata, copy.metadata) and wanted.policy == copy.policy:
        return KEEP
    differing = [name for name in {**new, **old} if not identical(new.get(name), old.get(name))]
    rules = {name: kind.rule(name, new, copy) for name in differing if not kind.same(name, new, copy)}
    sure = {name for name in rules if _surely_differs(new.get(name), old.get(name))}
    for name, value, was in ((METADATA, wanted.metadata, copy.metadata), (POLICY, wanted.policy, copy.policy)):
        if not identical(value, was):
            rules[name] = kind.metadata_update if name == METADATA else Update.IN_PLACE, Disruption.NONE
            sure |= {name} if _surely_differs(value, was) else set()
    if not rules:
        return KEEP

    edited = tuple(rules)
    refused = tuple(name for name in edited if rules[name][0] is Update.REFUSE and name in sure)
    if replacing := tuple(name for name in edited if rules[name][0] is Update.REPLACE):
        if certain := not sure.isdisjoint(replacing):  # A new object can have any value, unless it is immutable.
            refused = tuple(name for name in refused if kind.properties[name].update is Update.REFUSE)
        return Decision(Action.REPLACE, False, edited, replacing, refused, certain=certain, disruption=loss)
    disruption = worst(*(disruption for _, disruption in rules.values()))
    certain = any(rules[name][1] is disruption for name in sure)
    return Decision(Action.UPDATE, True, edited, (), refused, certain=certain, disruption=disruption)


def _with_repairs(kind: ResourceType, wanted: Wanted, recorded: Recorded, edit: Decision, may_force: bool) -> Decision:
    repairs, notes = tuple(recorded.seen.drift), []
    if recorded.copy.is_aside:
        notes.append("it was kept, and is taken back")
    if repairs and not (recorded.copy.kept and repairs == ("status",)):  # Putting it aside has stopped it.
        notes.append(f"{'restored' if recorded.seen.restorable else 'drifted'}: {recorded.seen.detail}")
    if recorded.intent:
        repairs += recorded.intent.changed
        notes.append(recorded.intent.note or "its last update did not complete")
    if may_force and (always := kind.always_written(wanted.properties)):
        repairs += always
        notes.append("it asks to be updated every time")
    if recorded.displaced:
        repairs += recorded.displaced.rewrites
        notes.append(recorded.displaced.why)
        edit = replace(edit, disruption=worst(edit.disruption, Disruption.RESTART))
    elif recorded.copy.lent:
        notes.append("it takes back what it had handed over")
    if repairs and not notes:
        notes.append("it was stopped to be kept")
    if not notes:
        return edit
    declared = [name for name in repairs if name in kind.properties]
    disruption = worst(edit.disruption, *(kind.rule(name, wanted.properties, recorded.copy)[1] for name in declared))
    # How far an unfinished update got is known only when it is resumed.
    certain = disruption is Disruption.NONE or (edit.certain and not recorded.intent)
    return replace(
        edit, action=Action.UPDATE, repairs=repairs, notes=tuple(notes), certain=certain, disruption=disruption
    )


def _surely_differs(new: Value, old: Value) -> bool:
    pending = unknowns(new)
    return not pending or any(part.differs for part in pending) or not identical(assume_unchanged(new, old), old)
