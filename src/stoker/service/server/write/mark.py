"""What a caller tells one resource, whether or not a job holds its root: a mark, or that a hook is cleared."""

from typing import Any

from msgspec.structs import replace

from stoker.model.errors import InputError, Problem
from stoker.model.records import Clearance, Copy, Finding, Progress
from stoker.model.refusals import InProgress, Missing
from stoker.model.requests import Hook, hook_key
from stoker.resources.copies import references
from stoker.service.common.marks import clear_mark, copies_to_mark, set_mark
from stoker.service.server.core.policy import Authority
from stoker.service.server.core.shapes import ResourceInfo
from stoker.service.server.core.submit import NamedStack
from stoker.template.environment import HOOKS

_NO_CLOUD = Authority("")


def find_resource(target: NamedStack, name: str, *, or_id: bool = False) -> tuple[ResourceInfo, Copy | None]:
    view = target.whole()
    outline = view.living(target.stack)
    found = list(view.resources(outline, only=name))
    if or_id and not found:
        known_as = {name, name.rpartition("/")[2]}  # An ARN ends in the stack's id.
        found = [it for it in view.resources(outline) if it[1] and not known_as.isdisjoint(references(it[1]))]
    if len(found) > 1:
        raise InputError(Problem(f"several resources of {outline.name} have the id {name}", hint="Give a name."))
    if not found:
        raise Missing(f"The Resource ({name}) could not be found in Stack {outline.name}.")
    return found[0]


def mark(target: NamedStack, name_or_id: str, reason: str) -> None:
    copies = _markable(target, name_or_id)
    with target.transaction(_NO_CLOUD) as transaction:
        set_mark(transaction.batch, copies, target.context.deps.clock.now(), reason)


def unmark(target: NamedStack, name_or_id: str, reason: str, *, healthy: bool) -> None:
    """With `healthy` the caller also overrules what a check has found, as Heat's API lets it."""
    copies, ledger = _markable(target, name_or_id), target.whole().ledger
    now, overruled = target.context.deps.clock.now(), ledger.findings if healthy else {}
    if copies := [copy for copy in copies if copy.key in ledger.marks or copy.key in overruled]:
        with target.transaction(_NO_CLOUD) as transaction:
            clear_mark(transaction.batch, copies, now, reason)
            for copy in copies if healthy else ():
                transaction.batch.drop(Finding, copy.key)
                transaction.batch.put(Clearance(copy.key, reason, now))


def _markable(target: NamedStack, name_or_id: str) -> list[Copy]:
    info, shown = find_resource(target, name_or_id, or_id=True)
    if shown is None:
        raise _not_made(info.name)
    if info.status.progress is Progress.IN_PROGRESS:
        raise InProgress(info.stack.name, info.status.verb, f"the {info.status.verb.lower()} of {info.name} is running")
    return copies_to_mark(target.whole().ledger, shown)


def signalled_copy(target: NamedStack, name: str) -> Copy:
    """The one whose step is waiting, if there is one: that may be a new copy, or one that is being deleted."""
    _, shown = find_resource(target, name)
    if shown is None:
        raise _not_made(name)
    ledger = target.whole().ledger
    waiting = (copy for copy in reversed(ledger.copies_of(shown.stack, name)) if copy.key in ledger.intents)
    return next(waiting, shown)


def clear_hook(target: NamedStack, name: str, hook: Any) -> None:
    with target.transaction(_NO_CLOUD) as transaction:
        paused = transaction.rows.record(Hook, hook_key(target.stack, name, hook)) if hook in HOOKS else None
        if paused and not paused.cleared:
            now = target.context.deps.clock.now()
            transaction.batch.put(replace(paused, cleared=True))
            transaction.batch.events.append(replace(paused.event, time=now, reason=f"Hook {hook} is cleared"))
            return
    find_resource(target, name)
    hint = "" if hook in HOOKS else f"Choose from: {', '.join(HOOKS)}."
    raise InputError(Problem(f"the resource {name} is not paused at a hook '{hook}'", hint=hint))


def _not_made(name: str) -> Missing:
    return Missing(f"The Resource ({name}) is not available: it has not been made.")
