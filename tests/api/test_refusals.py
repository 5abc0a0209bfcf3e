"""Where a server takes and refuses templates as Heat does, and a command does not."""

import json

import pytest
from heatclient import exc

from tests.support import hot, outputs, res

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
