"""Old servers and volumes are kept for a time, and going back takes them back."""

import pytest

from stoker import InputError, OperationFailed
from stoker.sandbox import Fault
from tests.support import actions, attr, change, dummy, group, hot, moved, param, port, ref, res, server, volume

DAY = 86400
MEMBER = hot(
    {
        "nic": port(),
        "root": volume(image="cirros"),
        "host": server(
            image=None,
            networks=[{"port": ref("nic")}],
            block_device_mapping_v2=[{"volume_id": ref("root"), "boot_index": 0}],
        ),
    }
)


def host(text, **properties):
    """Another text replaces it."""
    return server(user_data=text, user_data_format="RAW", **properties)


def kept(stack):
    return {it.path: it.id for it in stack.show().kept}


@pytest.mark.lab
def test_a_group_on_boot_volumes_goes_back_to_the_same_ids(stack, stoker, cloud):
    def member(image):
        resources = MEMBER["resources"] | {"root": volume(image=image)}
        return {"member.yaml": MEMBER | {"resources": resources}}

    template = hot({"pool": group(2, res("member.yaml"))})
    stack.apply(template, member("cirros"))
    before = stack.ids()
    replaced = {f"pool/{number}/{name}" for number in "01" for name in ("root", "host")}

    plan = stack.apply(template, member("heat_cirros_image"), keep_old=DAY)

    assert moved(before, later := stack.ids()) == replaced
    assert kept(stack) == {path: before[path] for path in replaced}
    assert change(plan, "pool/0/root").disruption == "data-loss"
    assert "kept until" in change(plan, "pool/0/root").reasons[-1]
    assert cloud.get("server", before["pool/0/host"])["status"] == "SHUTOFF"
    assert not stack.apply().changed
    assert stack.check() == {}

    assert actions(stack.apply(revision=1)) == dict.fromkeys(replaced, "replace")

    assert (stack.ids(), kept(stack), stack.check()) == (before, {}, {})
    assert cloud.get("port", before["pool/0/nic"])["device_id"] == before["pool/0/host"]
    assert cloud.get("volume", later["pool/0/root"]) is None
    assert not stack.plan().changed


@pytest.mark.parametrize("kind", ["ResourceGroup", "AutoScalingGroup"])
def test_a_dropped_member_comes_back_with_its_port_address_and_password(stack, cloud, kind):
    def template(size):
        unit = res("unit.yaml")
        scaling = res(f"OS::Heat::{kind}", resource=unit, min_size=size, max_size=size)
        return hot({"pool": group(size, unit) if kind == "ResourceGroup" else scaling})

    unit = {
        "word": res("OS::Heat::RandomString"),
        "nic": port(),
        "public": res("OS::Neutron::FloatingIP", floating_network="public", port_id=ref("nic")),
        "host": host(attr("word", "value"), networks=[{"port": ref("nic")}]),
        "data": volume(),
        "link": res("OS::Cinder::VolumeAttachment", instance_uuid=ref("host"), volume_id=ref("data")),
    }
    stack.apply(template(2), {"unit.yaml": hot(unit)})
    before = stack.ids()

    stack.apply(template(1), keep_old=DAY)

    assert {path.rpartition("/")[2] for path in kept(stack)} == {"nic", "public", "host", "data"}
    assert len(stack.ids()) == 8
    [data] = [it for path, it in kept(stack).items() if path.endswith("data")]
    assert cloud.get("volume", data)["status"] == "available"

    stack.apply(revision=1)

    assert {path.rpartition("/")[2] for path in moved(before, stack.ids())} <= {"link"}
    assert (kept(stack), stack.check(), stack.show().status) == ({}, {}, "UPDATE_COMPLETE")


def test_the_guards_judge_the_plan_that_keeps_and_not_the_one_after_its_date(stack, cloud, clock):
    stack.apply(hot({"data": volume(), "a": dummy()}))
    data = stack.ids()["data"]
    with pytest.raises(InputError, match="max-disruption"):
        stack.plan(hot({"a": dummy()}), keep_old=DAY, max_disruption="restart")
    stack.apply(hot({"a": dummy()}), keep_old=DAY)

    assert actions(stack.apply(hot({"a": dummy(), "data": volume(size=2)}))) == {"data": "create"}
    assert kept(stack) == {"data": data}
    clock.skip(DAY + 60)
    plan = stack.apply(max_disruption="none")

    assert "kept copies of data" in str(plan.warnings[0])
    assert (cloud.get("volume", data), kept(stack), stack.check()) == (None, {}, {})


def test_the_watcher_deletes_what_has_had_its_time_unless_it_is_protected(stack, stoker, cloud, clock):
    stack.apply(hot({"one": host("a"), "two": host("a")}))
    stack.apply(hot({"one": host("b"), "two": host("b")}), keep_old=DAY)
    stoker.protect(stack.name, "two")
    rounds = stoker.watch(stack.name, interval=1)

    assert next(rounds)
    assert list(kept(stack)) == ["one", "two"]
    clock.skip(DAY + 60)
    assert next(rounds)

    assert list(kept(stack)) == ["two"]
    last = stoker.history(stack.name)[-1]
    assert (last.verb, last.changes) == ("EXPIRE", {"one": "delete"})
    stoker.protect(stack.name, "two", clear=True)


def test_what_a_kept_server_uses_is_kept_when_a_later_apply_drops_it(stack, cloud, clock):
    network = {
        "net": res("OS::Neutron::Net"),
        "subnet": res("OS::Neutron::Subnet", network=ref("net"), cidr="10.9.0.0/24"),
    }
    stack.apply(hot({**network, "host": host("a", networks=[{"network": ref("net")}])}))
    before = stack.ids()
    stack.apply(hot(network), keep_old=DAY)

    stack.apply(hot({}))
    assert kept(stack) == before
    stack.apply(revision=1)
    assert stack.ids() == before

    stack.apply(hot({}), keep_old=DAY)
    clock.skip(DAY + 60)
    stack.apply()
    assert cloud.leftovers() == []


def test_a_kept_copy_that_is_in_the_way_is_given_up_only_by_name(stack):
    address = "fa:16:3e:00:00:77"
    stack.apply(hot({"nic": port(mac_address=address), "host": host("a", networks=[{"port": ref("nic")}])}))
    stack.apply(hot({}), keep_old=DAY)
    wanted = hot({"other": port(mac_address=address)})

    with pytest.raises(InputError, match=r"is kept until .* --delete-first nic"):
        stack.apply(wanted)
    plan = stack.apply(wanted, delete_first=["nic", "host"])

    assert (change(plan, "host").disruption, kept(stack)) == ("data-loss", {})


def test_a_plan_names_what_it_cannot_keep(stack):
    def template(text, image):
        booted = host(text, image=None, block_device_mapping_v2=[{"volume_id": ref("root"), "boot_index": 0}])
        return hot({"rebuilt": server(image=image), "root": volume(image="cirros"), "booted": booted})

    stack.apply(template("a", "cirros"))

    said = "\n".join(map(str, stack.plan(template("b", "heat_cirros_image"), keep_old=DAY).warnings))

    assert "cannot keep rebuilt: its data is overwritten" in said
    assert "cannot keep booted: it must be deleted first" in said


def test_quotas_count_what_is_kept(stack, sandbox):
    rolling = {"update_policy": {"rolling_update": {"max_batch_size": 1}}}
    stack.apply(hot({"pool": group(3, host("a")) | rolling}))
    sandbox.set_quota("server", 4)
    wanted = hot({"pool": group(3, host("b")) | rolling})

    assert stack.plan(wanted).refusals == ()
    assert "quota of instances" in str(stack.plan(wanted, keep_old=DAY).refusals[0])


def test_an_apply_that_goes_on_keeps_too_and_a_failed_way_back_puts_aside_again(stack, cloud, sandbox):
    def template(text):
        readers = {"gate": dummy(fail=param("fail"), value=ref("host")), "data": volume(name=ref("host"))}
        return hot({"host": host(text), **readers}, parameters={"fail": {"type": "boolean", "default": False}})

    stack.apply(template("a"))
    first = stack.ids()["host"]
    with pytest.raises(OperationFailed):
        stack.apply(template("b"), parameters={"fail": True}, keep_old=DAY)
    stack.apply(parameters={"fail": False})
    second = stack.ids()["host"]
    assert kept(stack) == {"host": first}

    sandbox.inject(Fault(service="block-storage", method="PUT", status=400))
    with pytest.raises(OperationFailed) as failed:
        stack.apply(revision=1, rollback=True)

    assert failed.value.rolled_back
    assert (stack.ids()["host"], kept(stack)) == (second, {"host": first})
    assert cloud.get("server", first)["status"] == "SHUTOFF"


@pytest.mark.parametrize("was_partial", [False, True])
def test_going_back_with_another_parameter_takes_back_too(stack, was_partial):
    def template(**more):
        return hot({"note": dummy(value=param("text")), **more}, parameters={"text": {"type": "string"}})

    stack.apply(template(data=volume(), other=dummy()), parameters={"text": "a"}, skip=["other"] * was_partial)
    data = stack.ids()["data"]
    stack.apply(template(), parameters={"text": "a"}, keep_old=DAY)

    assert "not taken back" in str(stack.plan(template(data=volume()), parameters={"text": "b"}).warnings[0])
    stack.apply(revision=1, parameters={"text": "b"})

    assert stack.ids()["data"] == data


def test_delete_first_in_a_replacement_gives_up_no_kept_copy(stack):
    stack.apply(hot({"host": host("a")}))
    first = stack.ids()
    stack.apply(hot({"host": host("b")}), keep_old=DAY)

    stack.apply(hot({"host": host("c")}), delete_first=["host"])

    assert kept(stack) == first


def test_a_kept_copy_can_be_protected_or_released(stack, stoker, cloud, clock):
    stack.apply(hot({"one": volume(), "two": volume()}))
    ids = stack.ids()
    stack.apply(hot({}), keep_old=DAY)

    stoker.protect(stack.name, "one")
    assert stoker.release(stack.name, ids["two"]) == {"two": ids["two"]}
    clock.skip(DAY + 60)
    stack.apply()

    assert kept(stack) == {"one": ids["one"]}
    cloud.delete("volume", ids["two"])
    stoker.protect(stack.name, "one", clear=True)
    stack.apply()
    assert stoker.history(stack.name)[-1].changes == {"one": "delete"}


def test_a_revision_takes_back_what_a_blank_twin_has_replaced(stack):
    stack.apply(hot({"data": volume()}))
    before = stack.ids()
    stack.apply(hot({}), keep_old=DAY)
    stack.apply(hot({"data": volume(), "more": dummy()}))

    assert change(stack.apply(revision=1), "data").disruption == "data-loss"
    assert stack.ids() == before


def test_a_written_revision_takes_back_too(stack, stoker, tmp_path):
    template = hot({"host": host(param("text"))}, parameters={"text": {"type": "string"}})
    stack.apply(template, parameters={"text": "a"})
    before = stack.ids()
    stack.apply(parameters={"text": "b"}, keep_old=DAY)

    stoker.apply(stoker.plan(stack.name, stoker.write_input(stack.name, tmp_path / "out", revision=1)))

    assert stack.ids() == before


def test_going_back_can_skip_a_volume_that_has_grown(stack):
    stack.apply(hot({"host": host("a"), "data": volume(size=1)}))
    before = stack.ids()
    stack.apply(hot({"host": host("b"), "data": volume(size=2)}), keep_old=DAY)

    stack.apply(revision=1, skip=["data"])

    assert (stack.ids(), stack.show().owed) == (before, ("data",))
