"""Stores what a guest sends to a handle or a deployment."""

from typing import Any

from msgspec.structs import replace

from stoker.engine.state.events import copy_event
from stoker.model.errors import InputError
from stoker.model.guest_urls import without_credentials
from stoker.model.guests import Config, Deployment, Signal
from stoker.model.limits import Limits
from stoker.model.records import Copy, Progress, Verb
from stoker.model.refusals import NotSupported
from stoker.resources.guests.handle import Handle
from stoker.resources.guests.outcome import with_outcome
from stoker.resources.registry import kind_of
from stoker.store import Batch, Transaction


def store_signal(rows: Transaction, copy: Copy, body: Any, now: float, limits: Limits, config: str | None) -> None:
    """`config` is the derived config that a deployment's signal answers, if its URL says so."""
    kind, serial, batch = kind_of(copy), rows.next_serial(), Batch()
    if isinstance(kind, Handle):
        signal = replace(_read(rows, kind, copy, body, limits), serial=serial, time=now)
        batch.put(signal)
        reason = f"status:{'FAILURE' if signal.failed else 'SUCCESS'} id:{without_credentials(signal.id)}"
    elif not kind.deploys:
        raise NotSupported(f"signal is not supported for resource {copy.name}, of type {copy.type}")
    else:
        deployment = rows.record(Deployment, copy.id or "")
        derived = rows.record(Config, deployment.config) if deployment else None
        if deployment is None:
            return
        answered = with_outcome(deployment, derived.outputs if derived else (), body)
        # A repeated signal, or one for an earlier action, must not be taken as the result of this action.
        if deployment.progress is not Progress.IN_PROGRESS or config not in (None, deployment.config):
            return
        batch.put(replace(answered, serial=serial, updated=now))
        reason = f"deployment {deployment.key} {'failed' if answered.progress is Progress.FAILED else 'succeeded'}"
    batch.events.append(copy_event(now, copy, Verb.SIGNAL, Progress.COMPLETE, f"Signal: {reason}"))
    rows.write(batch)


def _read(rows: Transaction, kind: Handle, copy: Copy, body: Any, limits: Limits) -> Signal:
    count, size = rows.tally(Signal, copy=copy.key)
    if size > limits.max_request_bytes:
        raise InputError(limits.exceeded("max_request_bytes", "the size of this handle's signals together"))
    signal = kind.read_signal(copy, body, count := count + 1)
    while signal.numbered and rows.record(Signal, signal.key) is not None:  # A guest chose that number as its id.
        signal = kind.read_signal(copy, body, count := count + 1)
    return signal
