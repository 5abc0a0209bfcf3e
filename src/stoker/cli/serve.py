"""The command that runs the Heat API server."""

from __future__ import annotations

import gc
import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import click

from stoker.cli.addresses import ADDRESS, URL, Form, host_and_port
from stoker.cli.config_file import config
from stoker.cli.controls import with_controls
from stoker.cli.invocation import Invocation
from stoker.cli.lifecycle import on_stop_signal, run_until_stopped, stop_on_hangup, tell_systemd
from stoker.cli.options import FILE, option
from stoker.cli.terminal import ask_password
from stoker.report.text import Line

if TYPE_CHECKING:
    from socket import socket

    from stoker.api.metrics import Metrics
    from stoker.api.server import Server
    from stoker.runner.server.siblings import Siblings
    from stoker.service.server.core.context import ServerSettings
    from stoker.service.server.server import StackServer

_TAG = Form("[^,]{1,80}", "a tag has 1 to 80 characters, and no comma.")


@click.command()
@config
@option("--listen", type=ADDRESS, default="127.0.0.1:8004", metavar="HOST:PORT", help="By default 127.0.0.1:8004.")
@option("--public-url", type=URL, metavar="URL", help="Where callers and guests reach the server.")
@option("--tls-cert", type=FILE, metavar="FILE", help="Speak HTTPS, with this PEM certificate and its chain.")
@option("--tls-key", type=FILE, metavar="FILE", help="Its private key, unless that is in the same file.")
@option("--allow-abandon", is_flag=True, help="Turn on abandon, export and adopt.")
@option("--hidden-tag", type=_TAG, multiple=True, metavar="TAG", help="Leave stacks with this tag out of lists.")
@option("--policy-file", type=FILE, metavar="FILE", help="Heat's policy file, in YAML or JSON.")
@with_controls
@option("--workers", type=click.IntRange(1, 256), default=1, metavar="N", help="Use N processes, one for each core.")
@click.pass_obj
def serve(
    run: Invocation,
    listen: str,
    public_url: str | None,
    tls_cert: str | None,
    tls_key: str | None,
    allow_abandon: bool,
    hidden_tag: Sequence[str],
    policy_file: str | None,
    controls: Callable[..., ServerSettings],
    workers: int,
) -> None:
    """Serve Heat's API, until SIGTERM, SIGHUP or Ctrl-C.

    Tokens are checked with the Keystone of --cloud. With --cloud sandbox none is needed.
    """
    run.refuse_server()
    stop_on_hangup()
    with ExitStack() as opened:
        folder = opened.enter_context(_metrics_folder()) if workers > 1 else None
        from stoker.api import server
        from stoker.api.heat_dialect import HeatDialect
        from stoker.api.tls import tls_context
        from stoker.cli.logs import log_to
        from stoker.service.common.settings import SANDBOX, required_cloud
        from stoker.service.server.core.rules import Policy
        from stoker.service.server.server import StackServer

        log_to(run.err)
        public_url, is_sandbox = public_url and public_url.rstrip("/"), required_cloud(run.cloud) == SANDBOX
        tls = tls_context(tls_cert, tls_key, public_url)
        # Listen first, so that a server whose port is taken resumes no operation.
        listener = opened.enter_context(server.listen(*host_and_port(listen), loopback_only=is_sandbox))
        settings = controls(
            public_url=server.guests_url(listener, public_url, tls),
            allow_abandon=allow_abandon,
            hidden_tags=frozenset(hidden_tag),
            policy=Policy.from_file(policy_file),
        )
        login: dict[str, Any] = {"region": run.region, "ask_password": cache(ask_password)}
        new_server = partial(StackServer, run.cloud, run.state, settings, dialect=HeatDialect(), **login)
        new_http_server = partial(server.for_stacks, listener=listener, public_url=public_url, tls=tls)
        serve_here = partial(_serve, new_server, new_http_server, folder)
        announce = partial(_announce, run, public_url or server.url_of(listener, tls), is_sandbox)
        if workers == 1:
            serve_here(None, announce, _tell_stopping)
        else:
            _serve_in_processes(workers, new_server(), listener, serve_here, announce)


def _serve(
    new_server: Callable[..., StackServer],
    new_http_server: Callable[[StackServer, Metrics], Server],
    metrics_folder: str | None,
    siblings: Siblings | None,
    on_ready: Callable[[], None],
    on_stop: Callable[[], None],
) -> None:
    from stoker.api.metrics import Metrics

    def answer_requests() -> None:
        gc.freeze()  # Or each full collection would scan the libraries, while a caller waits.
        serving = new_http_server(stack_server, metrics)
        on_stop_signal(serving.stop)
        serving.run(on_ready, on_stop)

    metrics = Metrics(metrics_folder)
    stack_server = new_server(
        on_outcome=metrics.count_operation, on_watch_step=metrics.count_watch_step, siblings=siblings
    )
    run_until_stopped(stack_server, answer_requests)


def _serve_in_processes(
    count: int,
    trial: StackServer,
    listener: socket,
    serve_here: Callable[[Siblings, Callable[[], None], Callable[[], None]], None],
    on_ready: Callable[[], None],
) -> None:
    """`trial` shows a wrong login or state once, and asks for a password once."""
    from msgspec.structs import replace

    from stoker.cli.processes import run_in_processes
    from stoker.runner.server.siblings import Siblings

    def serve_one(number: int, report_ready: Callable[[], None]) -> None:
        serve_here(replace(siblings, own=number), report_ready, lambda: None)

    def on_stop() -> None:
        _tell_stopping()
        listener.close()  # The port stays open while any process has it.

    try:
        trial.check_start()
    finally:
        trial.stop()
    siblings = Siblings.of(count)
    run_in_processes(count, serve_one, on_ready, on_stop)


def _tell_stopping() -> None:
    tell_systemd("STOPPING=1")


@contextmanager
def _metrics_folder() -> Iterator[str]:
    """Prometheus's client reads the variable when it is imported."""
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="stoker-metrics-") as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        yield folder


def _announce(run: Invocation, url: str, is_sandbox: bool) -> None:
    lines = [f"Serving Heat's API at {url}/v1", f"The console is at {url}/console/"]
    variables = {}
    if is_sandbox:
        variables = {"OS_CLOUD": "", "OS_AUTH_TYPE": "none", "OS_ENDPOINT": f"{url}/v1/sandbox"}
        exports = [f"  export {name}={shlex.quote(value)}" for name, value in variables.items()]
        lines += ["This is the sandbox, which checks no token. In another terminal:", "", *exports]
        lines += ["  openstack stack list", ""]
    run.answer({"url": url, "variables": variables}, map(Line, lines))
    tell_systemd("READY=1")
