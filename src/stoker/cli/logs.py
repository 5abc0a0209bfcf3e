"""A server's log: one line for each record, with the id of the request that it belongs to."""

import logging
import os
import traceback

from stoker.cli.terminal import Stream, timestamp
from stoker.model.history import REQUEST_ID


def log_to(stream: Stream) -> None:
    """Stoker's own records, and the warnings of its libraries."""
    logging.getLogger().addHandler(_Lines(stream))
    logging.getLogger("stoker").setLevel(logging.INFO)
    logging.captureWarnings(True)


def log_errors_to(stream: Stream) -> None:
    """For a command that listens for guests. Only errors are logged, so that requests do not clutter its progress."""
    for name in ("stoker.api", "uvicorn"):
        logging.getLogger(name).addHandler(_Lines(stream))
        logging.getLogger(name).setLevel(logging.ERROR)


class _Lines(logging.Handler):
    def __init__(self, stream: Stream) -> None:
        super().__init__()
        self._stream = stream

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info and record.exc_info[1]
        text = record.getMessage() + (f": {_trace(error)}" if error else "")
        try:
            self._stream.say(f"{timestamp(record.created)} {record.levelname} {REQUEST_ID.get() or '-'} {text}")
        except OSError:
            self.handleError(record)


def _trace(error: BaseException) -> str:
    """Where it was raised, innermost first. An unexpected error's own text may quote a secret."""
    text = f" ({error})" if os.environ.get("STOKER_DEBUG") else ""
    frames = reversed(traceback.extract_tb(error.__traceback__))
    return f"{type(error).__name__}{text} at " + " < ".join(f"{it.filename}:{it.lineno}" for it in frames)
