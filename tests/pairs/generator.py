"""Makes a valid pair of templates from a seed, and shrinks one that fails."""

from dataclasses import replace
from random import Random

from tests.pairs.edits import Editor
from tests.pairs.starts import first_draft
from tests.pairs.trial import Pair, created, try_pair

_TRIES = 8


def pair_of(seed):
    """The pair, and what a create of the second leaves."""
    random = Random(seed)
    while True:
        before = first_draft(random)
        if not before.resources or created(before) is None:
            continue
        for _ in range(_TRIES):
            editor = Editor(random, before.copy())
            for _ in range(random.choice([1, 1, 2, 2, 3, 4])):
                editor.edit()
            if (editor.draft != before or editor.marked) and (fresh := created(editor.draft)) is not None:
                failing_write = random.choice([None, 0, 1, 1, 2, 2, 3, 4, 6])
                return Pair(before, editor.draft, frozenset(editor.marked), failing_write), fresh


def shrunk(pair, outcome):
    """The smallest pair that it finds with the same result, and that pair's outcome."""
    while True:
        tried = ((it, try_pair(it)) for it in _smaller(pair))
        found = next((it for it in tried if it[1].result == outcome.result), None)
        if found is None:
            return pair, outcome
        pair, outcome = found


def _smaller(pair):
    def changed(change, name, key=None):
        drafts = [pair.before.copy(), pair.after.copy()]
        for draft in (it for it in drafts if name in it.resources):
            change(draft, name, key)
        return replace(pair, before=drafts[0], after=drafts[1])

    both = {**pair.before.resources, **pair.after.resources}
    for name in reversed(both):
        yield changed(lambda draft, name, _: draft.drop(name), name)
    if pair.before.nested or pair.after.nested:
        yield replace(pair, before=replace(pair.before, nested=set()), after=replace(pair.after, nested=set()))
    if pair.failing_write is not None:
        yield replace(pair, failing_write=None)
    for name in sorted(pair.marked):
        yield replace(pair, marked=pair.marked - {name})
    for name in both:
        sides = [it.resources[name]["properties"] for it in (pair.before, pair.after) if name in it.resources]
        for key in dict.fromkeys(key for properties in sides for key in properties):
            yield changed(lambda draft, name, key: draft.resources[name]["properties"].pop(key, None), name, key)
