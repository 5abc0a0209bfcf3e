"""Plays the guests of a cloud that runs none: it answers each deployment and wait condition that waits."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from msgspec.structs import replace

from stoker.engine.state.ledger import Ledger
from stoker.engine.state.world import World
from stoker.model.errors import suggest
from stoker.model.paths import matches
from stoker.model.records import Copy, Progress
from stoker.resources.base import StepFailed
from stoker.resources.guests.handle import Handle
from stoker.resources.guests.outcome import STANDARD_OUTPUTS, STATUS_CODE, STDERR, STDOUT
from stoker.resources.registry import kind_of
from stoker.service.guests.access import GuestService

PUBLIC_URL = "http://played-guests.invalid"
"""Nothing calls it: the answers are delivered in this process."""

_DEFAULT = "done"


def with_played_guests(world: World, service: GuestService, answers: Mapping[str, Mapping[str, Any]]) -> World:
    return replace(world, play_guest=PlayedGuests(service, answers).answer, public_url=world.public_url or PUBLIC_URL)


class PlayedGuests:
    """For one operation. `answers` has what is to be sent other than success, by the path that waits."""

    def __init__(self, service: GuestService, answers: Mapping[str, Mapping[str, Any]]) -> None:
        self._service = service
        self._answers = answers
        self._sent: Counter[str] = Counter()

    def answer(self, ledger: Ledger, waiting: Copy, receiver: Copy) -> None:
        """`receiver` is a wait condition's handle, or the deployment itself."""
        given = next((it for pattern, it in self._answers.items() if matches(waiting.path, pattern)), {})
        if isinstance(kind := kind_of(receiver), Handle):
            self._sent[waiting.key] += 1
            signal = {"id": str(self._sent[waiting.key]), "status": "SUCCESS", "reason": _DEFAULT, "data": _DEFAULT}
            _check_keys(given, signal)
            body = dict(zip(kind.keys, (given.get(key, it) for key, it in signal.items()), strict=True))
        elif (deployment := ledger.deployments.get(receiver.id or "")) and deployment.progress is Progress.IN_PROGRESS:
            declared = ledger.configs[deployment.config].outputs
            _check_keys(given, [*STANDARD_OUTPUTS, *(it["name"] for it in declared)])
            outputs = [it["name"] for it in declared if not it.get("error_output")]
            body = {STATUS_CODE: 0, STDOUT: "", STDERR: "", **dict.fromkeys(outputs, _DEFAULT), **given}
        else:
            return
        self._service.deliver(ledger.root, receiver, body)


def _check_keys(given: Mapping[str, Any], known: Collection[str]) -> None:
    for key in given:
        if key not in known:
            raise StepFailed(f"its played guest cannot answer with '{key}'. {suggest(key, known)}")
