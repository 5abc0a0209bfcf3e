"""What a plan says of deployments. None of these waits for a guest."""

import pytest

from stoker import InputError
from tests.support import actions, attr, change, hot, outputs, param, ref, res, server

PARAMETERS = {
    "word": {"type": "string", "default": "old"},
    "key": {"type": "string", "hidden": True, "default": "k3y1"},
}


def app(**properties):
    declared = [{"name": "key", "default": param("key")}]
    given = {"config": ref("config"), "signal_transport": "NO_SIGNAL", **properties}
    resources = {
        "box": server(user_data_format="SOFTWARE_CONFIG"),
        "config": res("OS::Heat::SoftwareConfig", config="true", inputs=declared),
        "all": res("OS::Heat::SoftwareDeploymentGroup", servers={"one": ref("box")}, **given),
    }
    return hot(resources, parameters=PARAMETERS)


def test_a_diff_shows_what_the_template_gives_and_no_hidden_default(stack):
    plan = stack.plan(app())
    assert {it.property for it in change(plan, "all/one").diff} == {"server", "config", "signal_transport"}
    assert "k3y1" not in repr(plan.changes)


def test_a_members_change_is_followed_back_through_its_group(stack):
    template = app(input_values={"word": param("word")})
    stack.apply(template)
    assert actions(stack.plan(template)) == {}
    assert change(stack.plan(template, parameters={"word": "new"}), "all/one").reasons == (
        "input_values <- parameter word",
    )
    stack.mark("box")
    replaced = change(stack.plan(template), "all/one")
    assert replaced.action == "replace"
    assert replaced.reasons[0].startswith("server <- box")


def test_a_deployment_goes_before_a_server_that_is_deleted_first(stack):
    stack.apply(app(actions=["CREATE", "DELETE"]))
    stack.mark("box")
    before = len(stack.events())
    stack.apply(app(actions=["CREATE", "DELETE"]), delete_first=["box"])
    done = [it for it in stack.events()[before:] if it[0] in ("box", "all/one") and it[1].endswith("COMPLETE")]
    assert done == [
        ("all/one", "DELETE_COMPLETE"),
        ("box", "DELETE_COMPLETE"),
        ("box", "CREATE_COMPLETE"),
        ("all/one", "CREATE_COMPLETE"),
    ]


def test_an_address_is_needed_only_for_a_step_that_would_wait(stack):
    with pytest.raises(InputError, match="guests must call back for all/one"):
        stack.apply(app(signal_transport="CFN_SIGNAL"))
    stack.apply(app(signal_transport="CFN_SIGNAL", actions=["SUSPEND"]))
    stack.apply(app(signal_transport="CFN_SIGNAL", actions=["SUSPEND"], input_values={"a": 1}))
    assert "all/one" in stack.ids()


def deployed(**properties):
    run = res("OS::Heat::SoftwareDeployment", server=ref("box"), **properties)
    return hot({"box": server(user_data_format="SOFTWARE_CONFIG"), "run": run})


def test_a_wait_for_a_server_that_was_made_with_no_address_is_refused(stack):
    stack.apply(deployed(signal_transport="NO_SIGNAL"))
    with pytest.raises(InputError, match="run: its server was made with no public URL"):
        stack.plan(deployed())


def test_a_delete_does_not_wait_for_a_server_that_was_made_with_no_address(stack):
    stack.apply(deployed(actions=["DELETE"]))
    plan = stack.plan(hot({"box": deployed()["resources"]["box"]}))
    stack.stoker.apply(plan, public_url="http://stoker.example")
    assert stack.ids().keys() == {"box"}


def test_an_output_that_the_config_does_not_declare_is_null_with_a_warning(stack):
    plan = stack.plan({**deployed(signal_transport="NO_SIGNAL"), "outputs": outputs(it=attr("run", "result"))})
    assert any("output it will be null" in it.message for it in plan.warnings)
