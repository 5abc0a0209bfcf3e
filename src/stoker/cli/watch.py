"""`stoker watch`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from stoker.cli import documents, options
from stoker.cli.addresses import ADDRESS, host_and_port
from stoker.cli.guests import for_a_server, receiving_guests
from stoker.cli.invocation import Exit, Invocation
from stoker.cli.options import option
from stoker.cli.terminal import timestamp
from stoker.model.errors import InputError, Problem
from stoker.model.paths import join
from stoker.report.text import Line, one_line

if TYPE_CHECKING:
    from stoker.model.watching import WatchEvent
    from stoker.service.command.watch_settings import WatchChange

_FOREGROUND_ONLY = "once", "metrics", "public_url", "listen"
_COLOURS = {"healed": "green", "failed": "red", "paused": "red", "refused": "red"}


def _check_seconds(ctx: click.Context, parameter: click.Parameter, seconds: float) -> float:
    if not 0 < seconds < math.inf:
        raise click.BadParameter("give a number of seconds above 0.")
    return seconds


@click.command()
@options.stack_or_all
@option("--interval", type=float, default=60, metavar="SECONDS", callback=_check_seconds, help="60 by default.")
@option("--budget", type=click.IntRange(0), metavar="N", help="Pause while more resources than this look lost.")
@option("--once", is_flag=True, help="Stop after one round, and exit 3 if something is still wrong.")
@option("--metrics", type=ADDRESS, metavar="HOST:PORT", help="Serve Prometheus metrics here.")
@click.option("--detach", is_flag=True, help="Store the settings and return. A server then watches.")
@click.option("--stop", is_flag=True, help="Have no server watch any more.")
@options.max_disruption
@options.public_url
@options.listen
@options.timeout
@click.pass_obj
def watch(
    run: Invocation,
    /,
    stack: str | None,
    once: bool,
    detach: bool,
    stop: bool,
    public_url: str | None,
    metrics: str | None,
    listen: str | None,
    timeout: float | None,
    **settings: Any,
) -> Exit:
    """Check a stack at an interval, and heal it.

    By default it destroys nothing: --max-disruption data-loss lets it replace a server, but never a volume.
    A finding is confirmed first. It obeys guards, backs off from what keeps failing, and pauses if too much is lost.
    """
    settings["timeout"] = 60 * (timeout or 60)
    if stop:
        _refuse_with("--stop", "detach", *_FOREGROUND_ONLY, *settings)
        return _report(run, run.service.clear_watch(stack), "is no longer watched")
    if detach:
        _refuse_with("--detach", *_FOREGROUND_ONLY)
        changes = run.service.set_watch(stack, **settings)
        if not run.server_in_use:
            run.err.say("note: only a `stoker serve` or `stoker worker` on this state watches")
        return _report(run, changes, f"is watched every {settings['interval']:g} s")
    if run.server_in_use:
        public_url, listen = for_a_server(public_url, listen)
    reported: list[dict[str, Any]] = []
    healthy = True
    with (
        receiving_guests(run, None, public_url, listen),
        _serving_metrics(stack or "*", metrics) as (count_decision, count_round),
    ):

        def report(event: WatchEvent) -> None:
            count_decision(event)
            subject = event.path or event.stack if stack else join(event.stack, event.path).rstrip("/")
            text = f"{timestamp(event.time)}  {subject}: {event.decision}: {one_line(event.reason)}"
            run.commentary.lines([Line(text, _COLOURS.get(event.decision))])
            if run.json:
                reported.append(
                    {"time": timestamp(event.time), **documents.pick(event, "stack", "path", "decision", "reason")}
                )

        rounds = run.service.watch(stack, public_url=public_url, on_decision=report, **settings)
        if not once:
            watched = f"stack {stack}" if stack else "all stacks"
            run.err.say(f"Watching {watched} every {settings['interval']:g} s. Ctrl-C ends that.")
        with suppress(KeyboardInterrupt):
            for healthy in rounds:
                count_round(healthy)
                if once:
                    break
    run.answer({"stack": stack, "healthy": healthy, "decisions": reported}, ())
    return Exit.FOUND if once and not healthy else Exit.DONE


def _refuse_with(flag: str, *names: str) -> None:
    """A variable may be set for another command."""
    ctx = click.get_current_context()
    for name in names:
        if ctx.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"--{name.replace('_', '-')} does not go with {flag}.")


def _report(run: Invocation, changes: list[WatchChange], done: str) -> Exit:
    lines = [
        Line(f"Stack {it.stack} is refused: {one_line(it.error)}", "red")
        if it.error
        else Line(f"Stack {it.stack} {done if it.changed else 'was not watched'}.")
        for it in changes
    ]
    document = {"stacks": [documents.pick(it, "stack", "changed", "error") for it in changes]}
    run.answer(document, lines or [Line("There are no stacks.")])
    return Exit.REFUSED if any(it.error for it in changes) else Exit.DONE


@contextmanager
def _serving_metrics(
    stack: str, address: str | None
) -> Iterator[tuple[Callable[[WatchEvent], None], Callable[[bool], None]]]:
    from prometheus_client import CollectorRegistry, Counter, Gauge, start_http_server

    registry = CollectorRegistry()
    decisions = Counter("stoker_watch_decisions", "The watcher's decisions.", ["stack", "decision"], registry=registry)
    rounds = Counter("stoker_watch_rounds", "The rounds that have ended.", ["stack"], registry=registry)
    health = Gauge("stoker_watch_healthy", "1 if the last round left nothing wrong.", ["stack"], registry=registry)

    def count_round(healthy: bool) -> None:
        rounds.labels(stack).inc()
        health.labels(stack).set(healthy)

    server = None
    if address:
        host, port = host_and_port(address)
        try:
            server, _ = start_http_server(port, host, registry)
        except OSError as error:
            raise InputError(Problem(f"cannot listen on {address}: {error.strerror}", hint="Give another.")) from None
    try:
        yield lambda event: decisions.labels(event.stack if stack == "*" else stack, event.decision).inc(), count_round
    finally:
        if server:
            server.shutdown()
