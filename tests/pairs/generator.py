"""Makes a valid pair of templates from a seed, and shrinks one that fails."""

from contextlib import suppress
from dataclasses import replace
from random import Random

from stoker.resources.registry import find_type
from tests.pairs import catalog
from tests.pairs.drafts import Draft
from tests.pairs.edits import Editor, NoValue
from tests.pairs.starts import first_draft
from tests.pairs.trial import RECOVERIES, Pair, created, try_pair

_TRIES = 8
_FAILING_WRITES = [None, 0, 1, 1, 2, 2, 3, 4, 6]
_AIMED = 5
"""One seed in so many takes the next property in turn, since chance alone seldom reaches them all."""
_PROPERTIES = sorted(catalog.every_property())


def pair_of(seed):
    """The pair, and what a create of the second leaves."""
    pair, fresh = _first_valid(seed)
    return replace(pair, recovery=RECOVERIES[seed % len(RECOVERIES)]), fresh


def _first_valid(seed):
    random = Random(seed)
    if seed % _AIMED == 0 and (found := _aimed_at(random, *_PROPERTIES[seed // _AIMED % len(_PROPERTIES)])):
        return found
    while True:
        before = first_draft(random)
        if not before.resources or created(before) is None:
            continue
        for _ in range(_TRIES):
            editor = Editor(random, before.copy())
            for _ in range(random.choice([1, 1, 2, 2, 3, 4])):
                editor.edit()
            is_edited = (editor.draft != before or editor.marked) and not _leaves_no_address(before, editor.draft)
            if is_edited and (fresh := created(editor.draft)) is not None:
                return Pair(before, editor.draft, frozenset(editor.marked), random.choice(_FAILING_WRITES)), fresh


def _leaves_no_address(one, other):
    """As in Heat, a subnet whose pools are taken out has none, so no new port could be made on it."""
    needs_one = any(
        "Subnet" not in it["type"] and "Net" not in it["type"]
        for it in (*one.resources.values(), *other.resources.values())
    )
    return needs_one and one.having("allocation_pools") != other.having("allocation_pools")


def _aimed_at(random, type_name, key):
    """A pair in which this property is set or changed, if a few tries find one."""
    for tried in range(4 * _TRIES):
        first = Editor(random, Draft())
        name = first.add(type_name)
        with suppress(NoValue):
            for _ in range(random.choice([0, 1, 1, 2])):  # Some are valid only beside another.
                first.set(name, random.choice([key, random.choice(sorted(find_type(type_name).properties))]))
            second = Editor(random, first.draft.copy())
            second.set(name, key)
            if tried >= 3 * _TRIES:  # Some are valid only together.
                second.set_as_in_a_case(name, key)
            elif tried >= _TRIES:
                second.set(name, random.choice(sorted(find_type(type_name).properties)))
            if second.draft != first.draft and created(first.draft) is not None and (fresh := created(second.draft)):
                return Pair(first.draft, second.draft, failing_write=random.choice(_FAILING_WRITES)), fresh
    return None


def shrunk(pair, outcome):
    """The smallest pair that it finds with the same result, and that pair's outcome."""
    while True:
        tried = ((it, try_pair(it)) for it in _smaller(pair))
        found = next((it for it in tried if (it[1].result, it[1].stage) == (outcome.result, outcome.stage)), None)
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
