"""CloudFormation templates, wherever HOT's can stand."""

import re
from contextlib import suppress

import pytest
import yaml
from hypothesis import given

from stoker import InputError
from tests.hostile import examples, spoilt
from tests.support import actions, attr, change, group, hot, outputs, res
from tests.template.kit import bundle_of

AWS, HEAT = "AWSTemplateFormatVersion: 2010-09-09\n", "HeatTemplateFormatVersion: 2012-12-12\n"

SITE = f"""{AWS}
Description: A site.
Parameters:
  Tier: {{Type: String, Default: test, AllowedValues: [test, live]}}
  Length: {{Type: Number, Default: "8", MinValue: "4", MaxValue: 32}}
  Pin: {{Type: String, Default: hunter2, NoEcho: "True", MinLength: 4, AllowedPattern: "[a-z0-9]+"}}
  Shown: {{Type: String, Default: plain, NoEcho: "false"}}
Mappings:
  Tiers: {{test: {{Size: small}}, live: {{Size: large}}}}
  Pins: {{hunter2: {{Owner: alice}}}}
Conditions:
  Live: {{"Fn::Equals": [{{Ref: Tier}}, live]}}
  Test: {{"Fn::Not": [Live]}}
Resources:
  Key: {{Type: OS::Heat::RandomString, Properties: {{length: {{Ref: Length}}}}, DeletionPolicy: Delete}}
  Sized:
    Type: OS::Heat::Value
    Properties: {{value: [{{"Fn::FindInMap": [Tiers, {{Ref: Tier}}, Size]}}, {{Ref: Shown}}]}}
  Owner: {{Type: OS::Heat::Value, Properties: {{value: {{"Fn::FindInMap": [Pins, {{Ref: Pin}}, Owner]}}}}}}
  Steady:
    Type: OS::Heat::Value
    Properties: {{value: {{"Fn::Select": [1, [{{"Fn::GetAtt": [Key, value]}}, fixed]]}}}}
  Alarm: {{Type: OS::Heat::None, Condition: Live, DependsOn: Key, Metadata: {{a: b}}}}
Outputs:
  Size: {{Value: {{"Fn::GetAtt": [Sized, value]}}, Description: How large.}}
  Note: {{Value: {{"Fn::If": [Test, cheap, {{Ref: Alarm}}]}}, Condition: Test}}
  Where: {{Value: [{{Ref: "AWS::StackName"}}, {{Ref: "AWS::StackId"}}, {{Ref: "AWS::Region"}}, {{"Fn::GetAZs": ""}}]}}
"""


def test_a_stack_is_planned_applied_and_updated(stack):
    first = stack.apply(SITE)

    name, arn, *place = stack.outputs()["Where"]
    assert (name, place) == (stack.name, ["ap-southeast-1", ["nova"]])
    assert re.fullmatch(rf"arn:openstack:heat::\w+:stacks/{stack.name}/{stack.show().id}", arn)
    assert (stack.outputs()["Size"], stack.outputs()["Note"]) == (["small", "plain"], "cheap")
    assert ("plain" in str(first.changes), "alice" in str(first.changes)) == (True, False)
    assert actions(stack.apply(SITE)) == {}

    region = {"parameter_defaults": {"AWS::Region": "us-east-1"}}
    plan = stack.apply(SITE, parameters={"Tier": "live", "Length": 9}, environment=region)

    assert actions(plan) == {"Key": "replace", "Sized": "update", "Alarm": "create"}
    assert "parameter Tier" in str(change(plan, "Sized").reasons)
    assert (stack.outputs()["Note"], stack.outputs()["Where"][2]) == (None, "us-east-1")


def test_the_languages_nest_in_each_other_as_files_providers_and_members(stack):
    middle = f"""{HEAT}
Parameters: {{Names: {{Type: CommaDelimitedList}}}}
Resources:
  Inner: {{Type: inner.yaml, Properties: {{word: {{"Fn::Join": ["+", {{Ref: Names}}]}}}}}}
Outputs:
  Said: {{Value: [{{"Fn::GetAtt": [Inner, said]}}, {{"Fn::ResourceFacade": Metadata}}]}}
"""
    inner = hot({}, parameters={"word": {"type": "string"}}, outputs=outputs(said={"get_param": "word"}))
    resources = {
        "one": res("My::Middle", Names=["a", "b"]) | {"metadata": {"k": 1}},
        "many": group(2, res("middle.template", Names=["%index%"])),
    }

    stack.apply(
        hot(resources, outputs=outputs(one=attr("one", "Said"), many=attr("many", "Said"))),
        {"middle.template": middle, "inner.yaml": inner},
        environment={"resource_registry": {"My::Middle": "middle.template"}},
    )

    assert stack.outputs() == {"one": ["a+b", {"k": 1}], "many": [["0", {}], ["1", {}]]}


def test_errors_have_their_lines_and_the_templates_own_words(stack):
    lines = {
        "Parameters:": "",
        "  a: {Type: string}": "unknown type 'string'.*'String'",
        "  b: {Type: String, MinValue: 1}": "MinValue does not apply to a parameter of type String",
        "  c: {Type: Number, MaxValue: many}": "numbers for MinValue and MaxValue",
        "  d: {Type: String, Default: abc, MaxLength: 2, ConstraintDescription: Short.}": "at most 2.*Short",
        "  e: {Type: String, hidden: true}": "unknown key 'hidden'.*Use NoEcho",
        "Mappings: {m: {k: {}}}": "",
        "Conditions: {c: {Fn::Not: [{Condition: x}]}}": "the condition's name by itself",
        "Resources:": "",
        "  f: {type: OS::Heat::None}": "'f' has no Type",
        "  g: {Type: OS::Heat::None, DependsOn: 1}": "DependsOn must be",
        "  h: {Type: OS::Heat::None, DeletionPolicy: retain}": "unknown DeletionPolicy",
        "  i: {Type: OS::Heat::None, Properties: {x: {Ref: nothing}}}": "resource or parameter 'nothing'",
        "  j: {Type: OS::Heat::Value, Properties: {value: {Fn::FindInMap: [m, k, x]}}}": "Mappings have no 'm.k.x'",
        "  k: {Type: OS::Heat::Value, DeletionPolicy: Snapshot, Properties: {value: 1}}": "the DeletionPolicy of",
        "  l:\n    Type: OS::Heat::RandomString\n    Properties:\n      length: long": "'length' must be",
        "Outputs:": "",
        "  m: {Value: {Fn::GetAtt: [k, colour]}}": "Fn::GetAtt: k has no attribute 'colour'",
        "  n: {value: 1}": "Add 'Value'",
    }

    with pytest.raises(InputError) as refusal:
        stack.plan(AWS + "\n".join(lines))

    found, line = {it.location.line: f"{it.message} {it.hint}" for it in refusal.value.problems}, 1
    for written, message in lines.items():
        line += 1 + written.count("\n")
        assert re.search(message or "^$", found.get(line, "")), written


def test_what_heat_passes_over_is_warned_of():
    resource = "{Type: OS::Heat::None, Condition: c, external_id: x, Metadata: {a: {Fn::Sub: b}, b: {get_param: c}}}"

    bundle = bundle_of(f"{HEAT}Resources: {{r: {resource}}}\nOutputs: {{o: {{Value: {{Fn::If: []}}, Export: 1}}}}")

    assert (bundle.problems, bundle.template.resources["r"].external_id) == ([], None)
    assert [(re.search("'(.+?)'", it.message)[1], it.hint.split(":")[0]) for it in bundle.warnings] == [
        ("Condition", "It needs AWSTemplateFormatVersion 2010-09-09."),
        ("external_id", "Choose from"),
        ("Fn::Sub", "Heat does not have it."),
        ("get_param", "Use Ref."),
        ("Export", "Choose from"),
        ("Fn::If", "It needs AWSTemplateFormatVersion 2010-09-09."),
    ]


def test_a_secret_key_that_no_mapping_has_is_not_shown(stack):
    with pytest.raises(InputError, match=r"no 'Pins\.\*+'") as refusal:
        stack.plan(SITE, parameters={"Pin": "swordfish"})

    assert "swordfish" not in str(refusal.value)


def test_each_use_of_a_mapping_counts_towards_the_limits(stack):
    uses = ", ".join(["{Fn::FindInMap: [m, k, v]}"] * 700)

    with pytest.raises(InputError, match="max_expanded_bytes"):
        stack.plan(f"{HEAT}Mappings: {{m: {{k: {{v: {'x' * 100_000}}}}}}}\nOutputs: {{o: {{Value: [{uses}]}}}}")


@pytest.fixture
def attempt(stack):
    def attempt(template):
        with suppress(InputError):
            assert stack.plan(template).stack == stack.name

    return attempt


@examples(100)
@given(template=spoilt(yaml.load(SITE, yaml.BaseLoader)))
def test_a_template_with_any_one_part_spoilt_gives_a_plan_or_an_input_error(attempt, template):
    attempt(template)
