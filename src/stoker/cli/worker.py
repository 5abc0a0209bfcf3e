"""The command that runs a cluster's operations, and serves no API."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import ExitStack
from threading import Thread
from typing import TYPE_CHECKING

import click

from stoker.cli.addresses import ADDRESS, host_and_port
from stoker.cli.config_file import config
from stoker.cli.controls import with_controls
from stoker.cli.invocation import Invocation
from stoker.cli.lifecycle import ignore_stop_signals, run_until_stopped, stop_on_hangup, tell_systemd
from stoker.cli.options import option
from stoker.cli.terminal import ask_password
from stoker.model.errors import InputError, Problem
from stoker.report.text import Line

if TYPE_CHECKING:
    from socket import socket

    from stoker.api.metrics import Metrics
    from stoker.service.server.core.context import ServerSettings
    from stoker.service.server.server import StackServer


@click.command()
@config
@option("--metrics-listen", type=ADDRESS, metavar="HOST:PORT", help="Serve /metrics and /healthz here.")
@with_controls
@click.pass_obj
def worker(run: Invocation, metrics_listen: str | None, controls: Callable[..., ServerSettings]) -> None:
    """Run a cluster's operations, until SIGTERM, SIGHUP or Ctrl-C.

    Give it the --cloud, the --region and the PostgreSQL --state that the cluster's servers have, or their --config.
    """
    run.refuse_server()
    stop_on_hangup()
    from stoker.api.heat_dialect import HeatDialect
    from stoker.api.metrics import Metrics
    from stoker.cli.logs import log_to
    from stoker.service.common.settings import state_files
    from stoker.service.server.server import StackServer

    if state_files(run.state).locks:
        message = "a worker takes its jobs from a queue in PostgreSQL, and this state is a SQLite file"
        raise InputError(Problem(message, hint="Give --state a postgresql:// URL, or run 'stoker serve' alone."))
    # Listen first, so that a worker whose port is taken takes no job.
    listener, metrics = _listen(metrics_listen) if metrics_listen else None, Metrics()
    stack_server = StackServer(
        run.cloud,
        run.state,
        controls(),
        dialect=HeatDialect(),
        region=run.region,
        ask_password=ask_password,
        on_outcome=metrics.count_operation,
        on_watch_step=metrics.count_watch_step,
        is_worker=True,
    )
    log_to(run.err)
    run_until_stopped(stack_server, lambda: _work(run, stack_server, metrics, listener))


def _listen(address: str) -> socket:
    from stoker.api.server import listen

    listener = listen(*host_and_port(address), loopback_only=False, option="--metrics-listen")
    return click.get_current_context().with_resource(listener)


def _work(run: Invocation, stack_server: StackServer, metrics: Metrics, listener: socket | None) -> None:
    """Until a signal interrupts it. The jobs run on other threads."""
    with ExitStack() as at_end:
        url, lines = None, ["Working on the cluster's jobs."]
        if listener:
            from stoker.api import server

            serving, url = server.for_worker(stack_server, metrics, listener), server.url_of(listener)
            (thread := Thread(target=serving.run, daemon=True)).start()
            at_end.callback(thread.join)
            at_end.callback(serving.stop)
            lines.append(f"Its metrics are at {url}/metrics")
        at_end.callback(tell_systemd, "STOPPING=1")
        at_end.callback(ignore_stop_signals)
        while not stack_server.is_taking_jobs:
            time.sleep(0.05)
        run.answer({"working": True, "metrics_url": url and f"{url}/metrics"}, map(Line, lines))
        tell_systemd("READY=1")
        while True:
            time.sleep(1)  # A wait with no end would miss a signal that comes just before it begins.
