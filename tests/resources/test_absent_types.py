"""Types that are retired, unknown, unsupported, or of a service that the cloud lacks."""

import pytest

from stoker import InputError, Stoker
from stoker.resources.unsupported import RETIRED
from stoker.sandbox import Sandbox
from tests.support import Stack, actions, attr, hot, outputs, param, port, res


def test_a_retired_type_takes_anything_makes_nothing_and_warns(stack, cloud):
    def template(value):
        resources = {name.replace(":", ""): res(name, anything=value) for name in RETIRED}
        return hot(resources, outputs=outputs(address=attr("OSNeutronPool", "vip", "address")))

    plan = stack.apply(template(1))

    assert all(any(f"{name} is retired" in it.message for it in plan.warnings) for name in RETIRED)
    assert stack.outputs() == {"address": None}
    assert actions(stack.plan(template(2))) == {}
    assert cloud.writes() == []


def test_the_null_of_a_retired_type_passes_validation_and_not_a_plan(stack):
    template = hot({"old": res("OS::Neutron::Pool"), "port": port(network=attr("old", "network"))})

    assert len(stack.stoker.validate(stack.source(template), offline=True)) == 1
    with pytest.raises(InputError, match="'network' is required"):
        stack.plan(template)


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("OS::Octavia::Pol", "unknown type 'OS::Octavia::Pol'. Did you mean 'OS::Octavia::Pool'?"),
        ("OS::Nuetron::Quota", "Did you mean 'OS::Neutron::Quota'?"),
        ("OS::Neutron::Firewall", "is not supported: OpenStack dropped the first firewall API"),
        ("OS::Neutron::NetworkGateway", "OS::Neutron::L2GatewayConnection took its place"),
        ("OS::Swift::Container", "'OS::Swift::Container' is not available: the cloud has no object-store service"),
        ("OS::Swift::Container", "The nearest that this cloud can make is 'OS::Zun::Container'"),
    ],
)
def test_a_type_that_cannot_be_made_is_refused_before_anything_is(tmp_path, name, said):
    sandbox = Sandbox(lacking={"object-store"})
    with Stoker(sandbox, tmp_path / "state.db") as stoker, pytest.raises(InputError) as refused:
        Stack(stoker, tmp_path).apply(hot({"nic": port(), "it": res(name)}))

    assert said in str(refused.value)
    assert "top.yaml:8: " in str(refused.value)
    assert [it for it in sandbox.objects() if not it.seeded] == []


def test_a_constraint_names_the_service_that_the_cloud_lacks(tmp_path):
    zone = {"type": "string", "default": "example.org.", "constraints": [{"custom_constraint": "designate.zone"}]}
    template = hot({"it": res("OS::Heat::Value", value=param("zone"))}, parameters={"zone": zone})

    with Stoker(Sandbox(lacking={"dns"}), tmp_path / "state.db") as stoker, pytest.raises(InputError) as refused:
        Stack(stoker, tmp_path).plan(template)

    assert "parameter zone: the cloud has no dns service (Designate)" in str(refused.value)
