"""Shares, and what they stand on."""

import pytest

from stoker import Disruption, InputError
from tests.conformance.test_manila import MANILA, SMALL
from tests.support import actions, change, hot, ref, res

pytestmark = pytest.mark.lab


def test_a_replacement_of_a_share_is_a_loss_of_data(stack):
    stack.apply(hot({"it": res(f"{MANILA}Share", **SMALL)}))

    plan = stack.plan(hot({"it": res(f"{MANILA}Share", **SMALL | {"size": 2})}))

    assert change(plan, "it").disruption is Disruption.DATA_LOSS


def test_a_share_is_never_replaced_so_that_its_network_can_move(stack):
    def template(**network):
        return hot(
            {
                "net": res(f"{MANILA}ShareNetwork", **network),
                "it": res(f"{MANILA}Share", **SMALL, share_type="with-servers", share_network=ref("net")),
            }
        )

    stack.apply(template(neutron_subnet="private-subnet"))

    assert actions(stack.apply(template(neutron_subnet="private-subnet", name="other"))) == {"net": "update"}
    with pytest.raises(InputError, match="net: it is in the way, with the share"):
        stack.apply(template(neutron_subnet="heat-subnet"))


def test_a_share_network_finds_the_network_of_a_new_subnet(stack):
    resources = {
        "net": res("OS::Neutron::Net"),
        "subnet": res("OS::Neutron::Subnet", network=ref("net"), cidr="10.78.0.0/24"),
        "it": res(f"{MANILA}ShareNetwork", neutron_subnet=ref("subnet")),
    }

    stack.apply(hot(resources))

    assert (stack.check(), actions(stack.plan(hot(resources)))) == ({}, {})


@pytest.mark.parametrize(
    ("kind", "properties", "said"),
    [
        ("ShareNetwork", {"nova_network": "private"}, "Nova no longer has networks"),
        ("ShareNetwork", {"neutron_network": "private"}, "needs 'neutron_subnet'"),
        ("ShareNetwork", {"neutron_network": "private", "neutron_subnet": "heat-subnet"}, "is not on the network"),
        ("Share", {**SMALL, "snapshot": "nightly"}, "no snapshot has the name or id 'nightly'"),
    ],
)
def test_what_cannot_work_is_refused_by_the_plan(stack, kind, properties, said):
    with pytest.raises(InputError, match=said):
        stack.plan(hot({"it": res(MANILA + kind, **properties)}))
