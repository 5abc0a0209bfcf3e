"""Plays the software in each server whose user data is a token: it signals once, soon after it boots.

Stoker's own played guests answer a step that waits, from inside its process. These call from outside with their token,
so a signal can come early, or while Stoker is dead.
"""

import base64
from contextlib import suppress

from stoker.model.guest_urls import ACCESS_KEY
from stoker.model.refusals import Unauthenticated


class Guests:
    def __init__(self, scene):
        self._scene = scene
        self.are_mute = False
        self.guest_service = None
        """That of the door."""

    def watch(self, request, response):
        if request.method == "POST" and request.path == "/servers" and not self.are_mute:
            token = base64.b64decode(request.body["server"].get("user_data", "")).decode().partition(" ")[0]
            if ACCESS_KEY.match(token):
                delay = self._scene.random.uniform(0.2, 1.5)
                self._scene.outside.call_later(delay, self._signal, response.body["server"]["id"], token)

    def _signal(self, server, token):
        found = self._scene.sandbox.request("compute", "GET", f"/servers/{server}")
        if found.status == 200 and found.body["server"]["status"] != "ERROR":
            with suppress(Unauthenticated):  # Its handle has gone.
                self.guest_service.signal(self.guest_service.by_token(token), None)
                self._scene.occur("action", "a guest's signal")
