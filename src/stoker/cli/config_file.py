"""`--config FILE`: a YAML file of the options of `serve` and `worker`, which both commands can read."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stoker.cli.options import FILE, common_options, option
from stoker.model.errors import InputError, Problem

if TYPE_CHECKING:
    from stoker.template.position import Position, Report

_COMMON = ("cloud", "region", "state")
_FORM = "Write YAML, with one 'key: value' on each line, such as 'listen: 127.0.0.1:8004'."
_NOT_A_PATH = re.compile(r"-$|.*://|postgres(ql)?(:|//)")


def _load(ctx: click.Context, _: click.Parameter, file: str | None) -> None:
    """Runs before the command's other options are read. An option or a variable wins over what it sets."""
    if file is None or ctx.resilient_parsing:
        return
    own, variables = dict(_options_of(ctx.command)), _variables()
    try:
        values = _read(file, ctx, variables | dict(_shared_options(ctx)) | own)
    except InputError as error:
        raise InputError(*map(_with_the_form, error.problems)) from None
    ctx.default_map = {str(own[key].name): value for key, value in values.items() if key in own}
    for key, value in values.items():
        if key in _COMMON:
            setattr(ctx.obj, key, getattr(ctx.obj, key) or value)
        elif key in variables and not os.environ.get(variable := f"STOKER_{key.upper()}", "").strip():
            os.environ[variable] = value


config = option(
    "--config",
    type=FILE,
    metavar="FILE",
    is_eager=True,
    expose_value=False,
    callback=_load,
    help="A YAML file of options.",
)


def _with_the_form(problem: Problem) -> Problem:
    """An operator may have written the INI form of OpenStack's own services."""
    is_syntax = problem.message.startswith("not valid YAML")
    return Problem(problem.message, problem.location, f"{problem.hint} {_FORM}") if is_syntax else problem


def _options_of(command: click.Command) -> Iterator[tuple[str, click.Option]]:
    """By their keys: `public_url` for `--public-url`."""
    left_out = {"config", *(it.name for it in common_options(variables=False))}
    for it in command.params:
        if isinstance(it, click.Option) and it.name not in left_out:
            yield max(it.opts, key=len).lstrip("-").replace("-", "_"), it


def _shared_options(ctx: click.Context) -> Iterator[tuple[str, click.Parameter]]:
    """The common options, and those of every command that reads the file."""
    yield from ((str(it.name), it) for it in ctx.command.params if it.name in _COMMON)
    for command in getattr(ctx.find_root().command, "commands", {}).values():
        if any(it.name == "config" for it in command.params):
            yield from _options_of(command)


def _variables() -> dict[str, click.Parameter]:
    """The settings that have a variable and no option."""
    from stoker.model.limits import Limits

    types = {"key_file": FILE, "sandbox": FILE} | dict.fromkeys(Limits.__struct_fields__, _WholeNumber())
    return {key: click.Option([f"--{key}"], type=kind) for key, kind in types.items()}


class _WholeNumber(click.types.StringParamType):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if not value.isdecimal():
            self.fail("use a whole number, in digits alone.", param, ctx)
        return str(value)


def _read(file: str, ctx: click.Context, options: dict[str, click.Parameter]) -> dict[str, Any]:
    """Each value as the text that the command line would give. No error quotes a value, since it may be secret."""
    from stoker.inputs.strict_file import strict_file
    from stoker.model.limits import Limits

    values: dict[str, Any] = {}
    with strict_file(file, Limits()) as (top, report):
        if top.data is None:  # A server would start on the default state, as if it had no stacks.
            report.error(top, "the file has no settings", _FORM)
        elif report.is_map(top, "a configuration file", _FORM):
            for written in top.data:
                key, entry = written.replace("-", "_"), top.at(written)
                if key in values:
                    report.error(entry, f"'{key}' is given twice", "Remove one of them.")
                elif key in options:
                    values[key] = _value(key, entry, options[key], ctx, report)
                elif key.isidentifier():
                    report.error(entry, f"unknown key '{written}'", report.suggest(key, options))
                else:
                    report.error(entry, "this is not the name of an option", _FORM)
    return values


def _value(key: str, entry: Position, param: click.Parameter, ctx: click.Context, report: Report) -> Any:
    from stoker.template.position import kind_of

    is_list = param.multiple and isinstance(entry.data, list)
    texts = []
    for item in [entry.at(number) for number in range(len(entry.data))] if is_list else [entry]:
        if item.data is None or item.data == "":
            report.error(item, f"'{key}' has no value", "Give it one, or remove the line.")
        elif isinstance(item.data, dict | list):
            hint = "If it is text with brackets, put it in quotes."
            report.error(item, f"'{key}' takes a plain value here, not {kind_of(item.data)}", hint)
        elif not str(item.data).isprintable():
            report.error(item, f"the value of '{key}' has an invisible character", "Type it again, on one line.")
        else:
            texts.append(text := _text(item, param))
            try:
                os.fsencode(text)
                param.type.convert(text, param, ctx)
            except UnicodeError:
                report.error(item, f"the locale cannot spell the value of '{key}'", "Set LC_ALL=C.UTF-8.")
            except click.BadParameter as error:
                advice = error.message.replace(repr(text), "it")
                report.error(item, f"the value of '{key}' is not valid", advice[:1].upper() + advice[1:])
    return texts if param.multiple else next(iter(texts), None)


def _text(item: Position, param: click.Parameter) -> str:
    text = item.typed or str(item.data)
    is_path = param.type is FILE or param.metavar in ("FILE", "DIR")
    if is_path and not _NOT_A_PATH.match(text):
        return str(Path(item.file).parent / os.path.expanduser(text))  # noqa: PTH111 (Path's raises for an unknown user)
    return text
