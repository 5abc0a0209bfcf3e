"""`protect` and `max_disruption`."""

import pytest

from stoker import InputError
from tests.support import actions, dummy, group, hot, port, res, server, volume

NODE = {"node.yaml": hot({"disk": volume(), "nic": port()})}


def refusal(plan, *arguments, **options):
    with pytest.raises(InputError) as error:
        plan(*arguments, **options)
    return str(error.value)


@pytest.fixture
def protect(stack, stoker):
    """It lifts the protections again, so that the stack can be destroyed."""
    paths = []
    yield lambda path: paths.append(stoker.protect(stack.name, path))
    for path in paths:
        stoker.protect(stack.name, path, clear=True)


@pytest.mark.lab
def test_a_protected_server_may_change_but_is_not_deleted_replaced_or_wiped(stack, stoker, protect):
    stack.apply(hot({"db": server()}))
    protect(stack.ids()["db"])

    assert "db is protected, and the plan would delete it" in refusal(stack.plan, hot({}))
    assert "would replace it" in refusal(stack.plan, hot({"db": server(user_data="new")}))
    assert "would wipe it" in refusal(stack.plan, hot({"db": server(image="heat_cirros_image")}))
    assert "would replace it" in refusal(stack.heal, "db")
    assert f"stoker protect {stack.name} db --clear" in refusal(stack.destroy)
    assert actions(stack.apply(hot({"db": server(name="renamed")}))) == {"db": "update"}
    assert [it.protected for it in stack.show().resources] == [True]


def test_no_holder_above_a_protected_resource_can_go(stack, protect):
    stack.apply(hot({"nodes": group(2, res("node.yaml"))}), NODE)
    protect("nodes/1/disk")

    assert "nodes/1/disk is protected" in refusal(stack.plan, hot({"nodes": group(1, res("node.yaml"))}), NODE)
    assert "nodes/1/disk is protected" in refusal(stack.heal, "nodes")
    assert set(actions(stack.heal("nodes/1/nic"))) == {"nodes/1/nic"}


def test_a_protected_holder_covers_its_contents(stack, stoker, protect):
    stack.apply(hot({"node": res("node.yaml")}), NODE)
    protect("node")

    assert "node/disk is in node, which is protected" in refusal(stack.heal, "node/disk")
    assert refusal(stack.destroy).count("protected") == 1
    assert "no protection of its own" in refusal(stoker.protect, stack.name, "node/disk", clear=True)


def test_a_protected_object_that_is_lost_is_made_again_and_stays_protected(stack, cloud, protect):
    stack.apply(hot({"disk": volume()}))
    protect("disk")
    cloud.delete("volume", stack.ids()["disk"])

    assert actions(stack.heal()) == {"disk": "create"}
    assert "protected" in refusal(stack.destroy)


def test_a_scaling_group_shrinks_around_a_protected_member(stack, protect):
    def template(size):
        return hot(
            {"g": res("OS::Heat::AutoScalingGroup", min_size=0, max_size=3, desired_capacity=size, resource=dummy())}
        )

    stack.apply(template(2))
    [(leaving, _)] = actions(stack.plan(template(1))).items() - {("g", "update")}
    protect(leaving)

    stack.apply(template(1))

    assert stack.ids().keys() == {"g", leaving}


@pytest.mark.lab
def test_a_plan_that_disrupts_more_than_allowed_is_refused(stack, stoker):
    stack.apply(hot({"web": server()}))
    resized, rebuilt = hot({"web": server(flavor="m1.small")}), hot({"web": server(image="heat_cirros_image")})

    assert "web: its update causes restart" in refusal(stack.plan, resized, max_disruption="none")
    assert "causes data-loss" in refusal(stack.plan, rebuilt, max_disruption="restart")
    assert "causes data-loss" in refusal(stack.heal, "web", max_disruption="restart")
    assert "causes data-loss" in refusal(stoker.plan_destroy, stack.name, max_disruption="none")
    assert "Did you mean 'restart'?" in refusal(stack.plan, resized, max_disruption="restrat")
    assert actions(stack.plan(resized, max_disruption="restart")) == {"web": "update"}


def test_a_protected_subnet_does_not_go_with_its_network(stack, protect):
    def subnet(network):
        return res("OS::Neutron::Subnet", network=network, cidr="10.9.0.0/24")

    stack.apply(hot({"net": res("OS::Neutron::Net"), "subnet": subnet({"get_resource": "net"})}))
    protect("subnet")

    assert "deleting net would take it along" in refusal(stack.plan, hot({"subnet": subnet(stack.ids()["net"])}))


def test_a_volume_that_gives_its_name_to_a_group_counts_against_the_limit(stack):
    stack.apply(hot({"data": volume()}))

    with pytest.raises(InputError, match="data: its replace causes data-loss"):
        stack.plan(hot({"data": group(1, volume())}), max_disruption="restart")
