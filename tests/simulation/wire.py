"""The way from a simulated process to the sandbox. Requests take time, outlive their senders, and go wrong."""

import asyncio
from typing import NamedTuple

from stoker.cloud import SandboxIdentity, SandboxTransport, Unanswered
from stoker.cloud.transport import Reply
from tests.simulation.faults import AFTER_WRITE, BEFORE_WRITE, is_create, is_write


class Write(NamedTuple):
    """One that the cloud has carried out."""

    method: str
    path: str
    body: object


class Network:
    def __init__(self, scene):
        self._scene = scene
        self.writes = []
        self.sent = 0
        """How many writes were sent, whatever came of them."""
        self.quiet_at = 0.0
        """When the last late request lands."""
        self.last_create_at = 0.0

    def carry(self, process, request, reply):
        scene = self._scene
        self.sent += is_write(request)
        if is_create(request):
            self.last_create_at = scene.timeline.elapsed
        mishap = None if process is scene.outside else scene.faults.strike(request)
        if mishap and mishap.lateness:
            delay = scene.random.uniform(0, mishap.lateness)
            self.quiet_at = max(self.quiet_at, scene.timeline.elapsed + delay)
            scene.outside.call_later(delay, self._land, request, None)
            self._later(_answer, reply, None)
        else:
            self._later(self._serve, process, request, mishap and mishap.fault, reply)

    def _later(self, *call):
        self._scene.outside.call_later(self._scene.random.uniform(0.002, 0.03), *call)

    def _serve(self, process, request, fault, reply):
        response = self._land(request, fault)
        if is_write(request):
            self._scene.faults.reach(process, AFTER_WRITE)
        self._later(_answer, reply, response)

    def _land(self, request, fault):
        sandbox, is_carried_out = self._scene.sandbox, not fault or fault.lose_reply or not fault.status
        if fault and not fault.lose_reply:
            sandbox.inject(fault)
        response = _ask(sandbox, request)
        self._scene.trace(f"cloud: {request.method} {request.path} {response.status}")
        if is_write(request) and is_carried_out and response.status < 300:
            self.writes.append(Write(request.method, request.path, request.body))
            self._scene.guests.watch(request, response)
        if fault and fault.lose_reply:
            return fault.status and Reply(fault.status)
        return Reply(response.status, response.body, response.headers)


def _ask(sandbox, request):
    sent = {"params": request.params, "body": request.body, "version": request.version}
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
