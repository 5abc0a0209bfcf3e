"""Key pairs and server groups, which have no room for a token."""

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization

from stoker import OperationFailed
from stoker.sandbox import Fault
from tests.support import actions, attr, change, group, hot, moved, outputs, ref, res, server

lab = pytest.mark.lab

PUBLIC_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIJv1Bz4pltodYXq3kYREXMObNDTY3XB9SjD8/oaHwmJf"
HALVES = outputs(public=attr("key", "public_key"), private=attr("key", "private_key"))


def key(name, **properties):
    return hot({"key": res("OS::Nova::KeyPair", name=name, **properties)}, outputs=HALVES)


@lab
@pytest.mark.parametrize("kind", ["ssh", "x509"])
def test_a_generated_private_key_fits_the_public_key_even_if_the_reply_is_lost(stack, cloud, sandbox, kind):
    sandbox.inject(Fault(method="POST", path="/os-keypairs", lose_reply=True))

    stack.apply(key(stack.name, save_private_key=True, type=kind))

    told, held = stack.outputs(), cloud.get("keypair", stack.name)["public_key"].encode()
    public = (
        serialization.load_ssh_public_key(held) if kind == "ssh" else x509.load_pem_x509_certificate(held).public_key()
    )
    assert serialization.load_pem_private_key(told["private"].encode(), None).public_key() == public
    assert told["public"].encode() == held
    assert "private" in stack.show().secret_outputs


@lab
def test_a_new_key_under_the_same_name_leaves_its_servers_alone(stack, cloud):
    def template(**properties):
        given = key(stack.name, **properties)
        given["resources"]["host"] = server(key_name=ref("key"))
        return given

    stack.apply(template())
    assert stack.outputs()["private"] == ""

    plan = stack.apply(template(public_key=PUBLIC_KEY))

    assert (actions(plan), change(plan, "key").order) == ({"key": "replace"}, "delete first")
    assert cloud.get("keypair", stack.name)["public_key"] == stack.outputs()["public"] == PUBLIC_KEY


@lab
def test_a_key_pair_of_the_same_name_is_neither_adopted_nor_deleted(stack, cloud):
    cloud.create("keypair", name=stack.name, public_key=PUBLIC_KEY)

    with pytest.raises(OperationFailed, match="already exists"):
        stack.apply(key(stack.name, public_key=PUBLIC_KEY))
    stack.destroy()

    assert cloud.get("keypair", stack.name)
    cloud.delete("keypair", stack.name)


@pytest.mark.parametrize(("type_", "kind"), [("KeyPair", "keypair"), ("ServerGroup", "server_group")])
def test_a_deleted_one_is_missing_and_is_made_again(stack, cloud, type_, kind):
    stack.apply(hot({"it": res(f"OS::Nova::{type_}", name="it")}))
    cloud.delete(kind, stack.ids()["it"])
    assert stack.check() == {"it": "missing"}

    stack.heal()

    assert cloud.get(kind, stack.ids()["it"])


@lab
def test_a_group_is_told_from_its_namesakes_after_a_lost_reply(stack, cloud, sandbox):
    body = {"server_group": {"name": stack.name, "policies": ["anti-affinity"]}}
    theirs = cloud.request("compute", "POST", "/os-server-groups", body)[1]["server_group"]["id"]
    sandbox.inject(Fault(method="POST", path="/os-server-groups", lose_reply=True, times=2))
    placement = res("OS::Nova::ServerGroup", name=stack.name, rules={"max_server_per_host": 2})

    stack.apply(hot({"a": placement, "b": placement}))

    namesakes = {each["id"] for each in cloud.list("server_group") if each["name"] == stack.name}
    assert namesakes - {theirs} == set(stack.ids().values())
    assert len(namesakes) == 3
    cloud.delete("server_group", theirs)


@lab
def test_a_marked_member_of_a_group_that_fills_every_host_is_healed(stack):
    members = group(3, server(scheduler_hints={"group": ref("apart")}, networks=[{"allocate_network": "none"}]))
    stack.apply(hot({"apart": res("OS::Nova::ServerGroup"), "nodes": members}))
    before = stack.ids()
    assert stack.check() == {}

    plan = stack.heal("nodes/1")

    assert change(plan, "nodes/1").order == "delete first if no host is free"
    assert moved(before, stack.ids()) == {"nodes/1"}
