"""What Blazar's, Mistral's, Zun's, Zaqar's and Magnum's types do besides what every type must."""

import json
from contextlib import closing
from urllib.parse import parse_qs

import pytest
import yaml

from stoker import InputError, OperationFailed
from stoker.sandbox import Fault
from tests.conformance.conftest import Watched
from tests.conformance.suite import applies_despite_silence
from tests.support import Stack, actions, attr, change, dummy, hot, outputs, param, port, ref, res

NOOP = [{"name": "only", "action": "std.noop"}]
SERVERS = {"resource_type": "virtual:instance", "amount": 1, "vcpus": 1, "memory_mb": 512, "disk_gb": 1}
LEASE = res(
    "OS::Blazar::Lease", name="mine", start_date="2990-01-01 10:00", end_date="2990-01-02 10:00", reservations=[SERVERS]
)
TEMPLATE = {"coe": "kubernetes", "image": "cirros", "external_network": "public"}
CLIENT = {"Client-ID": "0" * 32}


@pytest.fixture
def sandbox(clock):
    with closing(Watched(now=clock.now)) as cloud:
        yield cloud


def workflow(**properties):
    return res("OS::Mistral::Workflow", **{"type": "direct", "tasks": NOOP, **properties})


def task(**settings):
    return workflow(tasks=[{"name": "only", **settings}])


def container(**properties):
    return res("OS::Zun::Container", image="nginx", **properties)


def external(a=1, b=1, **properties):
    """Each action has a workflow of its name."""
    verbs = ("CREATE", "UPDATE", "DELETE")
    flows = {it: workflow(name=it, input={"a": 0, "b": 0}, output={it: "<% $.a %>"}) for it in verbs}
    flows["CREATE"]["properties"]["output"]["resource_id"] = "<% $.b %>"
    given = {"actions": {it: {"workflow": it} for it in verbs}, "input": {"a": a, "b": b}, **properties}
    it = res("OS::Mistral::ExternalResource", replace_on_change_inputs=["b"], **given)
    return hot({**flows, "it": it}, outputs=outputs(output=attr("it", "output")))


def without_it(template):
    return hot({name: each for name, each in template["resources"].items() if name != "it"})


def executions(sandbox):
    return sandbox.request("workflowv2", "GET", "/executions").body["executions"]


def ran(sandbox):
    return [it["workflow_name"] for it in executions(sandbox)]


def test_the_custom_constraints_accept_and_refuse(stack, stoker, tmp_path):
    made = {
        "lease": LEASE,
        "flow": workflow(name="flow"),
        "kind": res("OS::Magnum::ClusterTemplate", name="k8s", **TEMPLATE),
    }
    stack.apply(
        hot(made, outputs=outputs(part=attr("lease", "reservations", 0, "id"), flow=attr("flow", "show", "id")))
    )
    ids, shown, other = stack.ids(), stack.outputs(), Stack(stoker, tmp_path / "other")
    verdicts = {
        "blazar.reservation": ([ids["lease"], shown["part"]], ["mine", ids["kind"]]),
        "mistral.workflow": (["flow", shown["flow"]], ["flew", "../executions"]),
        "magnum.cluster_template": (["k8s", ids["kind"]], ["k9s", ids["lease"]]),
        "zaqar.queue": (["not-made-yet", "q" * 64], ["q" * 65]),
        "cron_expression": (["*/5 4 * * mon", "@daily"], ["61 * * * *", "daily"]),
    }

    for kind, (good, bad) in verdicts.items():
        template = hot({}, parameters={"p": {"type": "string", "constraints": [{"custom_constraint": kind}]}})
        for value in good:
            other.plan(template, parameters={"p": value})
        for value in bad:
            with pytest.raises(InputError, match=r"parameter '?p"):
                other.plan(template, parameters={"p": value})


def test_bad_input_is_refused_by_the_plan(stack):
    trigger = {"queue_name": "q", "workflow_id": ref("flow")}
    for complaint, resource in {
        "needs a 'task_name'": workflow(type="reverse"),
        "either 'action' or 'workflow'": task(),
        "only for a reverse": task(action="a", requires=["only"]),
        "needs 'with_items'": task(action="a", concurrency=2),
        "among its policies too": task(action="a", timeout=1, policies={"timeout": 2}),
        "policies is not supported": task(action="a", policies={"patience": 2}),
        "cannot be named 'version'": workflow(name="version"),
        "either 'pattern' or 'first_time'": res("OS::Mistral::CronTrigger", workflow={"name": ref("flow")}),
        "restart_policy is unknown": container(restart_policy="always:3"),
        "open quote": container(command="echo 'a"),
        "either 'volume_id' or 'volume_size'": container(mounts=[{"mount_path": "/a"}]),
        "needs a 'network' or a 'port'": container(networks=[{"fixed_ip": "10.0.0.9"}]),
        "unknown scheme": res("OS::Zaqar::Subscription", queue_name="q", subscriber="ftp://example.org"),
        "env in params must be a map": res("OS::Zaqar::MistralTrigger", params={"env": "named"}, **trigger),
        "does not suit the coe": res("OS::Magnum::ClusterTemplate", volume_driver="rexray", **TEMPLATE),
    }.items():
        with pytest.raises(InputError, match=complaint):
            stack.plan(hot({"flow": workflow(), "it": resource}))


def test_a_workflow_is_written_in_mistrals_language(stack):
    shared = {"a": param("text")}
    first = {"name": "first", "action": "std.echo", "input": shared, "publish": shared, "on_success": ["last"]}
    last = {"name": "last", "action": "std.noop", "join": 1, "keep_result": False, "policies": {"wait_before": 2}}
    flow = workflow(name="a b: é", tasks=[first, last], input={"x": 1}, tags=[], task_defaults={"wait_after": 3})
    text = {"text": {"type": "string", "default": "2020-01-01"}}

    stack.apply(hot({"it": flow}, parameters=text, outputs=outputs(text=attr("it", "show", "definition"))))

    given = {"a": "2020-01-01"}
    tasks = {
        "first": {"action": "std.echo", "input": given, "publish": given, "on-success": ["last"]},
        "last": {"action": "std.noop", "join": 1, "keep-result": False, "wait-before": 2},
    }
    written = {"type": "direct", "input": ["x"], "task-defaults": {"wait-after": 3}, "tasks": tasks}
    assert yaml.safe_load(stack.outputs()["text"]) == {"version": "2.0", "a b: é": written}
    assert stack.check() == {}


def test_a_trigger_holds_its_workflow_and_is_not_made_again_after_its_last_run(stack, sandbox, clock):
    trigger = res("OS::Mistral::CronTrigger", name="once", workflow=attr("flow", "data"), pattern="0 4 * * *", count=1)
    stack.apply(hot({"flow": workflow(name="flow", input={"a": 1}), "it": trigger}))
    stack.mark("flow")
    with pytest.raises(InputError, match="while the cron trigger once runs it"):
        stack.plan()
    stack.mark("flow", clear=True)

    sandbox.delete("once")
    assert stack.check() == {"it": "missing"}
    clock.skip(86400)
    assert stack.check() == {}


def test_an_external_resource_runs_the_workflow_that_the_plan_says(stack, sandbox):
    stack.apply(external())
    assert actions(stack.apply(external(a=2))) == {"it": "update"}
    assert stack.ids()["it"] == "1"
    assert stack.outputs()["output"] == {"resource_id": 1, "CREATE": 1, "UPDATE": 2}
    assert json.loads(executions(sandbox)[1]["params"])["env"] == {
        "heat_extresource_data": {"resource_id": 1, "CREATE": 1}
    }

    assert actions(stack.apply(external(b=2, always_update=True))) == {"it": "replace"}
    assert [actions(it) for it in (stack.apply(), stack.apply(), stack.heal())] == [{"it": "update"}] * 2 + [{}]
    assert ran(sandbox) == ["CREATE", "UPDATE", "CREATE", "DELETE", "UPDATE", "UPDATE"]


def test_no_execution_runs_twice_after_silence_and_one_that_failed_is_tried_again(stack, sandbox):
    nothing = without_it(external())
    stack.apply(nothing)
    for template in (external(), external(a=2), nothing):
        assert not applies_despite_silence(stack, sandbox, template, writes=1)
        stack.apply(template)
    assert ran(sandbox) == ["CREATE", "UPDATE", "DELETE"]

    sandbox.inject(Fault(path="/executions", method="POST", ends_in_error=True, message="no luck"))
    with pytest.raises(OperationFailed, match="of CREATE went to status ERROR: no luck"):
        stack.apply(external())
    stack.apply(external())
    assert ran(sandbox)[3:] == ["CREATE", "CREATE"]


def test_what_an_unanswered_create_workflow_made_goes_by_the_delete_workflow(stack, sandbox):
    stack.apply(without_it(external()))
    applies_despite_silence(stack, sandbox, external(), writes=1)

    stack.destroy()

    assert ran(sandbox) == ["CREATE", "DELETE"]
    assert json.loads(executions(sandbox)[1]["params"])["env"]["heat_extresource_data"]["resource_id"] == 1


def test_an_external_resource_is_not_forgotten_when_its_delete_workflow_is_missing(stack, sandbox):
    stack.apply(external())
    sandbox.delete("DELETE")

    with pytest.raises(OperationFailed, match="its DELETE workflow, DELETE, no longer exists"):
        stack.destroy()

    stack.check()
    stack.apply(external())
    stack.destroy()
    assert ran(sandbox) == ["CREATE", "DELETE"]


def test_a_queue_or_a_subscription_that_is_not_ours_is_neither_taken_nor_deleted(stack, sandbox):
    def ask(method, path, body=None):
        return sandbox.request("messaging", method, f"/queues/jobs{path}", body=body, headers=CLIENT).body

    queue = hot({"it": res("OS::Zaqar::Queue", name="jobs")})
    stack.apply(queue)
    ask("DELETE", "")
    theirs = ask("POST", "/subscriptions", {"subscriber": "mailto:a@example.org"})["subscription_id"]
    assert stack.check() == {"it": "missing"}
    subscription = hot({"it": res("OS::Zaqar::Subscription", queue_name="jobs", subscriber="mailto:a@example.org")})

    for template in (queue, queue, subscription, subscription):
        with pytest.raises(OperationFailed, match="already"):
            stack.apply(template)
    stack.destroy()

    assert [sandbox.delete(it).kind for it in (theirs, "jobs")] == ["subscription", "queue"]


def test_a_mistral_trigger_waits_for_its_queue_and_keeps_its_trust(stack, sandbox):
    def template(value):
        trigger = res("OS::Zaqar::MistralTrigger", queue_name="jobs", workflow_id="flow", input={"a": value})
        queue = {**res("OS::Zaqar::Queue", name="jobs"), "depends_on": "slow"}
        url = res("OS::Zaqar::SignedQueueURL", queue="jobs", ttl=10**15)
        resources = {
            "it": trigger,
            "flow": workflow(name="flow"),
            "queue": queue,
            "slow": dummy(wait_secs=1),
            "url": url,
        }
        return hot(resources, outputs=outputs(it=attr("it", "show"), query=attr("url", "query_str")))

    stack.apply(template(1))
    trust = stack.outputs()["it"]["options"]["trust_id"]
    stack.apply(template(2))

    shown, query = stack.outputs()["it"], parse_qs(stack.outputs()["query"])
    assert shown["subscriber"] == f"trust+{sandbox.endpoint('workflowv2')}/executions"
    assert shown["options"]["trust_id"] == trust
    posted = {"workflow_id": "flow", "params": {"env": {"notification": "$zaqar_message$"}}, "input": {"a": 2}}
    assert json.loads(shown["options"]["post_data"]) == posted
    assert (query["paths"], query["expires"]) == (["/v2/queues/jobs/messages"], ["9999-12-31T23:59:59"])


def test_a_container_keeps_the_ports_that_still_serve_and_is_replaced_when_broken(stack, sandbox):
    def template(*networks):
        resources = {"port": port(network="heat-net"), "it": container(networks=list(networks))}
        return hot(resources, outputs=outputs(on=attr("it", "addresses")))

    stack.apply(template({"network": "private"}, {"port": ref("port")}))
    before = stack.outputs()["on"]
    assert before["heat-net"][0]["port"] == stack.ids()["port"]

    plan = stack.apply(template({"network": "heat-net"}, {"network": "private"}))

    assert change(plan, "it").disruption == "restart"
    assert stack.outputs()["on"]["private"] == before["private"]
    assert stack.outputs()["on"]["heat-net"][0]["port"] != stack.ids()["port"]
    sandbox.fail(stack.ids()["it"])
    assert stack.check() == {"it": "broken"}
    assert actions(stack.heal()) == {"it": "replace"}


def test_a_cluster_is_resized_but_its_masters_are_not_and_its_failures_are_told(stack, sandbox):
    def template(**properties):
        cluster = res("OS::Magnum::Cluster", cluster_template="k8s", **properties)
        return hot({"kind": res("OS::Magnum::ClusterTemplate", name="k8s", **TEMPLATE), "a cluster!": cluster})

    sandbox.inject(Fault(path="/clusters", method="POST", ends_in_error=True, message="no room"))
    with pytest.raises(OperationFailed, match="CREATE_FAILED: no room"):
        stack.apply(template(node_count=2))
    stack.apply(template(node_count=2))

    disruptions = [change(stack.plan(template(node_count=size)), "a cluster!").disruption for size in (1, 3)]
    assert disruptions == ["restart", "none"]
    with pytest.raises(InputError, match="master_count cannot be made"):
        stack.plan(template(node_count=2, master_count=3))
    sandbox.inject(Fault(path="/clusters/*", method="DELETE", ends_in_error=True, message="stuck"))
    with pytest.raises(OperationFailed, match="DELETE_FAILED: stuck"):
        stack.destroy()


def test_a_paused_container_is_deleted(stack, sandbox):
    stack.apply(hot({"it": container()}))
    assert sandbox.request("container", "POST", f"/containers/{stack.ids()['it']}/pause").status == 202

    stack.destroy()

    assert sandbox.objects("zun_container") == []


def test_a_cluster_whose_resize_has_failed_is_healed_by_another(stack, sandbox, clock):
    template = res("OS::Magnum::ClusterTemplate", **TEMPLATE)
    stack.apply(hot({"template": template, "it": res("OS::Magnum::Cluster", cluster_template=ref("template"))}))
    sandbox.inject(Fault(method="PATCH", ends_in_error=True))
    resize = [{"op": "replace", "path": "/node_count", "value": 5}]
    sandbox.request("container-infra", "PATCH", f"/clusters/{stack.ids()['it']}", body=resize)
    clock.skip(1)

    assert stack.check() == {"it": "drifted"}
    assert (actions(stack.heal()), stack.check()) == ({"it": "update"}, {})


def test_the_plan_refuses_an_engine_that_magnum_has_dropped(stack):
    with pytest.raises(InputError, match="no longer runs swarm"):
        stack.plan(hot({"it": res("OS::Magnum::ClusterTemplate", **TEMPLATE | {"coe": "swarm"})}))


def test_an_external_resource_is_deleted_before_its_workflow_stops_taking_its_input(stack, sandbox):
    stack.apply(template := external())
    later = without_it(template)
    later["resources"]["DELETE"] = workflow(name="DELETE")

    stack.apply(later)

    assert sorted(ran(sandbox)) == ["CREATE", "DELETE"]
