"""Runs a command's work in its own process: an operation as a request with a job, or a change of the records."""

import asyncio
import getpass
import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from msgspec.structs import replace

from stoker.cloud import Cloud
from stoker.engine.plan.guards import no_way_back
from stoker.engine.plan.public_url import without_address
from stoker.engine.state.events import Events, Listener, stack_event
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.status import Statuses
from stoker.model.errors import Failure, InputError, OperationFailed, Problem
from stoker.model.history import HistoryEntry
from stoker.model.ids import new_id
from stoker.model.records import Event, Input, Progress, Root, Terms, Verb
from stoker.model.refusals import Busy
from stoker.model.requests import Request
from stoker.runner.admission import Work, admit
from stoker.runner.agreement import Agreement
from stoker.runner.dependencies import Dependencies
from stoker.runner.job import Job
from stoker.runner.operation import PlannedOperation
from stoker.runner.requests import PendingRequests
from stoker.runner.rollback import after_rollback
from stoker.runner.root_lock import taking, this_process
from stoker.runner.wakeup import Wakeup
from stoker.store import Batch, Projects

_LONGEST_MESSAGE = 10_000
_VERBS = {Work.HEAL: "HEAL", Work.WATCH: "HEAL", Work.SCALE: "SCALE"}
"""For the history. A stack's status calls each of these an update."""


class CommandRunner:
    def __init__(self, deps: Dependencies) -> None:
        self._deps = deps
        self._store = deps.store
        self._wakeup: Wakeup | None = None
        self._created: set[str] = set()
        """The ids of the roots that were made here. The plan of a create is spent even if its stack is purged."""

    @property
    def user(self) -> str:
        try:
            return getpass.getuser()
        except (KeyError, OSError):  # A container may run as a user who has no name.
            return f"user {os.getuid()}"

    def wake(self, root: Root) -> None:
        """From any thread: there is news for the root's job, such as a guest's signal."""
        if wakeup := self._wakeup:
            wakeup.notify()

    async def run(
        self, planned: PlannedOperation, terms: Terms, public_url: str | None, listener: Listener | None, message: str
    ) -> Ledger:
        """Returns the records as they are afterwards, or raises `OperationFailed`."""
        deps, cloud = replace(self._deps, public_url=public_url), planned.world.cloud
        agreement = Agreement.to(planned)
        if planned.plan.shortfalls and not planned.was_busy:  # That plan is refused as stale, which says more.
            raise InputError(*planned.plan.shortfalls)
        check_terms(agreement, planned.ledger.root, terms, message)
        if public_url is None:
            without_address(planned.plan)
        # A wrong login must be refused before anything is touched.
        cloud_user = await cloud.user() if planned.plan.needs_cloud else ""
        self._wakeup = Wakeup(asyncio.get_running_loop())
        job, ledger = Job(deps, self._wakeup, planned), planned.ledger.copy()
        pending = PendingRequests(deps, ledger, listener)
        with _with_last_posts(job), self._locked(ledger, planned.work, is_stale=planned.was_busy), closing(job):
            ledger.root = _in_account(ledger.root, cloud, is_new=not ledger.root.epoch)
            request = self._request(agreement, ledger, terms, message, cloud_user)
            started = self._begin(agreement, pending, request)
            if listener:  # Only now that it is committed.
                listener(started)
            self._wakeup.notify()  # For the signals that have come since the plan.
            while outstanding := ledger.requests.get(request.key):  # Its rollback has the same key.
                await job.run_round(pending, [outstanding])
        _raise_any_failure(pending, is_rolled_back=ledger.root.verb is Verb.ROLLBACK)
        return ledger

    async def delete_expired(self, stored: Ledger) -> Sequence[Failure]:
        """Deletes the kept copies whose time is over."""
        ledger, entry = stored.copy(), self.new_entry("EXPIRE", stored.root.input)
        pending = PendingRequests(self._deps, ledger)
        request = _new_request(ledger, entry, Verb.DISCARD, Terms(), shlex.join(["stoker", "apply", ledger.root.name]))
        job = Job(self._deps, Wakeup(asyncio.get_running_loop()))
        with _with_last_posts(job), self._locked(ledger, Work.EXPIRE), closing(job):
            with taking(self._store, ledger, this_process(request.user, request.time)):
                pending.take_up(request)
            await job.run_round(pending, [ledger.requests[request.key]])
        return pending.outcomes[-1] if pending.outcomes else ()

    def new_entry(self, verb: str, input_id: str | None, path: str = "") -> HistoryEntry:
        key, now = new_id(self._deps.random), self._deps.clock.now()
        return HistoryEntry(id=key, time=now, verb=verb, user=self.user, input=input_id, path=path)

    @contextmanager
    def editing(
        self,
        work: Work,
        ledger: Ledger,
        cloud: Cloud | None = None,
        wanted: Input | None = None,
        entry: HistoryEntry | None = None,
    ) -> Iterator[Batch]:
        """What is done to the ledger meanwhile is stored in one commit, or not at all. The cloud is only read."""
        owner, is_new = this_process(self.user, self._deps.clock.now()), not ledger.root.epoch
        with self._locked(ledger, work):
            if cloud:
                cloud.before_write = refuse_to_write
            if not is_new:  # It may take a while, and others are to be told who has the lock.
                ledger.root = self._store.take(replace(ledger.root, locked_by=owner))
            with taking(self._store, ledger, owner, wanted) as batch:
                yield batch
                ledger.root = _in_account(ledger.root, cloud, is_new=is_new) if cloud else ledger.root
                if entry:
                    batch.record(replace(entry, input=self._store.id_of(wanted)) if wanted else entry)
                self._before_commit(ledger, batch)

    def _begin(self, agreement: Agreement, pending: PendingRequests, request: Request) -> Event:
        """Stores the request, and all that its plan has assumed, in one commit. Returns the first event."""
        ledger = pending.ledger
        with taking(self._store, ledger, this_process(request.user, request.time), agreement.wanted) as batch:
            pending.take_up(request, agreement.first_epoch)
            started = stack_event(request.time, request.stack, request.verb, Progress.IN_PROGRESS)
            ledger.journal.add(started := replace(started, operation=request.key))
            agreement.store_what_was_assumed(ledger, Events(ledger, self._deps.clock), request)
            self._before_commit(ledger, batch)
        self._created.add(ledger.root.id)
        return started

    def _before_commit(self, ledger: Ledger, batch: Batch) -> None:
        """For what a server adds to the commit that begins an operation, or that changes the records."""

    @contextmanager
    def _locked(self, ledger: Ledger, work: Work, *, is_stale: bool = False) -> Iterator[None]:
        """Locks the root, and checks that the ledger is still what is stored and that the work may begin."""
        root = ledger.root
        with self._deps.locks.exclusive(root, lambda: self.wake(root)):
            stored = next(
                iter(self._store.named(root.project if root.epoch or root.owner else Projects.ALL, root.name)), None
            )
            requests = {it.key for it in self._store.load(stored, Request)[1]} if stored else set()
            is_unmade = not (root.epoch or root.id in self._created or self._store.root_of(Projects.ALL, root.id))
            is_same = (stored.id, stored.epoch) == (root.id, root.epoch) if stored else is_unmade
            if is_stale or not is_same or requests != ledger.requests.keys():
                raise stale_plan(root)
            admit(Statuses(ledger, command_gone=True), work)
            yield

    def _request(self, agreement: Agreement, ledger: Ledger, terms: Terms, message: str, cloud_user: str) -> Request:
        input_id = self._store.id_of(agreement.wanted) if agreement.wanted else ledger.root.input
        entry = self.new_entry(_VERBS.get(agreement.work, agreement.verb), input_id)
        entry = replace(entry, cloud_user=cloud_user, message=message, moves=agreement.moves)
        terms = replace(terms, rollback=terms.rollback and agreement.verb is not Verb.DELETE)
        command = agreement.command + " --rollback" * (terms.rollback and agreement.work is Work.APPLY)
        return replace(
            _new_request(ledger, entry, agreement.verb, terms, command),
            input=None if agreement.verb is Verb.DELETE else entry.input,
            heals=agreement.heals,
            resizes=agreement.work is Work.SCALE,
            owed=agreement.owed,
        )


@contextmanager
def _with_last_posts(job: Job) -> Iterator[None]:
    """They are waited for once the lock is free, and not after Ctrl-C."""
    yield
    job.sinks.wait_briefly()


def _new_request(ledger: Ledger, entry: HistoryEntry, verb: Verb, terms: Terms, command: str) -> Request:
    return Request(
        key=entry.id,
        serial=1 + max((it.serial for it in ledger.requests.values()), default=0),
        stack=ledger.root.id,
        path="",
        verb=verb,
        time=entry.time,
        terms=terms,
        user=entry.user,
        command=command,
        entry=entry,
    )


def check_terms(agreement: Agreement, root: Root, terms: Terms, message: str) -> None:
    if len(message) > _LONGEST_MESSAGE:
        raise InputError(Problem(f"a message may have at most {_LONGEST_MESSAGE:,} characters"))
    if not (terms.timeout_minutes or 0) >= 0:
        raise InputError(Problem("the time-out must be 0 seconds or more"))
    if terms.rollback and agreement.work is Work.SCALE:
        raise InputError(Problem("a resize has no rollback", hint="If it fails, scale the group back."))
    if terms.rollback and (root.rearranged or agreement.moves):
        raise InputError(no_way_back(root))


def stale_plan(root: Root) -> Busy:
    return Busy(f"the stack {root.name} has changed since this plan", "Plan again.")


def _raise_any_failure(pending: PendingRequests, *, is_rolled_back: bool) -> None:
    failures, of_rollback = pending.outcomes[-2:] if is_rolled_back else (pending.outcomes[-1], ())
    if failures:
        told = after_rollback(pending.ledger, failures, of_rollback) if is_rolled_back else failures
        raise OperationFailed(*told, rolled_back=is_rolled_back and not of_rollback)


def _in_account(root: Root, cloud: Cloud, *, is_new: bool) -> Root:
    """A server on this state shows a new stack to the project that it is made in."""
    if not (account := cloud.known_account):
        return root
    return replace(root, account=account, project=account[0] if is_new else root.project)


def refuse_to_write() -> None:
    raise InputError(Problem("this would take a write to the cloud, so nothing was touched"))
