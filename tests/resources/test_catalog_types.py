"""Flavors, volume types and the like, with the servers and volumes that use them."""

import pytest

from stoker import InputError, OperationFailed
from stoker.sandbox import ALT_PROJECT, DEFAULT_PROJECT
from tests.conformance import test_cinder_types, test_glance_types, test_nova_types
from tests.conformance.case import named
from tests.support import actions, attr, change, dummy, hot, ref, res, server, volume

pytestmark = pytest.mark.admin

NOWHERE = [{"allocate_network": "none"}]


def flavor(**properties):
    return res("OS::Nova::Flavor", **{"vcpus": 1, "ram": 64, "disk": 1, **properties})


def volume_type(**properties):
    return res("OS::Cinder::VolumeType", **{"name": named("type"), **properties})


def attachment(host, disk="disk", **properties):
    return res("OS::Cinder::VolumeAttachment", instance_uuid=ref(host), volume_id=ref(disk), **properties)


@pytest.mark.lab
def test_servers_share_a_volume_of_a_new_type_and_follow_their_flavor(stack, cloud):
    def template(ram, name):
        hosts = {it: server(flavor=named("size"), networks=NOWHERE) for it in "ab"}
        joins = {f"on_{it}": attachment(it) for it in hosts}
        kind = volume_type(name=named(name), metadata={"multiattach": "<is> True"})
        size = flavor(name=named("size"), ram=ram)
        return hot({**hosts, **joins, "disk": volume(volume_type=ref("kind")), "kind": kind, "size": size})

    stack.apply(template(64, "old"))
    assert len(cloud.get("volume", stack.ids()["disk"])["attachments"]) == 2

    plan = stack.apply(template(128, "new"))

    assert actions(plan) == {"size": "replace", "a": "update", "b": "update", "kind": "update"}
    assert cloud.get("server", stack.ids()["a"])["flavor"]["ram"] == 128
    assert stack.check() == {}


@pytest.mark.parametrize("way", ["name", "id", "late name"])
def test_what_the_tree_makes_is_found_though_its_collection_was_listed_before(stack, cloud, way):
    name = attr("word", "value") if way == "late name" else "own"
    later = {"depends_on": ["size", "kind"]} if way == "late name" else {}
    resources = {
        "word": res("OS::Heat::RandomString"),
        "size": flavor(**{"flavorid" if way == "id" else "name": name}, swap=8),
        "kind": volume_type(name=name),
        "plain": server(),
        "blank": volume(volume_type="__DEFAULT__"),
        "host": server(flavor=name, block_device_mapping_v2=[{"swap_size": 8}]) | later,
        "disk": volume(volume_type=name) | later,
    }

    stack.apply(hot(resources))

    ids = stack.ids()
    assert cloud.get("server", ids["host"])["flavor"]["swap"] == 8
    assert cloud.get("volume", ids["disk"])["volume_type"] != "__DEFAULT__"
    assert actions(stack.apply()) == {}


def test_volumes_wait_for_their_types_encryption_and_go_before_it(stack, cloud):
    root = {"image": "cirros", "volume_size": 1, "volume_type": ref("kind"), "delete_on_termination": True}
    secured = res("OS::Cinder::EncryptedVolumeType", volume_type=ref("kind"), provider="luks", cipher="aes-xts-plain64")
    resources = {
        "disk": volume(volume_type=ref("kind")),
        "host": server(image=None, block_device_mapping_v2=[root]),
        "kind": volume_type(),
        "slow": dummy(wait_secs=5),
        "secured": secured | {"depends_on": "slow"},
    }

    stack.apply(hot(resources))

    assert [each["encrypted"] for each in cloud.list("volume")] == [True, True]


def test_a_server_waits_for_its_zone_and_keeps_its_hints(stack, cloud):
    def template(**hosts):
        zone = res("OS::Nova::HostAggregate", name="rack", availability_zone="east", **hosts)
        return hot({"host": server(availability_zone="east", scheduler_hints={"reservation": "r-1"}), "zone": zone})

    with pytest.raises(InputError, match=r"no compute host has the name 'compute3'.*compute-3"):
        stack.plan(template(hosts=["compute3"]))
    stack.apply(template(hosts=["compute-3"]))

    shown = cloud.request("compute", "GET", f"/servers/{stack.ids()['host']}", version="2.100")[1]["server"]
    assert (shown["OS-EXT-AZ:availability_zone"], shown["OS-EXT-SRV-ATTR:host"]) == ("east", "compute-3")
    assert shown["scheduler_hints"] == {"reservation": ["r-1"]}


def test_an_aggregate_keeps_the_metadata_of_others_and_loses_its_own(stack, cloud):
    stack.apply(hot({"it": res("OS::Nova::HostAggregate", name="rack", metadata={"ours": 1})}))
    path = f"/os-aggregates/{stack.ids()['it']}"
    cloud.request("compute", "POST", f"{path}/action", {"set_metadata": {"metadata": {"theirs": "2"}}})
    assert stack.check() == {}

    stack.apply(hot({"it": res("OS::Nova::HostAggregate", name="rack")}))

    assert cloud.request("compute", "GET", path)[1]["aggregate"]["metadata"] == {"theirs": "2"}


def test_a_private_flavor_is_for_its_own_project_unless_it_names_others(stack, sandbox, cloud):
    for tenants, holder in (([], DEFAULT_PROJECT), ([ALT_PROJECT], ALT_PROJECT)):
        stack.apply(hot({"it": flavor(is_public=False, tenants=tenants)}))
        path = f"/flavors/{stack.ids()['it']}"

        assert [
            it["tenant_id"] for it in cloud.request("compute", "GET", f"{path}/os-flavor-access")[1]["flavor_access"]
        ] == [holder]
        assert sandbox.request("compute", "GET", path, project=ALT_PROJECT).status == (200 if tenants else 404)


def test_a_name_that_is_taken_fails_and_leaves_its_owner_alone(stack, cloud):
    with pytest.raises(OperationFailed, match="already exists"):
        stack.apply(hot({"size": flavor(name="m1.tiny"), "kind": volume_type(name="__DEFAULT__")}))
    stack.destroy()

    assert cloud.get("flavor", "1")["name"] == "m1.tiny"


def test_a_quota_binds_and_one_that_was_refused_resets_nothing(stack, cloud):
    def limit():
        return cloud.request("block-storage", "GET", f"/os-quota-sets/{DEFAULT_PROJECT}")[1]["quota_set"]["volumes"]

    def quota(volumes):
        return {"quota": res("OS::Cinder::Quota", project=DEFAULT_PROJECT, volumes=volumes)}

    disk = {"disk": volume()}
    stack.apply(hot(disk))
    cloud.request("block-storage", "PUT", f"/os-quota-sets/{DEFAULT_PROJECT}", {"quota_set": {"volumes": 7}})
    with pytest.raises(OperationFailed, match="in use"):
        stack.apply(hot(disk | quota(0)))
    stack.apply(hot(disk))
    assert limit() == 7

    stack.apply(hot(disk | quota(1)))
    with pytest.raises(InputError, match="1 of 1 are in use"):
        stack.apply(hot(disk | quota(1) | {"second": volume()}))
    stack.destroy()
    assert limit() == -1


def test_a_volume_takes_over_the_device_of_the_one_before(stack, cloud):
    parts = {"host": server(), "old": volume(), "new": volume()}
    stack.apply(hot(parts | {"join": attachment("host", "old", mountpoint="/dev/vdb")}))

    plan = stack.apply(hot(parts | {"join": attachment("host", "new", mountpoint="/dev/vdb")}))

    assert "it hands over its device to the new copy" in change(plan, "join").reasons
    assert [cloud.get("volume", stack.ids()[it])["status"] for it in ("old", "new")] == ["available", "in-use"]


def test_faults_between_properties_are_all_reported(stack):
    image = {"location": "https://images.invalid/a", "disk_format": "raw", "container_format": "ami", "members": ["a"]}
    resources = {
        "kind": volume_type(projects=[ALT_PROJECT]),
        "quota": res("OS::Nova::Quota", project=ALT_PROJECT),
        "image": res("OS::Glance::WebImage", **image),
    }

    with pytest.raises(InputError) as refusal:
        stack.plan(hot(resources))

    for words in ("cannot have 'projects'", "at least one limit", "the disk format ami", "only a shared image"):
        assert words in str(refusal.value)


def test_a_plan_takes_an_unknown_for_any_property_or_any_part_of_one(stack):
    cases = [*test_nova_types.TestNova.cases, *test_cinder_types.TestCinder.cases, *test_glance_types.TestGlance.cases]
    late, resources = attr("late", "value"), {"late": res("OS::Heat::RandomString")}
    for number, case in enumerate(it for it in cases if it.kind.admin or it.kind.service == "image"):
        given = case.template()["resources"]["it"]["properties"]
        resources |= case.needs
        for name in given:
            shape = case.kind.properties[name].shape
            parts = {"list": [[late]], "map": [{"key": late}]}.get(shape, [])
            for depth, vague in enumerate([late, *parts]):
                resources[f"r{number}_{name}_{depth}"] = res(case.type, **{**given, name: vague})

    assert actions(stack.plan(hot(resources))) == dict.fromkeys(resources, "create")
