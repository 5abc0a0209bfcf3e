"""The processes of one server on a SQLite state. Each root's jobs belong to one of them, which the others tell."""

import socket
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from threading import Thread

from msgspec import Struct

_LONGEST_ID = 1024
_PATIENCE_SECONDS = 10
"""A process that takes no messages for so long is dead. Its successor looks for requests when it starts."""


class Siblings(Struct, frozen=True):
    inboxes: Sequence[tuple[socket.socket, socket.socket]]
    """For each process, the end that it reads and the end that the others write to."""
    own: int = 0

    @classmethod
    def of(cls, count: int) -> "Siblings":
        """Made before the processes are forked."""
        inboxes = [socket.socketpair(type=socket.SOCK_DGRAM) for _ in range(count)]
        for _, sending in inboxes:
            sending.settimeout(_PATIENCE_SECONDS)
        return cls(inboxes)

    def owns(self, root_id: str) -> bool:
        return self._owner(root_id) == self.own

    def tell_owner(self, root_id: str) -> None:
        with suppress(TimeoutError):
            self.inboxes[self._owner(root_id)][1].send(root_id.encode())

    def listen(self, wake: Callable[[str], None]) -> None:
        def pass_on() -> None:
            while True:
                wake(self.inboxes[self.own][0].recv(_LONGEST_ID).decode())

        Thread(target=pass_on, name="stoker-siblings", daemon=True).start()

    def _owner(self, root_id: str) -> int:
        return zlib.crc32(root_id.encode()) % len(self.inboxes)
