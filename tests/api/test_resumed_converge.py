"""An update with `converge` stores no finding, so its next try must see for itself what is missing."""

from stoker.sandbox import Fault
from tests.support import hot, moved, ref, res


def test_the_next_try_makes_a_retained_subnet_again_that_is_missing(stack, cloud, sandbox):
    subnet = {**res("OS::Neutron::Subnet", network=ref("net"), cidr="10.50.0.0/24"), "deletion_policy": "Retain"}
    before = stack.create(hot({"net": res("OS::Neutron::Net"), "subnet": subnet})).ids()
    cloud.delete("subnet", before["subnet"])
    sandbox.inject(Fault(service="network", method="POST", path="/subnets", status=504, lose_reply=True))
    sandbox.inject(Fault(service="network", method="GET", path="/subnets", status=403, times=None))
    stack.update(converge=True, expect="UPDATE_FAILED")
    sandbox.clear_faults()

    assert moved(before, stack.update(converge=True).ids()) == {"subnet"}
