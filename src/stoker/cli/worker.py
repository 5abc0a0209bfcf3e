"""The command that runs a cluster's operations, and serves nothing."""

import time
from contextlib import suppress

import click

from stoker.cli.invocation import Invocation
from stoker.cli.terminal import ask_password
from stoker.model.errors import InputError, Problem
from stoker.report.text import Line


@click.command()
@click.pass_obj
def worker(run: Invocation) -> None:
    """Run a cluster's operations, until SIGTERM or Ctrl-C.

    Give it the --cloud, the --region and the PostgreSQL --state that the cluster's servers have.
    """
    from stoker.api.heat_dialect import HeatDialect
    from stoker.cli.logs import log_to
    from stoker.service.common.settings import state_files
    from stoker.service.server.core.context import ServerSettings
    from stoker.service.server.server import StackServer

    if state_files(run.state).locks:
        message = "a worker takes its jobs from a queue in PostgreSQL, and this state is a SQLite file"
        raise InputError(Problem(message, hint="Give --state a postgresql:// URL, or run 'stoker serve' alone."))
    stack_server = StackServer(
        run.cloud, run.state, ServerSettings(), dialect=HeatDialect(), region=run.region, ask_password=ask_password
    )
    log_to(run.err)
    try:
        with suppress(KeyboardInterrupt):
            stack_server.start()
            run.answer({"working": True}, [Line("Working on the cluster's jobs.")])
            while True:
                time.sleep(1)  # A wait with no end would miss a signal that comes just before it begins.
    finally:
        stack_server.stop()
