"""Where a server takes and refuses templates as Heat does, and a command does not."""

import json
import re

import pytest
from heatclient import exc

from tests.support import attr, dummy, group, hot, outputs, param, res

TEXT = {"type": "string"}
FACADE = hot({}, parameters={"one": TEXT, "two": TEXT}, outputs=outputs(out=1))
OVERRIDE = {"resource_registry": {"My::Thing": "facade.yaml", "resources": {"thing": {"My::Thing": "provider.yaml"}}}}


def create_with(stack, provider, **properties):
    files = {"facade.yaml": FACADE, "provider.yaml": provider}
    stack.create(hot({"thing": res("My::Thing", **properties)}), files, environment=OVERRIDE)


@pytest.mark.parametrize(
    ("change", "given", "message"),
    [
        ({"parameters": {"one": TEXT}}, ["one"], "Required property two for facade My::Thing missing in provider"),
        ({"outputs": {}}, ["one", "two"], "Attribute out for facade My::Thing missing in provider"),
        (
            {"parameters": {"one": TEXT, "two": TEXT, "three": TEXT}},
            ["one", "two", "three"],
            "Provider requires property three unknown in facade My::Thing",
        ),
    ],
)
def test_a_provider_must_fit_the_facade_that_it_overrides(stack, change, given, message):
    with pytest.raises(exc.HTTPBadRequest) as refused:
        create_with(stack, FACADE | change, **dict.fromkeys(given, "x"))

    assert str(refused.value) == f"ERROR: {message}"


def test_a_provider_may_offer_more_than_its_facade(stack):
    parameters = {"one": TEXT, "two": TEXT, "three": TEXT | {"default": "x"}}

    create_with(stack, hot({}, parameters=parameters, outputs=outputs(out=1, more=2)), one="x", two="x")

    assert stack.nested("thing").outputs() == {"out": 1, "more": 2}


def test_a_change_to_an_immutable_parameter_is_refused_in_the_words_that_clients_match(stack):
    stack.create(hot({}, parameters={"p": TEXT | {"immutable": True}}), parameters={"p": "a"})

    with pytest.raises(exc.HTTPBadRequest, match="The following parameters are immutable and may not be updated: p"):
        stack.update(parameters={"p": "b"})


def test_an_unknown_property_below_the_top_passes_validate_but_no_create(heat, stack):
    middle = hot({"inner": res("inner.yaml", unknown=1)})
    top, files = (
        hot({"middle": res("middle.yaml")}),
        {"middle.yaml": json.dumps(middle), "inner.yaml": json.dumps(hot({}))},
    )

    assert "middle" in heat.stacks.validate(template=top, files=files, show_nested=True)["NestedParameters"]
    with pytest.raises(exc.HTTPBadRequest, match="unknown property 'unknown'"):
        heat.stacks.validate(template=middle, files=files)
    with pytest.raises(exc.HTTPBadRequest, match="unknown property 'unknown'"):
        stack.create(top, files)


def test_an_undeclared_parameter_is_refused_in_heats_words_too(stack):
    with pytest.raises(exc.HTTPBadRequest) as refused:
        stack.create(hot({"it": dummy(value={"str_split": [",", param("lost"), 0]})}))

    assert "the parameter 'lost' is not declared" in str(refused.value)
    assert "Property error: : resources.it.properties.value: : The Parameter (lost) was not" in str(refused.value)


@pytest.mark.parametrize("hidden", [False, True])
def test_a_word_for_an_integer_is_refused_in_heats_words_unless_it_is_secret(stack, hidden):
    declared = {"size": {**TEXT, "default": "plenty", "hidden": hidden}}
    unit = hot({"key": res("OS::Heat::RandomString", length=param("size"))}, parameters=declared)

    with pytest.raises(exc.HTTPBadRequest, match="must be an integer") as refused:
        stack.create(hot({"all": group(1, res("unit.yaml"))}), {"unit.yaml": unit})

    said = "resources.all<nested_stack>.resources.0<unit.yaml>.resources.key: : Value 'plenty' is not an integer"
    assert (said in str(refused.value), "plenty" in str(refused.value)) == (not hidden, not hidden)


def test_an_undeclared_parameter_in_an_output_spoils_that_output_alone(stack):
    top = hot({"unit": res("unit.yaml")}, outputs=outputs(good=attr("unit", "good"), bad=attr("unit", "bad")))

    stack.create(top, {"unit.yaml": hot({}, outputs=outputs(good=1, bad=param("lost")))})

    errors = {it["output_key"]: it.get("output_error") for it in stack.show(resolve_outputs=True).outputs}
    assert errors == {"good": None, "bad": "Error in unit output bad: The Parameter (lost) was not provided."}
    assert stack.outputs() == {"good": 1, "bad": None}


def test_an_update_that_empties_the_source_of_a_rule_is_refused(stack):
    rule = res("OS::Neutron::SecurityGroupRule", security_group="default", remote_group=param("clients"))
    stack.create(hot({"rule": rule}, parameters={"clients": TEXT}), parameters={"clients": "default"})

    with pytest.raises(exc.HTTPBadRequest, match="open the rule to every address"):
        stack.begin_update(parameters={"clients": ""})


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_taken_key_pair_name_is_reported_as_onap_reads_it(stack, cloud, is_nested):
    """It matches the whole reason, and deletes the key pair whose name is the first in quotes."""
    cloud.create("keypair", name="taken")
    keys = hot({"key": res("OS::Nova::KeyPair", name="taken"), "other": res("OS::Nova::KeyPair", name="free")})

    stack.create(hot({"part": res("keys.yaml")}) if is_nested else keys, {"keys.yaml": keys}, expect="CREATE_FAILED")

    reason = stack.show().stack_status_reason
    assert re.fullmatch(".*Key pair.*already exists.*", reason)
    assert re.search("'([^']*)'", reason)[1] == "taken"
    cloud.delete("keypair", "taken")


def test_a_stack_in_progress_says_started(stack):
    """A client polls for as long as the reason has that word."""
    stack.begin_create(hot({"slow": res("OS::Heat::TestResource", wait_secs=3600)}))

    assert stack.show().stack_status_reason == "Stack CREATE started"
