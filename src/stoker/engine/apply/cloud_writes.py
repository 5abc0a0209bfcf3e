"""Every write to the cloud: its intent first, then the call with its retries, then its record and its event."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    asynccontextmanager,
    contextmanager,
    nullcontext,
    suppress,
)
from functools import partial
from http import HTTPStatus
from typing import Any, TypeVar

from msgspec.structs import replace

from stoker.cloud import CloudError, Conflict, NotFound, Unanswered, watching_writes
from stoker.engine.apply.guest_access import CopyGuests
from stoker.engine.apply.loss_gate import LossGate
from stoker.engine.state.errors import StepAborted, WaitAbandoned
from stoker.engine.state.events import Events
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.type_context import CopyContext, IsKept
from stoker.engine.state.waiters import Waiters
from stoker.engine.state.world import World
from stoker.model.clock import utc_text
from stoker.model.errors import Failure, StokerError, Stop, listed
from stoker.model.guests import CANCELLED
from stoker.model.masking import Secrets, scrub
from stoker.model.records import Clearance, Copy, Finding, Health, Intent, Kept, Mark, Progress, Spared, Tombstone, Verb
from stoker.model.values import union
from stoker.resources.base import DEADLINE, METADATA, UNDER_WAY, LeftToParent, StepFailed
from stoker.resources.copies import feeds_an_attribute, secrets_of, updated_attributes
from stoker.resources.registry import kind_of
from stoker.resources.wanted import POLICY

T = TypeVar("T")

_PAUSES = (0.1, 0.2, 0.4, 0.8, 1.6, 3.2)
"""Seconds between the tries of a write that met a conflict or got no answer."""
_TOMBSTONE_SECONDS = 3600
_SERVICES_WITHOUT_TRUSTS = (None, "compute", "network", "block-storage", "object-store")


class CloudWrites:
    def __init__(
        self, world: World, ledger: Ledger, events: Events, secrets: Secrets | None = None, gate: LossGate | None = None
    ) -> None:
        """Without a plan's gate, no step may lose anything."""
        self.gate = gate or LossGate(world, ledger)
        self._secrets = secrets or Secrets()
        self._world = world
        self._ledger = ledger
        self._events = events
        self._on_cancel = Stop.INTERRUPTED.at("")
        self._cut_short: dict[str, Failure] = {}
        self.waiters = ledger.signal_waiters = Waiters(world.clock)
        self._verbs: dict[str, Verb] = {}
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def expect_cancel(self, stop: Stop, message: str = "") -> None:
        """Sets what the running steps record if they are cancelled from now on."""
        self._on_cancel = stop.at("", message)

    def cut_short(self) -> list[Failure]:
        """The steps that were cancelled for the reason given to `expect_cancel`, oldest copy first."""
        return [self._cut_short[key] for key in self._ledger.copies if key in self._cut_short]

    async def create(self, key: str, make_way: Callable[[], Awaitable[None]] | None = None) -> None:
        """Makes the recorded copy's object, or goes on from where an earlier try stopped."""
        with self._step(key, Verb.CREATE):
            if make_way:
                await make_way()
            copy = self._begin(key, Verb.CREATE)
            if copy.external:
                attributes = await self._attributes_of_external(copy)
            else:
                async with self._locked(copy):
                    attributes = await self._make(key)
                self._world.on_step(copy, Verb.CREATE, True)
            self._complete(key, attributes)

    async def update(
        self, target: Copy, changed: Sequence[str], make_way: Callable[[], Awaitable[None]], *, wipes: bool
    ) -> None:
        """Brings the copy with the target's key to the target's definition."""
        key, kind = target.key, kind_of(target)
        written = [name for name in changed if name not in (METADATA, POLICY) or feeds_an_attribute(target, name)]
        with self._step(key, Verb.UPDATE, target):
            copy = self._begin(key, Verb.UPDATE)
            if wipes:
                self.gate.check_wipe(copy)
            await make_way()
            for claim in sorted(set(self._ledger.copies[key].lent).intersection(kind.holdings(target))):
                if set(written).isdisjoint(kind.holding_properties(claim)):
                    await self.hand_back(key, claim)
            reported = await self._write_update(target, written) if written else {}
            copy = self._ledger.copies[key]
            self._world.on_step(copy, Verb.UPDATE, True)
            attributes = updated_attributes(copy, target.properties, written, reported)
            self._ledger.put(replace(target, attributes=attributes, data=copy.data, live={}, seeking=(), lent=()))
            self._ledger.clear(Intent, key)
            self._ledger.clear(Finding, key)

    async def adopt(
        self, key: str, physical_id: str | None, notes: Mapping[str, Any], *, as_it_is: bool = False
    ) -> None:
        """If it fails, the copy's id is cleared, so that a later delete cannot touch an object that was never ours.

        With `as_it_is` the notes are its attributes, and an address that was given out stays what it is.
        """
        with self._step(key, Verb.ADOPT):
            copy = self._begin(key, Verb.ADOPT)
            if not physical_id:
                raise StepFailed(
                    "Heat's stack does not have it" if as_it_is else "the adopt data has no resource_id for it"
                )
            try:
                self._ledger.amend(key, id=physical_id)
                if as_it_is and (kind := kind_of(copy)).is_an_address(copy.properties):
                    attributes: Mapping[str, Any] = {name: notes.get(name) for name in kind.attributes}
                else:
                    attributes = await self._try(key, lambda context: kind_of(copy).adopt(context, notes))
            except BaseException:
                self._ledger.amend(key, id=None, data={})
                raise
            self._complete(key, attributes)

    async def perform(self, key: str, verb: Verb, call: Callable[[CopyContext], Awaitable[None]]) -> None:
        """A step that leaves the copy's definition as it is."""
        with self._step(key, verb):
            copy = self._begin(key, verb)
            # A volume leaves its servers to be restored, and only what joins the two knows both.
            users = self._ledger.users_of(copy) if verb is Verb.RESTORE and kind_of(copy).snapshots else ()
            async with self._locked(copy, *users):
                await self._try(key, call)

    async def delete(self, key: str, is_kept: IsKept, reason: str = "") -> None:
        """Deletes the copy's object, and then its record."""
        with self._step(key, Verb.DELETE):
            self._begin(key, Verb.DELETE, reason)
            await self._delete_object(key, is_kept)
        self._forget(key)

    def release(self, key: str) -> None:
        """Drops the copy's record, and leaves its object."""
        with self._step(key, Verb.DELETE):
            self.gate.note_release(self._begin(key, Verb.DELETE, "the object is left in the cloud"))
        self._forget(key)

    async def put_aside(self, key: str, kept: Kept) -> None:
        """Stops the copy's object, and takes the copy out of its stack."""
        ledger = self._ledger
        with self._step(key, Verb.DELETE):
            copy = self._begin(key, Verb.DELETE, f"it is kept until {utc_text(kept.until)}")
            ledger.amend_root(kept_until=min(kept.until, ledger.root.kept_until or kept.until))
            ledger.amend(key, kept=replace(kept, is_aside=False))  # A later plan then looks whether it is stopped.
            if kind_of(copy).can_be_kept:
                await ledger.journal.commit()
                async with self._locked(copy):
                    await self._try(key, kind_of(copy).stop)
        self._events.of_nested(copy, Verb.DELETE, Progress.COMPLETE)
        ledger.amend(key, kept=kept, current=False, spared=Spared.NO)
        for kind in (Mark, Finding, Clearance):
            ledger.clear(kind, key)

    async def delete_remains(self, key: str, is_kept: IsKept | None = None) -> None:
        """Deletes what is left of an object that is gone or never came. That is no event, and its record stays."""
        with self.explained(self._ledger.copies[key]):
            await self._delete_object(key, is_kept)

    async def _delete_object(self, key: str, is_kept: IsKept | None) -> None:
        """Deletes whatever the cloud has of the copy. Every delete but a twin's comes through here."""
        copy, earlier = self._ledger.copies[key], self._ledger.intents.get(key)
        if copy.id is None and earlier and earlier.verb is Verb.CREATE:
            copy = self._record_id(key, await self._search(key))
        if not (copy.id or copy.data or earlier):
            return
        kind = kind_of(copy)
        if await self.gate.is_gone(copy):  # No intent: it would get the object deleted if that came back.
            with suppress(NotFound):
                await self._try(key, kind.delete_remains, is_kept)
            return
        await self._try(key, self.gate.check_delete, is_kept)
        with watching_writes() as writes:
            try:
                await self._record_intent(Intent(key, Verb.DELETE))
                async with self._locked(copy):
                    await self._send_delete(copy, is_kept)
            except BaseException:
                # A backup or the like may come before the delete itself; an attachment's delete may be any write.
                if "DELETE" not in writes and not (writes and kind.attachment):
                    self._withdraw(key, earlier)
                raise

    async def _send_delete(self, copy: Copy, is_kept: IsKept | None) -> None:
        try:
            await self._try(copy.key, kind_of(copy).delete, is_kept)
        except LeftToParent:
            since = self._world.clock.now()
            self._ledger.put(Tombstone(copy.key, replace(copy, id=None), since, is_left_to_parent=True))
        except NotFound:
            if await self.gate.is_still_there(copy):  # The 404 was about something else.
                raise
        except CloudError as error:
            if error.status in (HTTPStatus.CONFLICT, HTTPStatus.BAD_REQUEST):
                await self._name_obstacles(copy.key, is_kept, error)
            raise

    async def _name_obstacles(self, key: str, is_kept: IsKept | None, error: CloudError) -> None:
        """A service seldom says what keeps an object from being deleted."""
        with suppress(CloudError):
            obstacles = await kind_of(self._ledger.copies[key]).blocks_delete(self._context(key, is_kept))
            if found := [it for it in obstacles if it.refuses]:
                raise StepFailed(f"{error} In the way: {listed(list(dict.fromkeys(map(str, found))))}") from error

    async def hand_over(self, key: str, claim: str) -> None:
        copy = self._ledger.copies[key]
        self._ledger.amend(key, lent=union(copy.lent, [claim]))
        await self._ledger.journal.commit()
        async with self._locked(copy):
            # While this waited for the lock, the copy's own update or delete may have let go of the claim.
            if key in self._ledger.copies and claim in self._ledger.copies[key].lent:
                with suppress(NotFound):
                    await self._try(key, lambda context: kind_of(copy).hand_over(context, claim))

    async def hand_back(self, key: str, claim: str) -> None:
        copy = self._ledger.copies[key]
        await self._ledger.journal.commit()
        async with self._locked(copy):
            await self._try(key, lambda context: kind_of(copy).hand_back(context, claim))
        self._ledger.amend(key, lent=tuple(other for other in self._ledger.copies[key].lent if other != claim))

    def fail(self, key: str, reason: str) -> None:
        """Records the failure of a step that could not begin."""
        self._end(key, Verb.UPDATE if self._ledger.copies[key].ready else Verb.CREATE, reason)

    async def delete_twins(self, path: str | None = None) -> bool:
        """Deletes the twins, the duplicates that unanswered creates have made. Returns whether there were any."""
        twins: set[str] = set()
        for tombstone in [it for it in self._ledger.tombstones.values() if path in (None, it.copy.path)]:
            if tombstone.is_left_to_parent:
                with suppress(CloudError, StepFailed):
                    await self._delete_twins_of(tombstone.copy, twins)
                    self._ledger.clear(Tombstone, tombstone.key)
                continue
            with self.explained(tombstone.copy):
                await self._retry(partial(self._delete_twins_of, tombstone.copy, twins))
            if self._world.clock.now() > tombstone.since + _TOMBSTONE_SECONDS:
                self._ledger.clear(Tombstone, tombstone.key)
        return bool(twins)

    @contextmanager
    def explained(self, copy: Copy, target: Copy | None = None) -> Iterator[None]:
        """Turns whatever goes wrong in a type into the copy's path and a plain message."""
        try:
            yield
        except (StepAborted, StokerError):
            raise
        except Exception as error:
            expected = isinstance(error, CloudError | StepFailed)
            message = str(error) if expected else f"a fault in the type {copy.kind}: {error!r}"
            secrets = secrets_of(copy) + (secrets_of(target) if target else [])
            if kind_of(copy).awaited_signals(copy.properties):  # Its guests may quote anything that they were given.
                secrets += self._secrets.words()
            stop = error.stop if isinstance(error, WaitAbandoned) else None
            failure = Failure(copy.path, scrub(message, secrets), fault=_fault(error, copy), stop=stop)
            raise StepAborted(failure, error) from error

    @contextmanager
    def _step(self, key: str, verb: Verb, target: Copy | None = None) -> Iterator[None]:
        """Records how a step ends."""
        copy = self._ledger.copies[key]
        try:
            with self.explained(copy, target):
                yield
        except StepAborted as aborted:
            failure = aborted.failure = replace(aborted.failure, step=aborted.failure.step or verb)
            self._end(key, verb, failure.message if failure.path == copy.path else str(failure))
            raise
        except asyncio.CancelledError as cancelled:
            # The time-out of a nested stack cancels only its own steps, so it passes its reason with the cancel.
            why = next((it for it in cancelled.args if isinstance(it, Failure)), self._on_cancel)
            if why is self._on_cancel:
                self._cut_short[key] = replace(why, path=copy.path)
            if why.stop is not Stop.WILL_RESUME:
                self._end(key, verb, why.message, why.stop)
            raise
        self._end(key, verb)

    def _begin(self, key: str, verb: Verb, reason: str = "") -> Copy:
        self._verbs[key], service = verb, kind_of(self._ledger.copies[key]).service
        if service not in _SERVICES_WITHOUT_TRUSTS and not self._ledger.root.may_pass_trust_on:
            self._ledger.amend_root(may_pass_trust_on=True)
        self._events.of_copy(copy := self._ledger.amend(key, error=""), verb, Progress.IN_PROGRESS, reason)
        self._world.on_step(copy, verb, False)
        return copy

    def _complete(self, key: str, attributes: Mapping[str, Any]) -> None:
        copy = self._ledger.amend(key, attributes=attributes, ready=True)
        self._ledger.clear(Intent, key)
        if not copy.external and (config := kind_of(copy).as_config(copy)):  # Other stacks find a config by its id.
            self._ledger.put(config)

    def _forget(self, key: str) -> None:
        self._events.of_nested(self._ledger.copies[key], Verb.DELETE, Progress.COMPLETE)
        self._ledger.forget(key)

    def _end(self, key: str, verb: Verb, error: str = "", stop: Stop | None = None) -> None:
        copy = self._ledger.amend(key, verb=verb, error=error, updated=self._world.clock.now())
        if copy.data.get(spent := DEADLINE if error else UNDER_WAY):
            copy = self._ledger.amend(key, data={**copy.data, spent: None})
        if error and stop is not Stop.SUPERSEDED:  # A newer request may wait for the same deployment.
            self._cancel_deployment(copy)
        self._events.of_copy(copy, verb, Progress.FAILED if error else Progress.COMPLETE, error)

    def _cancel_deployment(self, copy: Copy) -> None:
        awaited = self._ledger.deployments.get(copy.id or "")
        if awaited and awaited.copy == copy.key and awaited.progress is Progress.IN_PROGRESS:
            self._ledger.put(replace(awaited, progress=Progress.FAILED, reason=CANCELLED, updated=copy.updated))

    async def _write_update(self, target: Copy, written: Sequence[str]) -> Mapping[str, Any]:
        key, kind = target.key, kind_of(target)
        copy, earlier = self._ledger.copies[key], self._ledger.intents.get(key)

        async def write(context: CopyContext) -> Mapping[str, Any]:
            context.copy = replace(context.copy, metadata=target.metadata)
            return await kind.update(context, target.properties, set(written))

        # From here until it completes, the object may have anything of either definition.
        self._ledger.amend(
            key,
            seeking=union(copy.seeking, kind.claims(target.properties)),
            uses=union(copy.uses, target.uses),
            secrets=union(copy.secrets, target.secrets),
            last_update=target.last_update,
        )
        with watching_writes() as writes:
            try:
                await self._record_intent(Intent(key, Verb.UPDATE, tuple(written)))
                async with self._locked(copy):
                    return await self._try(key, write)
            except BaseException:
                if kind.service and not writes and _notes(self._ledger.copies[key]) == _notes(copy):
                    self._ledger.amend(key, seeking=copy.seeking, uses=copy.uses, last_update=copy.last_update)
                    self._withdraw(key, earlier)
                raise

    def _withdraw(self, key: str, earlier: Intent | None) -> None:
        """Removes an intent for which no write was sent, so the object is known to be unchanged."""
        if earlier:
            self._ledger.put(earlier)
        else:
            self._ledger.clear(Intent, key)

    async def _make(self, key: str) -> Mapping[str, Any]:
        copy = self._ledger.copies[key]
        kind = kind_of(copy)
        if copy.id is None:
            unanswered = key in self._ledger.intents
            if not unanswered:
                self._ledger.amend(key, data=await kind.prepare(self._context(key)))
                await self._record_intent(Intent(key, Verb.CREATE))
            self._record_id(key, await self._request(key, unanswered))
        attributes = await self._try(key, kind.finish)
        twins: set[str] = set()
        if tombstone := self._ledger.tombstones.get(key):
            with suppress(CloudError, StepFailed):  # The apply tries again at its end, and reports that.
                await self._retry(partial(self._delete_twins_of, tombstone.copy, twins))
        # Creating or deleting a twin may have changed the object, so its last step is repeated.
        return await self._try(key, kind.finish) if twins else attributes

    async def _request(self, key: str, unanswered: bool) -> str:
        """Sends the create. After a request that got no answer, it searches for the token before it sends another."""
        pauses = iter(_PAUSES)
        while True:
            if unanswered and (found := await self._search(key)):
                return found
            try:
                return await kind_of(self._ledger.copies[key]).create(self._context(key))
            except (CloudError, StepFailed) as error:
                unanswered |= isinstance(error, Unanswered)
                if not isinstance(error, Unanswered | Conflict) or (pause := next(pauses, None)) is None:
                    # The cause of a refusal may be the earlier request, if that took effect after the search.
                    if unanswered and not isinstance(error, Unanswered) and (found := await self._search(key)):
                        return found
                    if not unanswered and isinstance(error, CloudError):
                        self._ledger.clear(Intent, key)
                    raise
            await self._world.clock.sleep(pause)

    async def _search(self, key: str) -> str | None:
        copy = self._ledger.copies[key]
        kind = kind_of(copy)
        if kind.service and kind.carries_token(copy):
            self._ledger.put(Tombstone(key, copy, self._world.clock.now(), self._twins_of(copy)))
            await self._ledger.journal.commit()
        return next(iter(await self._try(key, kind.find)), None)

    async def _delete_twins_of(self, copy: Copy, twins: set[str]) -> None:
        kind = kind_of(copy)
        listed = await kind.find(CopyContext(self._world, self._ledger, replace(copy, id=None)))
        for found in union(self._twins_of(copy), listed):
            if found != copy.id and not self._ledger.with_id(found, copy.site):
                twins.add(found)
                self._amend_tombstone(copy.key, twins=union(self._twins_of(copy), [found]))
                await self._ledger.journal.commit()
                # It gets a key of its own, so that its delete spares the other objects that carry the token.
                twin = replace(copy, key=f"{copy.key}-twin", id=found, data={}, policy="Delete", ready=False)
                with suppress(NotFound):
                    await kind.delete(CopyContext(self._world, self._ledger, twin))
                self._amend_tombstone(copy.key, twins=tuple(it for it in self._twins_of(copy) if it != found))

    def _twins_of(self, copy: Copy) -> tuple[str, ...]:
        return tombstone.twins if (tombstone := self._ledger.tombstones.get(copy.key)) else ()

    def _amend_tombstone(self, key: str, **changes: Any) -> None:
        if tombstone := self._ledger.tombstones.get(key):
            self._ledger.put(replace(tombstone, **changes))

    def _record_id(self, key: str, physical_id: str | None) -> Copy:
        copy = self._ledger.amend(key, id=physical_id)
        self._amend_tombstone(key, copy=copy)
        return copy

    async def _attributes_of_external(self, copy: Copy) -> Mapping[str, Any]:
        seen = await kind_of(copy).observe(self._context(copy.key))
        if seen.health is Health.MISSING:
            raise StepFailed(seen.detail)
        return seen.attributes

    async def _record_intent(self, intent: Intent) -> None:
        self._ledger.put(intent)
        # A type with no cloud object changes only the store, so its intent needs no commit of its own.
        if kind_of(self._ledger.copies[intent.key]).service:
            await self._ledger.journal.commit()

    async def _try(self, key: str, call: Callable[[CopyContext], Awaitable[T]], is_kept: IsKept | None = None) -> T:
        return await self._retry(lambda: call(self._context(key, is_kept)))

    async def _retry(self, call: Callable[[], Awaitable[T]]) -> T:
        """Retries a conflict or a lost answer, and the first refusal after a lost answer, which may have caused it."""
        may_take_effect = False
        for pause in _PAUSES:
            try:
                return await call()
            except (Unanswered, Conflict) as error:
                may_take_effect |= isinstance(error, Unanswered)
            except CloudError:
                if not may_take_effect:
                    raise
                may_take_effect = False
            await self._world.clock.sleep(pause)
        return await call()

    def _context(self, key: str, is_kept: IsKept | None = None) -> CopyContext:
        world, ledger, copy = self._world, self._ledger, self._ledger.copies[key]
        guests = CopyGuests(world, ledger, copy, self._verbs.get(key, Verb.DELETE), self._events, self.waiters)
        return CopyContext(world, ledger, copy, is_kept, guests, self.gate.doomed)

    def _locked(self, *copies: Copy) -> AbstractAsyncContextManager[None]:
        names = {name for copy in copies for name in kind_of(copy).locks(copy.properties, copy.id)}
        return self._holding(names) if names else nullcontext()

    @asynccontextmanager
    async def _holding(self, names: Iterable[str]) -> AsyncIterator[None]:
        async with AsyncExitStack() as held:
            for name in sorted(names):  # A fixed order prevents deadlocks.
                await held.enter_async_context(self._locks[name])
            yield


def _fault(error: Exception, copy: Copy) -> str:
    if isinstance(error, CloudError):
        return type(error).__name__
    if isinstance(error, StepFailed):
        return error.in_heat or ("ResourceInError" if kind_of(copy).service else "")
    return ""


def _notes(copy: Copy) -> dict[str, Any]:
    return {name: note for name, note in copy.data.items() if note is not None}
