"""How the commands for safe changes are called, and what they print. What they do is held in tests/safety."""

import signal
import socket
from urllib.request import ProxyHandler, build_opener

import pytest

from tests.api.driver import eventually
from tests.support import group, port

pytestmark = pytest.mark.both_ways


def test_a_saved_plan_and_the_guards_refuse_with_status_2(stoker):
    stoker.template(resources={"nic": port()})
    assert "stoker apply s --plan p.json" in stoker("plan", "s", "-t", "t.yaml", "--out", "p.json").stderr
    assert "its whole input" in stoker("apply", "s", "--plan", "p.json", "-t", "t.yaml", "-y", status=2).stderr
    stoker("apply", "s", "--plan", "p.json", "-y")

    assert "p.json: the plan is stale" in stoker("apply", "s", "--plan", "p.json", "-y", status=2).stderr
    assert "causes restart" in stoker("heal", "s", "nic", "--max-disruption", "none", "-y", status=2).stderr
    assert stoker.json("protect", "s", "nic") == {"stack": "s", "path": "nic", "protected": True}
    assert "nic is protected" in stoker("destroy", "s", "-y", status=2).stderr
    assert "Protected: nic" in stoker("show", "s").stdout


def test_a_resource_is_released_adopted_moved_and_scaled(stoker):
    stoker.template(resources={"nic": port(name="ours")})
    stoker("apply", "s", "-t", "t.yaml", "-y")
    [released] = stoker.json("release", "s", "nic")["released"]
    stoker.template(resources={"nic": port(name="other")})

    assert "drifted" in stoker("adopt", "s", "nic", released["id"], "-t", "t.yaml").stdout
    assert 'wanted: "other"\n      found:  "ours"' in stoker("check", "s", status=3).stdout
    assert stoker.json("move", "s", "nic", "nics/0") == {"stack": "s", "old": "nic", "new": "nics/0"}
    stoker.template(resources={"nics": group(2, port())})
    stoker("apply", "s", "-t", "t.yaml", "-y")

    _, member = stoker.json("scale", "s", "nics", "1", "--remove", "1", "-y")["resources"]
    assert (member["path"], member["id"]) == ("nics/0", released["id"])
    assert "no orchestration service" in stoker("import", "t", "--from-heat", "t", status=2).stderr


def test_the_watcher_tells_and_counts_each_decision_and_stops_on_a_signal(stoker):
    stoker.template(resources={"nic": port()})
    stoker("apply", "s", "-t", "t.yaml", "-y")
    stoker("sandbox", "delete", "--stack", "s", "nic")
    paused = stoker.json("watch", "s", "--once", "--budget", "0", "--interval", "0.01", status=3)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    watcher = stoker.start("watch", "s", "--interval", "0.1", "--metrics", address)
    try:
        lines = [watcher.stdout.readline() for _ in range(2)]
        opener, healed = build_opener(ProxyHandler({})), 'stoker_watch_decisions_total{decision="healed",stack="s"} 1'
        eventually(lambda: healed in opener.open(f"http://{address}/metrics").read().decode())
    finally:
        watcher.send_signal(signal.SIGTERM)
    stoker.finish(watcher, 0)

    assert [it["decision"] for it in paused["decisions"]] == ["paused"]
    assert [line.split("  ")[1].split(":")[:2] for line in lines] == [["nic", " healing"], ["nic", " healed"]]


def test_the_watchers_settings_are_stored_shown_and_cleared(stoker):
    stoker.template(resources={"nic": port()})
    stoker("apply", "s", "-t", "t.yaml", "-y")
    assert "does not go with --detach" in stoker("watch", "s", "--detach", "--once", status=2).stderr

    assert "is watched every 30 s" in stoker("watch", "--all", "--detach", "--interval", "30", "--budget", "1").stdout
    assert "Watched: every 30 s, max disruption restart, budget 1, time-out 60 min" in stoker("show", "s").stdout
    assert stoker.json("show", "s")["watch"].items() >= {"interval": 30, "budget": 1, "timeout": 3600}.items()
    assert stoker.json("watch", "s", "--stop") == {"stacks": [{"stack": "s", "changed": True, "error": ""}]}
