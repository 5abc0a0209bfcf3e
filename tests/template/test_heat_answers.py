import json
from pathlib import Path

import pytest

from stoker.model.errors import InputError
from tests.template.kit import bundle_of, hot, scope_of

PARAMETERS = """
parameters:
  text: {type: string, default: hello}
  digits: {type: string, default: 007}
  repr: {type: string, default: {a: [1, true, null]}}
  count: {type: number, default: "2"}
  ratio: {type: number, default: "1e2"}
  flag: {type: boolean, default: " Y "}
  names: {type: comma_delimited_list, default: "a, b,,c"}
  mixed: {type: comma_delimited_list, default: [1, true, "x,y", null]}
  none: {type: comma_delimited_list, default: ""}
  blank: {type: json, default: ""}
  data: {type: json, default: '{"list": [1, {"k": "v"}], "1": "one", "nothing": null}'}
"""
CONDITIONS = """
conditions:
  up: {get_param: flag}
  down: {not: up}
"""


def answers():
    for line in Path(__file__).with_name("heat_answers.txt").read_text(encoding="utf-8").splitlines():
        expression, arrow, answer = line.partition(" => ")
        if not arrow:
            version = line
        elif not line.startswith("#"):
            yield version, expression, answer


def outcome(version, expression):
    conditions = "" if version[0].isdigit() else CONDITIONS
    bundle = bundle_of(hot(f"{PARAMETERS}{conditions}outputs:\n  it:\n    value: {expression}", version))
    if bundle.problems:
        return "error"
    try:
        return canonical(scope_of(bundle).evaluate(bundle.template.outputs["it"].value))
    except InputError:
        return "error"


def canonical(value):
    return json.dumps(value, sort_keys=True)


@pytest.mark.parametrize(("version", "expression", "answer"), list(answers()))
def test_a_value_is_the_one_that_heat_computes(version, expression, answer):
    assert outcome(version, expression) == (answer if answer == "error" else canonical(json.loads(answer)))
