"""What one process of `make pairs` does with a seed."""

import traceback
from functools import cache, partial
from multiprocessing import current_process

from tests.pairs import heat, lab
from tests.pairs.cloud import SandboxCloud
from tests.pairs.generator import pair_of
from tests.pairs.trial import Outcome, Result, try_pair


def run(cloud, job):
    seed, on_heat = job
    pair, fresh = pair_of(seed)
    if not cloud:
        return seed, pair, _or_traceback(try_pair, pair, fresh), None
    project = _project(cloud)
    with lab.alone_if_needed(pair):
        outcome = try_pair(pair, new_cloud=partial(lab.LabCloud.new, project, _kinds_of(pair)))
        of_heat = heat.try_on_heat(project, pair) if on_heat else None
    if outcome.result in (Result.INVALID, Result.REFUSED) and try_pair(pair, fresh).result is Result.HOLDS:
        outcome = Outcome(Result.BROKEN, outcome.stage, f"it holds on the sandbox, but here: {outcome.detail}")
    return seed, pair, outcome, of_heat


@cache
def _project(cloud):
    return lab.Project(cloud, current_process().name.rpartition("-")[2])


def _kinds_of(pair):
    """The kinds of object that its templates make, or may refer to."""
    kinds = {"network", "subnet", "security_group"}
    for draft in (pair.before, pair.after):
        with SandboxCloud.new() as cloud:
            cloud.create(draft)
            kinds |= {it.kind for it in cloud.objects() if not it.seeded}
    return kinds


def _or_traceback(work, *arguments):
    try:
        return work(*arguments)
    except Exception:  # A fault in one pair must not end a long run.
        return Outcome(Result.BROKEN, "traceback", "".join(reversed(traceback.format_exc().splitlines(keepends=True))))
