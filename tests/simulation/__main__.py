"""The simulator's command line."""

import hashlib
import os
import sys
import time
from collections import Counter
from functools import partial

import click

from tests.simulation import report
from tests.simulation.history import run_seed
from tests.simulation.mutants import MUTANTS, first_catch
from tests.simulation.pool import results, scratch_state
from tests.simulation.sweep import cases, run_case

_ENOUGH_FOR_EVERY_KIND = 500

_processes = click.option("--processes", default=os.cpu_count(), help="By default, one for each core.")
_trace = click.option("--trace", is_flag=True, help="Show every call, commit and event.")
_failures = click.option("--failures", default=3, help="Stop after so many.")


@click.group()
def main():
    """Runs Stoker against the sandbox, in virtual time."""


@main.command()
@click.option("--first", default=0)
@click.option("--count", default=10_000)
@_processes
@_trace
@_failures
def seeds(first, count, **options):
    """Random trees, histories and faults."""
    occurred = _run_all(run_seed, range(first, first + count), **options)
    if count >= _ENOUGH_FOR_EVERY_KIND:
        click.echo(report.tally(occurred))
        if missing := report.never_occurred(occurred):
            sys.exit(f"These never occurred: {'; '.join(missing)}")


@main.command()
@click.option("--case", help="Only this one, as a failure names it.")
@click.option("--every", default=1, help="Only one crash in so many.")
@_processes
@_trace
@_failures
def sweep(case, every, **options):
    """A crash at every commit and cloud write of five operations."""
    with scratch_state() as state:
        chosen = [case] if case else list(cases(state, every))
    _run_all(run_case, chosen, **options)
    for operation, crashes in Counter(it.rsplit(":", 2)[0] for it in chosen).items():
        click.echo(f"{crashes:9,}  {operation}")


@main.command()
@click.option("--only", default="", help="Only those whose name has these words.")
def mutants(only):
    """Takes each safeguard out of a copy of the source, and shows that a seed notices."""
    missed = 0
    for name in (it for it in MUTANTS if only in it):
        caught = first_catch(name)
        click.echo(f"Without {name}: {caught or 'NOT CAUGHT'}")
        missed += not caught
    sys.exit(bool(missed))


def _run_all(run, inputs, processes, trace, failures):
    began, occurred, digest, failed, done = time.monotonic(), Counter(), hashlib.sha256(), 0, 0
    for done, result in enumerate(results(partial(run, traced=trace), inputs, min(processes, len(inputs))), 1):
        occurred += result.occurred
        digest.update(result.digest.encode())
        failed += bool(result.failure)
        if result.failure or trace:
            click.echo(report.story(result))
        if failed == failures:
            break
        if done % 500 == 0:
            click.echo(f"{done:,} of {len(inputs):,}", err=True)
    seconds = time.monotonic() - began
    click.echo(f"{done:,} runs, {failed} broken, in {seconds:.0f} s. Their digest is {digest.hexdigest()[:16]}")
    if failed:
        sys.exit(1)
    return occurred


if __name__ == "__main__":
    main()
