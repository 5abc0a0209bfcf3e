"""Each service's refusal reaches the user in its own words, and is not sent again."""

import pytest

from stoker import OperationFailed
from tests.conformance.case import named
from tests.support import hot, param, ref, res

pytestmark = pytest.mark.lab

ZONE = res("OS::Designate::Zone", name=named("a.example.org."), email="a@example.org")
BALANCER = res("OS::Octavia::LoadBalancer", vip_subnet="private-subnet")
REFUSED = {
    "Aodh": ({"it": res("OS::Aodh::EventAlarm", alarm_actions=["log://"])}, "log:"),
    "Designate": (
        {"zone": ZONE, "it": res("OS::Designate::RecordSet", zone=ref("zone"), name="t", type="TXT", records=["a b"])},
        "'a b'|quote",
    ),
    "Octavia": (
        {
            "lb": BALANCER,
            "it": res("OS::Octavia::Pool", loadbalancer=ref("lb"), protocol="TCP", lb_algorithm="SOURCE_IP_PORT"),
        },
        "SOURCE_IP_PORT",
    ),
    "Swift": (
        {"it": res("OS::Swift::Container", name=param("OS::stack_name"), **{"X-Container-Write": ".r:*"})},
        "(?i)not allowed",
    ),
}


@pytest.mark.parametrize("service", REFUSED)
def test_a_refusal_has_its_text(stack, sandbox, service):
    resources, text = REFUSED[service]

    with pytest.raises(OperationFailed, match=text):
        stack.apply(hot(resources))

    assert len([call for call in sandbox.calls if call.status >= 400 and call.status != 404]) <= 1
