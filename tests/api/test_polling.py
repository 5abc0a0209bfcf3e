"""A guest reads its own metadata with what it was given at boot. Here the test is the guest."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import requests
from keystoneauth1.identity import v3
from keystoneauth1.session import Session
from keystoneclient.contrib.ec2.utils import Ec2Signer

from tests.api.driver import eventually
from tests.boot import boot_metadata, parts, user_data
from tests.support import attr, hot, moved, outputs, res, server

EXAMPLE = Path(__file__).parents[2] / "examples/configured.yaml"


def polling(metadata=None, type_="OS::Nova::Server", **properties):
    host = server(user_data_format="SOFTWARE_CONFIG", **properties) if "Nova" in type_ else res(type_, **properties)
    return hot({"host": host | {"metadata": metadata or {}}}, outputs=outputs(agent=attr("host", "os_collect_config")))


def by_cfn(metadata_url, access_key_id, secret_access_key, stack_name, path):
    query = {
        "Action": "DescribeStackResource",
        "ContentType": "JSON",
        "StackName": stack_name,
        "LogicalResourceId": path.removesuffix(".Metadata"),
        "AWSAccessKeyId": access_key_id,
        "SignatureVersion": "2",
    }
    request = {"params": query, "verb": "GET", "host": metadata_url.split("/")[2], "path": "/v1/"}
    query["Signature"] = Ec2Signer(secret_access_key).generate(request)
    reply = requests.get(metadata_url, query, timeout=60).json()
    return reply["DescribeStackResourceResponse"]["DescribeStackResourceResult"]["StackResourceDetail"]["Metadata"]


def by_heat(stack_id, resource_name, region_name, **login):
    where = {"service_type": "orchestration", "interface": "public", "region_name": region_name}
    path = f"/stacks/{stack_id}/resources/{resource_name}/metadata"
    return Session(v3.Password(**login)).get(path, endpoint_filter=where).json()["metadata"]


def poll(settings):
    name = settings["collectors"][-2]
    return {"cfn": by_cfn, "heat": by_heat}[name](**settings[name])


@pytest.mark.parametrize(("transport", "collector"), [("POLL_SERVER_CFN", "cfn"), ("POLL_SERVER_HEAT", "heat")])
def test_a_guest_polls_what_it_booted_with_and_keeps_the_users_settings(stack, sandbox, transport, collector):
    stack.create(polling({"os-collect-config": {"polling_interval": 5}}, software_config_transport=transport))

    booted = boot_metadata(stack, sandbox)
    settings = booted["os-collect-config"]

    assert (settings["collectors"], settings["polling_interval"]) == (["ec2", collector, "local"], 5)
    assert (poll(settings), stack.outputs()["agent"]) == (booted, settings)


def test_a_metadata_edit_reaches_the_guest_and_keeps_its_credential(stack, sandbox):
    booted = boot_metadata(stack.create(polling({"role": "web"})), sandbox)

    stack.update(polling({"role": "db"}))

    assert poll(booted["os-collect-config"]) == booted | {"role": "db"}


@pytest.mark.parametrize("type_", ["OS::Nova::Server", "OS::Heat::DeployedServer"])
def test_the_attribute_follows_an_edit_of_the_users_settings(stack, type_):
    old = stack.create(polling({}, type_)).outputs()["agent"]

    stack.update(polling({"os-collect-config": {"splay": 5}}, type_))

    assert stack.outputs()["agent"] == old | {"splay": 5}


def test_a_guest_learns_of_a_new_transport_through_the_old_one(stack, sandbox):
    old = boot_metadata(stack.create(polling()), sandbox)["os-collect-config"]

    stack.update(polling(software_config_transport="POLL_SERVER_HEAT"))

    new = poll(old)["os-collect-config"]
    assert (new["collectors"], new["cfn"]) == (["ec2", "heat", "local"], dict.fromkeys(old["cfn"]))
    assert poll(new)["os-collect-config"] == new == stack.outputs()["agent"]


def test_a_rebuilt_guest_can_still_poll(stack, sandbox):
    before = stack.create(polling(user_data="old", user_data_update_policy="REBUILD")).ids()

    stack.update(polling({"role": "db"}, user_data="new", user_data_update_policy="REBUILD"))

    booted = boot_metadata(stack, sandbox)
    assert (stack.ids(), parts(user_data(stack, sandbox))[None].get_payload()) == (before, "new")
    assert poll(booted["os-collect-config"]) == booted


def test_an_adopted_server_gets_settings_to_give_its_agent(stacks, heat, cloud):
    first, second = stacks().create(polling()), stacks()
    old, given_up = first.outputs()["agent"], heat.stacks.abandon(first.address)
    first.wait("DELETE_COMPLETE")
    writes = cloud.writes()

    new = second.create(polling(), adopt_stack_data=json.dumps(given_up), expect="ADOPT_COMPLETE").outputs()["agent"]

    assert poll(new)["os-collect-config"] == new != old
    assert cloud.writes() == writes


def test_the_cfn_tools_credential_reads_the_metadata_as_it_is_edited(stack, sandbox):
    def template(content):
        return hot({"host": server() | {"metadata": {"AWS::CloudFormation::Init": {"config": content}}}})

    files = {name: it.get_payload() for name, it in parts(user_data(stack.create(template({})), sandbox)).items()}
    stack.update(template({"groups": {"web": {}}}))

    key, secret = re.fullmatch("AWSAccessKeyId=(.+)\nAWSSecretKey=(.+)\n", files["cfn-credentials"]).groups()
    found = by_cfn(files["cfn-metadata-server"] + "/v1/", key, secret, stack.name, "host")
    assert found == {"AWS::CloudFormation::Init": {"config": {"groups": {"web": {}}}}}


def test_a_deployed_server_polls_by_either_transport_and_needs_no_cloud(stack, cloud):
    before = stack.create(polling({"role": "web"}, "OS::Heat::DeployedServer")).ids()
    old = stack.outputs()["agent"]
    assert poll(old) == {"role": "web", "deployments": [], "os-collect-config": old}

    stack.update(polling({}, "OS::Heat::DeployedServer", name="metal", software_config_transport="POLL_SERVER_HEAT"))

    assert poll(stack.outputs()["agent"])["os-collect-config"]["collectors"] == ["heat", "local"]
    assert (stack.ids(), cloud.writes()) == (before, [])


def test_the_example_waits_for_its_guest_and_a_new_greeting_keeps_the_server(stack, sandbox):
    def deploy(greeting):
        def offered():
            jobs = poll(settings)["deployments"]
            inputs = {entry["name"]: entry["value"] for job in jobs for entry in job["inputs"]}
            return inputs.get("greeting") == greeting and inputs

        answer = {"deploy_status_code": 0, "checksum": f"of {greeting}"}
        requests.post(eventually(offered)["deploy_signal_id"], json=answer, timeout=60).raise_for_status()

    stack.begin_create(EXAMPLE.read_text(), parameters={"image": "cirros"})
    eventually(lambda: stack.ids().get("server"))
    settings = boot_metadata(stack, sandbox, "server")["os-collect-config"]
    script = parts(user_data(stack, sandbox, "server"))[None].get_payload()
    assert poll(settings)["deployments"] == []

    subprocess.run(next(line for line in script.splitlines() if "SUCCESS" in line), shell=True, check=True)
    deploy("Hello")
    before = stack.wait("CREATE_COMPLETE").ids()
    stack.begin_update(parameters={"greeting": "Hi"})
    deploy("Hi")

    assert stack.wait("UPDATE_COMPLETE").outputs()["checksum"] == "of Hi"
    assert moved(before, stack.ids()) == set()
