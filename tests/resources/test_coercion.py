import copy

import pytest

from stoker.model.values import Secret, Unknown
from stoker.resources.coercion import INVALID, coerce, map_references
from stoker.resources.schema import Property, Shape
from stoker.template.constraints import AllowedValues, Length, Range

LATER = Unknown("other", "value")
NIC = {
    "network": Property(Shape.STRING, refers="neutron.network", formerly=("uuid",)),
    "mtu": Property(Shape.INTEGER, default=1500, constraints=(Range(68, 9000),)),
}
DECLARED = {
    "name": Property(Shape.STRING),
    "count": Property(Shape.INTEGER),
    "ratio": Property(Shape.NUMBER),
    "enabled": Property(Shape.BOOLEAN),
    "tags": Property(Shape.LIST, constraints=(Length(max=2),)),
    "extra": Property(Shape.MAP),
    "anything": Property(Shape.ANY),
    "mode": Property(Shape.STRING, constraints=(AllowedValues(("a", "b")),)),
    "pin": Property(Shape.INTEGER, secret=True, constraints=(Range(max=9),)),
    "gateway_ip": Property(Shape.STRING, empty_counts=True),
    "image": Property(Shape.STRING, refers="glance.image", formerly=("imageRef",)),
    "security_groups": Property(
        Shape.LIST, empty_counts=True, item=Property(Shape.STRING, refers="neutron.security_group")
    ),
    "nics": Property(Shape.LIST, item=Property(Shape.MAP, fields=NIC)),
}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        pytest.param({"name": 7}, {"name": "7"}, id="a string takes an integer"),
        pytest.param({"name": True}, {"name": "True"}, id="a string takes a boolean"),
        pytest.param({"count": "7"}, {"count": 7}, id="an integer takes numeric text"),
        pytest.param({"count": 7.9}, {"count": 7}, id="an integer cuts a fraction off"),
        pytest.param({"ratio": "0.5"}, {"ratio": 0.5}, id="a number takes numeric text"),
        pytest.param({"enabled": "TRUE"}, {"enabled": True}, id="a boolean takes its own name"),
        pytest.param(dict.fromkeys(["name", "tags", "extra", "anything", "image"]), {}, id="a null that asks nothing"),
        pytest.param({"count": None, "enabled": None}, {"count": 0, "enabled": False}, id="a null is zero or false"),
        pytest.param(
            {"gateway_ip": None, "security_groups": None},
            {"gateway_ip": "", "security_groups": []},
            id="a null that asks for none",
        ),
        pytest.param({"nics": [{"mtu": None}, None]}, {"nics": [{"mtu": 1500}] * 2}, id="a null takes the default"),
        pytest.param({"name": ""}, {"name": ""}, id="empty text stays"),
        pytest.param(
            {"image": "", "security_groups": ["", "a"]}, {"security_groups": ["a"]}, id="empty refers to none"
        ),
        pytest.param({"imageRef": "x"}, {"image": "x"}, id="an old spelling is moved"),
        pytest.param({"nics": [{"uuid": "n"}]}, {"nics": [{"network": "n", "mtu": 1500}]}, id="and at any depth"),
        pytest.param({"image": "", "imageRef": "x"}, {"image": "x"}, id="an empty spelling gives way"),
        pytest.param({"image": "x", "imageRef": None}, {"image": "x"}, id="in either order"),
        pytest.param({"image": LATER, "imageRef": "x"}, {"image": "x"}, id="an unknown spelling may be empty"),
        pytest.param({"mode": LATER, "nics": [LATER]}, {"mode": LATER, "nics": [LATER]}, id="an unknown passes"),
        pytest.param({"count": Secret("7")}, {"count": Secret(7)}, id="a secret is converted"),
        pytest.param(
            {"nics": [{"uuid": Secret("n")}, Secret({})]},
            {"nics": [{"network": Secret("n"), "mtu": 1500}, Secret({"mtu": 1500})]},
            id="a mark stays on what it covered",
        ),
    ],
)
def test_what_is_given_takes_the_declared_form(given, expected):
    assert coerce(DECLARED, given) == (expected, [])


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("name", 1.5, "must be a string, not 1.5"),
        ("name", ["a"], "must be a string, not a list"),
        ("count", "1.5", 'must be an integer, not "1.5"'),
        ("count", float("inf"), "must be an integer, not Infinity"),
        ("ratio", "nan", 'must be a number, not "nan"'),
        ("ratio", {}, "must be a number, not a map"),
        ("enabled", "yes", 'must be true or false, not "yes"'),
        ("enabled", 1, "must be true or false, not 1"),
        ("tags", "a,b", 'must be a list, not "a,b"'),
        ("tags", [1, 2, 3], "must have a length of at most 2 (it is a list)"),
        ("extra", [], "must be a map, not a list"),
        ("mode", None, "must be one of: 'a', 'b' (it is \"\")"),
    ],
)
def test_a_faulty_value_is_named_and_becomes_invalid(name, value, message):
    result, [flaw] = coerce(DECLARED, {name: value})
    assert (result, flaw.at, flaw.message) == ({name: INVALID}, (name,), f"property '{name}' {message}")


def test_all_flaws_come_at_once_by_the_keys_that_the_template_uses():
    given = {"nmae": "x", "image": "a", "imageRef": "b", "nics": [{}, {"uuid": [], "mtu": 1, "netwrk": "n"}]}
    flaws = {flaw.at: flaw for flaw in coerce(DECLARED, given)[1]}
    assert set(flaws) == {("nmae",), ("imageRef",), ("nics", 1, "uuid"), ("nics", 1, "mtu"), ("nics", 1, "netwrk")}
    assert flaws["nics", 1, "netwrk"].message == "unknown property 'nics.1.netwrk'"
    assert flaws["nics", 1, "netwrk"].hint == "Did you mean 'network'?"


@pytest.mark.parametrize("given", [{}, {"network": ""}, {"network": None}])
def test_a_required_reference_must_name_something(given):
    result, [flaw] = coerce({"network": Property(Shape.STRING, required=True, refers="neutron.network")}, given)
    assert (result, flaw.message) == ({"network": INVALID}, "property 'network' is required")


@pytest.mark.parametrize(
    "given",
    [
        {"count": Secret("x4711")},
        {"mode": Secret("4711")},
        {"pin": "x4711"},
        {"pin": 4711},
        {"name": [Secret("4711")]},
        {"nics": Secret([{"mtu": 47110}])},
        {"nics": [Secret({"4711": 1})]},
    ],
)
def test_a_flaw_never_quotes_a_secret(given):
    [flaw] = coerce(DECLARED, given)[1]
    assert "4711" not in repr(flaw)


def test_a_default_is_not_shared_between_resources():
    declared = {"metadata": Property(Shape.MAP, default={})}
    coerce(declared, {})[0]["metadata"]["key"] = "value"
    assert coerce(declared, {})[0] == {"metadata": {}}


def test_references_are_replaced_at_any_depth_in_a_new_value():
    properties = {"name": "n", "image": LATER, "security_groups": LATER, "nics": [LATER, {"network": "a", "mtu": 68}]}
    before = copy.deepcopy(properties)
    assert map_references(DECLARED, properties, lambda *call: call) == {
        "name": "n",
        "image": ("glance.image", LATER, ("image",)),
        "security_groups": LATER,
        "nics": [LATER, {"network": ("neutron.network", "a", ("nics", 1, "network")), "mtu": 68}],
    }
    assert properties == before
