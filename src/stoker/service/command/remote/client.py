"""What the Python API does in place of a use case, when it has a server."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from inspect import signature
from typing import Any, TypeVar, cast, get_type_hints
from uuid import uuid4

from msgspec.structs import replace

from stoker.engine.state.events import Listener
from stoker.model.errors import Failure, InputError, OperationFailed, OutcomeUnknown, Problem
from stoker.model.records import Verb
from stoker.model.refusals import Unavailable
from stoker.service.command import queries
from stoker.service.command.remote.connection import Connection
from stoker.service.command.remote.routes import route_of
from stoker.service.command.remote.shapes import Accepted, Ending, News
from stoker.service.common.find_stack import check_name, is_id
from stoker.service.common.plan import Plan
from stoker.service.common.planning import LocalPlan
from stoker.service.common.settings import SANDBOX
from stoker.service.common.views import StackSummary, StackView

T = TypeVar("T")

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.01, 0.5
_PAUSE_SHARE = 0.05
"""Of the time so far, so that polling adds little to an operation of any length."""
_ANSWER_SECONDS = 30
_PATIENCE_SECONDS = 120
"""How long a server may be away, as for a restart, before the client stops following an operation."""


class Client:
    def __init__(self, connection: Connection, cloud: str | None = None) -> None:
        """`cloud` is the user's name for it."""
        self._connection = connection
        self._cloud = cloud

    def call(self, use_case: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """The arguments are those after the workspace."""
        route = route_of(use_case)
        _, *bound = signature(use_case).bind(None, *args, **kwargs).arguments.items()
        path = route.path.format(stack=_in_path(bound.pop(0)[1])) if "{stack}" in route.path else route.path
        result = get_type_hints(use_case)["return"]
        return self._in_own_cloud(
            self._connection.call(route.method, path, dict(bound), Plan if result is LocalPlan else result)
        )

    def saved(self, plan: Plan) -> dict[str, Any]:
        document: dict[str, Any] = self._connection.call("POST", "/saved-plans", {"ticket": _ticket(plan)}, dict)
        return document

    def apply(self, plan: Plan, terms: Mapping[str, Any], listener: Listener | None) -> StackView | None:
        """Ctrl-C stops the operation, as it would a command's own. If this process dies, the operation goes on."""
        if plan.refusals:
            raise InputError(*plan.refusals)
        following = None
        try:
            with _deferring_ctrl_c() as is_pressed:  # Until it is known what to stop.
                following = _Following(self._connection, self._submit(plan, terms, is_pressed), listener)
            ending = following.until_it_ends()
        except KeyboardInterrupt:
            if following:
                following.interrupt()
            raise
        if ending.failures:
            raise OperationFailed(*ending.failures, rolled_back=ending.rolled_back)
        return None if plan.verb is Verb.DELETE else following.patiently(lambda: self._result(plan, following.stack))

    def _submit(self, plan: Plan, terms: Mapping[str, Any], is_pressed: Callable[[], bool]) -> Accepted:
        """If the reply is lost it asks again, and the server answers with the operation that it has begun."""
        sent = {"ticket": _ticket(plan), "idempotency_key": str(uuid4()), **terms}
        deadline, is_in_doubt = time.monotonic() + _ANSWER_SECONDS, False
        try:
            while True:
                try:
                    return cast(Accepted, self._connection.call("POST", "/operations", sent, Accepted))
                except InputError as error:
                    if not (is_in_doubt := is_in_doubt or isinstance(error, Unavailable)):
                        raise
                    if not isinstance(error, Unavailable) or is_pressed() or time.monotonic() > deadline:
                        raise _may_have_begun(error.problems[0].message) from None
                time.sleep(_LONGEST_PAUSE)
        except KeyboardInterrupt:
            raise _may_have_begun("interrupted before the server had answered") from None

    def _in_own_cloud(self, result: Any) -> Any:
        """The server's name for its own login means nothing to its callers, or another cloud. A sandbox stays one."""
        if isinstance(result, list):
            return list(map(self._in_own_cloud, result))
        if isinstance(plan := getattr(result, "plan", None), Plan):
            return replace(result, plan=self._in_own_cloud(plan))
        if self._cloud and isinstance(result, Plan | StackSummary | StackView) and result.cloud != SANDBOX:
            return replace(result, cloud=self._cloud)
        return result

    def _result(self, plan: Plan, stack: str) -> StackView:
        view: StackView = self.call(queries.show, stack, resources=plan.unlisted is None)
        return view


class _Following:
    def __init__(self, connection: Connection, accepted: Accepted, listener: Listener | None) -> None:
        self._connection = connection
        self.stack = accepted.stack
        self._path = f"/stacks/{accepted.stack}/operations/{accepted.operation}"
        self._after = accepted.after
        self._listener = listener or (lambda event: None)

    def until_it_ends(self) -> Ending:
        began = time.monotonic()
        while True:
            news = self.patiently(self._news)
            self._after = news.after
            for event in news.events:
                self._listener(event)
            if news.ending:
                return news.ending
            if not news.has_more:
                time.sleep(min(_SHORTEST_PAUSE + _PAUSE_SHARE * (time.monotonic() - began), _LONGEST_PAUSE))

    def interrupt(self) -> None:
        try:
            self._connection.call("POST", f"{self._path}/interrupt", {}, None, _ANSWER_SECONDS)
        except InputError as error:
            raise _goes_on("it could not be stopped", error.problems[0].message) from None
        except KeyboardInterrupt:
            raise _goes_on("it may not have been stopped", "interrupted before the server had answered") from None
        self.until_it_ends()

    def patiently(self, ask: Callable[[], T]) -> T:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                return ask()
            except InputError as error:
                if not isinstance(error, Unavailable) or time.monotonic() > deadline:
                    raise _goes_on("it can no longer be followed", error.problems[0].message) from None
            time.sleep(_LONGEST_PAUSE)

    def _news(self) -> News:
        news: News = self._connection.call("GET", self._path, {"after": self._after}, News, _ANSWER_SECONDS)
        return news


def _goes_on(what: str, why: str) -> OutcomeUnknown:
    return OutcomeUnknown(Failure("", f"the server has the operation, but {what}: {why}"))


def _may_have_begun(why: str) -> OutcomeUnknown:
    return OutcomeUnknown(Failure("", f"the operation may or may not have begun: {why}"))


def _ticket(plan: Plan) -> str:
    if not plan.ticket:
        raise InputError(*plan.refusals or [Problem("this plan was not made by a server", hint="Plan again.")])
    return plan.ticket


def _in_path(stack: str) -> str:
    if not is_id(stack):
        check_name(stack)
    return stack


@contextmanager
def _deferring_ctrl_c() -> Iterator[Callable[[], bool]]:
    """Gives a way to ask whether it was pressed. A second one is not deferred."""
    if threading.current_thread() is not threading.main_thread():
        yield lambda: False
        return
    pressed = []

    def note(*_: object) -> None:
        pressed.append(signal.signal(signal.SIGINT, usual))

    usual = signal.signal(signal.SIGINT, note)
    try:
        yield lambda: bool(pressed)
    finally:
        signal.signal(signal.SIGINT, usual)
    if pressed:
        signal.raise_signal(signal.SIGINT)
