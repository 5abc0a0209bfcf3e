"""The generator's command line."""

import json
import os
import sys
import time
from collections import Counter
from multiprocessing import get_context

import click

from tests.pairs import catalog
from tests.pairs.generator import pair_of, shrunk
from tests.pairs.trial import Result, try_pair


@click.command()
@click.option("--first", default=0)
@click.option("--count", default=2000)
@click.option("--processes", default=os.cpu_count(), help="By default, one for each core.")
@click.option("--shrink", default=5, help="Shrink and show so many of the pairs that break.")
def main(first, count, processes, shrink):
    """Updates a stack from one random template to another, and compares it with a fresh create."""
    began, results, unvisited = time.monotonic(), Counter(), catalog.every_property()
    with get_context("spawn").Pool(processes) as pool:
        for seed, pair, outcome in pool.imap(_run, range(first, first + count), chunksize=5):
            results[outcome.result] += 1
            unvisited -= _properties_in(pair)
            if outcome.result is Result.BROKEN and results[Result.BROKEN] <= shrink:
                click.echo(_story(seed, *shrunk(pair, outcome)))
            elif outcome.result is not Result.HOLDS:
                click.echo(f"Seed {seed} is {outcome.result} ({outcome.stage}): {outcome.detail.splitlines()[0]}")
    click.echo(f"No pair has: {', '.join(sorted(f'{name}.{it}' for name, it in unvisited)) or 'nothing'}")
    tally = ", ".join(f"{number:,} {result}" for result, number in results.most_common())
    click.echo(f"{count:,} pairs in {time.monotonic() - began:.0f} s: {tally}")
    sys.exit(bool(results[Result.BROKEN]))


def _run(seed):
    pair, fresh = pair_of(seed)
    return seed, pair, try_pair(pair, fresh)


def _properties_in(pair):
    definitions = (it for draft in (pair.before, pair.after) for it in draft.resources.values())
    return {(it["type"], name) for it in definitions for name in it["properties"]}


def _story(seed, pair, outcome):
    lines = [f"Seed {seed} is broken ({outcome.stage}): {outcome.detail}"]
    for title, draft in (("From", pair.before), ("To", pair.after)):
        lines += [f"  {title}:", *(f"    {draft.path(name)}: {json.dumps(it)}" for name, it in draft.resources.items())]
    return "\n".join([*lines, f"  Marked: {sorted(pair.marked)}. Writes before a failure: {pair.failing_write}."])


if __name__ == "__main__":
    main()
