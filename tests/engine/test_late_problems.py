"""A value that is known only in the apply may turn out to be bad. Its resource then shows the failure."""

import pytest

from stoker import InputError, OperationFailed
from tests.support import actions, attr, dummy, hot, param, port, res

UNIT = hot(
    {"nic": port(network=param("network"))},
    parameters={"network": {"type": "string", "constraints": [{"length": {"min": 5}}]}},
)
FILES = {"unit.yaml": UNIT}
NAME = attr("name", "output")
READERS = {
    "an unknown name": port(network=NAME),
    "a value of the wrong type": port(admin_state_up=NAME),
    "a nested stack's parameter": res("unit.yaml", network=NAME),
}
GOOD = {"a value of the wrong type": "true"}


def template(reader, value):
    """The value waits for a new random string."""
    late = {"str_split": [",", {"list_join": [",", [value, attr("random", "value")]]}, 0]}
    random = res("OS::Heat::RandomString", salt=value)
    return hot({"random": random, "name": dummy(value=late), "it": READERS[reader]})


def statuses(stack):
    return {it.path: it.status for it in stack.show().resources}


@pytest.mark.parametrize("reader", READERS)
def test_a_new_resource_is_failed_with_its_reason_and_is_then_made(stack, reader):
    with pytest.raises(OperationFailed) as failed:
        stack.apply(template(reader, "nope"), FILES)

    [shown] = [it for it in stack.show().resources if it.path == "it"]
    assert (shown.status, shown.reason) == ("CREATE_FAILED", failed.value.failures[0].message)
    assert stack.events().count(("it", "CREATE_FAILED")) == 1

    assert actions(stack.apply(template(reader, GOOD.get(reader, "private")), FILES))["it"] == "create"
    assert all(status.endswith("_COMPLETE") for status in statuses(stack).values())
    assert actions(stack.apply()) == {}


@pytest.mark.parametrize("reader", READERS)
def test_one_that_exists_is_failed_and_is_kept_when_the_value_comes_back(stack, reader):
    good = template(reader, GOOD.get(reader, "private"))
    stack.apply(good, FILES)
    before = stack.ids()

    with pytest.raises(OperationFailed):
        stack.apply(template(reader, "nope"), FILES)
    assert statuses(stack)["it"] == "UPDATE_FAILED"

    stack.apply(good, FILES)
    assert stack.ids() == before
    assert all(status.endswith("_COMPLETE") for status in statuses(stack).values())


def test_a_hint_does_not_list_a_name_that_is_secret(stack):
    hidden = {"name": {"type": "string", "hidden": True, "default": "hush-hush"}}
    resources = {"net": res("OS::Neutron::Net", name=param("name"))}
    stack.apply(hot(resources, parameters=hidden))

    with pytest.raises(InputError, match="no network has the name") as refused:
        stack.plan(hot(resources | {"nic": port(network="elsewhere")}, parameters=hidden))

    assert "hush" not in str(refused.value)
