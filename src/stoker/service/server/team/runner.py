"""Begins an operation as a command does, and then leaves it to the server's job."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from stoker.cloud import Cloud
from stoker.engine.state.ledger import Ledger
from stoker.model.callers import Caller
from stoker.model.errors import InputError
from stoker.model.history import REQUEST_ID, HistoryEntry
from stoker.model.records import Copy, Input, Root, Terms
from stoker.model.requests import Request
from stoker.resources.availability import forbidden_type
from stoker.resources.registry import kind_of
from stoker.runner.admission import Work
from stoker.runner.command import CommandRunner
from stoker.runner.dependencies import Dependencies
from stoker.runner.requests import PendingRequests
from stoker.service.server.core.context import ServerContext
from stoker.service.server.core.policy import Authority, is_admin
from stoker.service.server.team.tickets import Ticket
from stoker.store import Batch, Transaction


class CallerRunner(CommandRunner):
    def __init__(self, deps: Dependencies, context: ServerContext, caller: Caller) -> None:
        super().__init__(deps)
        self._context = context
        self._caller = caller
        self._submitted, self._growth = "", 0
        """The key of the request that is being stored, and how many resources it adds."""
        self.with_request: Callable[[Transaction, str], None] = lambda rows, key: None
        """What else the commit that stores a request is to do. It may raise, and then nothing is stored."""

    @property
    def user(self) -> str:
        return self._caller.user_name

    def wake(self, root: Root) -> None:
        self._context.wake(root)

    def new_entry(self, verb: str, input_id: str | None, path: str = "") -> HistoryEntry:
        entry = super().new_entry(verb, input_id, path)
        return replace(entry, cloud_user=self._caller.user, request_id=REQUEST_ID.get())

    def submit(
        self, ledger: Ledger, ticket: Ticket, terms: Terms, message: str, authority: Authority, key: str = ""
    ) -> Request:
        """The job plans again, and may do no more than the approval."""
        agreement = ticket.agreement
        forbidden = self._context.policy.forbidden_types(self._caller) or ()
        with self._locked(ledger, agreement.work):
            as_commands = self._request(agreement, ledger, terms, message, self._caller.user)
            key = key or as_commands.key
            request = replace(
                as_commands,
                key=key,
                entry=as_commands.entry and replace(as_commands.entry, id=key),
                command=None,
                choices=replace(ticket.choices, command=str(as_commands.command)),
                approval=ticket.approval.changes,
                approved_losses=ticket.approval.losses,
                forbidden_types=tuple(sorted(forbidden)) if agreement.wanted else None,
                trust=authority.new_trust,
                token=authority.token,
                spare_token=authority.spare_token,
            )
            self._submitted, self._growth = request.key, ticket.growth
            self._begin(agreement, PendingRequests(self._deps, ledger), request)
        self.wake(ledger.root)
        return request

    @contextmanager
    def editing(
        self,
        work: Work,
        ledger: Ledger,
        cloud: Cloud | None = None,
        wanted: Input | None = None,
        entry: HistoryEntry | None = None,
    ) -> Iterator[Batch]:
        """An adoption brings an input and resources without a job, so the policy's type rules are applied here."""
        with super().editing(work, ledger, cloud, wanted, entry) as batch:
            recorded = set(ledger.copies)
            yield batch
            if wanted:
                forbidden = self._context.policy.forbidden_types(self._caller) or frozenset()
                kinds = (kind_of(it) for key, it in ledger.copies.items() if key not in recorded)
                if problems := [forbidden_type(it) for it in kinds if it.name in forbidden]:
                    raise InputError(*problems)
                ledger.amend_root(forbidden_types=tuple(sorted(forbidden)))

    def _before_commit(self, ledger: Ledger, batch: Batch) -> None:
        """An adoption grows a stack in this commit, and an apply reserves its room."""
        root, limits, store = ledger.root, self._deps.project_limits, self._store
        with store.reading(root) as rows:
            before = rows.count(Copy) if limits.counts_resources else 0

        def admit_and_enqueue(rows: Transaction) -> None:
            if root.epoch == 1 and not is_admin(self._caller):  # As in Heat.
                limits.admit_stack(store, rows, root)
            if limits.counts_resources and (size := rows.count(Copy) + self._growth) > before:
                limits.reserve(store, rows, root, self._submitted, size)
            if self._submitted:
                self.with_request(rows, self._submitted)
                self._context.enqueue(rows, root, self._context.settings.public_url)

        batch.then = admit_and_enqueue
