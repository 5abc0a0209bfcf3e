"""Removes an imported stack from Heat, and leaves its objects in the cloud.

It stores no progress: each run reads what Heat still has, and goes on from there.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from http import HTTPStatus
from itertools import groupby, islice
from urllib.parse import quote

from stoker.cloud import CloudError, Document, NotFound
from stoker.engine.actions.check import look_at
from stoker.engine.state.events import STACK_TYPE
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.status import shown_copies
from stoker.engine.state.world import World
from stoker.from_heat.heat_stacks import HeatStacks, LiveStack
from stoker.from_heat.history import SERVICE
from stoker.from_heat.importing import imported_from
from stoker.from_heat.obstacles import LEAVE_IT, obstacles
from stoker.from_heat.reader import REFUSED, address_of, look_up, read_export
from stoker.from_heat.retaining import begin_update, retaining_template
from stoker.from_heat.side_effects import DEPLOYMENTS, side_effects
from stoker.model.errors import Failure, InputError, OperationFailed, Problem
from stoker.model.records import Event, Health
from stoker.model.waiting import all_of
from stoker.resources.heat.config import Config
from stoker.resources.registry import is_holder, kind_of
from stoker.template import Bundle

_AT_ONCE = 8
"""How many stacks Heat is given at a time."""
_WAY_OUT = f"Ask the cloud's operator to set enable_stack_abandon. {LEAVE_IT}"


class Retirement:
    def __init__(self, world: World, ledger: Ledger, bundle: Bundle | None, events: Sequence[Event] = ()) -> None:
        """`events` are those of Stoker's stack. They have the ids of what it has replaced or released."""
        self._world, self._cloud, self._ledger, self._bundle, self._events = world, world.cloud, ledger, bundle, events
        copies = ledger.copies.values()
        self._known_ids = {it.id for it in events if it.id} | {it.id for it in copies if it.id}
        nested = {it.stack for it in events if it.type == STACK_TYPE and not it.path}
        paths = {it.id: it.path for it in events if it.id in nested and it.id and it.path}
        paths |= {it.id: it.path for it in copies if it.id and is_holder(it)} | {ledger.root.id: ""}
        self._heat = HeatStacks(world.cloud, world.clock, paths)
        self._may_abandon: bool | None = None
        self._is_all_retained = False
        """Every resource had the policy Retain when Heat was last read."""
        self._has_written = self._has_updated = False

    async def check_safety(self) -> None:
        """Raises `InputError` if the stack cannot be retired safely. It only reads."""
        with self._translating_errors():
            await self._read_and_check()

    async def carry_out(self, heat_stack: str, *, just_imported: bool) -> list[Problem]:
        """Returns the warnings. Raises `InputError` if nothing was changed, and otherwise `OperationFailed`."""
        self._has_written = just_imported
        with self._translating_errors():
            await self._confirm_origin(heat_stack)
            while stacks := await self._read_and_check():
                if self._may_abandon:
                    await self._abandon(stacks)
                elif self._is_all_retained:
                    await self._delete(stacks)
                else:  # The next round reads Heat again, before anything is deleted.
                    await self._retain(stacks)
            return [*await self._delete_software(), *await self._missing()]

    async def _confirm_origin(self, heat_stack: str) -> None:
        root = self._ledger.root
        if named := await look_up(self._cloud, heat_stack):
            is_origin = named["id"] == root.id
        else:
            is_origin = heat_stack == root.id or any(it.reason == imported_from(heat_stack) for it in self._events)
        if not is_origin:
            message = f"there is a stack '{root.name}' already, and it was not imported from Heat's {heat_stack}"
            hint = f"Import that under another name. To retire what {root.name} came from, give --from-heat {root.id}."
            raise InputError(Problem(message, hint=hint))
        # If the endpoint is a Stoker server on this state, it shows the imported stack under the same id,
        # and the abandon would remove Stoker's own stack.
        if own := named or await look_up(self._cloud, root.id):
            address, first = address_of(own["stack_name"], root.id), {"sort_dir": "asc", "limit": "1"}
            events = (await self._cloud.get(SERVICE, f"{address}/events", params=first))["events"]
            was_created = any(it["resource_status"] == "CREATE_IN_PROGRESS" for it in events)
            made = datetime.fromisoformat(f"{own['creation_time'].removesuffix('Z')}+00:00").timestamp()
            if abs(made - root.created) < 1 and not was_created:
                message = "the cloud's orchestration endpoint is not Heat, but a Stoker server on this same state"
                raise InputError(Problem(message, hint="Set orchestration_endpoint_override to Heat's address."))

    async def _read_and_check(self) -> list[LiveStack]:
        stacks = await self._heat.read()
        if problems := [it for stack in stacks for it in obstacles(stack, self._known_ids)]:
            raise InputError(*problems)
        if stacks and self._may_abandon is None:
            self._may_abandon = await read_export(self._cloud, stacks[-1].address) is not None
        if stacks and not self._may_abandon:
            live = {it.id for it in stacks}
            self._is_all_retained = not any(await all_of(retaining_template(self._cloud, it, live) for it in stacks))
            if not self._is_all_retained and (reasons := await self._risks_of_retaining(stacks)):
                message = (
                    "abandon is switched off, and an update of Heat's stack might do more than retain its resources"
                )
                raise InputError(*map(Problem, reasons), Problem(message, hint=_WAY_OUT))
        return stacks

    async def _risks_of_retaining(self, stacks: Sequence[LiveStack]) -> list[str]:
        if self._has_updated:
            return ["Heat has dropped a deletion policy that it was just given"]
        unfit = [it for it in stacks if it.status.endswith("FAILED") or it.status.startswith("SUSPEND")]
        reasons = [f"{it.label} is {it.status}" for it in unfit]
        if not self._bundle:
            return [*reasons, "Stoker's stack has no template to compare it with"]
        return reasons + await side_effects(self._world, self._ledger, self._bundle, stacks)

    async def _abandon(self, stacks: Sequence[LiveStack]) -> None:
        """Heat's abandon leaves a stack's nested stacks. The root goes last, so users see it until all is done."""
        for batch in _batches(sorted(stacks, key=lambda it: -it.depth)):
            try:
                await self._remove(batch, "/abandon")
            except CloudError as error:
                if error.status != HTTPStatus.FORBIDDEN:
                    raise
                self._may_abandon = False  # The policy allows only the export.
                return

    async def _retain(self, stacks: Sequence[LiveStack]) -> None:
        live, levels = {it.id for it in stacks}, stacks[-1].depth + 1
        self._has_written = self._has_updated = True
        for batch in _batches(stacks):
            # They are read again here, since the update of a parent has put its nested stacks' templates back.
            templates = await all_of(retaining_template(self._cloud, it, live) for it in batch)
            if updates := [(it, template) for it, template in zip(batch, templates, strict=True) if template]:
                await all_of(begin_update(self._cloud, it, template, levels) for it, template in updates)
                listed = await self._heat.wait()
                for stack, _ in updates:
                    if (shown := listed.get(stack.id)) and shown["stack_status"] != "UPDATE_COMPLETE":
                        raise _failed("update", shown)

    async def _delete(self, stacks: Sequence[LiveStack]) -> None:
        """A holder that the template itself retains leaves its nested stack, which the next round finds."""
        for batch in _batches([it for it in stacks if not it.parent]):
            await self._remove(batch, "")

    async def _remove(self, batch: Sequence[LiveStack], route: str) -> None:
        had_written, self._has_written = self._has_written, True
        try:
            await all_of(self._cloud.delete(SERVICE, it.address + route) for it in batch)
        except CloudError as error:
            self._has_written = had_written or error.status != HTTPStatus.FORBIDDEN
            raise
        listed = await self._heat.wait(being_deleted={it.id for it in batch})
        if left := next((listed[it.id] for it in batch if it.id in listed), None):
            raise _failed("removal", left)

    async def _delete_software(self) -> list[Problem]:
        """Configs and deployments are rows in Heat, which outlast their stack and may hold secrets.

        Stoker has its own copies. Once the stack is gone, deleting them runs nothing on a server.
        """
        own = [it for it in self._ledger.copies.values() if it.id and not it.external]
        configs = {str(it.id): it.path for it in own if isinstance(kind_of(it), Config)}
        for copy in (it for it in own if it.kind in DEPLOYMENTS):
            address = f"/software_deployments/{quote(str(copy.id), safe='')}"
            with suppress(NotFound):
                configs[(await self._cloud.get(SERVICE, address))["software_deployment"]["config_id"]] = copy.path
                self._has_written = True
                await self._cloud.delete(SERVICE, address)
        warnings = []
        for config, path in configs.items():
            try:
                with suppress(NotFound):
                    await self._cloud.delete(SERVICE, f"/software_configs/{quote(config, safe='')}")
            except CloudError as error:
                if error.status not in REFUSED:
                    raise
                warnings.append(Problem(f"Heat keeps the software config of {path}: {error}"))
        return warnings

    async def _missing(self) -> list[Problem]:
        """If Heat's stack was gone already, someone may have deleted it together with its objects."""
        copies = (it for it in shown_copies(self._ledger).values() if it.ready and it.key not in self._ledger.findings)
        findings = await look_at(self._world, self._ledger, copies)
        hint = f"See `stoker check {self._ledger.root.name}`."
        return [Problem(f"{it.path} is missing", hint=hint) for it in findings.values() if it.finding is Health.MISSING]

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            try:
                yield
            except CloudError as error:
                raise InputError(Problem(f"cannot retire Heat's stack: {error}", hint="Try again.")) from None
        except InputError as error:
            if not self._has_written:
                raise
            summary = f"{self._ledger.root.name} is imported, but Heat's stack is not wholly retired"
            failures = (Failure("", it.message, it.hint) for it in error.problems)
            raise OperationFailed(*failures, Failure("", summary, f"Run the same command again. {LEAVE_IT}")) from None


def _batches(stacks: Sequence[LiveStack]) -> Iterator[list[LiveStack]]:
    """In their order. A batch has stacks of one depth, so none is above another."""
    for _, level in groupby(stacks, key=lambda it: it.depth):
        while batch := list(islice(level, _AT_ONCE)):
            yield batch


def _failed(what: str, stack: Document) -> InputError:
    return InputError(Problem(f"Heat's {what} of {stack['stack_name']} failed: {stack['stack_status_reason']}"))
