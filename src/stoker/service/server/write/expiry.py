"""Has the kept copies deleted when their time is over."""

from collections.abc import Callable
from contextlib import suppress

from stoker.model.errors import StokerError
from stoker.model.records import Root, Terms, Verb
from stoker.runner.admission import Work
from stoker.runner.server.periodic import Periodic
from stoker.service.common.settings import SANDBOX
from stoker.service.server.core.context import ServerContext
from stoker.service.server.core.submit import request_transaction

_POLL_SECONDS = 2


def expiry_timer(context: ServerContext, is_served: Callable[[Root], bool]) -> Periodic:
    def search() -> None:
        with suppress(StokerError):  # The state is away.
            for root in filter(is_served, context.deps.store.with_expired_copies(context.deps.clock.now())):
                _submit(context, root)

    return Periodic(search, _POLL_SECONDS, title="the search for kept copies", thread_name="stoker-expiry")


def _submit(context: ServerContext, root: Root) -> None:
    """With no trust the server cannot, so they are left to the next apply or the watcher."""
    if root.trust is None and root.cloud != SANDBOX:
        return
    # A stack that is busy or damaged is passed over until the next search.
    with suppress(StokerError), request_transaction(context, root, root.id) as transaction:
        transaction.admit(Work.EXPIRE)
        is_asked_for = any(it.is_expiry and not it.command for it in transaction.requests)
        if transaction.view.root.kept_until == root.kept_until and not is_asked_for:
            transaction.submit(Verb.DISCARD, recorded_as="EXPIRE", terms=Terms())
