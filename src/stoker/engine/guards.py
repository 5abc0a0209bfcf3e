"""What a plan may not do: harm a protected resource, or disrupt more than it was allowed to."""

from collections.abc import Iterator

from stoker.engine.course import Course
from stoker.engine.events import Events
from stoker.engine.fates import Fates
from stoker.engine.ledger import Ledger, kind_of
from stoker.engine.options import Options
from stoker.engine.standing import standing
from stoker.model.changes import Action, Change, Disruption
from stoker.model.errors import InputError, Problem
from stoker.model.paths import is_within, lineage, parent
from stoker.model.records import Copy, Root


def protect(ledger: Ledger, events: Events, path: str, *, clear: bool) -> None:
    root = ledger.root
    if clear and path not in root.protected and (above := [it for it in root.protected if is_within(path, it)]):
        raise InputError(protection(root, path, above[0], "it has no protection of its own to clear"))
    ledger.amend_root(protected=(*(it for it in root.protected if it != path), *[path] * (not clear)))
    if copy := standing(ledger).get(path):
        events.at_rest(copy, "no longer protected" if clear else "protected")


def breaches(ledger: Ledger, course: Course, options: Options) -> list[Problem]:
    if options.rolling_back:  # It only returns to what was there.
        return [no_way_back(ledger.root)] if ledger.root.rearranged else []
    return [*_harm(ledger, course), *_excess(course, options.max_disruption)]


def no_way_back(root: Root) -> Problem:
    message = f"a rollback could delete what was moved or adopted since {root.name} was last applied"
    return Problem(message, hint="Apply it once without a rollback.")


def protection(root: Root, path: str, guarded: str, deed: str) -> Problem:
    subject = f"{path} is protected" if path == guarded else f"{path} is in {guarded}, which is protected"
    return Problem(f"{subject}, and {deed}", hint=f"To allow that: stoker protect {root.name} {guarded} --clear")


def _harm(ledger: Ledger, course: Course) -> Iterator[Problem]:
    if not (protected := frozenset(ledger.root.protected)):
        return
    made = {copy.path for copy in ledger.copies.values() if copy.ready}
    told: set[str] = set()
    for path, change in course.changes.items():
        guarded = next((it for it in lineage(path) if it in protected), None)
        if guarded and path in made and (deed := _deed(change)) and not course.abandons(path):
            if told.isdisjoint(lineage(parent(path))):
                yield protection(ledger.root, path, guarded, f"the plan would {deed} it{_why(change)}")
            told.add(path)
    for copy in ledger.copies.values():
        guarded = next((it for it in lineage(copy.path) if it in protected), None)
        if guarded and told.isdisjoint(lineage(copy.path)) and (base := _lost_ground(ledger, course, copy)):
            yield protection(ledger.root, copy.path, guarded, f"the plan would delete {base.path}, which it is part of")


def _lost_ground(ledger: Ledger, course: Course, copy: Copy) -> Copy | None:
    """What a copy that is kept cannot be without, as a subnet its network. A type that holds data vets that itself."""
    kind, change = kind_of(copy), course.changes.get(copy.path)
    if not change or change.action is not Action.KEEP or kind.loss is Disruption.DATA_LOSS:
        return None
    needed = [copy.properties.get(name) for name, declared in kind.properties.items() if declared.required]
    going = (it for it in ledger.used_by(copy) if it.key in course.doomed and it.id in needed)
    return next(filter(Fates(ledger, course).is_lost, going), None)


def _deed(change: Change) -> str:
    if change.action in (Action.REPLACE, Action.DELETE):
        return str(change.action)
    return "wipe" if change.disruption is Disruption.DATA_LOSS and not change.holder else ""


def _excess(course: Course, most: Disruption) -> Iterator[Problem]:
    for path, change in course.changes.items():
        if change.disruption.rank > most.rank and not change.holder:
            message = f"{path}: its {change.action} causes {change.disruption}{_why(change)}"
            yield Problem(f"{message}, but --max-disruption is {most}")


def _why(change: Change) -> str:
    remarks = [*change.reasons[:1], *["in the worst case"] * (not change.certain)]
    return f" ({'; '.join(remarks)})" if remarks else ""
