"""The mask never becomes a hidden parameter's value. A stack that has it there already goes on working."""

import pytest

from stoker import InputError
from tests.planted import HIDDEN, chain, given_text, scaling
from tests.support import actions, group, hot, param, res, server

MASK = "******"
UNIT = hot({"host": server(user_data=param("word"))}, parameters={"word": HIDDEN})
FILES = {
    "unit.yaml": UNIT,
    "middle.yaml": hot({"unit": res("unit.yaml", word=param("word"))}, parameters={"word": {"type": "string"}}),
}
WAYS = {
    "a template resource": lambda word: res("unit.yaml", word=word),
    "a template between": lambda word: res("middle.yaml", word=word),
    "a group": lambda word: group(1, res("unit.yaml", word=word)),
    "groups in groups": lambda word: group(1, scaling(res("unit.yaml", word=word))),
    "a chain": lambda word: chain(["My::Unit"], word=word),
    "a nested stack": lambda word: given_text({"get_file": "unit.yaml"}, word=word),
}
REGISTRY = "resource_registry: {My::Unit: unit.yaml}"


@pytest.mark.parametrize("way", WAYS)
def test_a_mask_that_is_passed_down_is_refused_with_its_line(stack, way):
    def refused_line():
        with pytest.raises(InputError, match=r"top.yaml:\d+: the hidden parameter 'word' is \*{6}") as refused:
            stack.plan(hot({"it": WAYS[way](MASK)}), FILES, environment=REGISTRY)
        return (stack.folder / "top.yaml").read_text().splitlines()[refused.value.problems[0].location.line - 1]

    assert MASK in refused_line()
    stack.apply(hot({"it": WAYS[way]("real")}), FILES, environment=REGISTRY)
    assert MASK in refused_line()


@pytest.mark.parametrize(
    ("type_name", "real", "masked"),
    [
        ("json", {"a": ["real"]}, {"a": [MASK]}),
        ("json", {"a": "real"}, f'{{"a": "{MASK}"}}'),
        ("comma_delimited_list", "a,b", [MASK]),
        ("comma_delimited_list", "a,b", f"a, {MASK}"),
    ],
)
def test_a_mask_inside_a_hidden_list_or_map_is_refused(stack, type_name, real, masked):
    stack.apply(hot({}, parameters={"word": {"type": type_name, "hidden": True}}), parameters={"word": real})

    with pytest.raises(InputError, match=r"'word' contains \*{6}"):
        stack.plan(parameters={"word": masked})


def test_a_stack_whose_secret_is_the_mask_already_is_planned_scaled_and_healed(stack, cloud):
    """It gets there while the parameter is not hidden, as it could in an earlier Stoker while it was."""
    template = hot({"it": scaling(res("unit.yaml", word=MASK))})
    stack.apply(template, {"unit.yaml": {**UNIT, "parameters": {"word": {"type": "string"}}}})
    ids = stack.ids()

    [warning] = stack.apply(template, FILES).warnings

    assert ("'word' is ******" in warning.message, stack.ids(), actions(stack.plan())) == (True, ids, {})
    stack.stoker.apply(stack.stoker.plan_scale(stack.name, "it", 2))
    [first, _] = [path for path in stack.ids() if path.endswith("/host")]
    cloud.delete("server", stack.ids()[first])
    assert (stack.check(), actions(stack.heal())[first]) == ({first: "missing"}, "create")
