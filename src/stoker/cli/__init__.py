"""The command line: parse, call the service, render. Help and usage errors import nothing heavier than click."""

from stoker.cli.app import main

__all__ = ["main"]
