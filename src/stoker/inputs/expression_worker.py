"""The process that an `ExpressionPool` starts. It answers calls until its input closes, so it ends with its parent."""

import errno
import os
import pickle
import resource
import signal
import sys
import time
from typing import Any

from stoker.template.expressions import Misuse
from stoker.template.functions import query


def _answer(seconds: float, function: Any, *arguments: Any) -> tuple[Any, float]:
    """With the processor time that it took."""
    if function.__module__ == query.__name__:
        query.load_yaql()
    began = time.process_time()
    # The kernel kills, so the limit holds inside a library's C code, and after the parent has gone. It counts
    # processor time, so a busy machine refuses no more than an idle one. To the timer, 0 means never.
    signal.setitimer(signal.ITIMER_PROF, seconds or 1e-6)
    try:
        answer = function(*arguments)
    except Misuse as error:
        answer = error
    signal.setitimer(signal.ITIMER_PROF, 0)
    return answer, time.process_time() - began


if __name__ == "__main__":
    memory = int(sys.argv[1])
    resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    try:
        while True:
            pickle.dump(_answer(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
            sys.stdout.buffer.flush()
    except MemoryError:
        os._exit(errno.ENOMEM)
