"""The command that runs the Heat API server."""

import gc
import shlex
import signal
from collections.abc import Sequence

import click

from stoker.cli.addresses import ADDRESS, AUTHORITY, URL, Form, host_and_port
from stoker.cli.invocation import Invocation
from stoker.cli.options import option
from stoker.cli.terminal import ask_password
from stoker.report.text import Line

_TAG = Form("[^,]{1,80}", "a tag has 1 to 80 characters, and no comma.")


@click.command()
@option("--listen", type=ADDRESS, default="127.0.0.1:8004", metavar="HOST:PORT", help="By default 127.0.0.1:8004.")
@option("--public-url", type=URL, metavar="URL", help="Where callers and guests reach the server.")
@option("--allow-abandon", is_flag=True, help="Turn on abandon, export and adopt.")
@option("--hidden-tag", type=_TAG, multiple=True, metavar="TAG", help="Leave stacks with this tag out of lists.")
@option("--fetch-host", type=AUTHORITY, multiple=True, metavar="HOST", help="Let templates name URLs on this host.")
@click.pass_obj
def serve(
    run: Invocation,
    listen: str,
    public_url: str | None,
    allow_abandon: bool,
    hidden_tag: Sequence[str],
    fetch_host: Sequence[str],
) -> None:
    """Serve Heat's API, until SIGTERM or Ctrl-C.

    Tokens are checked with the Keystone of --cloud. With --cloud sandbox none is needed.
    """
    from stoker.api import server
    from stoker.api.heat_dialect import HeatDialect
    from stoker.api.metrics import Metrics
    from stoker.cli.logs import log_to
    from stoker.service.common.settings import SANDBOX, required_cloud
    from stoker.service.server.core.context import ServerSettings
    from stoker.service.server.server import StackServer

    public_url = public_url and public_url.rstrip("/")
    # Listen first, so that a server whose port is taken resumes no operation.
    with server.listen(*host_and_port(listen), loopback_only=required_cloud(run.cloud) == SANDBOX) as listener:
        settings = ServerSettings(
            public_url=server.guests_url(listener, public_url),
            allow_abandon=allow_abandon,
            hidden_tags=frozenset(hidden_tag),
            fetch_hosts=frozenset(map(str.lower, fetch_host)),
        )
        metrics = Metrics()
        stack_server = StackServer(
            run.cloud,
            run.state,
            settings,
            dialect=HeatDialect(),
            region=run.region,
            ask_password=ask_password,
            on_outcome=metrics.count_operation,
        )
        log_to(run.err)
        stack_server.start()
        gc.freeze()  # Or each full collection would scan the libraries, while a caller waits.
        try:
            serving = server.for_stacks(stack_server, metrics, listener, public_url)
            for stop in (signal.SIGINT, signal.SIGTERM):
                signal.signal(stop, lambda *_: serving.stop())
            _announce(run, public_url or server.url_of(listener), stack_server.is_sandbox)
            serving.run()
        finally:
            stack_server.stop()


def _announce(run: Invocation, url: str, is_sandbox: bool) -> None:
    lines = [f"Serving Heat's API at {url}/v1", f"The console is at {url}/console/"]
    variables = {}
    if is_sandbox:
        variables = {"OS_CLOUD": "", "OS_AUTH_TYPE": "none", "OS_ENDPOINT": f"{url}/v1/sandbox"}
        exports = [f"  export {name}={shlex.quote(value)}" for name, value in variables.items()]
        lines += ["This is the sandbox, which checks no token. In another terminal:", "", *exports]
        lines += ["  openstack stack list", ""]
    run.answer({"url": url, "variables": variables}, map(Line, lines))
