"""Functions of lists and maps. Each item keeps its own marks, but a secret key makes its whole map secret."""

from collections.abc import Mapping

from stoker.model.values import MASK, Secret, Unknown, Value, is_secret, reveal
from stoker.template.budget import Budget
from stoker.template.document import key_text
from stoker.template.expressions import Misuse
from stoker.template.functions.arguments import expect, expect_list, expect_map, expect_real
from stoker.template.partial import Members, conceal_if, equal, marked_like, peel, unknown_from


def list_concat(arguments: Value, budget: Budget) -> Value:
    expect(arguments, list, "the argument must be a list of lists")
    groups = expect_list(arguments, "the argument")
    if isinstance(groups, Unknown):
        return groups
    groups = [expect_list(group, "each item") for group in groups]
    if any(isinstance(group, Unknown) for group in groups):
        return unknown_from(kept=groups)
    budget.spend(nodes=sum(map(len, groups)))
    return [item for group in groups for item in group]


def list_concat_unique(arguments: Value, budget: Budget) -> Value:
    items = list_concat(arguments, budget)
    if isinstance(items, Unknown):
        return items
    seen = Members()
    unique = []
    for item in items:
        repeated = seen.holds(item)
        if isinstance(repeated, Unknown):
            return unknown_from(kept=items)
        if not repeated:
            seen.add(item)
            unique.append(item)
    return unique


def filter_list(arguments: Value, _: Budget) -> Value:
    unwanted, sequence = arguments
    if not peel(sequence)[0]:
        return sequence
    items = expect_list(sequence, "what is filtered")
    if not peel(unwanted)[0]:
        return sequence
    values = expect_list(unwanted, "the values to remove")
    if isinstance(items, Unknown) or isinstance(values, Unknown):
        return unknown_from(used=[items, values])
    members = Members(values)
    verdicts = [members.holds(item) for item in items]
    kept = [item for item, removed in zip(items, verdicts, strict=True) if removed is False]
    if unknown := unknown_from(used=verdicts):
        return unknown_from(kept=kept, used=unknown)
    return marked_like(unwanted, kept)


def contains(arguments: Value, _: Budget) -> Value:
    expect_real(arguments)
    value, sequence = reveal(arguments)
    expect(sequence, (list, str), "the second argument must be a list")
    if isinstance(sequence, list):
        return marked_like(arguments, Members(sequence).holds(value))
    if isinstance(sequence, str):
        expect(value, str, "what is looked for in a string must be a string")
    return unknown_from(used=arguments) or marked_like(arguments, value in sequence)


def equals(arguments: Value, _: Budget) -> Value:
    expect_real(arguments)
    return marked_like(arguments, equal(*reveal(arguments)))


def find_in_map(mappings: Mapping[str, Value], path: list[Value]) -> Value:
    found: Value = mappings
    for depth, marked in enumerate(path):
        key = expect(marked, (str, int) if isinstance(found, list) else str, "each key must be a string")
        if isinstance(key, Unknown):
            return unknown_from(used=key)
        try:
            found = found[key]
        except (LookupError, TypeError):
            shown = (MASK if is_secret(it) else str(it)[:80] for it in path[: depth + 1])
            raise Misuse(f"the Mappings have no '{'.'.join(shown)}'") from None
    return marked_like(path, found)


def map_merge(arguments: Value, _: Budget) -> Value:
    # Heat takes the empty text that a json parameter may hold for an empty list.
    if peel(arguments)[0] == "":
        return {}
    expect(arguments, list, "the argument must be a list of maps")
    maps = expect_list(arguments, "the argument")
    if isinstance(maps, Unknown):
        return unknown_from(used=maps)
    merged: dict[str, Value] = {}
    unknown = None
    for item in maps:
        entries = expect_map(item, "each item")
        if isinstance(entries, Unknown):
            # It may override anything so far.
            unknown, merged = entries, {}
        else:
            merged |= entries
    if unknown:
        return unknown_from(kept=merged, used=unknown)
    return conceal_if(any(isinstance(item, Secret) and reveal(item) for item in maps), merged)


def map_replace(arguments: Value, budget: Budget) -> Value:
    items = expect_list(arguments, "the argument")
    if isinstance(items, Unknown):
        return unknown_from(used=items)
    if len(items) != 2:
        raise Misuse("it takes a map and its replacements")
    source, changes = expect_map(items[0], "the first argument"), expect_map(items[1], "the second argument")
    if isinstance(source, Unknown) or isinstance(changes, Unknown):
        return unknown_from(used=items)
    if changes.keys() - {"keys", "values"}:
        raise Misuse("the replacements may have only 'keys' and 'values'")
    keys, values = (conceal_if(isinstance(items[1], Secret), changes.get(name)) for name in ("keys", "values"))
    renames = expect_map(keys, "'keys'")
    expect_map(values, "'values'")
    if isinstance(renames, Unknown):
        return unknown_from(used=renames)
    renames = {key: renames[key] for key in source if key in renames}
    if unknown := unknown_from(used=renames):
        return unknown
    secret = isinstance(items[0], Secret) or (isinstance(keys, Secret) and bool(renames)) or is_secret(renames)
    renamed = _rename(source, reveal(renames), secret)
    replaced = {key: _replaced(value, values) for key, value in renamed.items()}
    budget.spend_on(replaced)
    return conceal_if(secret, replaced)


def _rename(source: dict[str, Value], renames: dict[str, Value], secret: bool) -> dict[str, Value]:
    renamed = {}
    for old, value in source.items():
        wanted = expect(renames.get(old), (str, int, float, type(None)), "a new key must be a string")
        new = old if wanted is None else key_text(wanted)
        if new != old and (new in source or new in renamed):
            raise Misuse(f"{'a new key' if secret else f'the new key {new!r}'} collides with another key")
        renamed[new] = value
    return renamed


def _replaced(value: Value, replacements: Value) -> Value:
    (inner, secret), (table, secret_table) = peel(value), peel(replacements)
    if not isinstance(inner, str) or not table:
        return value
    if isinstance(table, Unknown):
        return unknown_from(used=table)
    return conceal_if(secret or secret_table, table[inner]) if inner in table else value
