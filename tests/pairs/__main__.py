"""The generator's command line."""

import json
import os
import sys
import time
from collections import Counter
from functools import partial
from itertools import count as count_from
from itertools import islice
from multiprocessing import get_context

import click

from stoker.cli.app import tune_interpreter
from tests.pairs import catalog, heat, lab, worker
from tests.pairs.generator import pair_of, shrunk
from tests.pairs.trial import Result

_FULL_RUN = 20_000
_MOST_REFUSED = 0.02
_LATER_STAGES = ("back", "drift", "heal", "destroy")


@click.command()
@click.argument("seeds", type=int, nargs=-1)
@click.option("--first", default=0)
@click.option("--count", default=_FULL_RUN)
@click.option("--processes", default=os.cpu_count(), help="By default, one for each core.")
@click.option("--shrink", default=5, help="Shrink and show so many of the pairs that break on the sandbox.")
@click.option("--cloud", help="Run the pairs that it can on the lab, whose name this is.")
@click.option("--on-heat", default=0, help="Give so many of those to the lab's Heat too.")
def main(seeds, first, count, processes, shrink, cloud, on_heat):
    """Updates a stack from one random template to another, and compares it with a fresh create."""
    began, results, beside_heat = time.monotonic(), Counter(), Counter()
    unvisited, drifted = catalog.every_property(), set()
    if not seeds:
        seeds = islice((it for it in count_from(first) if not cloud or lab.can_run(pair_of(it)[0])), count)
    jobs = ((seed, number < on_heat) for number, seed in enumerate(seeds))
    with get_context("spawn").Pool(processes, tune_interpreter) as pool:
        for seed, pair, outcome, of_heat in pool.imap_unordered(partial(worker.run, cloud), jobs):
            results[outcome.result] += 1
            unvisited -= {(it["type"], name) for it in pair.definitions() for name in it["properties"]}
            drifted |= outcome.drifted
            if outcome.result is Result.BROKEN and results[Result.BROKEN] <= shrink:
                click.echo(_story(seed, *((pair, outcome) if cloud else shrunk(pair, outcome))))
            elif outcome.result is not Result.HOLDS:
                click.echo(f"Seed {seed} is {outcome.result} ({outcome.stage}): {outcome.detail.splitlines()[0]}")
            if of_heat:
                beside_heat[of_heat[0], outcome.result is Result.HOLDS or outcome.stage in _LATER_STAGES] += 1
                if of_heat[0] != heat.COMPLETES:
                    click.echo(f"Seed {seed}: Heat {of_heat[0]}: {of_heat[1].splitlines()[0]}")
    if not cloud:
        click.echo(f"No pair has: {', '.join(sorted(f'{name}.{it}' for name, it in unvisited)) or 'nothing'}")
    click.echo(f"Properties that were changed by hand: {len(drifted)}")
    for (verdict, completes), number in sorted(beside_heat.items()):
        click.echo(f"Heat {verdict}, and Stoker {'completes' if completes else 'does not complete'}: {number}")
    tally = ", ".join(f"{number:,} {result}" for result, number in results.most_common())
    click.echo(f"{results.total():,} pairs in {time.monotonic() - began:.0f} s: {tally}")
    falls_short = results.total() >= _FULL_RUN and (
        unvisited or results[Result.REFUSED] > results.total() * _MOST_REFUSED
    )
    sys.exit(bool(results[Result.BROKEN] or beside_heat[heat.COMPLETES, False] or falls_short))


def _story(seed, pair, outcome):
    lines = [f"Seed {seed} is broken ({outcome.stage}): {outcome.detail}"]
    for title, draft in (("From", pair.before), ("To", pair.after)):
        lines += [f"  {title}:", *(f"    {draft.path(name)}: {json.dumps(it)}" for name, it in draft.resources.items())]
    return "\n".join(
        [*lines, f"  Marked: {sorted(pair.marked)}. Failure after {pair.failing_write} writes, then {pair.recovery}."]
    )


if __name__ == "__main__":
    main()
