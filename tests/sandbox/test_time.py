"""States in transition end by the clock that the sandbox was given."""

import pytest


@pytest.mark.parametrize("bench", [{"duration": 5, "durations": {"BUILD": 60}}], indirect=True)
def test_each_state_lasts_its_duration(bench):
    bench.server()
    bench.volume()
    assert [bench.statuses("volume", after) for after in (4, 1)] == [["creating"], ["available"]]
    assert [bench.statuses("server", after) for after in (54, 1)] == [["BUILD"], ["ACTIVE"]]


@pytest.mark.parametrize(
    ("action", "given", "during", "after"),
    [
        ("resize", {"flavorRef": "2"}, "RESIZE", "VERIFY_RESIZE"),
        ("reboot", {"type": "HARD"}, "HARD_REBOOT", "ACTIVE"),
        ("os-stop", None, "ACTIVE", "SHUTOFF"),
        ("suspend", None, "ACTIVE", "SUSPENDED"),
        ("rescue", None, "ACTIVE", "RESCUE"),
    ],
)
def test_a_server_does_one_task_at_a_time(bench, action, given, during, after):
    server = bench.running()
    assert bench.act(server, action, given).status == 202
    assert "task_state" in bench.act(server, "pause").body["conflictingRequest"]["message"]
    assert bench.statuses("server", after=0) + bench.statuses("server") == [during, after]


def test_a_volume_passes_through_every_state(bench):
    volume, server = bench.volume().body["volume"]["id"], bench.running()
    steps = [
        lambda: bench.attach(server, volume),
        lambda: bench.ask("compute", "DELETE", f"{server}/os-volume_attachments/{volume}"),
        lambda: bench.ask("block-storage", "DELETE", f"/volumes/{volume}"),
    ]
    seen = []
    for step in steps:
        step()
        seen += bench.statuses("volume", after=0) + bench.statuses("volume")
    assert seen == ["attaching", "in-use", "detaching", "available", "deleting"]


def test_a_server_deleted_while_it_builds_leaves_nothing(bench):
    server = bench.server(networks=[{"uuid": bench.seeded["private"]}]).body["server"]["id"]
    assert bench.ask("compute", "DELETE", f"/servers/{server}").status == 204
    assert bench.statuses(None) == []


def test_of_two_servers_that_were_promised_one_port_the_second_fails(bench):
    networks = [{"port": bench.port().body["port"]["id"]}]
    assert [bench.server(networks=networks).status for _ in range(2)] == [202, 202]
    assert bench.statuses("server") == ["ACTIVE", "ERROR"]


@pytest.mark.parametrize("bench", [{"soft_delete": True}], indirect=True)
def test_a_soft_deleted_server_is_unlisted_and_keeps_its_port_until_it_is_forced(bench):
    server = bench.running(networks=[{"uuid": bench.seeded["private"]}])
    bench.ask("compute", "DELETE", server)
    assert bench.statuses("server") + bench.statuses("port") == ["SOFT_DELETED", "ACTIVE"]
    assert bench.ask("compute", "GET", "/servers").body == {"servers": []}
    bench.act(server, "forceDelete")
    assert bench.statuses(None) == []
