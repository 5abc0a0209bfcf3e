"""Runs a server in several processes, and replaces any that dies."""

import logging
import multiprocessing
import os
import signal
import time
from collections.abc import Callable
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from threading import Thread

_RESTART_SECONDS = 1

_log = logging.getLogger("stoker")


def run_in_processes(count: int, serve: Callable[[int], None], on_start: Callable[[], None]) -> None:
    """Until SIGTERM or Ctrl-C. `serve` is given its process's number. The caller must have no threads."""
    processes = [_start(serve, number) for number in range(count)]
    try:
        on_start()
        while True:
            if wait([it.sentinel for it in processes], _RESTART_SECONDS):
                time.sleep(_RESTART_SECONDS)
            for number, process in enumerate(processes):
                if not process.is_alive():
                    _log.error("worker %d has ended with status %s, and is started again", number, process.exitcode)
                    processes[number] = _start(serve, number)
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    finally:
        for process in processes:
            process.terminate()
        for process in processes:
            process.join()


def _start(serve: Callable[[int], None], number: int) -> BaseProcess:
    def run() -> None:
        Thread(target=_end_with_parent, args=(parent,), daemon=True).start()
        try:
            serve(number)
        except KeyboardInterrupt:  # It was stopped while it started.
            return

    parent = os.getpid()
    (process := multiprocessing.get_context("fork").Process(target=run)).start()
    return process


def _end_with_parent(parent: int) -> None:
    """A parent that is killed must not leave processes that keep its port."""
    while os.getppid() == parent:
        time.sleep(_RESTART_SECONDS / 4)
    os.kill(os.getpid(), signal.SIGTERM)
