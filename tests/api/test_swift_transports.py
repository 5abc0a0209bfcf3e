"""A server that polls Swift hears of deployments from anywhere in its project."""

import json
from functools import partial

import pytest
from heatclient.common import deployment_utils

from stoker.sandbox import Fault
from tests import agents
from tests.api.driver import eventually
from tests.api.test_polling import poll, polling
from tests.boot import boot_metadata
from tests.support import attr, hot, outputs, ref, res

BY_SWIFT = {"software_config_transport": "POLL_TEMP_URL"}


@pytest.fixture
def read(sandbox):
    return lambda settings: json.loads(agents.by_temp_url(sandbox, "GET", settings["request"]["metadata_url"]).body)


def test_a_stock_agent_runs_another_stacks_deployment_across_a_restart(stacks, served, sandbox, read, tmp_path):
    host = stacks().create(polling(**BY_SWIFT))
    settings = boot_metadata(host, sandbox)["os-collect-config"]
    given = {"server": host.ids()["host"], "config": ref("script"), "signal_transport": "TEMP_URL_SIGNAL"}
    resources = {
        "script": res("OS::Heat::SoftwareConfig", group="script", config=agents.SCRIPT),
        "job": res("OS::Heat::SoftwareDeployment", **given),
    }
    stack = stacks().begin_create(hot(resources, outputs=outputs(said=attr("job", "deploy_stdout"))))
    eventually(lambda: read(settings)["deployments"])

    served.stop()
    with agents.swift_over_http(sandbox) as reachable:
        [job] = agents.collect(
            tmp_path, "request", {"request": {"metadata_url": reachable(settings["request"]["metadata_url"])}}
        )
        for entry in job["inputs"]:
            entry["value"] = reachable(entry["value"]) if entry["name"] == "deploy_signal_id" else entry["value"]
        agents.notify(job, {"deploy_stdout": "é"})
    served.start()

    assert (settings["collectors"], job["config"]) == (["ec2", "request", "local"], agents.SCRIPT)
    assert stack.wait("CREATE_COMPLETE").outputs()["said"] == "é"
    stack.delete()
    assert read(settings)["deployments"] == []


def test_a_callers_deployments_reach_swift_even_after_a_crash_and_its_answer_comes_back(
    stack, heat, served, sandbox, read
):
    settings = stack.create(polling({}, "OS::Heat::DeployedServer", **BY_SWIFT)).outputs()["agent"]
    swift, deployments = partial(sandbox.request, "object-store"), heat.software_deployments
    url = f"{sandbox.endpoint('object-store')}/signals/one?temp_url_sig=0"
    derived = deployment_utils.build_derived_config_params("CREATE", {}, "b", {}, "", "TEMP_URL_SIGNAL", url)
    configs = [heat.software_configs.create(**derived).id, heat.software_configs.create(name="a").id]
    swift("PUT", "/signals")
    swift("PUT", "/signals/one", body="")

    first = deployments.create(server_id=stack.ids()["host"], config_id=configs[0])
    sandbox.inject(Fault(service="object-store", status=403))
    second = deployments.create(server_id=stack.ids()["host"], config_id=configs[1])
    assert [job["name"] for job in read(settings)["deployments"]] == ["b"]
    served.restart()
    assert [job["name"] for job in read(settings)["deployments"]] == ["a", "b"]

    assert deployments.get(first.id).status == "IN_PROGRESS"
    swift("PUT", "/signals/one", body='{"deploy_stdout": "done"}')
    assert deployments.get(first.id).output_values["deploy_stdout"] == "done"

    for each in (first, second):
        deployments.delete(each.id)
    assert read(settings)["deployments"] == []
    assert {it.id for it in heat.software_configs.list()} == set(configs)
    assert [swift("DELETE", path).status for path in ("/signals/one", "/signals")] == [204, 204]


def test_a_guest_follows_its_transport_to_swift_and_back(stack, sandbox, read):
    booted = boot_metadata(stack.create(polling()), sandbox)["os-collect-config"]

    stack.update(polling(**BY_SWIFT))
    moved = poll(booted)["os-collect-config"]
    assert (read(moved)["os-collect-config"], moved["cfn"]) == (moved, dict.fromkeys(booted["cfn"]))

    stack.update(polling())
    back = read(moved)["os-collect-config"]
    assert (back["request"], poll(back)["os-collect-config"]) == ({"metadata_url": None}, back)


def test_an_adopted_server_goes_on_polling_the_same_object(stacks, heat, cloud, read):
    first, second = stacks().create(polling(**BY_SWIFT)), stacks()
    settings, given_up = first.outputs()["agent"], heat.stacks.abandon(first.address)
    first.wait("DELETE_COMPLETE")
    writes = cloud.writes()

    second.create(polling(**BY_SWIFT), adopt_stack_data=json.dumps(given_up), expect="ADOPT_COMPLETE")

    assert (second.outputs()["agent"], cloud.writes()) == (settings, writes)
    second.update(polling({"role": "db"}, **BY_SWIFT))
    assert read(settings)["role"] == "db"
