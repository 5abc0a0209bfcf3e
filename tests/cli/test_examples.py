from pathlib import Path

import pytest

pytestmark = pytest.mark.both_ways

EXAMPLES = Path(__file__).parents[2] / "examples"
CLUSTER = ("apply", "s", "-t", str(EXAMPLES / "cluster/cluster.yaml"), "--yes")


@pytest.mark.parametrize("example", ["server.yaml", "database.yaml", "cluster/cluster.yaml"])
@pytest.mark.both_ways(False)
def test_an_example_needs_no_parameters_and_leaves_nothing_behind(stoker, example):
    document = stoker.json("apply", "s", "-t", str(EXAMPLES / example), "--yes")
    assert document["warnings"] == []
    assert all(document["outputs"].values())
    stoker("plan", "s", "--exit-code")
    stoker("destroy", "s", "--yes")
    assert [each for each in stoker.json("sandbox", "list")["objects"] if not each["seeded"]] == []


def test_what_the_sandbox_breaks_is_found_by_a_check_and_is_healed(stoker):
    stoker(*CLUSTER)
    no_cloud = {"STOKER_CLOUD": ""}
    stoker("sandbox", "delete", "node-0", env=no_cloud)
    stoker("sandbox", "fail", "--stack", "s", "nodes/1/server", env=no_cloud)
    stoker("sandbox", "stop", "node-2", env=no_cloud)
    assert [line.split()[:2] for line in stoker("check", "s", status=3).stdout.splitlines()] == [
        ["nodes/0/server:", "missing"],
        ["nodes/1/server:", "broken"],
        ["nodes/2/server:", "drifted"],
        ["status:"],
        ["wanted:", '"ACTIVE"'],
        ["found:", '"SHUTOFF"'],
    ]
    changes = stoker.json("heal", "s", "--yes")["changes"]
    assert [change["action"] for change in changes if change["action"] != "keep"] == ["create", "replace", "update"]
    assert stoker("check", "s").stdout == ""


def test_a_plan_gives_the_disruption_the_order_and_the_root_cause(stoker):
    stoker(*CLUSTER)
    text = stoker("plan", "s", "--parameter", "greeting=Hi", "--delete-first", "nodes/1").stdout
    assert "nodes/0/server  (OS::Nova::Server)  [data-loss]\n" in text
    assert "nodes/1/server  (OS::Nova::Server)  [data-loss]  [delete first]\n" in text
    assert "<- parameter greeting" in text
    assert text.endswith("Worst disruption: data-loss.\n")


@pytest.mark.parametrize("words", [("list", "nonsense"), ("delete", "nonsense"), ("stop", "--stack", "nonsense", "x")])
@pytest.mark.both_ways(False)
def test_the_sandbox_refuses_what_it_does_not_have(stoker, words):
    assert "nonsense" in stoker("sandbox", *words, status=2).stderr
