"""Guests that speak Zaqar's API, with Zaqar's own client. Their catalog leads to Stoker."""

import pytest
from zaqarclient.transport import errors

from tests import agents
from tests.api.driver import eventually
from tests.api.test_deployments import Agent, app
from tests.api.test_guests import data_of, shown, signals, way_in
from tests.api.test_polling import poll, polling
from tests.boot import boot_metadata

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def message(**body):
    return {"body": body, "ttl": 600}


@pytest.mark.lab
def test_os_collect_config_pops_a_deployment_and_the_posted_answer_completes_it(stack, tmp_path):
    stack.begin_create(agents.deploying("zaqar", signal_transport="ZAQAR_SIGNAL"))
    eventually(stack.heat.software_deployments.list)

    [job] = agents.collect(tmp_path, "zaqar", shown(stack, "agent"))
    agents.notify(job, {"deploy_stdout": "done", "deploy_status_code": 0})

    assert job["config"] == agents.SCRIPT
    assert stack.wait("CREATE_COMPLETE").outputs()["said"] == "done"


def test_a_pop_loses_nothing_and_tells_of_a_new_transport(stack, sandbox):
    booted = boot_metadata(stack.create(polling(software_config_transport="ZAQAR_MESSAGE")), sandbox)
    queue = agents.queue(**booted["os-collect-config"]["zaqar"])
    assert next(queue.pop()).body == next(queue.pop()).body == booted

    stack.update(polling())

    new = next(queue.pop()).body["os-collect-config"]
    assert (new["collectors"], set(new["zaqar"].values())) == (["ec2", "cfn", "local"], {None})
    assert poll(new)["os-collect-config"] == new


def test_a_handles_queue_takes_a_post_whole_or_not_at_all_and_goes_with_it(stack, served):
    way = way_in(stack, "ZAQAR_SIGNAL")
    queue = agents.queue(**way)

    for bad in ([message(data="up"), message(status="MAYBE")], [], [{"ttl": 60}], [message()] * 21):
        with pytest.raises(errors.MalformedRequest):
            queue.post(bad)
    with pytest.raises(errors.ForbiddenError):
        queue.client.queue("another").post(message())
    assert signals(stack) == {}

    queue.post([message(data="a"), message(data="b")])
    served.restart()

    assert data_of(stack) == {"1": "a", "2": "b"}
    stack.delete()
    with pytest.raises(errors.UnauthorizedError):
        queue.post(message())


def test_an_answer_that_is_posted_again_does_not_answer_the_next_action(stack):
    agent = Agent(stack.begin_create(app(signal_transport="ZAQAR_SIGNAL")))
    agents.notify(first := agent.take("CREATE"), {})
    stack.wait("CREATE_COMPLETE").begin_update(app(signal_transport="ZAQAR_SIGNAL", input_values={"a": 1}))
    second = agent.take("UPDATE")

    agents.notify(first, {})
    agents.notify(second, {"deploy_status_code": 3})

    assert "status code: 3" in stack.wait("UPDATE_FAILED").show().stack_status_reason
