"""A hidden parameter is in no plan, event, log or state file."""

import base64
import logging

import pytest

from stoker import InputError, OperationFailed, Stoker
from stoker.sandbox import Fault
from tests.support import Stack, attr, change, dummy, group, hot, outputs, param, port, ref, res, server

OLD, NEW = "tr0ub4dor-old-secret", "tr0ub4dor-new-secret"
HIDDEN = {"pw": {"type": "string", "hidden": True}}
INNER = hot(
    {
        "config": res("OS::Heat::SoftwareConfig", config={"list_join": ["=", ["password", param("given")]]}),
        "parts": res("OS::Heat::MultipartMime", parts=[{"config": ref("config")}]),
        "host": server(user_data=ref("parts"), user_data_format="RAW", metadata={"pw": param("given")}),
        "echo": dummy(value=attr("parts", "config")),
        "key": res("OS::Nova::KeyPair", name=param("given")),
    },
    parameters={"given": {"type": "string"}},
    outputs=outputs(back=param("given"), shown=attr("host", "show")),
)
TOP = hot(
    {
        "g": group(1, res("inner.yaml", given={"str_replace": {"template": "a-PW-z", "params": {"PW": param("pw")}}})),
        "split": res("OS::Heat::Value", value={"str_split": [",", attr("g", "resource.0.back")]}),
        "whole": res("OS::Heat::Value", value=attr("g", "shown")),
    },
    parameters=HIDDEN,
    outputs=outputs(password=attr("split", "value", 0), plain="plain"),
)


def everything_shown(stack, *more):
    return repr((stack.stoker.events(stack.name), stack.show(), stack.stoker.stacks(), *more))


@pytest.mark.lab
def test_it_stays_hidden_through_functions_and_nested_stacks(stack, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    plans = [stack.apply(TOP, {"inner.yaml": INNER}, {"pw": password}) for password in (OLD, NEW)]

    assert change(plans[1], "g/0/host").action == "replace"
    assert "tr0ub4dor" not in everything_shown(stack, [(it.changes, it.warnings) for it in plans], caplog.text)
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("state.db*") if file.is_file())
    assert stored
    assert b"tr0ub4dor" not in stored
    assert base64.b64encode(b"tr0ub4dor") not in stored
    assert stack.outputs()["password"] == f"a-{NEW}-z"
    assert stack.show().secret_outputs == ("password",)


def test_a_cloud_that_quotes_it_is_not_quoted(stack, sandbox):
    sandbox.inject(
        Fault(
            service="compute",
            method="POST",
            path="/servers",
            status=400,
            message=f"Invalid metadata: {{'pw': '{OLD}'}}",
        )
    )

    with pytest.raises(OperationFailed) as failed:
        stack.apply(hot({"host": server(metadata={"pw": param("pw")})}, parameters=HIDDEN), parameters={"pw": OLD})

    assert str(failed.value) == "host: Invalid metadata: {'pw': '******'}"
    assert OLD not in everything_shown(stack)


@pytest.mark.parametrize(
    "resource",
    [
        server(flavor=param("pw")),
        res("OS::Heat::RandomString", length=param("pw")),
        res("OS::Heat::Value", value=param("pw"), type="number"),
        res("OS::Heat::Value", value={"get_attr": ["other", param("pw")]}),
        res("OS::Neutron::Subnet", network="private", cidr=param("pw")),
        group(1, {"type": param("pw")}),
        {**dummy(), "deletion_policy": param("pw")},
    ],
)
def test_an_error_about_it_does_not_quote_it(stack, resource):
    with pytest.raises(InputError) as refused:
        stack.plan(hot({"it": resource, "other": dummy()}, parameters=HIDDEN), parameters={"pw": OLD})

    assert OLD not in str(refused.value)


def test_what_a_nested_template_hides_its_holder_hides_too(stack):
    files = {"inner.yaml": hot({"x": dummy(value=param("pw"))}, parameters=HIDDEN)}

    plan = stack.plan(hot({"one": res("inner.yaml", pw=OLD), "many": group(1, res("inner.yaml", pw=OLD))}), files)

    assert OLD not in repr(plan.changes)


def test_a_random_string_is_as_secret_as_a_hidden_parameter(stack):
    template = hot({"key": res("OS::Heat::RandomString")}, outputs=outputs(key=ref("key")))
    stack.apply(template)
    template["resources"] |= {"by_ref": dummy(value=ref("key")), "by_attr": dummy(value=attr("key", "value"))}

    plan = stack.apply(template)

    assert stack.outputs()["key"] not in everything_shown(stack, plan.changes)


def test_it_is_not_shown_as_what_a_failed_update_left_behind(stack, sandbox):
    stack.apply(hot({"nic": port(name="plain")}))
    sandbox.inject(Fault(method="PUT", lose_reply=True, times=None))
    with pytest.raises(OperationFailed):
        stack.apply(hot({"nic": port(name=param("pw"))}, parameters=HIDDEN), parameters={"pw": OLD})
    sandbox.clear_faults()

    plan = stack.plan(hot({"nic": port(name="plain")}))

    assert change(plan, "nic").action == "update"
    assert OLD not in repr(plan.changes)


def test_it_stays_hidden_where_another_object_shows_it(stack):
    resources = {"net": res("OS::Neutron::Net", name=param("pw")), "nic": port(network=ref("net"))}
    wanted = outputs(name=attr("nic", "network", "name"), id=attr("nic", "network", "id"))

    stack.apply(hot(resources, parameters=HIDDEN, outputs=wanted), parameters={"pw": OLD})

    assert stack.show().secret_outputs == ("name",)


def test_no_file_beside_the_state_shows_it_not_even_the_sandboxs(tmp_path):
    with Stoker("sandbox", tmp_path / "state" / "state.db") as stoker:
        Stack(stoker, tmp_path).apply(TOP, {"inner.yaml": INNER}, {"pw": OLD})

        files = [file for file in (tmp_path / "state").iterdir() if file.is_file()]
        assert len(files) >= 3
        assert [file.name for file in files if b"tr0ub4dor" in file.read_bytes()] == []


def test_a_value_that_is_only_made_hidden_is_masked_in_what_reads_its_resource(stack):
    def template(hidden):
        resources = {"key": res("OS::Nova::KeyPair", name=param("name"))}
        parameters = {"name": {"type": "string", "default": "a-name-to-hide", "hidden": hidden}}
        return hot(resources, parameters=parameters, outputs=outputs(name=ref("key")))

    stack.apply(template(False))
    stack.apply(template(True))

    assert stack.show().secret_outputs == ("name",)


@pytest.mark.parametrize("whole", [True, False], ids=["whole", "overlay"])
@pytest.mark.parametrize("section", [None, "parameters", "parameter_defaults"])
def test_the_mask_keeps_the_secret_for_later_plans_too(stack, whole, section):
    template = hot({"host": server(user_data=param("pw"))}, parameters=HIDDEN, outputs=outputs(pw=param("pw")))

    def given(value):
        return {"environment": {section: {"pw": value}}} if section else {"parameters": {"pw": value}}

    with pytest.raises(InputError, match="no value there to keep"):
        stack.plan(template, **given("******"))
    stack.apply(template, **given("real"))

    assert not stack.apply(template if whole else None, **given("******")).changed
    assert not stack.apply().changed
    assert stack.outputs() == {"pw": "real"}


def test_the_broken_template_of_a_group_without_members_is_no_fault(stack):
    files = {"inner.yaml": hot({"x": {"type": "OS::Heat::None", "stray": 1}}, parameters=HIDDEN)}

    assert not stack.plan(hot({"none": group(0, res("inner.yaml", pw=OLD))}), files).warnings
