"""A ticket has all that the apply of a plan needs, sealed with the state's key. So any server can take it back."""

import base64
import zlib

from msgspec.structs import asdict, replace

from stoker.engine.plan.within_plan import Approval, approval_of
from stoker.model.callers import Caller
from stoker.model.errors import InputError, Problem
from stoker.model.records import Root
from stoker.model.redacted import Redacted
from stoker.model.requests import Choices
from stoker.resources.roles import Callback
from stoker.runner.agreement import Agreement
from stoker.runner.project_limits import growth_by
from stoker.service.common.plan import Plan
from stoker.service.common.planning import LocalPlan
from stoker.store import Store
from stoker.store.codec import decode, encode
from stoker.store.vault import WrongKey

_PURPOSE = b"ticket 1:"
"""A prefix, so that nothing else that is encrypted with the same key can pass for a ticket."""


class Ticket(Redacted, frozen=True, kw_only=True):
    holder: tuple[str, ...]
    """The caller's user, project and roles. The plan has been held to what those may do."""
    root: Root
    """Of a stack that exists, only what finds it and its epoch."""
    requests: tuple[str, ...]
    """The keys of those that were outstanding."""
    agreement: Agreement
    approval: Approval
    choices: Choices
    growth: int
    """How many resources the stack gains."""
    webhooks: tuple[str, ...]
    """The paths that get one."""
    needs_address: bool
    """Guests must call back."""


def as_sent(store: Store, caller: Caller, plan: LocalPlan) -> Plan:
    """What the caller gets in place of the plan's records. A busy stack's plan has no ticket."""
    shown = {name: value for name, value in asdict(plan).items() if name != "operation"}
    return replace(Plan(**shown), ticket="" if plan.operation.was_busy else _sealed(store, ticket_for(caller, plan)))


def unsealed(store: Store, caller: Caller, text: str) -> Ticket:
    try:
        plain = store.database.vault.unseal(base64.b64decode(text, validate=True))
    except (WrongKey, ValueError):
        plain = b""
    ticket = decode(Ticket, zlib.decompress(plain[len(_PURPOSE) :])) if plain.startswith(_PURPOSE) else None
    if ticket is None or ticket.holder != _holder(caller):
        raise InputError(Problem("this plan was not made for this login, by this server", hint="Plan again."))
    return ticket


def ticket_for(caller: Caller, plan: LocalPlan) -> Ticket:
    planned, options = plan.operation, plan.operation.options
    root, callbacks = planned.ledger.root, planned.plan.callbacks
    return Ticket(
        holder=_holder(caller),
        root=_bare(root) if root.epoch else root,
        requests=tuple(sorted(planned.ledger.requests)),
        agreement=Agreement.to(planned),
        approval=approval_of(planned.plan),
        choices=Choices(
            planned.command,
            delete_first=tuple(sorted(options.delete_first)),
            refresh_names=options.refresh_names,
            max_disruption=options.max_disruption,
            visits_all=options.visits_all,
            owed=tuple(sorted(options.owed)),
            excluded=tuple(sorted(options.excluded - options.owed)),
            resized=next(iter(options.scope.resizing), None),
            names=dict(planned.plan.names),
        ),
        growth=growth_by(planned.plan, planned.ledger),
        webhooks=planned.plan.webhooks,
        needs_address=Callback.NEEDED in callbacks.values(),
    )


def _bare(root: Root) -> Root:
    return Root(id=root.id, project=root.project, name=root.name, cloud=root.cloud, epoch=root.epoch)


def _holder(caller: Caller) -> tuple[str, ...]:
    return caller.user, caller.project, *sorted(caller.roles)


def _sealed(store: Store, ticket: Ticket) -> str:
    packed = _PURPOSE + zlib.compress(encode(ticket), 1)
    return base64.b64encode(store.database.vault.seal(packed)).decode()
