"""`repeat`: a copy of a template for each choice of items."""

import itertools
from collections.abc import Sequence

from stoker.model.values import Secret, Unknown, Value, reveal
from stoker.template.budget import Budget, size_of
from stoker.template.expressions import Misuse
from stoker.template.functions.arguments import expect, expect_list
from stoker.template.partial import conceal_if, peel, unknown_from


def repeat(arguments: Value, budget: Budget, *, takes_maps: bool = True, takes_permutations: bool = True) -> Value:
    for_each = expect(arguments["for_each"], dict, "for_each must be a map")
    permutations = arguments.get("permutations", True) if takes_permutations else True
    permute = expect(permutations, bool, "permutations must be true or false")
    if isinstance(for_each, Unknown) or isinstance(permute, Unknown):
        return unknown_from(used=[for_each, permute])
    if not for_each:
        raise Misuse("for_each is empty")
    lists = [_items(value, takes_maps and permute) for value in for_each.values()]
    if vague := [items for items in lists if isinstance(items, Unknown)]:
        return unknown_from(used=vague)
    if not permute and len({len(peel(value)[0]) for value in for_each.values() if value is not None}) > 1:
        raise Misuse("without permutations, the lists in for_each must have the same length")
    count = _count([len(items) for items in lists], permute, budget)
    if not count:
        return []
    # Each placeholder takes a pass over each copy.
    budget.spend_on(arguments["template"], times=count * (len(lists) + 1))
    pairs = [[(placeholder, item) for item in items] for placeholder, items in zip(for_each, lists, strict=True)]
    choices = itertools.product(*pairs) if permute else zip(*pairs, strict=True)
    copies = [_fill(arguments["template"], choice, budget) for choice in choices]
    return conceal_if(isinstance(arguments["for_each"], Secret), copies)


def _items(value: Value, takes_maps: bool) -> Value:
    inner, secret = peel(value)
    if takes_maps and isinstance(inner, dict):
        return [conceal_if(secret, key) for key in inner]
    return expect_list(value, "each value of for_each")


def _count(lengths: list[int], permute: bool, budget: Budget) -> int:
    if not permute or 0 in lengths:
        return min(lengths)
    count = 1
    for length in lengths:
        count = min(count * length, budget.limits.max_expanded_nodes + 1)
    return count


def _fill(template: Value, choice: Sequence[tuple[str, Value]], budget: Budget) -> Value:
    if isinstance(template, str):
        return _fill_text(template, choice, budget)
    if isinstance(template, Secret):
        return conceal_if(True, _fill(template.value, choice, budget))
    if isinstance(template, list):
        return [_fill(item, choice, budget) for item in template]
    if not isinstance(template, dict):
        return template
    keys = [_fill_text(key, choice, budget) for key in template]
    items = [_fill(item, choice, budget) for item in template.values()]
    if all(isinstance(key, str) for key in keys):
        return dict(zip(keys, items, strict=True))
    return unknown_from(kept=keys) or Secret(dict(zip(reveal(keys), items, strict=True)))


def _fill_text(text: str, choice: Sequence[tuple[str, Value]], budget: Budget) -> Value:
    """Unlike `str_replace`, each placeholder is also looked for in what earlier ones put in."""
    secret = False
    for placeholder, marked in choice:
        item = marked if type(marked) is str else expect(marked, str, "each item in for_each must be a string")
        if placeholder in text:
            if isinstance(item, Unknown):
                return item
            if len(item) > len(placeholder) or not item.isascii():
                budget.spend(size=text.count(placeholder) * size_of(item))
            text = text.replace(placeholder, item)
            secret = secret or item is not marked
    return conceal_if(secret, text)
