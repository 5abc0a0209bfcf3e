"""What an operation is doing, while it does it."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import islice
from typing import TypeAlias

from stoker.cli.terminal import Stream
from stoker.model.changes import Action, Change
from stoker.model.records import Event, Progress, Verb
from stoker.report.text import Line, one_line, printable

_TICK_SECONDS = 0.1
_MOST_RUNNING = 10
_WAITING = "waiting for"
_COLOURS = {Progress.COMPLETE: "green", Progress.FAILED: "red"}

Draw: TypeAlias = Callable[[Sequence[Line]], None]


class Tracker:
    """Follows events. A thread of its own prints them, so that a slow terminal or pipe never delays the engine."""

    def __init__(self, stack: str, changes: Sequence[Change], stream: Stream) -> None:
        self.begun = self.began_rollback = False
        self._stack = stack
        self._stream = stream
        self._left = {change.path: change.action for change in changes if change.action is not Action.KEEP}
        self._planned = len(self._left)
        self._holders = {"", *(change.path for change in changes if change.holder)}
        self._running: dict[tuple[str, Verb], float] = {}
        self._waiting: dict[tuple[str, Verb], str] = {}
        self._started = time.monotonic()
        self._unshown: deque[Event] = deque()

    def on_event(self, event: Event) -> None:
        self.begun = True
        self.began_rollback |= event.verb is Verb.ROLLBACK
        self._unshown.append(event)

    @contextmanager
    def showing(self) -> Iterator[None]:
        display: AbstractContextManager[Draw]
        display = _live(self._stream, self._status) if self._stream.takes_escapes else nullcontext(self._stream.lines)
        over = threading.Event()
        with display as draw:

            def follow() -> None:
                # Progress that cannot be written is still in the stack's events.
                with suppress(OSError):
                    while not over.wait(_TICK_SECONDS):
                        draw(self._new_lines())
                    draw(self._new_lines())

            thread = threading.Thread(target=follow, daemon=True)
            thread.start()
            try:
                yield
            finally:
                over.set()
                thread.join()

    def _new_lines(self) -> list[Line]:
        lines = []
        for _ in range(len(self._unshown)):
            event = self._unshown.popleft()
            self._count(event)
            # On a terminal the status shows what is running.
            if event.progress is not Progress.IN_PROGRESS or event.reason or not self._stream.takes_escapes:
                lines.append(self._line(event))
        return lines

    def _count(self, event: Event) -> None:
        step = (event.path, event.verb)
        if event.progress is not Progress.IN_PROGRESS:
            self._running.pop(step, None)
            self._waiting.pop(step, None)
        elif event.path not in self._holders:
            self._running.setdefault(step, time.monotonic())
            if event.reason.startswith(_WAITING):
                self._waiting[step] = one_line(event.reason)
        deletes = self._left.get(event.path) is Action.DELETE
        if event.progress is Progress.COMPLETE and deletes == (event.verb is Verb.DELETE):
            self._left.pop(event.path, None)

    @property
    def _done(self) -> int:
        return self._planned - len(self._left)

    def _line(self, event: Event) -> Line:
        count = f"[{self._done:>{len(str(self._planned))}}/{self._planned}]"
        reason = f"  {one_line(event.reason)}" if event.reason else ""
        text = f"{count} {event.status:<20} {event.path or f'stack {self._stack}'}{reason}"
        return Line(text, _COLOURS.get(event.progress))

    def _status(self) -> Iterator[Line]:
        # Those that wait for a guest come first, since the user may have to act on them.
        for path, verb in islice(self._waiting | self._running, _MOST_RUNNING):
            yield Line(f"  {_elapsed(self._running[path, verb]):>6}  {verb.lower():<6}  {path}", "cyan")
            if waiting := self._waiting.get((path, verb)):
                # Two lines, or a narrow terminal would crop the time.
                yield from (
                    Line(f"{'':12}{part}", "yellow") for part in waiting.replace(", until ", ",\nuntil ").split("\n")
                )
        running = f"{len(self._running):,} running"
        yield Line(f"{self._done:,} of {self._planned:,} steps done, {running}, {_elapsed(self._started)}")


def _elapsed(since: float) -> str:
    minutes, seconds = divmod(int(time.monotonic() - since), 60)
    return f"{minutes}m{seconds:02}s" if minutes else f"{seconds}s"


@contextmanager
def _live(stream: Stream, status: Callable[[], Iterable[Line]]) -> Iterator[Draw]:
    """Keeps the status at the foot of the terminal, below the lines that are drawn."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    def text(lines: Iterable[Line]) -> Text:
        rows = (Text(printable(line.text), line.colour or "") for line in lines)
        return Text("\n", no_wrap=True, overflow="crop").join(rows)

    def draw(lines: Sequence[Line]) -> None:
        if lines:
            live.console.print(text(lines), soft_wrap=True)
        live.update(text(status()), refresh=True)

    with Live(console=Console(file=stream.file), auto_refresh=False, transient=True) as live:
        yield draw
