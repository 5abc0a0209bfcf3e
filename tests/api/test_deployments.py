"""Deployments, with the test in the part of the agent on the server."""

import json

import pytest
import requests
from heatclient import exc

from tests.api.driver import eventually
from tests.support import attr, dummy, hot, outputs, param, port, ref, res, server

EVERY_ACTION = ["CREATE", "UPDATE", "SUSPEND", "RESUME", "DELETE"]
A_YEAR = 365 * 24 * 60
"""In minutes. The tests' clock races while a delete watches its server."""


def box(**properties):
    return server(user_data_format="SOFTWARE_CONFIG", **properties)


def script(**properties):
    return res("OS::Heat::SoftwareConfig", **{"group": "script", "config": "true", **properties})


def deployment(type_="SoftwareDeployment", **properties):
    return res(f"OS::Heat::{type_}", **{"server": ref("box"), "config": ref("config"), **properties})


def app(config=None, sections=None, **properties):
    return hot({"box": box(), "config": config or script(), "run": deployment(**properties)}, **sections or {})


def inputs(job):
    return {it["name"]: it["value"] for it in job["inputs"]}


def answer(job, **body):
    with requests.Session() as session:
        session.trust_env = False
        assert session.post(inputs(job)["deploy_signal_id"], json=body, timeout=60).status_code == 200


class Agent:
    """Like a real one, it takes each derived config once."""

    def __init__(self, stack, name="box"):
        self._stack, self._name, self._seen = stack, name, set()

    def jobs(self):
        try:
            return self._stack.heat.resources.metadata(self._stack.address, self._name).get("deployments", [])
        except exc.HTTPNotFound:
            return []

    def take(self, action):
        job = eventually(lambda: next((it for it in self.jobs() if it["id"] not in self._seen), None))
        self._seen.add(job["id"])
        assert inputs(job)["deploy_action"] == action
        return job

    def run(self, action, **body):
        answer(job := self.take(action), **body)
        return job


@pytest.fixture
def agent(stack):
    return Agent(stack)


def created(stack, agent, template, **body):
    stack.begin_create(template, timeout_mins=A_YEAR)
    job = agent.run("CREATE", **body)
    stack.wait("CREATE_COMPLETE")
    return job


def preview(stack, template):
    changes = stack.heat.stacks.preview_update(stack.address, template=template)["resource_changes"]
    return {it["resource_name"]: kind for kind, found in changes.items() for it in found if kind != "unchanged"}


def test_a_guest_gets_the_inputs_and_the_stack_gets_the_outputs(stack, agent):
    config = script(
        inputs=[{"name": "given"}, {"name": "left", "type": "Number", "default": "3"}],
        outputs=[{"name": "result"}, {"name": "silent"}],
        options={"shell": "sh"},
    )
    shown = outputs(**{name: attr("run", name) for name in ("result", "silent", "deploy_stdout")})
    template = app(config, {"outputs": shown}, input_values={"given": "a", "extra": [1]}, name="first")
    job = created(stack, agent, template, result={"x": 1}, deploy_stdout="done", deploy_status_code=0, stray=1)
    assert (job["name"], job["group"], job["config"], job["options"]) == ("first", "script", "true", {"shell": "sh"})
    assert {**inputs(job), "deploy_signal_id": None} == {
        "given": "a",
        "left": 3,
        "extra": [1],
        "deploy_server_id": stack.ids()["box"],
        "deploy_action": "CREATE",
        "deploy_stack_id": stack.address,
        "deploy_resource_name": "run",
        "deploy_signal_transport": "CFN_SIGNAL",
        "deploy_signal_id": None,
        "deploy_signal_verb": "POST",
    }
    assert stack.outputs() == {"result": {"x": 1}, "silent": None, "deploy_stdout": "done"}
    assert "waiting for 1 signal from box" in " ".join(it.resource_status_reason for it in stack.events())


def test_each_action_runs_a_config_of_its_own_while_the_server_is_up(stack, agent, cloud):
    created(stack, agent, app(actions=EVERY_ACTION))
    ids = stack.ids()
    for action, begin in (
        ("UPDATE", lambda _: stack.begin_update(app(actions=EVERY_ACTION, input_values={"a": 1}))),
        ("SUSPEND", stack.heat.actions.suspend),
        ("RESUME", stack.heat.actions.resume),
        ("DELETE", stack.heat.stacks.delete),
    ):
        begin(stack.address)
        job = agent.take(action)
        assert agent.jobs() == [job]
        assert (stack.status(), stack.ids()) == (f"{action}_IN_PROGRESS", ids)
        assert cloud.get("server", ids["box"])["status"] == "ACTIVE"
        answer(job)
        stack.wait(f"{action}_COMPLETE")


def test_a_second_suspend_runs_again(stack, agent):
    stack.create(app(actions=["SUSPEND"]))
    for _ in range(2):
        stack.heat.actions.suspend(stack.address)
        agent.run("SUSPEND")
        stack.wait("SUSPEND_COMPLETE").act("resume")


def test_nothing_runs_for_no_change_or_for_an_action_that_is_not_listed(stack, agent):
    shown = {"outputs": outputs(said=attr("run", "deploy_stdout"))}
    job = created(stack, agent, app(None, shown, actions=["CREATE"]), deploy_stdout="once")
    assert preview(stack, app(None, shown, actions=["CREATE"])) == {}
    stack.update(app(script(config="false"), shown, actions=["CREATE"])).act("check").act("suspend").act("resume")
    assert (agent.jobs(), stack.outputs()) == ([job], {"said": "once"})


def test_a_deployment_for_the_delete_alone_runs_then(stack, agent):
    stack.create(app(actions=["DELETE"]), timeout_mins=A_YEAR)
    assert agent.jobs() == []
    stack.heat.stacks.delete(stack.address)
    agent.run("DELETE")
    stack.wait("DELETE_COMPLETE")


def test_no_signal_waits_for_nothing_and_jobs_come_in_order_of_name(stack, agent):
    runs = {key: deployment(signal_transport="NO_SIGNAL", name=name) for key, name in zip("xyz", "bca", strict=True)}
    stack.create(hot({"box": box(), "config": script(), **runs}))
    assert [inputs(job)["deploy_resource_name"] for job in agent.jobs()] == ["z", "x", "y"]
    stack.update(hot({"box": box()}))
    assert agent.jobs() == []


def test_heat_signal_answers_with_the_login_among_its_inputs(stack, agent, http):
    stack.begin_create(app(signal_transport="HEAT_SIGNAL"))
    given = inputs(agent.take("CREATE"))
    user = {"id": given["deploy_user_id"], "password": given["deploy_password"]}
    login = {"auth": {"identity": {"methods": ["password"], "password": {"user": user}}}}
    token = http.post(f"{given['deploy_auth_url']}/auth/tokens", json=login).headers["X-Subject-Token"]
    path = f"/stacks/{given['deploy_stack_id']}/resources/{given['deploy_resource_name']}/signal"
    assert http.post(path, json={}, headers={"X-Auth-Token": token}).status_code == 200
    stack.wait("CREATE_COMPLETE")


@pytest.mark.parametrize("key", ["get_input", "take"])
def test_a_structured_deployment_fills_in_its_inputs(stack, agent, key):
    body = {"a": [{key: "given"}, {key: "left"}, {key: "absent"}], "b": {key: "deploy_action"}, "c": {"other": "given"}}
    config = res("OS::Heat::StructuredConfig", config=body, inputs=[{"name": "left", "default": "d"}])
    job = created(stack, agent, app(config, type_="StructuredDeployment", input_key=key, input_values={"given": 1}))
    assert job["config"] == {"a": [1, "d", None], "b": "CREATE", "c": {"other": "given"}}


def component(*actions):
    return res("OS::Heat::SoftwareComponent", configs=[{"actions": it, "tool": "script"} for it in actions])


def test_a_component_says_itself_when_it_runs(stack, agent):
    job = created(stack, agent, app(component(["CREATE"], ["SUSPEND"])))
    assert (job["group"], len(job["config"]["configs"])) == ("component", 2)
    stack.update(app(component(["CREATE"], ["SUSPEND"]), input_values={"a": 1}))
    stack.heat.actions.suspend(stack.address)
    agent.run("SUSPEND")
    stack.wait("SUSPEND_COMPLETE")


STRUCTURED = res("OS::Heat::StructuredConfig", config={"a": {"get_input": "absent"}})


@pytest.mark.parametrize(
    ("template", "complaint"),
    [
        (app(server=""), "property 'server'"),
        (hot({"run": deployment(server="s", config="nothing")}), "no software config has the id 'nothing'"),
        (hot({"box": server(), "config": script(), "run": deployment()}), "must be SOFTWARE_CONFIG"),
        (
            hot({**app()["resources"], "reader": dummy(value=attr("run", "undeclared"))}),
            "has no attribute 'undeclared'",
        ),
        (app(STRUCTURED, type_="StructuredDeployment", input_values_validate="STRICT"), "the input 'absent'"),
        (app(component(["CREATE"], ["CREATE"])), "for the same action"),
        (app(script(group="component")), "must have configs"),
        (hot({"all": res("OS::Heat::SoftwareDeploymentGroup", servers={"a/b": "s"})}), "a key of servers"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_made(stack, template, complaint):
    with pytest.raises(exc.HTTPBadRequest, match=complaint):
        stack.begin_create(template)


def flagged(default="d", body="true", **values):
    declared = [{"name": "fixed", "default": default, "replace_on_change": True}, {"name": "free"}]
    return app(script(config=body, inputs=declared), input_values=values)


@pytest.mark.parametrize(
    ("edited", "outcome"),
    [
        (flagged(free="new"), "updated"),
        (flagged(body="false"), "updated"),
        (flagged(fixed="d"), "updated"),
        (flagged(default="new", fixed="d"), "updated"),
        (flagged(fixed="new"), "replaced"),
        (flagged(default="new"), "replaced"),
    ],
)
def test_only_a_new_value_of_a_flagged_input_replaces_as_the_preview_says(stack, agent, edited, outcome):
    created(stack, agent, flagged())
    before = stack.ids()["run"]
    assert preview(stack, edited)["run"] == outcome
    stack.begin_update(edited)
    job = agent.run("CREATE" if outcome == "replaced" else "UPDATE")
    stack.wait("UPDATE_COMPLETE")
    assert (stack.ids()["run"] != before) == (outcome == "replaced")
    assert agent.jobs() == [job]
    assert preview(stack, edited) == {}


def test_a_new_output_reaches_the_deployment_that_reads_it(stack, agent):
    def chain(value):
        template = app(script(outputs=[{"name": "result"}]), input_values={"a": value})
        template["resources"]["next"] = deployment(input_values={"got": attr("run", "result")})
        return template

    for action, begin in (("CREATE", stack.begin_create), ("UPDATE", stack.begin_update)):
        begin(chain(action))
        agent.run(action, result=f"of {action}")
        assert inputs(agent.run(action))["got"] == f"of {action}"
        stack.wait(f"{action}_COMPLETE")


@pytest.mark.parametrize("harm", ["marked", "deleted"])
def test_a_server_that_is_made_again_gets_its_deployments_again(stack, agent, cloud, heat, harm):
    created(stack, agent, app())
    old = stack.ids()["box"]
    if harm == "marked":
        stack.mark("box")
    else:
        cloud.delete("server", old)
        stack.act("check", "CHECK_FAILED")
    assert preview(stack, app())["run"] == "replaced"
    stack.begin_update()
    job = agent.run("CREATE")
    stack.wait("UPDATE_COMPLETE")
    assert inputs(job)["deploy_server_id"] == stack.ids()["box"] != old


def test_a_failed_script_tells_its_code_and_last_lines_and_a_retry_runs_it_again(stack, agent):
    stack.begin_create(app())
    agent.run("CREATE", deploy_status_code=7, deploy_stderr="early\n" + "noise\n" * 5000 + "\x1b[1mdisk full\n")
    reason = stack.wait("CREATE_FAILED").show().stack_status_reason
    assert "non-zero status code: 7" in reason
    assert reason.endswith("disk full")
    assert "early" not in reason
    assert reason.isprintable()
    stack.begin_update()
    agent.run("CREATE")
    stack.wait("UPDATE_COMPLETE")


def test_an_error_output_fails_an_update_and_the_rollback_runs_the_old_values(stack, agent):
    config = script(outputs=[{"name": "oops", "error_output": True}])
    created(stack, agent, app(config, input_values={"v": "old"}))
    stack.begin_update(app(config, input_values={"v": "new"}), disable_rollback=False)
    agent.run("UPDATE", oops="no luck")
    assert inputs(agent.run("UPDATE"))["v"] == "old"
    stack.wait("ROLLBACK_COMPLETE")
    assert any("oops : no luck" in it.resource_status_reason for it in stack.events())


def test_a_repeated_or_late_answer_does_not_pass_for_the_next(stack, agent):
    shown = {"outputs": outputs(said=attr("run", "deploy_stdout"))}
    first = created(stack, agent, app(None, shown), deploy_stdout="first")
    answer(first, deploy_status_code=1)
    stack.begin_update(app(None, shown, input_values={"a": 1}))
    second = agent.take("UPDATE")
    answer(first, deploy_status_code=1)
    answer(second, deploy_stdout="second")
    assert stack.wait("UPDATE_COMPLETE").outputs() == {"said": "second"}


def test_a_wait_outlasts_a_restart_and_a_newer_request_and_runs_nothing_twice(stack, agent, served):
    more = app()
    more["resources"]["other"] = res("OS::Heat::None")
    stack.begin_create(app())
    job = agent.take("CREATE")
    served.restart()
    stack.begin_update(more)
    eventually(lambda: stack.statuses().get("other") == "CREATE_COMPLETE")
    answer(job)
    stack.wait("UPDATE_COMPLETE")
    stack.begin_update(app(input_values={"a": 1}))
    job = agent.take("UPDATE")
    served.restart()
    answer(job)
    stack.wait("UPDATE_COMPLETE")
    assert agent.jobs() == [job]


def test_a_cancel_ends_the_wait_and_a_retry_runs_it_again(stack, agent):
    created(stack, agent, app())
    stack.begin_update(app(input_values={"a": 1}))
    cancelled = agent.take("UPDATE")
    stack.act("cancel_without_rollback", "UPDATE_FAILED")
    answer(cancelled)
    stack.begin_update()
    agent.run("UPDATE")
    stack.wait("UPDATE_COMPLETE")


def test_a_delete_takes_over_from_a_wait_and_a_failed_one_can_be_retried(stack, agent):
    stack.begin_create(app(actions=EVERY_ACTION), timeout_mins=A_YEAR)
    agent.take("CREATE")
    for code, outcome in ((1, "DELETE_FAILED"), (0, "DELETE_COMPLETE")):
        stack.heat.stacks.delete(stack.address)
        agent.run("DELETE", deploy_status_code=code)
        stack.wait(outcome)


@pytest.mark.parametrize("when", ["before", "during"])
@pytest.mark.parametrize("harm", ["stopped", "deleted"])
def test_a_delete_does_not_wait_for_a_server_that_is_down(stack, agent, cloud, harm, when):
    server_id = stack.create(app(actions=["DELETE"]), timeout_mins=A_YEAR).ids()["box"]
    if when == "during":
        stack.heat.stacks.delete(stack.address)
        agent.take("DELETE")
    if harm == "stopped":
        cloud.request("compute", "POST", f"/servers/{server_id}/action", {"os-stop": None})
    else:
        cloud.delete("server", server_id)
    stack.wait("DELETE_COMPLETE") if when == "during" else stack.delete()


def test_a_delete_waits_for_a_deployed_server(stack, agent):
    machine = res("OS::Heat::DeployedServer")
    stack.create(hot({"box": machine, "config": script(), "run": deployment(actions=["DELETE"])}))
    stack.heat.stacks.delete(stack.address)
    agent.run("DELETE")
    stack.wait("DELETE_COMPLETE")


def test_a_stack_deploys_the_config_of_another_onto_its_server(stacks):
    owner, visitor = stacks(), stacks()
    ids = owner.create(hot({"box": box(), "config": script(outputs=[{"name": "result"}])})).ids()
    run = deployment(server=ids["box"], config=ids["config"], actions=["CREATE", "DELETE"])
    template = hot({"run": run}, outputs=outputs(it=attr("run", "result")))
    created(visitor, Agent(owner), template, result="seen")
    owner.update(hot({"box": box()}))
    assert visitor.update(template).outputs() == {"it": "seen"}
    visitor.delete()
    assert Agent(owner).jobs() == []


def test_hidden_inputs_reach_the_guest_and_no_preview_event_or_failure(stack, agent, http):
    parameters = {name: {"type": "string", "hidden": True, "default": f"{name}-s3cr3t"} for name in "abc"}
    body = {"str_replace": {"template": "login --password=X now", "params": {"X": param("a")}}}
    config = script(config=body, inputs=[{"name": "b", "default": param("b")}])
    template = app(config, {"parameters": parameters}, input_values={"c": param("c")})
    previewed = stack.heat.stacks.preview(stack_name="p", template=template).to_dict()
    stack.begin_create(template)
    job = agent.take("CREATE")
    assert (inputs(job)["b"], inputs(job)["c"]) == ("b-s3cr3t", "c-s3cr3t")
    url = inputs(job)["deploy_signal_id"]
    answer(job, deploy_status_code=1, deploy_stderr=f"refused 'a-s3cr3t', b-s3cr3t and c-s3cr3t\n{url}")
    reason = stack.wait("CREATE_FAILED").show().stack_status_reason
    assert "refused" in reason
    events = [http.get(f"{stack.path}/resources/run/events/{it.id}").text for it in stack.events(resource_name="run")]
    shown = json.dumps([previewed, reason, events, http.get(f"{stack.path}/resources/run").text])
    assert "s3cr3t" not in shown
    assert url[-40:] not in shown


def test_an_adopted_deployment_keeps_its_outputs_and_runs_at_its_next_change(stacks, heat):
    def template(**values):
        run = deployment(server="elsewhere", input_values=values, signal_transport="HEAT_SIGNAL")
        return hot({"config": script(), "run": run}, outputs=outputs(said=attr("run", "deploy_stdout")))

    def answered(stack, text, outcome):
        eventually(lambda: any("waiting for" in it.resource_status_reason for it in stack.events()))
        stack.signal("run", {"deploy_stdout": text})
        return stack.wait(outcome)

    first, second = stacks(), stacks()
    ids = answered(first.begin_create(template()), "kept", "CREATE_COMPLETE").ids()
    exported = heat.stacks.abandon(first.address)
    first.wait("DELETE_COMPLETE")
    second.create(template(), adopt_stack_data=json.dumps(exported), expect="ADOPT_COMPLETE")
    assert (second.ids(), second.outputs()) == (ids, {"said": "kept"})
    assert answered(second.begin_update(template(a=1)), "new", "UPDATE_COMPLETE").outputs() == {"said": "new"}


def fleet(names, type_="SoftwareDeploymentGroup", config=None, **properties):
    servers = {f"on_{name}": ref(name) for name in names}
    resources = {
        **{name: box() for name in names},
        "config": config or script(outputs=[{"name": "result"}]),
        "all": res(f"OS::Heat::{type_}", servers=servers, config=ref("config"), **properties),
    }
    return hot(resources, outputs=outputs(said=attr("all", "deploy_stdouts"), a=attr("all", "result", "on_a")))


@pytest.mark.parametrize("type_", ["SoftwareDeploymentGroup", "SoftwareDeployments"])
def test_a_group_has_a_member_for_each_server_and_leaves_the_others_alone(stack, type_):
    agents = {name: Agent(stack, name) for name in "abc"}
    stack.begin_create(fleet("ab", type_))
    jobs = {name: agents[name].run("CREATE", deploy_stdout=name, result=1) for name in "ab"}
    assert stack.wait("CREATE_COMPLETE").outputs() == {"said": {"on_a": "a", "on_b": "b"}, "a": 1}
    member = stack.heat.stacks.template(stack.nested("all").address)["resources"]["on_b"]
    assert (member["type"], member["properties"]["server"]) == ("OS::Heat::SoftwareDeployment", stack.ids()["b"])
    stack.begin_update(fleet("ac", type_))
    agents["c"].run("CREATE", deploy_stdout="c")
    assert stack.wait("UPDATE_COMPLETE").outputs()["said"] == {"on_a": "a", "on_c": "c"}
    assert agents["a"].jobs() == [jobs["a"]]


@pytest.mark.parametrize("type_", ["StructuredDeploymentGroup", "StructuredDeployments"])
def test_a_structured_group_passes_new_inputs_to_every_member(stack, type_):
    config = res("OS::Heat::StructuredConfig", config={"v": {"get_input": "v"}}, outputs=[{"name": "result"}])
    agents = [Agent(stack, name) for name in "ab"]
    for action, begin in (("CREATE", stack.begin_create), ("UPDATE", stack.begin_update)):
        begin(fleet("ab", type_, config, input_values={"v": action}))
        assert [agent.run(action)["config"] for agent in agents] == [{"v": action}] * 2
        stack.wait(f"{action}_COMPLETE")


def test_a_group_takes_servers_that_only_the_apply_can_name(stack, agent):
    resources = {
        "box": box(),
        "config": script(),
        "listed": res("OS::Heat::TestResource", value=ref("box")),
        "servers": res(
            "OS::Heat::Value",
            type="json",
            value={"yaql": {"expression": "dict(x=>$.data)", "data": attr("listed", "output")}},
        ),
        "all": res("OS::Heat::SoftwareDeploymentGroup", servers=attr("servers", "value"), config=ref("config")),
    }
    template = hot(resources, outputs=outputs(codes=attr("all", "deploy_status_codes")))
    job = created(stack, agent, template, deploy_status_code=0)
    assert stack.update(template).outputs() == {"codes": {"x": 0}}
    assert agent.jobs() == [job]


def test_a_server_that_has_handed_over_its_port_is_not_asked_to_run_a_delete(stack, agent):
    template = app(actions=["CREATE", "DELETE"])
    template["resources"] |= {"nic": port(), "box": box(networks=[{"port": ref("nic")}])}
    created(stack, agent, template)
    stack.mark("box")

    stack.begin_update()
    agent.run("CREATE")

    stack.wait("UPDATE_COMPLETE").heat.stacks.delete(stack.id)
    agent.run("DELETE")
    stack.wait("DELETE_COMPLETE")


def test_an_external_config_is_the_projects_own(stack, agent, heat):
    made = heat.software_configs.create(name="shared", group="script", config="echo shared")

    job = created(stack, agent, app({"type": "OS::Heat::SoftwareConfig", "external_id": made.id}))

    assert job["config"] == heat.software_configs.get(made.id).config == "echo shared"
