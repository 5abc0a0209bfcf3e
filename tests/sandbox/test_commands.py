"""Listing objects, and breaking them behind the caller's back."""

import pytest

from stoker.sandbox import Sandbox, SandboxError


def test_a_new_sandbox_holds_only_seeded_objects_with_fixed_ids(bench):
    assert bench.made(None) == []
    assert [each.id for each in Sandbox(seed=7).objects()] == [each.id for each in bench.sandbox.objects()]
    assert [each.name for each in bench.sandbox.objects("network")] == ["public", "private", "heat-net"]


def test_a_seed_repeats_the_ids_of_new_objects():
    def new_id(seed):
        return Sandbox(seed=seed).request("network", "POST", "/routers", body={"router": {}}).body["router"]["id"]

    assert new_id(1) == new_id(1) != new_id(2)
    assert new_id(None) != new_id(None)


def test_a_server_is_stopped_failed_and_deleted_at_once(bench):
    bench.running(networks=[{"uuid": bench.seeded["private"]}])
    bench.sandbox.stop("web")
    assert bench.statuses("server", after=0) == ["SHUTOFF"]
    bench.sandbox.fail("web")
    assert bench.made("server")[0].document["fault"]["code"] == 500
    assert bench.sandbox.delete("web").status == "ERROR"
    assert bench.made(None) == []


def test_a_failed_server_keeps_its_port_and_volume(bench):
    port, volume = bench.port().body["port"]["id"], bench.volume().body["volume"]["id"]
    server = bench.running(networks=[{"port": port}])
    bench.attach(server, volume)
    bench.now += 1
    bench.sandbox.fail("web")
    assert bench.ask("compute", "DELETE", f"{server}/os-interface/{port}").status == 409
    assert bench.ask("compute", "DELETE", f"{server}/os-volume_attachments/{volume}").status == 409
    assert bench.statuses("port") + bench.statuses("volume") == ["ACTIVE", "in-use"]


def test_a_port_can_be_deleted_from_under_its_server(bench):
    bench.running(networks=[{"port": bench.port(name="nic").body["port"]["id"]}])
    bench.sandbox.delete("nic")
    assert bench.made("server")[0].document["addresses"] == {}


def test_a_volume_stays_failed(bench):
    bench.volume()
    bench.sandbox.fail("disk")
    assert bench.statuses("volume") == ["error"]


@pytest.mark.parametrize(
    ("verb", "ref", "message"),
    [
        ("delete", "nothing", "no object with the id or name 'nothing'"),
        ("delete", "twin", "2 objects are named 'twin'"),
        ("delete", "private", "Cannot delete network private: .* still in use"),
        ("stop", "private", "Cannot stop network private: only a server"),
        ("fail", "cirros", "only a server or a volume"),
        ("stop", "web", "while it is in vm_state building"),
        ("objects", "servers", "no kind 'servers'"),
    ],
)
def test_what_cannot_be_done_is_explained(bench, verb, ref, message):
    bench.network("twin")
    bench.network("twin")
    bench.server()
    with pytest.raises(SandboxError, match=message):
        getattr(bench.sandbox, verb)(ref)
