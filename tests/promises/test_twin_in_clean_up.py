"""A twin that appears during the clean-up is deleted, and so is what it was in the way of."""

import pytest

from stoker.sandbox import Fault
from tests.support import hot, port, ref, res


@pytest.mark.parametrize("delay", range(2, 14))
def test_a_late_port_does_not_keep_its_network_from_being_deleted(stack, sandbox, delay):
    before = {it.id for it in sandbox.objects()}
    sandbox.inject(Fault(method="POST", path="/ports", lands_after=delay))
    stack.apply(hot({"net": res("OS::Neutron::Net"), "nic": port(network=ref("net"))}))

    stack.destroy()

    assert {it.id for it in sandbox.objects()} == before
