"""A stack's events go to the Zaqar queues that its environment names."""

import json
import uuid

import pytest
from heatclient import exc

from stoker.model.errors import OperationFailed
from stoker.sandbox import Fault
from tests.api.driver import eventually
from tests.support import Stack, dummy, hot, param, res

READER = {"Client-ID": str(uuid.uuid4())}
SECRET = "hunter2-secret"


class Queue:
    def __init__(self, cloud):
        self._cloud, self.name = cloud, f"events-{uuid.uuid4().hex[:8]}"
        self.environment = {"event_sinks": [{"type": "zaqar-queue", "target": self.name, "ttl": 120}]}

    def call(self, method, path="", **query):
        return self._cloud.request("messaging", method, f"/queues/{self.name}{path}", headers=READER, **query)[1]

    def until(self, stack_name, action):
        """All its messages, once they end in the completion of that action."""

        def ended():
            found = self.call("GET", "/messages", limit="20")["messages"]
            return found if found and told(found)[-1] == (stack_name, f"{action}_COMPLETE") else None

        return eventually(ended)


def told(messages):
    payloads = (it["body"]["payload"] for it in messages)
    return [(it["resource_name"], f"{it['resource_action']}_{it['resource_status']}") for it in payloads]


@pytest.fixture
def queue(cloud, stacks):
    yield (made := Queue(cloud))
    made.call("DELETE")


@pytest.mark.lab
def test_a_sink_gets_each_event_once_from_the_create_to_the_delete_and_no_secret(stack, heat, queue):
    template = hot({"a": dummy(value=param("key"))}, parameters={"key": {"type": "string", "hidden": True}})
    stack.create(template, environment=queue.environment, parameters={"key": SECRET})
    queue.until(stack.name, "CREATE")
    stack.update(parameters={"key": SECRET + "2"})
    messages, events = queue.until(stack.name, "UPDATE"), stack.events()

    assert told(messages) == [(it.resource_name, it.resource_status) for it in events]
    assert [it["body"]["id"] for it in messages] == [it.id for it in events]
    assert {(it["ttl"], it["body"]["type"], it["body"]["payload"]["stack_id"]) for it in messages} == {
        (120, "os.heat.event", stack.id)
    }
    assert heat.stacks.environment(stack.address)["event_sinks"] == queue.environment["event_sinks"]
    stack.delete()
    assert SECRET not in json.dumps(queue.until(stack.name, "DELETE"))


def test_a_zaqar_that_is_down_holds_nothing_up_and_catches_up_within_the_operation(stack, queue, sandbox, caplog):
    sandbox.inject(Fault(service="messaging", method="POST", status=500, times=None))
    handle = res("OS::Heat::WaitConditionHandle")
    wait = res("OS::Heat::WaitCondition", handle={"get_resource": "handle"}, timeout=43200)
    stack.begin_create(hot({"handle": handle, "wait": wait}), environment=queue.environment)
    eventually(lambda: "may lack events" in caplog.text and stack.statuses().get("wait") == "CREATE_IN_PROGRESS")

    sandbox.clear_faults()
    stack.signal("handle", {})

    events = stack.wait("CREATE_COMPLETE").events()
    assert [it["body"]["id"] for it in queue.until(stack.name, "CREATE")] == [it.id for it in events]
    sandbox.inject(Fault(service="messaging", method="POST", status=500, times=None))
    stack.delete()


def test_a_nested_stack_has_its_roots_sinks_and_is_refused_others(stack, queue, sandbox):
    stack.create(hot({"child": res("child.yaml")}), {"child.yaml": hot({"a": dummy()})}, environment=queue.environment)
    child = stack.nested("child")

    assert {(child.name, "CREATE_COMPLETE"), ("a", "CREATE_COMPLETE")} < set(told(queue.until(stack.name, "CREATE")))
    with pytest.raises(exc.HTTPBadRequest, match="event_sinks of its own"):
        child.update(environment={"event_sinks": [{"type": "zaqar-queue", "target": "other"}]})
    stack.update(hot({}))  # A whole update without them ends them.
    assert told(queue.until(stack.name, "CREATE")).count((stack.name, "UPDATE_IN_PROGRESS")) == 0


@pytest.mark.lab
def test_a_command_has_posted_its_events_when_it_ends_also_those_of_a_rollback(stoker, queue, tmp_path):
    own = Stack(stoker, tmp_path / "files")

    with pytest.raises(OperationFailed):
        own.apply(hot({"a": dummy(fail=True)}), environment=queue.environment, rollback=True)

    found = told(queue.call("GET", "/messages", limit="20")["messages"])
    assert (found[0], found[-1]) == ((own.name, "CREATE_IN_PROGRESS"), (own.name, "ROLLBACK_COMPLETE"))
    assert found.count(("a", "CREATE_FAILED")) == 1
    own.destroy()
