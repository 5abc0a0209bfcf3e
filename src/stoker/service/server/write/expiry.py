"""Has the kept copies deleted when their time is over."""

import logging
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread

from stoker.model.errors import StokerError
from stoker.model.records import Root, Terms, Verb
from stoker.runner.admission import Work
from stoker.service.common.settings import SANDBOX
from stoker.service.server.core.context import ServerContext
from stoker.service.server.core.submit import request_transaction

_POLL_SECONDS = 2

_log = logging.getLogger("stoker")


class ExpiryTimer:
    def __init__(self, context: ServerContext, is_served: Callable[[Root], bool]) -> None:
        self._context = context
        self._is_served = is_served
        self._stopping = Event()
        self._thread = Thread(target=self._repeat, name="stoker-expiry", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(_POLL_SECONDS)

    def _repeat(self) -> None:
        deps = self._context.deps
        while not self._stopping.wait(_POLL_SECONDS):
            try:
                with suppress(StokerError):  # The state is away.
                    for root in filter(self._is_served, deps.store.with_expired_copies(deps.clock.now())):
                        self._submit(root)
            except Exception:
                _log.exception("the search for kept copies has failed, and goes on")

    def _submit(self, root: Root) -> None:
        """With no trust the server cannot, so they are left to the next apply or the watcher."""
        if root.trust is None and root.cloud != SANDBOX:
            return
        # A stack that is busy or damaged is passed over until the next search.
        with suppress(StokerError), request_transaction(self._context, root, root.id) as transaction:
            transaction.admit(Work.EXPIRE)
            is_asked_for = any(it.is_expiry and not it.command for it in transaction.requests)
            if transaction.view.root.kept_until == root.kept_until and not is_asked_for:
                transaction.submit(Verb.DISCARD, recorded_as="EXPIRE", terms=Terms())
