"""`str_replace` and its kin."""

import itertools
import json
from collections import Counter
from collections.abc import Collection

from stoker.model.values import Secret, Unknown, Value, is_known, is_secret, reveal
from stoker.template.budget import Budget, size_of
from stoker.template.expressions import Misuse
from stoker.template.functions.arguments import expect
from stoker.template.partial import conceal_if, peel, unknown_from


def str_replace(
    arguments: Value, budget: Budget, *, takes_json: bool = True, strict: bool = False, takes_empty: bool = True
) -> Value:
    template = expect(arguments["template"], str, "the template must be a string")
    params = expect(arguments["params"], dict, "params must be a map")
    if isinstance(params, Unknown):
        return unknown_from(used=[params, template])
    secret_keys = isinstance(arguments["params"], Secret)
    for key, value in params.items():
        _check_param(key, value, _param(key, secret_keys), takes_json, takes_empty)
    if isinstance(template, Unknown):
        return template
    found = _occurrences(template, params, budget)
    used = {key: params[key] for _, key in found}
    if strict and (unused := [key for key in params if key not in used]):
        raise Misuse(f"{_param(unused[0], secret_keys)} does not occur in the template")
    if unknown := unknown_from(kept=used):
        return unknown
    texts = {key: as_text(reveal(value), budget) for key, value in used.items()}
    for key, count in Counter(key for _, key in found).items():
        budget.spend(size=count * size_of(texts[key]))
    secret = secret_keys or is_secret([arguments["template"], used])
    return conceal_if(secret, _substitute(template, found, texts))


def fn_replace(arguments: Value, budget: Budget) -> Value:
    params, template = arguments
    if isinstance(values := peel(params)[0], dict):
        for value in values.values():
            expect(value, (str, int, float, type(None)), "each value must be a string or a number")
    return str_replace({"template": template, "params": params}, budget)


def as_text(value: Value, budget: Budget) -> str:
    """A plain value as it is put into a string."""
    if isinstance(value, dict | list):
        text = json.dumps(value, sort_keys=True)
        budget.spend(size=len(text))  # Its escapes double each time that it is quoted again.
        return text
    return "" if value is None else str(value)


def _param(key: str, secret: bool) -> str:
    return "a param" if secret else f"the param '{key}'"


def _check_param(key: str, value: Value, subject: str, takes_json: bool, takes_empty: bool) -> None:
    inner, _ = peel(value)
    if not key:
        raise Misuse("a param has an empty name")
    if not takes_json and isinstance(inner, dict | list):
        raise Misuse(f"{subject} must be a string or a number; maps and lists need version 2015-10-15")
    if not takes_empty and is_known(inner) and inner in (None, "", [], {}):
        raise Misuse(f"{subject} is empty")


def _occurrences(template: str, keys: Collection[str], budget: Budget) -> list[tuple[int, str]]:
    """Where each key is replaced, in the template's order. Longer keys choose first."""
    budget.spend_on_search(template, times=len(keys))
    letters = set("".join(keys))
    blank = next(letter for letter in map(chr, itertools.count()) if letter not in letters)
    found = []
    for key in sorted(keys, key=lambda key: (-len(key), key)):
        if count := template.count(key):
            budget.spend(nodes=count)
            start = -len(key)
            for _ in range(count):
                start = template.index(key, start + len(key))
                found.append((start, key))
            template = template.replace(key, blank * len(key))
    return sorted(found)


def _substitute(template: str, found: list[tuple[int, str]], texts: dict[str, str]) -> str:
    pieces: list[str] = []
    end = 0
    for start, key in found:
        pieces += template[end:start], texts[key]
        end = start + len(key)
    return "".join([*pieces, template[end:]])
