"""Spreads runs over processes, each with a state of its own."""

import os
import tempfile
from contextlib import closing, contextmanager
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

from tests.simulation.disk import State

_IN_MEMORY = Path("/dev/shm")


def _scratch():
    return tempfile.TemporaryDirectory(prefix="stoker-", dir=_IN_MEMORY if _IN_MEMORY.is_dir() else None)


@contextmanager
def scratch_state():
    with _scratch() as folder, closing(State(Path(folder))) as state:
        yield state


def results(run, inputs, processes):
    """In the order of the inputs. `run` takes a state and an input."""
    if processes == 1:
        with scratch_state() as state:
            yield from (run(state, it) for it in inputs)
    else:
        with _scratch() as folder, get_context("spawn").Pool(processes) as pool:
            yield from pool.imap(partial(_in_worker, folder, run), inputs, chunksize=10)


def _in_worker(folder, run, given):
    return run(_own_state(folder), given)


@cache
def _own_state(folder):
    return State(Path(folder, str(os.getpid())))
