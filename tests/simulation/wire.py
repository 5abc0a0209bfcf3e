"""The way from a simulated process to the sandbox. Requests take time, outlive their senders, and go wrong."""

import asyncio
from typing import NamedTuple

from stoker.cloud import SandboxIdentity, SandboxTransport, Unanswered
from stoker.cloud.transport import Reply
from tests.simulation.faults import AFTER_WRITE, BEFORE_WRITE, is_create, is_write
from tests.simulation.losses import Consent

DENIAL = "a volume that Cinder denies having"
_NO_BACKEND = (
    "404 page not found",
    {"message": "no Route matched with those values"},
    {"itemNotFound": {"code": 404, "message": "The resource could not be found."}},
)
"""How a proxy, a gateway and a service without its routes each answer any request."""


class Write(NamedTuple):
    """One that the cloud has carried out."""

    method: str
    path: str
    body: object
    consent: Consent
    """What the user had been shown when it was sent."""
    made: str = ""
    """The id of the object that a create has made."""
    deleted: tuple[str, ...] = ()
    """The ids of the object that it has deleted, and of those that went along."""


class Network:
    def __init__(self, scene):
        self._scene = scene
        self.writes = []
        self.sent = 0
        """How many writes were sent, whatever came of them."""
        self.quiet_at = 0.0
        """When the last late request lands."""
        self.last_create_at = 0.0
        self.unreported = set()
        """The ids of the objects that a fault has doomed to end in ERROR, until an event says that one has."""
        self._no_backend = Reply(404, scene.random.choice(_NO_BACKEND))
        self._denied, self._denials_left = None, 0

    def deny(self, volume, requests):
        """For so many requests to Cinder, it answers in its own words as if it did not have this volume."""
        self._denied, self._denials_left = volume, requests
        if volume:
            self._scene.occur("fault", DENIAL, f"for {requests} requests")
            self._scene.oracle.note_denial(volume)

    def carry(self, process, request, reply):
        scene, consent = self._scene, self._scene.oracle.consent
        self.sent += is_write(request)
        if is_create(request):
            self.last_create_at = scene.timeline.elapsed
        mishap = None if process is scene.outside else scene.faults.strike(request)
        if mishap and mishap.lateness:
            delay = scene.random.uniform(0, mishap.lateness)
            self.quiet_at = max(self.quiet_at, scene.timeline.elapsed + delay)
            scene.outside.call_later(delay, self._land, request, None, consent)
            self._later(_answer, reply, None)
        elif mishap and mishap.is_outage:
            scene.trace(f"outage: {request.method} {request.path} 404")
            self._later(_answer, reply, self._no_backend)
        else:
            self._later(self._serve, process, request, mishap and mishap.fault, consent, reply)

    def _later(self, *call):
        self._scene.outside.call_later(self._scene.random.uniform(0.002, 0.03), *call)

    def _serve(self, process, request, fault, consent, reply):
        response = self._land(request, fault, consent)
        if is_write(request):
            self._scene.faults.reach(process, AFTER_WRITE)
        self._later(_answer, reply, response)

    def _land(self, request, fault, consent):
        sandbox, is_carried_out = self._scene.sandbox, not fault or fault.lose_reply or not fault.status
        denied = self._volume_denied_to(request)
        if denied and denied in request.path:
            self._scene.trace(f"denied: {request.method} {request.path} 404")
            return Reply(404, {"itemNotFound": {"code": 404, "message": f"Volume {denied} could not be found."}})
        destroyed = self._scene.oracle.destroyed_by(request)
        if fault and not fault.lose_reply:
            sandbox.inject(fault)
        response = _ask(sandbox, request, consent.user)
        if denied and "volumes" in (response.body or ()):
            response.body["volumes"] = [it for it in response.body["volumes"] if it["id"] != denied]
        self._scene.trace(f"cloud: {request.method} {request.path} {response.status}")
        if is_write(request) and is_carried_out and response.status < 300:
            self.writes.append(_write_of(request, response, consent, destroyed))
            if fault and fault.ends_in_error:
                self.unreported.add(self.writes[-1].made)
            self._scene.oracle.note_write(request, response, consent, destroyed)
            self._scene.guests.watch(request, response)
        if fault and fault.lose_reply:
            return fault.status and Reply(fault.status)
        return Reply(response.status, response.body, response.headers)

    def _volume_denied_to(self, request):
        if request.service != "block-storage" or not self._denials_left:
            return None
        self._denials_left -= 1
        return self._denied


def _write_of(request, response, consent, destroyed):
    write = Write(request.method, request.path, request.body, consent)
    if is_create(request):
        [made] = response.body.values()
        return write._replace(made=made.get("id") or made["name"])
    physical_id, deed, along = destroyed or ("", "", ())
    return write._replace(deleted=(physical_id, *along)) if deed == "deleted" else write


def _ask(sandbox, request, user):
    sent = {"params": request.params, "body": request.body, "version": request.version, "user": user}
    return sandbox.request(request.service, request.method, request.path, **sent)


def _answer(reply, response):
    if not reply.done():
        reply.set_result(response)


class Wire(SandboxTransport):
    def __init__(self, scene, process):
        super().__init__(scene.sandbox, scene.timeline)
        self._scene = scene
        self._process = process

    async def send(self, request):
        scene, process = self._scene, self._process
        if is_write(request) and process.is_alive:
            scene.faults.reach(process, BEFORE_WRITE)
        if not process.is_alive:
            raise asyncio.CancelledError
        if is_write(request):
            scene.acts(process, f"sends {request.method} {request.path}")
        scene.network.carry(process, request, reply := process.create_future())
        if response := await reply:
            return response
        raise Unanswered(f"the {request.service} service did not answer")


class WiredIdentity(SandboxIdentity):
    def __init__(self, scene, process):
        super().__init__(scene.sandbox, scene.timeline)
        self._wire = Wire(scene, process)

    def transport(self, authority):
        return self._wire
