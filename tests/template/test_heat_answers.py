import json
from pathlib import Path

import pytest

from stoker.model.errors import InputError
from stoker.template.cloudformation import region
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
MAPPED = """
Parameters:
  text: {Type: String, Default: hello}
  count: {Type: Number, Default: "1"}
  flag: {Type: Boolean, Default: "true"}
  names: {Type: CommaDelimitedList, Default: "a, b"}
  data: {Type: Json, Default: '{"k": [1]}'}
Mappings:
  map: {hello: {k: v, list: [a, b], call: {Ref: text}}, "1": {k: one}, row: [a, b], ap-southeast-1: {k: here}}
"""
CLOUDFORMATION = {
    "2012-12-12": f"HeatTemplateFormatVersion: 2012-12-12{MAPPED}",
    "2010-09-09": f"AWSTemplateFormatVersion: 2010-09-09{MAPPED}"
    'Conditions: {up: {"Fn::Equals": [{Ref: text}, hello]}, down: {"Fn::Not": [up]}}\n',
}


def answers():
    for line in Path(__file__).with_name("heat_answers.txt").read_text(encoding="utf-8").splitlines():
        expression, arrow, answer = line.partition(" => ")
        if not arrow:
            version = line
        elif not line.startswith("#"):
            yield version, expression, answer


def template(version, expression):
    if version in CLOUDFORMATION:
        return f"{CLOUDFORMATION[version]}Outputs:\n  it:\n    Value: {expression}"
    conditions = "" if version[0].isdigit() else CONDITIONS
    return hot(f"{PARAMETERS}{conditions}outputs:\n  it:\n    value: {expression}", version)


def outcome(version, expression):
    bundle = bundle_of(template(version, expression))
    if bundle.problems:
        return "error"
    try:
        return canonical(scope_of(bundle, {"AWS::Region": region({})}).evaluate(bundle.template.outputs["it"].value))
    except InputError:
        return "error"


def canonical(value):
    return json.dumps(value, sort_keys=True)


@pytest.mark.parametrize(("version", "expression", "answer"), list(answers()))
def test_a_value_is_the_one_that_heat_computes(version, expression, answer):
    assert outcome(version, expression) == (answer if answer == "error" else canonical(json.loads(answer)))
