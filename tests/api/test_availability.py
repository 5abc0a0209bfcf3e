"""Which types a caller is offered, and how the others are refused."""

from contextlib import closing

import pytest

from stoker.sandbox import Sandbox
from tests.support import hot, res

FLAVOR = hot({"size": res("OS::Nova::Flavor", ram=64, vcpus=1)})


@pytest.fixture
def sandbox(clock, is_admin):
    with closing(Sandbox(now=clock.now, admin=is_admin, lacking={"load-balancer"})) as cloud:
        yield cloud


def refusal(http, template):
    reply = http.post("/stacks", json={"stack_name": "refused", "template": template})
    return reply.status_code, reply.json()["error"]["type"], reply.json()["error"]["message"]


def test_a_member_is_neither_offered_nor_allowed_what_it_cannot_make(http):
    listed = set(http.get("/resource_types").json()["resource_types"])
    absent = {"OS::Nova::Flavor", "OS::Octavia::Pool", "OS::Neutron::Firewall", "OS::Neutron::Pool"}

    assert listed & {"OS::Nova::Server", *absent} == {"OS::Nova::Server"}
    assert refusal(http, FLAVOR)[:2] == (403, "Forbidden")
    for definition in (res("OS::Neutron::Firewall"), res("OS::Octavia::LoadBalancer", vip_subnet="private-subnet")):
        status, kind, message = refusal(http, hot({"it": definition}))
        assert (status, kind) == (400, "ResourceTypeUnavailable")
        assert definition["type"] in message


@pytest.mark.admin
def test_an_administrator_makes_its_own_types(stack, http):
    assert "OS::Nova::Flavor" in http.get("/resource_types").json()["resource_types"]
    assert stack.create(FLAVOR).statuses() == {"size": "CREATE_COMPLETE"}
