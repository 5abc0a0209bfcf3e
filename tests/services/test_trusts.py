"""Under a server, the services that make a trust of their own."""

import subprocess
from pathlib import Path

import openstack
import pytest
from heatclient import client

from tests.api.driver import Stack, eventually
from tests.colleague import colleague_in
from tests.support import attr, hot, param, port, ref, res

pytestmark = pytest.mark.lab

LAB = Path(__file__).parents[2] / "tools/lab/lab"
WORKFLOW = res("OS::Mistral::Workflow", type="direct", tasks=[{"name": "only", "action": "std.noop"}])


def test_a_trigger_a_subscriber_and_two_alarms_are_made(stacks):
    resources = {
        "flow": WORKFLOW,
        "cron": res("OS::Mistral::CronTrigger", workflow={"name": ref("flow")}, pattern="0 4 * * *"),
        **{name: res("OS::Aodh::EventAlarm", alarm_queues=[ref("queue")]) for name in ("one", "other")},
        "queue": res("OS::Zaqar::Queue"),
        "trigger": res("OS::Zaqar::MistralTrigger", queue_name=ref("queue"), workflow_id=ref("flow")),
    }

    assert set(stacks().create(hot(resources)).act("check").statuses().values()) == {"CHECK_COMPLETE"}


def scaling_site():
    """A member is a port and its entry in the pool. An event that names the stack adds one."""
    address = attr("nic", "fixed_ips", 0, "ip_address")
    entry = res("OS::Octavia::PoolMember", pool=param("pool"), address=address, protocol_port=80)
    member = hot({"nic": port(), "entry": entry}, parameters={"pool": {"type": "string"}})
    grow = {"auto_scaling_group_id": ref("group"), "adjustment_type": "change_in_capacity", "scaling_adjustment": 1}
    resources = {
        "lb": res("OS::Octavia::LoadBalancer", vip_subnet="private-subnet"),
        "pool": res("OS::Octavia::Pool", loadbalancer=ref("lb"), protocol="HTTP", lb_algorithm="ROUND_ROBIN"),
        "group": res("OS::Heat::AutoScalingGroup", min_size=1, max_size=3, resource=res("m.yaml", pool=ref("pool"))),
        "up": res("OS::Heat::ScalingPolicy", **grow),
        "busy": res(
            "OS::Aodh::EventAlarm",
            event_type="site.busy",
            query=[{"field": "traits.stack", "op": "eq", "value": param("OS::stack_name")}],
            alarm_actions=[{"list_join": ["", ["trust+", attr("up", "signal_url")]]}],
        ),
    }
    return hot(resources), {"m.yaml": member}


def test_an_event_scales_a_group_behind_a_pool_also_after_the_stack_has_another_trust(
    stacks, sdk, endpoint, cloud_name
):
    stack = stacks()

    def grow_to(size):
        subprocess.run([LAB, "event", "site.busy", sdk.current_project_id, f"stack={stack.name}"], check=True)
        pool = stack.ids()["pool"]
        eventually(lambda: [it.provisioning_status for it in sdk.load_balancer.members(pool)] == ["ACTIVE"] * size)
        stack.nested("group").wait("UPDATE_COMPLETE")

    with colleague_in(cloud_name, role="manager") as login, openstack.connect(load_envvars=False, **login) as manager:
        theirs = Stack(client.Client("1", session=manager.session, endpoint_override=endpoint), stack.name)
        stack.id = theirs.create(*scaling_site()).id
        grow_to(2)

        # The member lacks one of the manager's roles, so its own trust replaces the one that Aodh's was made from.
        stack.update(*scaling_site())

        grow_to(3)
        stack.delete()

        trustees = [it.trustee_user_id for it in manager.identity.trusts(trustor_user_id=manager.current_user_id)]
        assert len(trustees) in (0, 2), "the first trust stays only along with Aodh's, which a colleague cannot delete"
