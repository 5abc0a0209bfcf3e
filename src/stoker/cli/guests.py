"""Listens for guests' calls while a command runs."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from stoker.cli.addresses import host_and_port
from stoker.cli.invocation import Invocation
from stoker.cli.options import from_variable
from stoker.cli.problems import warning_lines
from stoker.model.errors import InputError, Problem

if TYPE_CHECKING:
    from stoker import Plan


@contextmanager
def receiving_guests(run: Invocation, plan: Plan | None, public_url: str | None, listen: str | None) -> Iterator[None]:
    """Without a public URL, it refuses a plan that would wait for ever."""
    if public_url is None:
        if listen and not from_variable(click.get_current_context(), "listen"):  # It may be set for `serve`.
            raise InputError(Problem("--listen is of no use without --public-url", hint="Give both, or neither."))
        run.err.lines(warning_lines(plan.without_public_url() if plan else ()))
        yield
        return
    from stoker.api import server
    from stoker.cli.logs import log_errors_to

    with server.listen(*host_and_port(listen or _address_in(public_url)), loopback_only=False) as listener:
        log_errors_to(run.err)
        serving = server.for_guests(run.service.guest_service, listener, public_url.rstrip("/"))
        thread = threading.Thread(target=serving.run, daemon=True)
        thread.start()
        try:
            yield
        finally:
            serving.stop()
            thread.join()  # The guest whose signal ended the operation still gets its answer.


def for_a_server(public_url: str | None, listen: str | None) -> tuple[None, None]:
    """A server takes its guests' calls itself. The variables of these options may be set for that very server."""
    for name, value in (("public_url", public_url), ("listen", listen)):
        if value and not from_variable(click.get_current_context(), name):
            message = f"--{name.replace('_', '-')} is not supported through --server"
            raise InputError(Problem(message, hint="Leave it out: guests call the server's own address."))
    return None, None


def mention_guests(run: Invocation, plan: Plan) -> None:
    try:
        if plan.without_public_url():
            run.err.say("note: guests can call back only if the apply is given --public-url")
    except InputError:
        run.err.say("note: guests must call back, so the apply needs --public-url")


def _address_in(url: str) -> str:
    scheme, _, authority, *_ = url.split("/")
    if scheme == "https:":
        message = "this command speaks plain HTTP, so an https --public-url must be a proxy's"
        raise InputError(Problem(message, hint="Give --listen, with the address that the proxy passes requests to."))
    return authority if re.search(r":\d+$", authority) else f"{authority}:80"
