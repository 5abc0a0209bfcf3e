"""A rehearsal foretells an apply, and changes nothing."""

import pytest

from stoker import InputError, OperationFailed, Source, Stoker
from stoker.sandbox import ALT_PROJECT
from tests.support import Stack, actions, attr, group, hot, param, port, ref, res, server, volume

SIZED = {"flavor": {"type": "string", "default": "m1.tiny"}, "script": {"type": "string", "default": "a"}}
HOST = server(flavor=param("flavor"), user_data=param("script"), user_data_format="RAW")
SITE = {
    "net": res("OS::Neutron::Net"),
    "subnet": res("OS::Neutron::Subnet", network=ref("net"), cidr="10.9.0.0/24"),
    "router": res("OS::Neutron::Router", external_gateway_info={"network": "public"}),
    "uplink": res("OS::Neutron::RouterInterface", router=ref("router"), subnet=ref("subnet")),
    "ssh": res("OS::Neutron::SecurityGroup", rules=[{"protocol": "tcp", "port_range_min": 22, "port_range_max": 22}]),
    "nic": port(network=ref("net"), security_groups=[ref("ssh")]),
    "host": {**HOST, "properties": {**HOST["properties"], "networks": [{"port": ref("nic")}]}},
    "address": res("OS::Neutron::FloatingIP", floating_network="public", port_id=ref("nic")),
    "disk": volume(),
    "attachment": res("OS::Cinder::VolumeAttachment", instance_uuid=ref("host"), volume_id=ref("disk")),
}


def rehearse(stack, template=None, parameters=None, **options):
    return stack.stoker.rehearse(stack.name, stack.source(template, None, parameters), **options)


def fleet(**more):
    return hot({"hosts": group(3, HOST) | more}, parameters=SIZED)


def test_a_first_create_is_rehearsed_and_nothing_is_made(stack, stoker, cloud):
    found = rehearse(stack, hot(SITE, parameters=SIZED))

    assert found.completes
    assert {it.name: it.peak - it.before for it in found.quotas}.items() >= {"instances": 1, "volumes": 1}.items()
    assert (stoker.stacks(), cloud.writes()) == ([], [])


@pytest.mark.lab
def test_a_replacement_and_the_removal_of_everything_are_rehearsed(stack):
    stack.apply(hot(SITE, parameters=SIZED))
    ids, history = stack.ids(), stack.stoker.history(stack.name)

    replacing, emptying = rehearse(stack, parameters={"script": "b"}), rehearse(stack, hot({}))

    assert (replacing.failures, replacing.interrupted, replacing.fewest_in_service) == ((), ("host",), 0)
    assert emptying.failures == ()
    assert (stack.ids(), stack.stoker.history(stack.name), stack.check()) == (ids, history, {})


def test_a_real_cloud_is_only_read_and_its_copy_shows_no_drift(remote, keystone):
    remote.apply(hot(SITE, parameters=SIZED))
    keystone.service_calls.clear()

    found = [rehearse(remote, parameters=it, faults=True) for it in ({"script": "b"}, {"flavor": "m1.small"})]
    healing = remote.stoker.rehearse(remote.name, heal=True)

    assert [it.failures for it in (*found, rehearse(remote, hot({})))] == [(), (), ()]
    assert healing.plan.findings == ()
    assert {call.split()[0] for _, call in keystone.service_calls} == {"GET"}


def test_an_address_that_a_stranger_holds_is_foretold(remote, keystone):
    remote.apply(hot({"nic": port()}))
    private = next(it.id for it in keystone.sandbox.objects("network") if it.name == "private")
    theirs = {"network_id": private, "fixed_ips": [{"ip_address": "10.0.0.7"}]}
    keystone.sandbox.request("network", "POST", "/ports", body={"port": theirs})
    wanted = hot({"nic": port(), "fixed": port(fixed_ips=[{"ip_address": "10.0.0.7"}])})

    found = rehearse(remote, wanted)

    assert [it.path for it in found.failures] == ["fixed"]
    with pytest.raises((InputError, OperationFailed)) as error:
        remote.apply(wanted)
    assert found.failures[0].message in str(error.value)


def test_a_refusal_names_the_step_that_a_stranger_is_in_the_way_of(stack, cloud):
    stack.apply(hot({"a, b": res("OS::Neutron::Net"), "nic": port()}))
    theirs = cloud.create("port", network_id=stack.ids()["a, b"])

    found = rehearse(stack, hot({}))
    cloud.delete("port", theirs["id"])

    assert [it.path for it in found.failures] == ["a, b"]


def test_a_clone_has_what_the_cloud_offers_and_never_takes_a_used_sandbox(remote, keystone, state):
    keystone.sandbox.set_quota("server", 1)
    keystone.sandbox.request("network", "POST", "/networks", body={"network": {"name": "theirs"}}, project=ALT_PROJECT)
    own = {name: SITE[name] for name in ("net", "subnet", "router", "uplink", "ssh", "nic", "host", "address")}

    assert remote.stoker.clone()["flavor"] == 4

    with Stoker("sandbox", state) as stoker:
        assert [it.name for it in stoker.sandbox.objects("network")] == ["public"]
        (tried := Stack(stoker, remote.folder)).apply(hot(own, parameters=SIZED))
        second = server(networks=[{"network": ref("net")}])
        assert "instances" in str(tried.plan(hot({**own, "second": second}, parameters=SIZED)).refusals)
    with pytest.raises(InputError, match="a clone would delete"):
        remote.stoker.clone()


def test_a_clone_that_fails_leaves_no_file(remote, keystone, tmp_path):
    keystone.users.clear()

    with pytest.raises(InputError, match="cannot log in"):
        remote.stoker.clone(tmp_path / "copy.db")

    assert not (tmp_path / "copy.db").exists()


@pytest.mark.lab
def test_a_template_may_name_its_own_project(stack):
    own = {"type": "string", "constraints": [{"custom_constraint": "keystone.project"}]}
    files = {"inner.yaml": hot({"nic": port()}, parameters={"project": own})}
    template = hot({"inner": res("inner.yaml", project=param("OS::project_id"))})

    assert stack.stoker.rehearse(stack.name, stack.source(template, files)).completes


def test_a_tight_quota_means_that_it_does_not_complete(stack, sandbox):
    stack.apply(fleet())
    sandbox.set_quota("server", 3)

    found = rehearse(stack, parameters={"script": "b"})

    assert "instances" in found.failures[0].message
    assert rehearse(stack, parameters={"script": "b"}, delete_first=["hosts"]).completes


def test_the_ports_that_neutron_makes_for_itself_pass_a_full_quota(stack, sandbox):
    sandbox.set_quota("port", 0)

    found = rehearse(stack, hot({name: SITE[name] for name in ("net", "subnet", "router", "uplink")}))

    assert found.failures == ()
    assert [it.peak - it.before for it in found.quotas if it.name == "port"] == [1]


@pytest.mark.parametrize(("batch", "fewest"), [(1, 2), (3, 0)])
def test_it_gives_the_order_of_the_interruptions_and_the_fewest_in_service(stack, batch, fewest):
    stack.apply(fleet(update_policy={"rolling_update": {"max_batch_size": batch, "pause_time": 600}}))

    found = rehearse(stack, parameters={"flavor": "m1.small"})

    assert (sorted(found.interrupted), found.servers) == (["hosts/0", "hosts/1", "hosts/2"], 3)
    assert found.fewest_in_service == fewest
    assert {it.name: (it.before, it.peak) for it in found.quotas} == {"ram": (1536, 6144)}


def test_faults_say_what_a_rollback_would_not_bring_back(stack):
    stack.apply(fleet())

    safe = rehearse(stack, parameters={"script": "b"}, faults=True)
    risky = rehearse(stack, parameters={"script": "b"}, faults=True, delete_first=["hosts"])

    assert [(it.recovers, it.lost, it.left, len(it.alike)) for it in safe.faults] == [(True, (), (), 2)]
    assert safe.point_of_no_return is None
    assert risky.point_of_no_return in risky.faults[0].lost


def test_unlike_members_are_each_failed(stack):
    chain = res("OS::Heat::ResourceChain", resources=["OS::Neutron::Net", "OS::Neutron::Router"])

    assert [it.path for it in rehearse(stack, hot({"chain": chain}), faults=True).faults] == ["chain/0", "chain/1"]


def test_a_long_roll_needs_the_time_out_that_its_apply_would(stack):
    stack.apply(fleet(update_policy={"rolling_update": {"max_batch_size": 1, "pause_time": 2000}}))
    resized = {"flavor": "m1.small"}

    assert [rehearse(stack, parameters=resized, timeout=it).completes for it in (3600, 7200)] == [False, True]


def test_moves_and_a_part_of_an_update_are_rehearsed(stack, tmp_path):
    stack.apply(hot({"old": volume(), "nic": port()}))
    (moves := tmp_path / "moves.yaml").write_text("moves: [{from: old, to: new}]")

    found = rehearse(stack, hot({"new": volume(size=2), "nic": port(name="b")}), moves=moves, skip=["nic"], faults=True)

    assert (found.completes, actions(found.plan), found.plan.owed) == (True, {"new": "update"}, ("nic",))


def test_a_heal_is_rehearsed_without_recording_its_findings(stack, sandbox):
    stack.apply(fleet())
    sandbox.delete(stack.ids()["hosts/1"])

    found = stack.stoker.rehearse(stack.name, heal=True, faults=True)

    assert (found.completes, actions(found.plan)["hosts/1"], found.servers) == (True, "create", 2)
    assert [(it.path, it.recovers) for it in found.faults] == [("hosts/1", True)]
    assert actions(stack.plan()) == {}
    with pytest.raises(InputError, match="stored input"):
        stack.stoker.rehearse(stack.name, Source(parameters={"script": "b"}), heal=True)


@pytest.mark.parametrize("kind", ["OS::Heat::WaitCondition", "OS::Heat::SwiftSignal"])
def test_guests_are_played_only_on_the_sandbox(stack, remote, kind):
    resources = {"handle": res(f"{kind}Handle"), "wait": res(kind, handle=ref("handle"), timeout=600, count=2)}
    template = hot(resources, outputs={"data": {"value": attr("wait", "data")}})

    assert rehearse(stack, template).completes
    with pytest.raises(InputError, match="only on the sandbox"):
        remote.stoker.apply(remote.plan(hot({})), play_guests=True)
    stack.stoker.apply(stack.plan(template), play_guests={"wait": {"data": "up"}})

    assert stack.outputs() == {"data": '{"1": "up", "2": "up"}'}
