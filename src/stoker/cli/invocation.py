"""One run of the command line: its cloud, region and state, and its output streams."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Iterable
from enum import IntEnum
from functools import cached_property
from typing import Any

import click

import stoker
from stoker.cli.terminal import Stream, ask_password
from stoker.model.errors import InputError, Problem
from stoker.report.text import Line

_PASSWORD = re.compile(r"(://[^:/@]*:).+(?=@)|([?&]\w*password=)[^&]*")


def without_password(text: str) -> str:
    return _PASSWORD.sub(r"\1\2***", text)


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    REFUSED = 2
    FOUND = 3


class Invocation:
    def __init__(self) -> None:
        self.cloud: str | None = None
        self.region: str | None = None
        self.state: str | None = None
        self.server: str | None = None
        self.json = False
        self.typed: set[str] = set()
        """Those of the options above that are on the command line, and not only in a variable."""
        self.variables: list[str] = []
        """The `STOKER_*` variables from which this command has taken its own options."""
        self.out = Stream(sys.stdout)
        self.err = Stream(sys.stderr)

    @property
    def server_in_use(self) -> str | None:
        """A --state on the command line wins over STOKER_SERVER."""
        return None if self.typed & {"state", "server"} == {"state"} else self.server

    @cached_property
    def service(self) -> stoker.Stoker:
        """Opened on first use, and closed when the command ends."""
        if not self.server_in_use:
            return self.local
        return self._open(self.state if "state" in self.typed else None, self.server)

    @cached_property
    def local(self) -> stoker.Stoker:
        """For a command that works on the state itself."""
        self.refuse_server()
        return self._open(self.state, None)

    def refuse_server(self) -> None:
        if "server" in self.typed:
            command = click.get_current_context().command_path
            hint = "It works on the state itself: run it with --state, where the server runs."
            raise InputError(Problem(f"`{command}` is not supported through --server", hint=hint))

    @property
    def commentary(self) -> Stream:
        """Where a plan and progress go."""
        return self.err if self.json else self.out

    def answer(self, document: Any, lines: Iterable[Line]) -> None:
        if self.json:
            self.out.document(document)
        else:
            self.out.lines(lines)

    def command(self, *words: str) -> str:
        """A command to paste, with this run's cloud and state. It clears the variables that gave this run options."""
        cloud = self.cloud or os.environ.get("OS_CLOUD")
        region = self.region or (None if cloud == "sandbox" else os.environ.get("OS_REGION_NAME"))
        aim = {"--cloud": cloud, "--region": region, "--state": self._shown_state()}
        aim |= {"--state": None, "--server": self.server} if self.server_in_use else {}
        options = [word for option, value in aim.items() if value for word in (option, value)]
        return "".join(f"{variable}= " for variable in self.variables) + shlex.join(["stoker", *words, *options])

    def _open(self, state: str | None, server: str | None) -> stoker.Stoker:
        service = stoker.Stoker(self.cloud, state, server=server, region=self.region, ask_password=ask_password)
        return click.get_current_context().with_resource(service)

    def _shown_state(self) -> str | None:
        """A URL's password is never shown. If the URL came from its variable, the next command finds it there too."""
        shown = self.state and without_password(self.state)
        return None if shown != self.state == os.environ.get("STOKER_STATE") else shown
