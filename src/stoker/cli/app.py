"""The entry point: the tree of commands, signals, and the exit status."""

import gc
import signal
import sys
from typing import Any, NoReturn

import click

from stoker.cli import (
    completion,
    forget,
    generate,
    history,
    operations,
    purge,
    queries,
    records,
    rehearse,
    sandbox,
    serve,
    state,
    templates,
    test,
    watch,
    worker,
)
from stoker.cli.invocation import Exit, Invocation, without_password
from stoker.cli.options import common_options
from stoker.cli.problems import report
from stoker.model.errors import InputError, OperationFailed, Problem, StokerError
from stoker.report.text import Line


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order in which they are used, not by the alphabet."""
        return list(self.commands)

    def add_command(self, cmd: click.Command, name: str | None = None) -> None:
        for command in (cmd, *getattr(cmd, "commands", {}).values()):
            command.params.extend(common_options(variables=False))
        super().add_command(cmd, name)


_COLLECT_AFTER = 100_000, 6, 1
"""The garbage collector's thresholds. A big tree is many long-lived objects, which the default would scan repeatedly.

The two low ones make a server free the trees of its finished plans soon.
"""
_SWITCH_SECONDS = 0.00002
"""Python's thread switch interval, lowered from 5 ms.

A request or a commit releases the GIL dozens of times, and each time waits this long if an operation is computing.
"""


@click.group(
    cls=_Commands,
    params=common_options(variables=True),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
@click.version_option(package_name="stoker", message="stoker %(version)s")
def _stoker() -> None:
    """Run OpenStack Heat templates, with a true plan and exact healing.

    To try it without a cloud, add --cloud sandbox. An option can also come from a variable: --state from
    STOKER_STATE, and so on.

    Exit status: 0 done; 1 failed; 2 bad input or a refused plan, nothing touched; 3 findings or changes.
    """


_ON_STACKS = *operations.COMMANDS, watch.watch, *records.COMMANDS, forget.forget, *queries.COMMANDS, *history.COMMANDS
_SERVICES = purge.purge, state.state, serve.serve, worker.worker, sandbox.sandbox
for _command in (
    templates.validate,
    test.run_test_files,
    *_ON_STACKS,
    generate.generate,
    *rehearse.COMMANDS,
    templates.schema,
    completion.completion,
    *_SERVICES,
):
    _stoker.add_command(_command)


def main() -> NoReturn:
    # The engine stops cleanly on SIGINT, so SIGTERM raises that. A shell's background job starts with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, _interrupt)
    tune_interpreter()
    status = _run(Invocation(), sys.argv[1:])
    gc.freeze()  # Saves the time that Python would spend freeing each object before it exits.
    sys.exit(status)


def tune_interpreter() -> None:
    gc.set_threshold(*_COLLECT_AFTER)
    sys.setswitchinterval(_SWITCH_SECONDS)


def _interrupt(*_: Any) -> None:
    signal.raise_signal(signal.SIGINT)


def _run(run: Invocation, arguments: list[str]) -> int:
    try:
        return int(_stoker.main(arguments, "stoker", standalone_mode=False, obj=run) or Exit.DONE)
    except click.UsageError as error:
        # Parsing may have stopped short of the option.
        run.json = run.json or "--json" in arguments
        _report_usage(run, error)
        return Exit.REFUSED
    except (click.Abort, KeyboardInterrupt):
        report(run, KeyboardInterrupt(), [Line("To go on, run the same command again.")])
        return Exit.FAILED
    except Exception as error:
        run.json = run.json or "--json" in arguments  # A fault in --config ends the parsing too.
        report(run, error)
        untouched = isinstance(error, StokerError) and not isinstance(error, OperationFailed)
        return Exit.REFUSED if untouched else Exit.FAILED


def _report_usage(run: Invocation, error: click.UsageError) -> None:
    message = without_password(error.format_message())  # It may quote a state's URL.
    if isinstance(error, click.exceptions.NoArgsIsHelpError):
        run.err.write(f"{message}\n\n")
        message = "Missing command."
    command = error.ctx.command_path if error.ctx else "stoker"
    report(run, InputError(Problem(message, hint=f"See '{command} --help'.")))
