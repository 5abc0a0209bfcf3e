"""Processes that share one virtual clock and one thread. Each can be killed or paused."""

import asyncio
import contextvars
import heapq
from itertools import count

from stoker.model.virtual_time import VirtualClock

EPOCH = 1_800_000_000
_LONGEST_RUN = 7200


class Stuck(Exception):
    pass


class Timeline(VirtualClock):
    """The clock that Stoker is given. It runs the calls of many loops in one order, where `new_loop` runs only one."""

    def __init__(self, random):
        super().__init__(EPOCH)
        self.random = random
        self.serials = count()
        self.escaped = []
        """The exceptions that nothing in a living process has handled."""
        self._due = []

    def schedule(self, call):
        heapq.heappush(self._due, (call.when, next(self.serials), call))
        return call

    def run(self, task):
        self._run_while(lambda: not task.done())
        if not task.done():
            raise Stuck(f"it still waits after {self.elapsed:.0f} s")
        return task.result()

    def drain(self):
        """Lets every process unwind, which frees its locks for the next run, even if more goes wrong meanwhile."""
        try:
            self._run_while(lambda: True)
        except Exception:
            self.drain()
            raise

    def _run_while(self, goes_on):
        try:
            while self._due and goes_on() and self.elapsed < _LONGEST_RUN:
                when, _, call = heapq.heappop(self._due)
                if call.callback:
                    self.elapsed = max(self.elapsed, when)
                    call.process.take(call)
                if self.escaped:
                    raise self.escaped.pop(0)
        finally:
            asyncio._set_running_loop(None)


class _Call:
    __slots__ = ("arguments", "callback", "context", "process", "when")

    def __init__(self, process, when, callback, arguments, context):
        self.process, self.when, self.callback, self.arguments = process, when, callback, arguments
        self.context = contextvars.copy_context() if context is None else context

    def cancel(self):
        self.callback = None


class _Task(asyncio.Task):
    """asyncio keeps tasks in sets, whose order would otherwise be that of their addresses."""

    def __init__(self, coroutine, serial, **options):
        self._serial = serial
        super().__init__(coroutine, **options)

    def __hash__(self):
        return self._serial


class Process(asyncio.AbstractEventLoop):
    def __init__(self, timeline, name):
        self.name = name
        self.is_alive = True
        self.was_paused = False
        self._timeline = timeline
        self._tasks = {}
        self._held = None

    def kill(self):
        """Its tasks unwind, which frees its locks. `Disk` and `Wire` let nothing of that out."""
        if self.is_alive:
            self.is_alive = False
            self.wake()
            for task in list(self._tasks):
                task.cancel()

    @property
    def is_paused(self):
        return self._held is not None

    def pause(self):
        self._held, self.was_paused = [], True

    def wake(self):
        held, self._held = self._held or [], None
        for call in held:
            self._timeline.schedule(call)

    def take(self, call):
        if self.is_paused:
            self._held.append(call)
        else:
            asyncio._set_running_loop(self)
            call.context.run(call.callback, *call.arguments)

    # What asyncio asks of a loop

    def time(self):
        return self._timeline.elapsed

    def call_at(self, when, callback, *arguments, context=None):
        return self._timeline.schedule(_Call(self, max(when, self.time()), callback, arguments, context))

    def call_later(self, delay, callback, *arguments, context=None):
        return self.call_at(self.time() + delay, callback, *arguments, context=context)

    def call_soon(self, callback, *arguments, context=None):
        return self.call_at(0, callback, *arguments, context=context)

    call_soon_threadsafe = call_soon

    def create_future(self):
        return asyncio.Future(loop=self)

    def create_task(self, coroutine, **options):
        task = _Task(coroutine, next(self._timeline.serials), loop=self, **options)
        self._tasks[task] = None
        task.add_done_callback(self._tasks.pop)
        return task

    def run_in_executor(self, executor, function, *arguments):
        """A thread's work happens at one moment, a little later."""
        future = self.create_future()

        def work():
            try:
                settle, outcome = future.set_result, function(*arguments)
            except Exception as error:
                settle, outcome = future.set_exception, error
            self.call_later(0.001, lambda: future.done() or settle(outcome))

        self.call_later(self._timeline.random.uniform(0.001, 0.02), work)
        return future

    def call_exception_handler(self, context):
        if self.is_alive and "exception" in context:
            self._timeline.escaped.append(context["exception"])

    def get_debug(self):
        return False

    def is_closed(self):
        return False
