"""What the console is told of a stack."""

import json

from tests.support import attr, dummy, group, hot, param, res, server

SECRET = "a-very-private-value"


def test_no_view_shows_a_secret(stacks, console):
    parameters = {"password": {"type": "string", "hidden": True}}
    child = hot(
        {"thing": {**dummy(value=param("given")), "metadata": {"key": param("given")}}},
        parameters={"given": {"type": "string"}},
    )
    resources = {"host": server(admin_pass=param("password")), "part": res("part.yaml", given=param("password"))}
    stack = stacks().create(
        hot(resources, parameters=parameters), {"part.yaml": child}, parameters={"password": SECRET}
    )
    console.ask("POST", f"stacks/{stack.id}/mark", {"path": "part"})

    seen = {path: console.ask("GET", f"stacks/{stack.id}/resource", path=path) for path in console.rows(stack)}
    others = [console.ask("GET", f"stacks/{stack.id}{path}") for path in ("/tree", "/news", "/timeline")]

    assert seen["host"]["properties"]["admin_pass"] == seen["part/thing"]["properties"]["value"] == "******"
    assert seen["host"]["properties"]["flavor"] == "m1.tiny"
    assert SECRET not in json.dumps([seen, others, console.plan(stack)])


def test_a_resource_shows_its_finding_with_the_drift(stacks, console, cloud):
    stack = stacks().create(hot({"host": server(name="wanted")}))
    cloud.update("server", stack.ids()["host"], name="found")
    console.ask("POST", f"stacks/{stack.id}/check/start")
    assert console.at_rest(stack)["findings"] == 1

    seen = console.ask("GET", f"stacks/{stack.id}/resource", path="host")

    assert seen["finding"]["drift"] == [{"property": "name", "wanted": "wanted", "found": "found", "mendable": True}]
    assert [event["verb"] for event in seen["events"]] == ["CHECK", "CHECK", "CREATE", "CREATE"]
    for path in ("", "nothing", "host/inside"):
        console.ask("GET", f"stacks/{stack.id}/resource", path=path, status=404)


def test_the_timeline_follows_the_chain_that_decided_an_operations_time(stacks, console):
    resources = {
        "quick": dummy(),
        "slow": dummy(wait_secs=5),
        "part": {**group(1, dummy(wait_secs=2)), "depends_on": ["quick", "slow"]},
        "last": dummy(value=attr("part", "resource.0.output"), wait_secs=1),
    }
    stack = stacks().create(hot(resources))
    stack.update(hot({**resources, "added": dummy()}))

    update = console.ask("GET", f"stacks/{stack.id}/timeline")
    create = console.ask("GET", f"stacks/{stack.id}/timeline", before=update["first_event"])

    assert (update["status"], [span["path"] for span in update["spans"]]) == ("UPDATE_COMPLETE", ["added"])
    assert {span["path"]: span["after"] for span in create["spans"] if span["after"]} == {
        "part": "slow",
        "last": "part",
    }
    assert [span["path"] for span in create["spans"] if span["critical"]] == ["slow", "part/0", "last"]
    assert console.ask("GET", f"stacks/{stack.id}/timeline", before=create["first_event"]) is None
