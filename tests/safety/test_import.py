"""`import`: from real Heat on the lab, and on the sandbox from a server that speaks Heat's API."""

import uuid
from contextlib import closing

import pytest

from stoker import InputError, Source
from tests.api import driver
from tests.api import test_access_keys as keys
from tests.heat import WithHeat, heat_client
from tests.resources import test_vpc
from tests.support import actions, attr, dummy, group, hot, moved, outputs, param, port, ref, res, server, volume

lab = pytest.mark.lab
HIDDEN = {"type": "string", "hidden": True}


@pytest.fixture
def sandbox(clock):
    with closing(WithHeat(now=clock.now)) as cloud:
        yield cloud


@pytest.fixture
def theirs(cloud_name, sandbox, clock, tmp_path, stack):
    """A stack of Heat's. An import only reads it."""
    with heat_client(cloud_name, sandbox, clock, tmp_path) as heat:
        yield (made := driver.Stack(heat, stack.name))
        assert sandbox.heat_writes == []
        if made.id and stack.stoker.stacks():
            stack.stoker.import_from_heat(stack.name, made.id, retire=True)
        elif made.id:
            made.delete()


def take(stack, **parameters):
    return stack.stoker.import_from_heat(stack.name, stack.name, Source(parameters=parameters))


@lab
def test_a_scaling_group_of_nested_units_is_imported_and_healed(stack, theirs, cloud):
    unit = hot(
        {
            "word": res("OS::Heat::RandomString"),
            "nic": port(name=param("OS::stack_name")),
            "host": server(networks=[{"port": ref("nic")}], metadata={"word": ref("word"), "pass": param("pass")}),
        },
        parameters={"pass": HIDDEN},
        outputs=outputs(word=attr("word", "value")),
    )
    member = res("My::Unit", **{"pass": param("pass")})
    units = res("OS::Heat::AutoScalingGroup", min_size=1, max_size=3, desired_capacity=2, resource=member)
    template = hot(
        {"units": units}, parameters={"pass": HIDDEN}, outputs=outputs(words=attr("units", "outputs", "word"))
    )
    environment = {"resource_registry": {"My::Unit": "unit.yaml"}}
    theirs.create(template, {"unit.yaml": unit}, environment=environment, parameters={"pass": "hush"})
    ids, events, writes = theirs.ids(), len(theirs.events()), cloud.writes()

    with pytest.raises(InputError, match="given for 'pass' contradicts the live stack"):
        take(stack, **{"pass": "hus"})
    assert take(stack) == ()

    assert (stack.ids().keys(), stack.show().id, stack.outputs()) == (ids.keys(), theirs.id, theirs.outputs())
    assert {path for path in moved(ids, stack.ids()) if not path.endswith("word")} == set()
    assert (len(theirs.events()), cloud.writes(), stack.check()) == (events, writes, {})
    assert actions(stack.plan()) == {}
    assert actions(stack.plan(template, {"unit.yaml": unit}, {"pass": "hush"}, environment)) == {}
    lost = next(path for path in ids if path.endswith("host"))
    cloud.delete("server", ids[lost])
    assert (actions(stack.heal()), stack.check()) == ({lost: "create"}, {})


@lab
def test_a_network_a_floating_ip_and_a_volume_are_imported_and_healed(stack, theirs, cloud):
    resources = {
        "net": res("OS::Neutron::Net"),
        "subnet": res("OS::Neutron::Subnet", network=ref("net"), cidr="10.77.0.0/24"),
        "router": res("OS::Neutron::Router", external_gateway_info={"network": "public"}),
        "link": res("OS::Neutron::RouterInterface", router=ref("router"), subnet=ref("subnet")),
        "sg": res("OS::Neutron::SecurityGroup", rules=[{"protocol": "icmp"}]),
        "nic": port(network=ref("net"), fixed_ips=[{"subnet": ref("subnet")}], security_groups=[ref("sg")]),
        "ip": {**res("OS::Neutron::FloatingIP", floating_network="public"), "depends_on": "link"},
        "bound": res("OS::Neutron::FloatingIPAssociation", floatingip_id=ref("ip"), port_id=ref("nic")),
        "init": res("OS::Heat::CloudConfig", cloud_config={"hostname": "web"}),
        "web": server(networks=[{"port": ref("nic")}], user_data=ref("init"), user_data_format="RAW"),
        "disk": volume(),
        "plug": res("OS::Cinder::VolumeAttachment", instance_uuid=ref("web"), volume_id=ref("disk")),
    }
    theirs.create(hot(resources, outputs=outputs(ip=attr("ip", "floating_ip_address"))))

    take(stack)

    assert (stack.ids(), stack.outputs()) == (theirs.ids(), theirs.outputs())
    assert (actions(stack.plan()), stack.check()) == ({}, {})
    cloud.delete("server", stack.ids()["web"])
    assert (actions(stack.heal()), stack.check()) == ({"web": "create", "plug": "create"}, {})


@lab
def test_a_vpc_is_imported_as_heat_has_wired_it(stack, theirs, cloud):
    theirs.create(hot(test_vpc.without("out")))  # Heat fails to attach a gateway to a VPC that has a route table.
    assert test_vpc.wiring(theirs, cloud) == test_vpc.WIRED | {"table": (["10.9.0.0/24"], False)}

    take(stack)

    assert (actions(stack.plan()), stack.check()) == ({}, {})
    assert actions(stack.apply(hot(test_vpc.without("link")))) == {"link": "delete", "out": "create"}
    assert test_vpc.wiring(stack, cloud) == {"default": (["10.9.0.0/24", "10.9.1.0/24"], False), "table": ([], True)}


@lab
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_access_key_of_heats_is_imported_with_its_policies(stack, theirs, cloud_name, state):
    if cloud_name == "sandbox":
        pytest.skip("only real Heat makes such keys")
    theirs.create(keys.keyed([ref("wide"), {"PolicyName": "a"}]))

    assert [it.message for it in take(stack)] == ["key is called at Heat's address"]

    with driver.Served(f"{cloud_name}-alt", state, None) as served:
        assert keys.readable(keys.agent_of(theirs, served.url)) == ["host", "db"]
    assert actions(stack.plan()) == {}


@lab
def test_it_says_what_still_points_at_heat(stack, theirs, cloud):
    resources = {
        "handle": res("OS::Heat::WaitConditionHandle"),
        "web": server(user_data=attr("handle", "curl_cli"), user_data_format="RAW"),
        "g": res("OS::Heat::AutoScalingGroup", min_size=1, max_size=2, resource=dummy()),
        "up": res(
            "OS::Heat::ScalingPolicy",
            auto_scaling_group_id=ref("g"),
            adjustment_type="change_in_capacity",
            scaling_adjustment=1,
        ),
        "few": group(2, res("OS::Heat::Value", value="%index%"), removal_policies=[{"resource_list": ["0"]}]),
    }
    theirs.create(hot(resources))

    warnings = take(stack)

    called = [it.message.split()[:2] for it in warnings if " called " in it.message]
    assert called == [["handle", "cannot"], ["up", "is"]]
    assert (stack.ids().keys(), actions(stack.plan())) == (theirs.ids().keys(), {})
    cloud.delete("server", stack.ids()["web"])
    assert actions(stack.heal()) == {"web": "create"}
    with pytest.raises(InputError, match="imported already"):
        stack.stoker.import_from_heat("again", theirs.id)


def test_what_cannot_be_imported_whole_stores_nothing(stack, stoker, theirs, cloud):
    theirs.create(hot({"a": port(), "b": port()})).act("suspend")
    with pytest.raises(InputError, match="is SUSPEND_COMPLETE"):
        take(stack)
    theirs.act("resume")

    with pytest.raises(InputError, match="not one that Heat hides"):
        take(stack, size=3)
    with pytest.raises(InputError, match="Heat has no root stack"):
        stoker.import_from_heat("s", str(uuid.uuid4()))
    assert stoker.stacks() == []


@lab
def test_a_deployments_outputs_come_along(stack, theirs):
    resources = {
        "web": server(user_data_format="SOFTWARE_CONFIG", software_config_transport="POLL_SERVER_HEAT"),
        "config": res("OS::Heat::SoftwareConfig", config="true", outputs=[{"name": "answer"}]),
        "job": res(
            "OS::Heat::SoftwareDeployment", server=ref("web"), config=ref("config"), signal_transport="HEAT_SIGNAL"
        ),
    }
    theirs.begin_create(hot(resources, outputs=outputs(answer=attr("job", "answer"))))
    web = driver.eventually(lambda: theirs.ids().get("web"))
    # The job shows its id before it is handed out, and an answer that early is dropped.
    driver.eventually(lambda: theirs.heat.software_deployments.metadata(server_id=web))
    theirs.signal("job", {"answer": "42", "deploy_status_code": 0})
    theirs.wait("CREATE_COMPLETE")

    warnings = take(stack)

    assert (stack.outputs(), actions(stack.plan())) == ({"answer": "42"}, {})
    assert [it.message.split()[0] for it in warnings] == ["web"]
