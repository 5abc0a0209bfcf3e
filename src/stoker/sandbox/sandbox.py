"""The `Sandbox` class: requests, faults, and the commands that break things on purpose."""

import json
import math
import os
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qs

from stoker.sandbox import inventory
from stoker.sandbox.api import Api, Response
from stoker.sandbox.call import QUOTAS, Call, Settings, run_timers
from stoker.sandbox.errors import Refusal, ReplyLost, SandboxError
from stoker.sandbox.faults import Fault, Faults
from stoker.sandbox.identity import ADMIN_PROJECT, DEFAULT_PROJECT, REGION, REGIONS
from stoker.sandbox.seed import mark_as_seeded, plant
from stoker.sandbox.services import KINDS, SERVICES, compute, storage
from stoker.sandbox.services.network.extensions import ALIASES
from stoker.sandbox.store import Doc, Store

CALLS_KEPT = 200_000
NEWEST_VERSION = 999
_PLANTED_AT = 0
"""Before any clock that a sandbox is given."""


def newest_version(service: str) -> str | None:
    """The last microversion that a service offers, if it has any."""
    versions = SERVICES[service].versions
    return versions and f"{versions[0]}.{versions[-1]}"


class LoggedCall(NamedTuple):
    service: str
    method: str
    path: str
    status: int | None
    """None if the reply was lost."""


class Usage(NamedTuple):
    used: int
    peak: int
    """Since the sandbox was opened."""
    limit: int | None


@dataclass(frozen=True)
class SandboxObject:
    kind: str
    id: str
    name: str
    status: str
    seeded: bool
    project: str
    document: Mapping[str, Any]


class Sandbox:
    """A simulated cloud, in memory or in a file that several processes can share.

    A state in transition lasts `duration` seconds of `now`, unless `durations` names it. Objects and quotas
    are kept in the file; faults, latency, the user, the log of calls and these settings belong to the instance.
    """

    def __init__(
        self,
        path: Path | None = None,
        *,
        now: Callable[[], float] = time.time,
        seed: int | None = None,
        duration: float = 0.01,
        durations: Mapping[str, float] | None = None,
        latency: float = 0.0,
        page_size: int = 1000,
        soft_delete: bool = False,
        admin: bool = False,
        user: str | None = None,
        lacking: Collection[str] = (),
        project: str = DEFAULT_PROJECT,
        region: str = REGION,
    ) -> None:
        self.region = region
        self._regions = {region: self}
        self._seed = seed
        self.latency = latency
        self.admin = admin
        self.user = user
        self.calls: list[LoggedCall] = []
        self._path = path
        self._now = now
        self._settings = Settings(duration, durations or {}, page_size, soft_delete, admin, frozenset(lacking), project)
        self._services = {name: api for name, api in SERVICES.items() if name not in lacking}
        self._lock = threading.RLock()
        self._faults = Faults()
        self._requests = 0
        self._late: deque[tuple[int, Callable[[], Response]]] = deque()
        try:
            self._store = Store(path)
            self._open(seed)
        except (OSError, sqlite3.Error, SandboxError) as error:
            raise SandboxError(f"Cannot use {path} as a sandbox: {error}. Name another file, or remove it.") from None

    def _open(self, seed: int | None) -> None:
        try:
            if self._path is None:
                _planted(self.region).copy_to(self._store)
            with self._store.transaction():
                if self._path is None or _plant_if_empty(self._store, self.region):
                    salt = int.from_bytes(os.urandom(8)) if seed is None else seed
                    self._store.set_number("salt", salt % 2**63)
            self._store.use_write_ahead_log()
        except BaseException:
            self._store.close()
            raise

    def close(self) -> None:
        with self._lock:
            self._store.close()
            for other in self._regions.values() if self.region == REGION else ():
                if other is not self:
                    other.close()

    def in_region(self, name: str) -> "Sandbox":
        """Each region has its own objects, quotas and faults, and its own file. It is closed with the first."""
        if (name := name or REGION) not in REGIONS:
            raise SandboxError(f"The sandbox has no region {name}, only {', '.join(REGIONS)}.")
        with self._lock:
            if name not in self._regions:
                path = self._path and Path(f"{self._path}.{name}")
                seed = None if self._seed is None else self._seed + REGIONS.index(name) * 2**32
                other = Sandbox(
                    path, now=self._now, seed=seed, latency=self.latency, admin=self.admin, user=self.user, region=name
                )
                other._settings, other._services, other._regions = self._settings, self._services, self._regions
                self._regions[name] = other
            return self._regions[name]

    @contextmanager
    def _transaction(self, project: str = ADMIN_PROJECT) -> Iterator[Call]:
        try:
            with self._lock, self._store.transaction():
                now = self._now()
                run_timers(self._store, self._settings, now)
                yield Call(self._store, self._settings, now, project, version=NEWEST_VERSION)
        except sqlite3.Error as error:
            raise SandboxError(f"Cannot use the sandbox in {self._path or 'memory'}: {error}") from error

    def copy(self, now: Callable[[], float]) -> "Sandbox":
        """One in memory with the same objects and options, but for latency and faults."""
        other = Sandbox(now=now, admin=self.admin, user=self.user)
        other._settings, other._services = self._settings, self._services
        with self._lock:
            self._store.copy_to(other._store)
        return other

    def load(self, objects: Mapping[str, Sequence[Doc]], quotas: Mapping[str, tuple[int, int]]) -> None:
        """Replaces all that it holds by what another cloud has listed. Each quota is a limit and the amount in use."""
        with self._transaction() as admin:
            self._store.clear()
            inventory.load(admin, replace(admin, project=self._settings.project, named_user=self.user), objects, quotas)
            mark_as_seeded(self._store)
        if offered := {it["alias"] for it in objects.get("extension", ())}:
            self._settings = replace(self._settings, lacking=self._settings.lacking | (set(ALIASES) - offered))

    def usage(self) -> dict[str, Usage]:
        """The project's, by the name that each quota has in its service."""
        with self._transaction(project := self._settings.project) as call:
            return {
                inventory.QUOTA_NAMES.get(kind, kind): Usage(
                    used := call.used(kind),
                    max(used, self._store.peaks[f"used {project} {kind}"]),
                    limit if (limit := call.quota(kind)) >= 0 else None,
                )
                for kind in QUOTAS
            }

    # Requests

    def endpoint(self, service: str, project: str = DEFAULT_PROJECT) -> str | None:
        """The address that a catalog would give. Nothing listens there."""
        return self._services[service].url.format(project=project) if service in self._services else None

    def request(
        self,
        service: str,
        method: str,
        path: str,
        *,
        params: Mapping[str, str | list[str]] | None = None,
        body: Any = None,
        version: str | None = None,
        headers: Mapping[str, str] | None = None,
        project: str = DEFAULT_PROJECT,
        user: str | None = None,
    ) -> Response:
        """Answer as the service would. `path` is relative to its versioned endpoint."""
        if service not in self._services:
            raise SandboxError(f"The sandbox has no {service} service. It has {', '.join(self._services)}.")
        api, method = SERVICES[service], method.upper()
        path, _, query = path.partition("?")
        sent = {"path": path, "params": _query(query, params or {}), "body": json.loads(json.dumps(body))}
        sent["headers"] = {name.lower(): value for name, value in (headers or {}).items()}
        sent["named_user"] = user or self.user
        with self._lock:
            self._land_late_requests()
            fault = self._faults.strike(service, method, path)
            doomed = fault.message if fault and fault.ends_in_error else ""
            work = partial(self._answer, api, method, version, project, doomed=doomed)
            response = self._spoil(api, fault, partial(work, **sent)) if fault else work(**sent)
            if len(self.calls) >= CALLS_KEPT:
                del self.calls[: CALLS_KEPT // 2]
            self.calls.append(LoggedCall(service, method, path, response.status if response else None))
        if response is None:
            raise ReplyLost(f"The reply to {method} {path} was lost.")
        return replace(response, body=None) if method == "HEAD" else response

    def _answer(self, api: Api, method: str, version: str | None, project: str, **sent: Any) -> Response:
        with self._transaction(project) as call:
            try:
                with self._store.attempt():
                    return api.answer(replace(call, version=api.minor_version(version), **sent), method)
            except Refusal as refusal:
                return Response(refusal.status, api.error_document(refusal))
            except UnicodeEncodeError:
                return Response(400, api.error_document(Refusal(400, "The request is not valid Unicode.")))

    def _spoil(self, api: Api, fault: Fault, work: Callable[[], Response]) -> Response | None:
        if fault.lands_after is not None:
            self._late.append((self._requests + fault.lands_after, work))
        elif fault.lose_reply:
            work()
        elif fault.status is None:
            return work()
        if fault.status is None:
            return None
        headers = {} if fault.retry_after is None else {"Retry-After": str(math.ceil(fault.retry_after))}
        return Response(fault.status, api.error_document(Refusal(fault.status, fault.message)), headers)

    def _land_late_requests(self) -> None:
        for _ in range(len(self._late)):
            due, work = self._late.popleft()
            if due <= self._requests:
                work()
            else:
                self._late.append((due, work))
        self._requests += 1

    # What a test or an operator does behind the caller's back

    def inject(self, fault: Fault) -> None:
        with self._lock:
            self._faults.add(fault)

    def clear_faults(self) -> None:
        with self._lock:
            self._faults = Faults()

    def set_quota(self, kind: str, limit: int | None) -> None:
        """Limit what each project may have. None, or a negative number, lifts the limit."""
        if kind not in QUOTAS:
            raise SandboxError(f"There is no quota on '{kind}'. There are quotas on {', '.join(QUOTAS)}.")
        with self._transaction():
            self._store.set_number(f"quota {kind}", -1 if limit is None else limit)

    def objects(self, kind: str | None = None) -> list[SandboxObject]:
        """Every project's objects, by kind and then in order of creation."""
        if kind is not None and kind not in KINDS:
            raise SandboxError(f"The sandbox has no kind '{kind}'. It has {', '.join(sorted(KINDS))}.")
        with self._transaction() as call:
            return [_describe(call, doc) for name in ([kind] if kind else KINDS) for doc in self._store.scan(name)]

    def delete(self, ref: str) -> SandboxObject:
        """Delete an object at once, unless its service would refuse. `ref` is an id or a unique name."""
        return self._act("delete", ref, {name: kind.delete for name, kind in KINDS.items()})

    def stop(self, ref: str) -> SandboxObject:
        """Power a server off."""
        return self._act("stop", ref, {"server": compute.power_off})

    def fail(self, ref: str) -> SandboxObject:
        """Put a server, a volume or anything else that has one into its error state."""
        others = {name: kind.fail for name, kind in KINDS.items() if kind.fail}
        return self._act("fail", ref, {"server": compute.break_down, "volume": storage.break_down, **others})

    def _act(self, verb: str, ref: str, actions: Mapping[str, Callable[[Call, Doc], None]]) -> SandboxObject:
        """Returns the object as it was before."""
        with self._transaction() as call:
            found = self._named(ref)
            fitting = [doc for doc in found if doc["_kind"] in actions]
            if not fitting:
                raise SandboxError(f"Cannot {verb} {found[0]['_kind']} {ref}: only a {' or a '.join(actions)}.")
            if len(fitting) > 1:
                choices = ", ".join(f"{doc['_kind']} {doc['id']}" for doc in fitting[:5])
                raise SandboxError(f"{len(fitting)} objects are named '{ref}'. Give an id, such as: {choices}.")
            before = _describe(call, fitting[0])
            try:
                actions[before.kind](replace(call, project=before.project), fitting[0])
            except Refusal as refusal:
                raise SandboxError(f"Cannot {verb} {before.kind} {ref}: {refusal}") from None
            return before

    def _named(self, ref: str) -> list[Doc]:
        for field in ("id", "name"):
            if found := [doc for kind in KINDS for doc in self._store.find(kind, field, ref)]:
                return found
        raise SandboxError(f"The sandbox has no object with the id or name '{ref}'.")


def _plant_if_empty(store: Store, region: str) -> bool:
    if is_empty := store.prepare():
        store.set_number("salt", REGIONS.index(region))  # The same names have other ids in each region.
        plant(Call(store, Settings(0, {}, 1000, soft_delete=False, admin=False), _PLANTED_AT, ADMIN_PROJECT))
    return is_empty


@cache
def _planted(region: str) -> Store:
    """A copy of this is ten times quicker than planting again."""
    store = Store(None)
    with store.transaction():
        _plant_if_empty(store, region)
    return store


def _query(query: str, params: Mapping[str, Any]) -> dict[str, list[str]]:
    merged = parse_qs(query, keep_blank_values=True)
    for name, value in params.items():
        values = value if isinstance(value, list | tuple) else [value]
        if texts := [str(each) for each in values if each is not None]:
            merged.setdefault(name, []).extend(texts)
    return merged


def _describe(call: Call, doc: Doc) -> SandboxObject:
    kind = doc["_kind"]
    seeded = doc["_seq"] <= call.store.number("seeded") or doc.get("_implicit", False)
    shown = KINDS[kind].show(call, doc)
    return SandboxObject(kind, doc["id"], doc.get("name") or "", doc.get("status", ""), seeded, doc["_project"], shown)
