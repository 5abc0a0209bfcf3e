"""A TCP relay on loopback that can be cut without a word to either side. It needs Linux."""

import ctypes
import socket
import struct
from contextlib import suppress
from threading import Lock, Thread

_SO_ATTACH_FILTER, _SO_DETACH_FILTER = 26, 27
_DROP_ALL = ctypes.create_string_buffer(struct.pack("HBBI", 0x06, 0, 0, 0))
"""A socket filter of one instruction, which accepts no byte of any packet."""


class Relay:
    """To a port of 127.0.0.1. Close it."""

    def __init__(self, to_port: int) -> None:
        self._to_port = to_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._pairs: dict[socket.socket, socket.socket] = {}
        """By the client's socket, the one to the server."""
        self._is_swallowing = False
        self._lock = Lock()
        Thread(target=self._accept, daemon=True).start()

    @property
    def own_ports(self) -> list[int]:
        """Those from which the server sees it connect."""
        with self._lock:
            return [it.getsockname()[1] for it in self._pairs.values()]

    def drop_packets(self) -> None:
        """As a broken link does. Nothing is acknowledged, so TCP tries again until its own time-outs."""
        self._set(_SO_ATTACH_FILTER, struct.pack("HP", 1, ctypes.addressof(_DROP_ALL)))

    def swallow_bytes(self) -> None:
        """As a broken proxy does. It acknowledges everything and passes nothing on, so TCP sees no fault."""
        self._is_swallowing = True

    def mend(self) -> None:
        """A connection goes on where it was, unless its bytes were swallowed. Then it is ended."""
        self._set(_SO_DETACH_FILTER, struct.pack("i", 0))
        if self._is_swallowing:
            self._end_all()
            self._is_swallowing = False

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self._end_all()

    def _set(self, option: int, value: bytes) -> None:
        with self._lock:
            for each in (self._listener, *self._pairs, *self._pairs.values()):
                with suppress(FileNotFoundError):  # It has no filter to detach.
                    each.setsockopt(socket.SOL_SOCKET, option, value)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    server = socket.create_connection(("127.0.0.1", self._to_port))
                except OSError:
                    client.close()
                    continue
                with self._lock:
                    self._pairs[client] = server
                for source, target in ((client, server), (server, client)):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    Thread(target=self._pass_on, args=(client, source, target), daemon=True).start()

    def _pass_on(self, client: socket.socket, source: socket.socket, target: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(65536):
                if not self._is_swallowing:
                    target.sendall(data)
        if not self._is_swallowing:
            self._end(client)

    def _end_all(self) -> None:
        for client in list(self._pairs):
            self._end(client)

    def _end(self, client: socket.socket) -> None:
        with self._lock:
            server = self._pairs.pop(client, None)
        for each in (client, server) if server else ():
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()
