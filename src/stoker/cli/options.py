"""The options that commands share, and the `STOKER_*` variables that stand in for them."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any, TypeAlias

import click
from click.core import ParameterSource
from click.shell_completion import CompletionItem

import stoker
from stoker.cli import completion
from stoker.cli.addresses import ADDRESS, URL
from stoker.cli.invocation import Invocation
from stoker.model.ages import AGE_HINT, seconds_in

Decorator: TypeAlias = Callable[[Callable[..., Any]], Callable[..., Any]]

_SOURCE_OPTIONS = ("template", "environment", "parameter", "parameter_file", "files")


class _Name(click.types.StringParamType):
    """A name, which must not be empty: an unset shell variable would otherwise select the default."""

    envvar_list_splitter = os.pathsep

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if not value:
            self.fail("it is empty.", param, ctx)
        return str(value)


class _Assignments(click.types.StringParamType):
    def split_envvar_value(self, rv: str) -> Sequence[str]:
        return [rv]


class _Path(_Name):
    def __init__(self, kind: str) -> None:
        self._kind = kind

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        return [CompletionItem(incomplete, self._kind)]


NAME = _Name()
FILE, FOLDER = _Path("file"), _Path("dir")


class _Option(click.Option):
    """An option that prints a note when its value comes from a variable, which may have been set long ago."""

    def process_value(self, ctx: click.Context, value: Any) -> Any:
        if from_variable(ctx, self.name) and not ctx.resilient_parsing:
            ctx.obj.variables.append(self.envvar)
            ctx.obj.err.say(f"note: {self.opts[0]} is taken from {self.envvar}")
        return super().process_value(ctx, value)


def from_variable(ctx: click.Context, name: str | None) -> bool:
    return ctx.get_parameter_source(name or "") is ParameterSource.ENVIRONMENT


def _variable(flag: str) -> str:
    return "STOKER" + flag[1:].replace("-", "_").upper()


def option(flag: str, *names: str, **settings: Any) -> Decorator:
    return click.option(flag, *names, cls=_Option, envvar=_variable(flag), **settings)


def _record(ctx: click.Context, parameter: click.Parameter, value: str | bool | None) -> None:
    if value:
        run = ctx.ensure_object(Invocation)
        setattr(run, str(parameter.name), value)
        run.typed |= set() if from_variable(ctx, parameter.name) else {str(parameter.name)}


def common_options(*, variables: bool) -> list[click.Parameter]:
    """Only the outermost group reads their variables, so that an option wins wherever it stands."""
    declared: dict[str, dict[str, Any]] = {
        "--cloud": {"type": NAME, "metavar": "NAME", "help": "A cloud of clouds.yaml, or 'sandbox'. Else OS_CLOUD."},
        "--region": {"type": NAME, "metavar": "NAME", "help": "The cloud's region. Else OS_REGION_NAME."},
        "--state": {"type": FILE, "metavar": "FILE|URL", "help": "The state: a SQLite file or a PostgreSQL URL."},
        "--server": {"type": NAME, "metavar": "URL", "help": "Have this `stoker serve` do the work, with its state."},
        "--json": {"is_flag": True, "is_eager": True, "help": "Print one JSON document."},
    }
    return [
        click.Option(
            [flag], envvar=_variable(flag) if variables else None, callback=_record, expose_value=False, **settings
        )
        for flag, settings in declared.items()
    ]


def _check_minutes(ctx: click.Context, parameter: click.Parameter, minutes: float | None) -> float | None:
    if minutes is not None and not 0 < minutes < math.inf:
        raise click.BadParameter("give a number of minutes above 0.")
    return minutes


def age_in_seconds(ctx: click.Context, parameter: click.Parameter, age: str | None) -> int | None:
    if age is not None and seconds_in(age) is None:
        raise click.BadParameter(f"give {AGE_HINT}.")
    return None if age is None else seconds_in(age)


def path(name: str = "path", **settings: Any) -> Decorator:
    return click.argument(name, type=NAME, shell_complete=completion.paths, **settings)


stack = click.argument("stack", type=NAME, shell_complete=completion.stacks)
yes = option("--yes", "-y", is_flag=True, help="Do not ask.")
timeout = option(
    "--timeout", type=float, metavar="MINUTES", callback=_check_minutes, help="Give up after this long; 60 by default."
)
delete_first = option(
    "--delete-first",
    type=NAME,
    shell_complete=completion.paths,
    multiple=True,
    metavar="PATH",
    help="In a replacement here, the old copy goes first.",
)
max_disruption = option(
    "--max-disruption", type=click.Choice(["none", "restart", "data-loss"]), help="Refuse a plan that would do worse."
)
refresh_names = option("--refresh-names", is_flag=True, help="Look up flavors, images and other names again.")
public_url = option("--public-url", type=URL, metavar="URL", help="Where guests reach this command while it runs.")
listen = option("--listen", type=ADDRESS, metavar="HOST:PORT", help="Listen here; by default as in --public-url.")


message = option("--message", "-m", metavar="TEXT", help="Why, for the history.")
revision = option("--revision", type=click.IntRange(1), metavar="N", help="An earlier input, from the history.")


def stack_or_all(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command gets None for the stack if --all is given."""

    @wraps(command)
    def chosen(every: bool, **given: Any) -> Any:
        if every == bool(given["stack"]):
            raise click.UsageError("Give either a STACK or --all.")
        return command(**given)

    argument = click.argument("stack", type=NAME, required=False, shell_complete=completion.stacks)
    return argument(option("--all", "every", is_flag=True, help="Every stack of the cloud.")(chosen))


def for_planning(command: Callable[..., Any]) -> Callable[..., Any]:
    """The options that `plan` and `apply` pass on to `Stoker.plan`."""
    paths: dict[str, Any] = {"type": NAME, "multiple": True, "metavar": "PATH", "shell_complete": completion.paths}
    declared = [
        revision,
        option("--moves", type=FILE, metavar="FILE", help="Move resources first, as this file says."),
        option("--only", help="Only the changes here, and those that they need; * is any text.", **paths),
        option("--skip", help="Leave the changes here for a later apply; likewise.", **paths),
        option("--check", is_flag=True, help="Look at the whole stack first."),
        option("--keep-old", callback=age_in_seconds, metavar="AGE", help="Keep old servers and volumes, such as 7d."),
        delete_first,
        refresh_names,
        max_disruption,
    ]
    for declare in reversed(declared):
        command = declare(command)
    return command


def for_reports(command: Callable[..., Any]) -> Callable[..., Any]:
    html = option("--html", type=FILE, metavar="FILE", help="Write a report as one web page; - is standard output.")
    markdown = option("--markdown", type=FILE, metavar="FILE", help="Write a report for a pull request; likewise.")
    return html(markdown(command))


def for_running(command: Callable[..., Any]) -> Callable[..., Any]:
    """The options that a command passes on to `run_plan`."""
    play_guests = option("--play-guests", is_flag=True, help="On the sandbox, answer for the guests.")
    return message(public_url(listen(play_guests(timeout(yes(command))))))


def source() -> Decorator:
    """The template options. The command gets them as one `source`, which is None if none was given."""
    declared = [
        option("--template", "-t", type=FILE, metavar="FILE", help="The template."),
        option("--environment", "-e", type=FILE, multiple=True, metavar="FILE", help="An environment; the last wins."),
        option("--parameter", type=_Assignments(), multiple=True, metavar="KEY=VALUE", help="A parameter's value."),
        option("--parameter-file", type=NAME, multiple=True, metavar="KEY=FILE", help="The same, read from a file."),
        option("--files", type=FOLDER, metavar="DIR", help="Offer this folder's files under their bare names."),
    ]

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def gathered(**given: Any) -> Any:
            parts = {name: given.pop(name) for name in _SOURCE_OPTIONS}
            return command(source=_source(**parts) if any(parts.values()) else None, **given)

        decorated: Callable[..., Any] = gathered
        for declare in reversed(declared):
            decorated = declare(decorated)
        return decorated

    return decorate


def _source(
    template: str | None,
    environment: tuple[str, ...],
    parameter: tuple[str, ...],
    parameter_file: tuple[str, ...],
    files: str | None,
) -> stoker.Source:
    return stoker.Source(
        template=template,
        environments=environment,
        parameters=_parameters(parameter),
        parameter_files=dict(_pairs(parameter_file, "--parameter-file", "use KEY=FILE.")),
        files=files,
    )


def _parameters(given: Sequence[str]) -> dict[str, str | list[str]]:
    """As in `openstack stack create`: only a lone option is split at `;`, and a repeated key makes a list."""
    advice = "use KEY=VALUE."
    if len(given) == 1 and ";" in given[0]:
        given = [piece for piece in given[0].split(";") if piece]
        advice = "use KEY=VALUE;KEY=VALUE. A lone --parameter is split at ';', so put such a value in --parameter-file."
    values: dict[str, list[str]] = {}
    for key, value in _pairs(given, "--parameter", advice):
        values.setdefault(key, []).append(value)
    return {key: each if len(each) > 1 else each[0] for key, each in values.items()}


def _pairs(assignments: Iterable[str], flag: str, advice: str) -> Iterable[tuple[str, str]]:
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not key or not equals:
            # The text is not repeated, since it may be a secret.
            raise click.BadParameter(advice, param_hint=repr(flag))
        yield key, value
