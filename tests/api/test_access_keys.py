"""A template's own access key describes what its user's policies allow, and nothing else."""

import json
from xml.etree import ElementTree

import pytest

from tests.api.test_guests import altered, poll
from tests.support import attr, hot, outputs, ref, res

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

NAMES = ("host", "db", "key", "absent")


def policy(*names):
    return res("OS::Heat::AccessPolicy", AllowedResources=list(names))


def keyed(policies=None, note="one", **more):
    resources = {
        "user": res("AWS::IAM::User", **({} if policies is None else {"Policies": policies})),
        "key": res("AWS::IAM::AccessKey", UserName=ref("user")),
        "host": res("OS::Heat::None") | {"metadata": {"note": note}},
        "db": res("OS::Heat::None"),
        "narrow": policy("host"),
        "wide": policy("host", "db"),
    }
    return hot(resources | more, outputs=outputs(key=ref("key"), secret=attr("key", "SecretAccessKey")))


def agent_of(stack, url):
    shown = stack.outputs()
    login = {"access_key_id": shown["key"], "secret_access_key": shown["secret"]}
    return {"metadata_url": f"{url}/v1/", "stack_name": stack.name, **login}


def readable(agent):
    return [name for name in NAMES if poll(agent, LogicalResourceId=name).status_code == 200]


def test_a_key_reads_what_every_policy_of_its_user_allows(served, stack):
    agent = agent_of(stack.create(keyed([ref("wide")])), served.url)
    assert readable(agent) == ["host", "db"]

    for policies, names in [(["wide", ref("narrow")], ["host"]), ([{"PolicyName": "a"}], ["host", "db", "key"])]:
        stack.update(keyed(policies))
        assert readable(agent) == names


def test_a_key_sees_new_metadata_of_its_own_stack_only_and_dies_with_its_resource(served, stacks):
    stack, other = stacks().create(keyed()), stacks().create(keyed())
    agent = agent_of(stack, served.url)
    stack.update(keyed(note="two"))

    assert json.loads(ElementTree.fromstring(poll(agent).text).findtext(".//Metadata")) == {"note": "two"}
    assert [poll(agent, StackName=it).status_code for it in (stack.id, other.name, other.id)] == [200, 403, 403]
    assert poll(agent | {"secret_access_key": altered(agent["secret_access_key"])}).status_code == 401
    stack.act("suspend")
    assert poll(agent).status_code == 403

    stack.act("resume").mark("key")
    stack.update(keyed())
    assert [poll(it).status_code for it in (agent, agent_of(stack, served.url))] == [401, 200]


def test_a_nested_stack_and_its_parent_do_not_share_a_key(served, stack):
    parent = keyed(child=res("child.yaml"))
    stack.create(parent, {"child.yaml": keyed()})
    child = stack.nested("child")

    for own, other in [(stack, child), (child, stack)]:
        agent = agent_of(own, served.url)
        assert [poll(agent, StackName=it.id).status_code for it in (own, other)] == [200, 403]
