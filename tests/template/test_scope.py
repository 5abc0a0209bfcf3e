import pytest

from stoker.model.errors import InputError
from stoker.model.values import Secret, Unknown
from stoker.template import AVAILABILITY_ZONES, Read, Scope
from tests.template.kit import Resources, bundle_of, hot, scope_of

LATER = Unknown("up", "value")
STACK = """
parameters:
  big: {type: boolean, default: true}
  pick: {type: string, default: a}
conditions:
  is_big: {get_param: big}
  is_small: {not: is_big}
resources:
  a: {type: T}
  b: {type: T}
  small: {type: T, condition: is_small}
  it: {type: T, FIELDS}
"""


def stack(fields, resources=None, **parameters):
    bundle = bundle_of(hot(STACK.replace("FIELDS", fields)), files={"/t/run.sh": "echo"})
    assert not bundle.problems
    return scope_of(bundle, parameters, resources), bundle.template.resources["it"]


@pytest.mark.parametrize(
    ("fields", "big", "names"),
    [
        ("depends_on: a, metadata: {m: [{get_attr: [b, x]}]}", True, {"a", "b"}),
        ("depends_on: [a, small]", True, {"a"}),
        ("depends_on: [a, small]", LATER, {"a", "small"}),
        ("properties: {p: {get_resource: {get_param: pick}}}", True, {"a"}),
        ("properties: {p: {get_attr: [a, x, {get_attr: [b, y]}]}}", True, {"a", "b"}),
        ("properties: {p: {if: [is_big, {get_resource: a}, {get_resource: b}]}}", False, {"b"}),
        ("properties: {p: {if: [is_big, {get_resource: a}, {get_resource: b}]}}", LATER, {"a", "b"}),
        ("properties: {p: {if: [is_big, 1, {get_resource: nowhere}]}}", True, set()),
    ],
)
def test_a_resource_depends_on_what_it_names_and_may_read(fields, big, names):
    scope, definition = stack(fields, resources=object(), big=big)
    assert scope.dependencies(definition) == names


@pytest.mark.parametrize(
    ("fields", "parameters"),
    [
        ("properties: {p: {get_resource: {get_param: pick}}}", {"pick": "nowhere"}),
        ("properties: {p: {if: [is_big, 1, {get_resource: nowhere}]}}", {"big": False}),
        ("properties: {p: {if: [is_big, 1, {get_resource: nowhere}]}}", {"big": LATER}),
        ("condition: is_big, depends_on: nowhere", {}),
    ],
)
def test_an_undeclared_resource_is_an_error_once_it_may_matter(fields, parameters):
    scope, definition = stack(fields, **parameters)
    with pytest.raises(InputError, match=":12: the resource 'nowhere' is not declared"):
        scope.dependencies(definition)


def test_every_fault_of_an_expression_comes_at_once():
    scope, definition = stack("properties: {p: {get_resource: small}, q: {get_file: lost}, r: {list_join: [a, b]}}")
    with pytest.raises(InputError, match=r"(?s)'lost' is not in the input.*switched off.*must be a list"):
        scope.evaluate(definition.properties)


def test_reads_go_through_conditions_and_the_branch_that_is_taken():
    branches = "[{get_attr: [a, x, 0, {get_param: pick}]}, {get_file: run.sh}], {get_resource: b}"
    scope, definition = stack(f"condition: is_small, metadata: {{if: [is_big, {branches}]}}", pick=Secret("key"))
    assert scope.reads(definition.condition) == [Read("parameter", "big")]
    assert set(scope.reads(definition.metadata)) == {
        Read("parameter", "big"),
        Read("parameter", "pick"),
        Read("resource", "a", ("x", 0)),
        Read("file", "/t/run.sh"),
    }


def test_resources_give_references_and_attributes():
    fields = "properties: {id: {get_resource: a}, one: {get_attr: [a, x, 1]}, all: {get_attr: [a]}}"
    scope, definition = stack(fields, Resources(a={"x": [1, 2]}))
    assert scope.evaluate(definition.properties) == {"id": "A", "one": 2, "all": {"x": [1, 2]}}


@pytest.mark.parametrize(("version", "result"), [("2013-05-23", "x"), ("2014-10-16", ["x", 0])])
def test_only_later_versions_hand_the_keys_to_the_resource(version, result):
    class Echo:
        def attribute(self, name, path, location):
            return path

    bundle = bundle_of(hot("resources: {r: {type: T}}\noutputs: {o: {value: {get_attr: [r, x, 0]}}}", version))
    assert scope_of(bundle, resources=Echo()).evaluate(bundle.template.outputs["o"].value) == result


def test_the_first_version_reads_references_zones_and_its_holder():
    value = "[{Ref: r}, {Ref: OS::stack_name}, {Fn::GetAZs: ''}, {Fn::ResourceFacade: Metadata}]"
    bundle = bundle_of(hot(f"resources: {{r: {{type: T}}}}\noutputs: {{o: {{value: {value}}}}}", "2013-05-23"))
    scope = scope_of(bundle, {AVAILABILITY_ZONES: ["nova"]}, facade={"metadata": {"k": 1}})
    assert scope.evaluate(bundle.template.outputs["o"].value) == ["R", "stack_name", ["nova"], {"k": 1}]


@pytest.mark.parametrize("policy", ["Retain", "retain", "{get_param: pick}"])
def test_a_deletion_policy_has_one_spelling(policy):
    scope, definition = stack(f"deletion_policy: {policy}", pick="retain")
    assert scope.evaluate(definition.deletion_policy) == "Retain"


def test_an_evaluation_that_a_parameter_interrupts_can_be_tried_again():
    bundle = bundle_of(hot(STACK.replace("FIELDS", "condition: is_small")))
    parameters = {}
    scope, condition = (
        Scope(bundle.template, bundle, parameters, Resources()),
        bundle.template.resources["it"].condition,
    )
    with pytest.raises(KeyError):
        scope.holds(condition)
    parameters["big"] = False
    assert scope.holds(condition) is True


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ("c0: {not: c1}, c1: {and: [true, c0]}", "the condition 'c0' is circular"),
        ("c0: {get_param: lost}", "the parameter 'lost' is not declared"),
        ("".join(f"c{n}: {{not: c{n + 1}}}," for n in range(2000)) + "c2000: true", "max_yaml_depth"),
    ],
    ids=["circle", "undeclared", "chain"],
)
def test_a_condition_that_cannot_be_settled_is_an_error_when_it_is_used(conditions, message):
    bundle = bundle_of(hot(f"conditions: {{{conditions}}}\nresources: {{r: {{type: T, condition: c0}}}}"))
    assert not bundle.problems
    with pytest.raises(InputError, match=message):
        scope_of(bundle).holds(bundle.template.resources["r"].condition)
