"""How `serve` and `worker` start and stop: their signals, and what they tell systemd."""

from __future__ import annotations

import logging
import os
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stoker.service.server.server import StackServer

_log = logging.getLogger("stoker")


def stop_on_hangup() -> None:
    """SIGHUP does what SIGTERM does, unless it is ignored, as under nohup."""
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.getsignal(signal.SIGTERM))


def on_stop_signal(stop: Callable[[], None]) -> None:
    """From now on a signal calls `stop`, and raises no `KeyboardInterrupt`."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop())
    stop_on_hangup()


def ignore_stop_signals() -> None:
    """A second signal must not cut a stop short. A terminal that closes sends two."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)


def run_until_stopped(stack_server: StackServer, work: Callable[[], None]) -> None:
    """Starts it, and stops it after `work`. A signal may end the start or the work, and is no error."""
    try:
        with suppress(KeyboardInterrupt):
            stack_server.start()
            work()
    finally:
        ignore_stop_signals()
        stack_server.stop()


def tell_systemd(state: str) -> None:
    """As sd_notify(3) does. Under any other supervisor it does nothing."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.settimeout(5)
                sender.sendto(state.encode(), f"\0{address[1:]}" if address.startswith("@") else address)
        except OSError as error:
            _log.warning("cannot send %s to NOTIFY_SOCKET: %s", state, error)
