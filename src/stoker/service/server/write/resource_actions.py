"""Marks a resource, signals it, or clears its hook. These work while a job has the root's lock."""

from typing import Any

from msgspec.structs import replace

from stoker.engine.state.ledger import Ledger
from stoker.model.errors import InputError, Problem
from stoker.model.records import Clearance, Copy, Finding, Progress
from stoker.model.refusals import InProgress, Missing
from stoker.model.requests import Hook, hook_key
from stoker.service.common.marks import clear_mark, copies_to_mark, set_mark
from stoker.service.server.core.submit import NamedStack
from stoker.service.server.read.details import find_resource, resource_in
from stoker.service.server.write.webhooks import guest_service
from stoker.template.environment import HOOKS


def mark(stack: NamedStack, name_or_id: str, reason: str) -> None:
    copies, _ = _markable(stack, name_or_id)
    with stack.transaction() as transaction:
        set_mark(transaction.batch, copies, stack.context.deps.clock.now(), reason)
        transaction.batch.record(replace(transaction.new_entry("MARK", copies[0].path), reason=reason))


def unmark(stack: NamedStack, name_or_id: str, reason: str, *, healthy: bool = False) -> None:
    """With `healthy` the caller also overrules what a check has found, as Heat's API allows."""
    copies, ledger = _markable(stack, name_or_id)
    now, overruled = stack.context.deps.clock.now(), ledger.findings if healthy else {}
    if copies := [copy for copy in copies if copy.key in ledger.marks or copy.key in overruled]:
        with stack.transaction() as transaction:
            clear_mark(transaction.batch, copies, now, reason)
            transaction.batch.record(replace(transaction.new_entry("UNMARK", copies[0].path), reason=reason))
            for copy in copies if healthy else ():
                transaction.batch.drop(Finding, copy.key)
                transaction.batch.put(Clearance(copy.key, reason, now))


def _markable(stack: NamedStack, name_or_id: str) -> tuple[list[Copy], Ledger]:
    with stack.records() as view:
        info, shown = resource_in(view, stack.id, name_or_id, or_id=True)
    if shown is None:
        raise _not_made(info.name)
    if info.status.progress is Progress.IN_PROGRESS:
        raise InProgress(info.stack.name, info.status.verb, f"the {info.status.verb.lower()} of {info.name} is running")
    return copies_to_mark(view.ledger, shown), view.ledger


def signal(stack: NamedStack, name: str, body: Any) -> None:
    if isinstance(body, dict) and "unset_hook" in body:
        _clear_hook(stack, name, body["unset_hook"])
        return
    with stack.records() as view:
        (_, shown), ledger = resource_in(view, stack.id, name), view.ledger
    if shown is None:
        raise _not_made(name)
    # It goes to the copy whose step is waiting, if any. That may be a replacement, or one that is being deleted.
    waiting = (copy for copy in reversed(ledger.copies_of(shown.stack, name)) if copy.key in ledger.intents)
    guest_service(stack.context).deliver(stack.root, next(waiting, shown), body)


def _clear_hook(stack: NamedStack, name: str, hook: Any) -> None:
    with stack.transaction() as transaction:
        paused = transaction.rows.record(Hook, hook_key(stack.id, name, hook)) if hook in HOOKS else None
        if paused and not paused.cleared:
            now = stack.context.deps.clock.now()
            transaction.batch.put(replace(paused, cleared=True))
            transaction.batch.events.append(replace(paused.event, time=now, reason=f"Hook {hook} is cleared"))
            return
    find_resource(stack, name)
    hint = "" if hook in HOOKS else f"Choose from: {', '.join(HOOKS)}."
    raise InputError(Problem(f"the resource {name} is not paused at a hook '{hook}'", hint=hint))


def _not_made(name: str) -> Missing:
    return Missing(f"The Resource ({name}) is not available: it has not been made.")
