"""Runs a server in several processes, and replaces any that dies."""

import logging
import multiprocessing
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.process import BaseProcess
from threading import Thread

from stoker.cli.lifecycle import ignore_stop_signals

_RESTART_SECONDS = 1

_log = logging.getLogger("stoker")


def run_in_processes(
    count: int,
    serve: Callable[[int, Callable[[], None]], None],
    on_ready: Callable[[], None],
    on_stop: Callable[[], None],
) -> None:
    """Until a signal stops it. The caller must have no threads.

    `serve` is given its process's number, and what to call when it answers. `on_ready` is called once all have.
    """
    reports, reporter = multiprocessing.Pipe(duplex=False)
    starting = set(range(count))

    def start(number: int) -> BaseProcess:
        return _start(lambda: serve(number, lambda: reporter.send(number)))

    try:
        processes = [start(number) for number in range(count)]
        while True:
            if reports.poll(_RESTART_SECONDS):
                if starting == {number := reports.recv()}:
                    on_ready()
                starting.discard(number)
            else:
                for number, process in enumerate(processes):
                    if not process.is_alive():
                        _log.error("worker %d has ended with status %s, and is started again", number, process.exitcode)
                        processes[number] = start(number)
    except KeyboardInterrupt:
        return
    finally:
        ignore_stop_signals()
        on_stop()
        for process in multiprocessing.active_children():
            process.terminate()
        for process in multiprocessing.active_children():
            process.join()


def _start(serve: Callable[[], None]) -> BaseProcess:
    def run() -> None:
        Thread(target=_end_with_parent, args=(parent,), daemon=True).start()
        with suppress(KeyboardInterrupt):  # It was stopped while it started.
            serve()

    parent = os.getpid()
    (process := multiprocessing.get_context("fork").Process(target=run)).start()
    return process


def _end_with_parent(parent: int) -> None:
    """A parent that is killed must not leave processes that keep its port."""
    while os.getppid() == parent:
        time.sleep(_RESTART_SECONDS / 4)
    os.kill(os.getpid(), signal.SIGTERM)
