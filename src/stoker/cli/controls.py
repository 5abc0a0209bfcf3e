"""The options that `serve` and `worker` share: limits, hosts, notifications and the audit log."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, wraps
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import click

from stoker.cli.addresses import AUTHORITY
from stoker.cli.options import FILE, option
from stoker.model.errors import InputError, Problem

if TYPE_CHECKING:
    from stoker.service.server.core.context import CommitListener, ServerContext, ServerSettings

_limit = partial(option, type=click.IntRange(0), metavar="N")
_OPTIONS = {
    "max_stacks_per_project": _limit("--max-stacks-per-project", help="By default there is no limit."),
    "max_resources_per_project": _limit("--max-resources-per-project", help="Likewise; nested ones count."),
    "max_resources_per_stack": _limit("--max-resources-per-stack", help="Likewise."),
    "fetch_host": option(
        "--fetch-host", type=AUTHORITY, multiple=True, metavar="HOST", help="Let templates name URLs on this host."
    ),
    "audit_log": option("--audit-log", type=FILE, metavar="FILE", help="Append requests and outcomes, as JSON lines."),
    "notifications": option(
        "--notifications", type=FILE, metavar="FILE", help="Send Heat's notifications, as this heat.conf says."
    ),
}


def with_controls(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command gets them as `controls`, a function that makes a `ServerSettings` of them and of its keywords."""

    @wraps(command)
    def gathered(**given: Any) -> Any:
        return command(controls=partial(_settings, **{name: given.pop(name) for name in _OPTIONS}), **given)

    decorated: Callable[..., Any] = gathered
    for declare in reversed(_OPTIONS.values()):
        decorated = declare(decorated)
    return decorated


def _settings(
    *,
    max_stacks_per_project: int | None,
    max_resources_per_project: int | None,
    max_resources_per_stack: int | None,
    fetch_host: Sequence[str],
    audit_log: str | None,
    notifications: str | None,
    **others: Any,
) -> ServerSettings:
    from stoker.runner.project_limits import ProjectLimits
    from stoker.service.server.core.audit import AuditLog
    from stoker.service.server.core.context import ServerSettings

    return ServerSettings(
        project_limits=ProjectLimits(max_stacks_per_project, max_resources_per_project, max_resources_per_stack),
        fetch_hosts=frozenset(map(str.lower, fetch_host)),
        notifications=_notifications(notifications) if notifications else None,
        audit_log=AuditLog(audit_log) if audit_log else None,
        **others,
    )


def _notifications(path: str) -> Callable[[ServerContext], CommitListener]:
    if not find_spec("oslo_messaging"):
        hint = "Install Stoker with its extra: pip install 'stoker[notifications]'."
        raise InputError(Problem("--notifications needs oslo.messaging, which is not installed", hint=hint))
    from stoker.api.notifications import Notifications
    from stoker.service.server.core.message_bus import MessageBus

    return partial(Notifications, MessageBus(path))
