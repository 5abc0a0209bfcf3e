"""A project's software configs and deployments.

Some belong to a stack's resources. Those that callers make through the API belong to no stack, and are stored under
the project's placeholder root, `Store.shelf`.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from msgspec.structs import replace

from stoker.engine.state.deployment_index import deployed_configs, is_pointer
from stoker.model.callers import Caller
from stoker.model.errors import InputError, Problem
from stoker.model.guests import Config, Deployment
from stoker.model.ids import new_id
from stoker.model.records import Progress, Root
from stoker.model.refusals import Missing, NotSupported
from stoker.resources.coercion import coerce
from stoker.resources.guests.outcome import with_upload
from stoker.resources.heat.config import SoftwareConfig, shown_input
from stoker.resources.schema import Property, Shape
from stoker.service.server.core.context import ServerContext
from stoker.service.server.write import swift_deployments
from stoker.store import Batch, Transaction

T = TypeVar("T", Config, Deployment)

_MOST_OF_A_KIND = 4096
_NOUNS = {Config: "Software config", Deployment: "Deployment"}
_OUTCOME = {"progress", "reason", "output_values"}

_INPUTS, _OUTPUTS = (SoftwareConfig.properties[name] for name in ("inputs", "outputs"))
assert _INPUTS.item and _INPUTS.item.fields
# A caller derives a config itself, so its inputs may have values.
_INPUT = Property(Shape.MAP, fields={**_INPUTS.item.fields, "value": Property(Shape.ANY)})
_VARIABLES = {"inputs": replace(_INPUTS, item=_INPUT), "outputs": _OUTPUTS}


class Software:
    """Those of one caller's project. Not even an admin finds another project's."""

    def __init__(self, context: ServerContext, caller: Caller, rule: str) -> None:
        """`rule` is the policy's rule for what the caller is about to do."""
        context.policy.require(caller, rule)
        self._caller = caller
        self._deps = context.deps
        self._store = context.deps.store
        self._wake = context.wake

    def all(self, kind: type[T], **columns: str) -> list[T]:
        """Oldest first."""
        found = self._store.search(self._caller.project, kind, **columns)
        return sorted(
            (it for _, it in found if not is_pointer(it.key)), key=lambda record: (record.created, record.key)
        )

    def one(self, kind: type[T], key: str) -> T:
        return self._find(kind, key)[1]

    def configs_for_server(self, server: str) -> list[Mapping[str, Any]]:
        return deployed_configs(self._store, {self._caller.project}, server)

    async def fetch_result(self, key: str) -> None:
        """No job polls Swift for a deployment that has no stack, so its result is fetched when it is shown."""
        root, asked = self._find(Deployment, key)
        if asked.copy or asked.progress is not Progress.IN_PROGRESS:
            return
        config = self.one(Config, asked.config)
        if upload := await swift_deployments.uploaded(self._deps, self._caller.token, asked, config):
            answered = with_upload(asked, config.outputs, upload, self._deps.limits)
            with self._store.writing(root) as rows:
                if rows.record(Deployment, key) == asked:
                    batch = Batch()
                    batch.put(replace(answered, serial=rows.next_serial(), updated=self._deps.clock.now()))
                    rows.write(batch)

    async def publish_to_swift(self) -> None:
        """Uploads the changed deployments of the servers that poll Swift."""
        await swift_deployments.publish_pending(self._deps, self._caller.project, self._caller.token)

    def create_config(self, *, inputs: Any, outputs: Any, **fields: Any) -> Config:
        variables, flaws = coerce(_VARIABLES, {"inputs": inputs, "outputs": outputs})
        if flaws:
            raise InputError(*(Problem(f"{'.'.join(map(str, it.at))}: {it.message}", hint=it.hint) for it in flaws))
        shown = [shown_input(entry) for entry in variables.get("inputs", ())]
        return self._add(Config(**self._key_and_time(), inputs=shown, outputs=variables.get("outputs", []), **fields))

    def create_deployment(self, **fields: Any) -> Deployment:
        return self._add(Deployment(**self._key_and_time(), **fields))

    def update_deployment(self, key: str, **changes: Any) -> Deployment:
        """Of a stack's deployment, a caller may only give the outcome, which ends the step that waits for it."""
        with self._changing(Deployment, key) as (root, rows, old):
            changed = {name: value for name, value in changes.items() if value != getattr(old, name)}
            if old.copy and changed.keys() - _OUTCOME:
                raise NotSupported(f"the deployment {key} is a stack's, so only its status and outputs can be set")
            if old.copy and changed and old.progress is not Progress.IN_PROGRESS:
                raise NotSupported(f"the deployment {key} is a stack's, and waits for no outcome")
            if "config" in changed:
                self._find(Config, changed["config"])
            new = replace(old, **changed, serial=rows.next_serial(), updated=self._deps.clock.now())
            self._write(rows, new)
        if new.copy:
            self._wake(root)
        return new

    def delete(self, kind: type[T], key: str) -> None:
        with self._changing(kind, key) as (_, rows, record):
            if record.copy:
                raise NotSupported(f"{_NOUNS[kind]} with id {key} is a stack's, and goes only with its resource")
            if kind is Config and self.all(Deployment, config=key):
                raise NotSupported(f"Software config with id {key} cannot be deleted, as a deployment uses it")
            self._write(rows, record, drop=True)

    def _find(self, kind: type[T], key: str) -> tuple[Root, T]:
        if not is_pointer(key) and (found := self._store.search(self._caller.project, kind, key=key)):
            return found[0]
        raise Missing(f"{_NOUNS[kind]} with id {key} not found")

    @contextmanager
    def _changing(self, kind: type[T], key: str) -> Iterator[tuple[Root, Transaction, T]]:
        root, _ = self._find(kind, key)
        with self._store.writing(root) as rows:
            yield root, rows, self.one(kind, key)  # Again, now that nobody else can change it.

    def _key_and_time(self) -> dict[str, Any]:
        return {"key": new_id(self._deps.random), "created": self._deps.clock.now()}

    def _add(self, record: T) -> T:
        with self._store.writing(self._store.shelf(self._caller.project)) as rows:
            if isinstance(record, Deployment):
                self._find(Config, record.config)
            if rows.tally(type(record))[0] >= _MOST_OF_A_KIND:
                message = f"the project has {_MOST_OF_A_KIND:,} {_NOUNS[type(record)].lower()}s, which is the most"
                raise NotSupported(message, "Delete some.")
            self._write(rows, record)
        return record

    def _write(self, rows: Transaction, record: Config | Deployment, *, drop: bool = False) -> None:
        batch = Batch()
        if drop:
            batch.drop(type(record), record.key)
        else:
            batch.put(record)
        server = record.server if isinstance(record, Deployment) and not record.copy else None
        if server and (intent := swift_deployments.intent_for(self._deps, self._caller.project, server)):
            batch.put(intent)
        rows.write(batch)
