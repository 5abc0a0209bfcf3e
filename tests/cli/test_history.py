"""Review, apply, regret and go back, by the command."""

import shlex

import pytest

from tests.api.driver import eventually
from tests.support import dummy, server

pytestmark = pytest.mark.both_ways


def test_an_update_is_traced_and_taken_back(stoker):
    stoker.template(resources={"web": server(user_data="one"), "note": dummy()})
    first = stoker.json("apply", "s", "-t", "t.yaml", "--yes", "--message", "go live\x1b[2J")["resources"]
    stoker.template(resources={"app": server(user_data="two"), "note": dummy(value="x")})
    (stoker.folder / "moves.yaml").write_bytes(b"\xef\xbb\xbfmoves:\r\n  - {from: web, to: app}\r\n")
    change = "-t", "t.yaml", "--moves", "moves.yaml", "--keep-old", "7d", "--skip", "note"

    assert "`web` to `app`" in stoker("plan", "s", *change, "--markdown", "-", "--out", "plan.json").stdout
    stoker("apply", "s", "--plan", "plan.json", "--yes")

    shown = stoker.json("show", "s")
    assert ([it["path"] for it in shown["kept"]], shown["owed"]) == (["app"], ["note"])
    assert "Owed: note" in stoker("show", "s").stdout
    assert "go live\\x1b[2J" in stoker("history", "s").stdout
    operations = stoker.json("history", "s")["operations"]
    assert [(it["revision"], it["moves"]) for it in operations] == [(1, []), (2, [{"from": "web", "to": "app"}])]
    assert '+    "user_data": "two"' in stoker("diff", "s", "1", "2").stdout
    _, *words = shlex.split(stoker.json("input", "s", "--revision", "2", "--out", "second")["apply"])
    assert stoker.json(*words, "--yes", "--check")["owed"] == []

    back = stoker.json("apply", "s", "--revision", "1", "--yes")
    assert [(it["path"], it["id"]) for it in back["resources"]] == [(it["path"], it["id"]) for it in first]
    assert "last checked at" in stoker("plan", "s").stdout
    assert stoker.json("check", "--all") == {"stacks": [{"name": "s", "error": None, "findings": []}]}
    assert stoker.json("watch", "--all", "--once")["healthy"]
    assert "either a STACK or --all" in stoker("check", status=2).stderr
    assert "such as 30d" in stoker("plan", "s", "--keep-old", "7", status=2).stderr


@pytest.mark.parametrize(("flags", "status"), [([], "UPDATE_FAILED"), (["--rollback"], "ROLLBACK_COMPLETE")])
def test_cancel_stops_another_command(stoker, flags, status):
    stoker.template(resources={"a": dummy(value="one")})
    stoker("apply", "s", "-t", "t.yaml", "--yes")
    assert "no operation is running" in stoker("cancel", "s", status=2).stderr
    slow = dummy(action_wait_secs={"create": 600}) | {"depends_on": "a"}
    stoker.template(resources={"a": dummy(value="two"), "slow": slow})
    running = stoker.start("apply", "s", "-t", "t.yaml", "--yes")
    eventually(lambda: "slow" in stoker("show", "s").stdout)
    assert stoker.json("history", "s")["operations"][-1]["status"] == "UPDATE_IN_PROGRESS"

    assert stoker.json("cancel", "s", *flags)["status"] == status

    assert "cancelled by" in stoker.finish(running, 1).stderr
    assert ("slow" in stoker("show", "s").stdout) is not bool(flags)
    assert [it["verb"] for it in stoker.json("history", "s")["operations"]] == ["CREATE", "UPDATE", "CANCEL"]
