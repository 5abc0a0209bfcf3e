"""The forms of the addresses that options take."""

import re
from typing import Any

import click

_HOST = r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])"
_PORT = r"(?:[0-5]?[0-9]{1,4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])"


class Form(click.types.StringParamType):
    """Text that must match a pattern. Hosts have colons, so a variable separates several with commas."""

    envvar_list_splitter = ","

    def __init__(self, pattern: str, advice: str) -> None:
        self._pattern = pattern
        self._advice = advice

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if not re.fullmatch(self._pattern, value, re.ASCII):
            self.fail(self._advice, param, ctx)
        return str(value)


ADDRESS = Form(f"{_HOST}:{_PORT}", "use HOST:PORT, such as 127.0.0.1:8004 or [::1]:8004.")
AUTHORITY = Form(f"{_HOST}(:{_PORT})?", "use HOST or HOST:PORT.")
URL = Form(
    rf"https?://{_HOST}(:{_PORT})?(/(?!v1(/|$))[\w.~%-]*)*",
    "use http://HOST[:PORT][/PATH] or the same with https, without the /v1.",
)


def host_and_port(address: str) -> tuple[str, int]:
    name, _, port = address.rpartition(":")
    return name.strip("[]"), int(port)
