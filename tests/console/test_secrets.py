"""A secret is planted by every way in, and every view of the API and of the console is searched for it."""

import json

import pytest

from tests.api.conftest import http  # noqa: F401
from tests.api.driver import Stack, eventually
from tests.planted import ENVIRONMENT, FILES, PARAMETERS, SECRET, TOP

TEXTS = {**{name: json.dumps(it) for name, it in FILES.items()}, "e.yaml": ENVIRONMENT}
FIELDS = {"environment_files": ["e.yaml"], "parameters": PARAMETERS}
BODY = {"template": TOP, "files": TEXTS, **FIELDS}


def views_of(stack, http):  # noqa: F811
    """By path. Outputs and attributes reveal secrets on purpose, and the root's template is its author's text."""
    views = ["?resolve_outputs=false", "/environment", "/files", "/events", "/resources"]
    replies = {}
    holders = [path for path, it in stack.resources().items() if any(link["rel"] == "nested" for link in it.links)]
    for each in (stack, *map(stack.nested, holders)):
        paths = [each.path + view for view in views + ["/template"] * (each is not stack)]
        events = {it.resource_name: it.id for it in each.events()}
        paths += [f"{each.path}/resources/{name}/events/{event}" for name, event in events.items()]
        replies |= {path: http.get(path) for path in paths}
    replies["preview"] = http.patch(f"{stack.path}/preview?show_nested=true", json={})
    return replies


def leaks(replies):
    assert [name for name, reply in replies.items() if not reply.ok] == []
    return [name for name, reply in replies.items() if SECRET in reply.text]


def test_neither_a_validation_nor_a_preview_shows_a_secret(http):  # noqa: F811
    replies = {
        "validate": http.post("/validate?show_nested=true", json=BODY),
        "preview": http.post("/stacks/preview", json={"stack_name": "new", **BODY}),
    }

    assert leaks(replies) == []
    assert all("visible" in reply.text for reply in replies.values())


@pytest.mark.parametrize("updated", [None, "group", "chains/0", "groups/0"])
def test_no_view_of_a_stack_shows_a_secret(stacks, http, console, updated):  # noqa: F811
    stack = stacks().create(TOP, TEXTS, **FIELDS)
    if updated:  # That writes the outline of a holder which is itself left as it is.
        stack.nested(updated).update()
    stack.mark("chain")

    replies = views_of(stack, http)
    replies["removal"] = http.put(
        f"{stack.path}/preview?show_nested=true",
        json={"template": {**TOP, "resources": {}, "parameters": {}, "outputs": {}}},
    )
    shown = {path: console.ask("GET", f"stacks/{stack.id}/resource", path=path) for path in console.rows(stack)}
    shown |= {path: console.ask("GET", f"stacks/{stack.id}{path}") for path in ("/tree", "/news", "/timeline")}
    shown["plan"] = console.plan(stack)

    assert leaks(replies) == []
    assert [name for name, it in shown.items() if SECRET in json.dumps(it)] == []
    member = http.get(f"{stack.nested('group').path}/template").json()["resources"]["0"]
    assert member["properties"] == {"word": "******", "note": "visible"}
    assert stack.nested("group/1").outputs()["word"] == f"{SECRET}-group-1"


def test_a_snapshot_masks_an_environment_file_and_an_export_does_not(stacks, http, heat):  # noqa: F811
    stack = stacks().create(TOP, TEXTS, **FIELDS)
    taken = heat.stacks.snapshot(stack.address)["id"]
    eventually(lambda: stack.status() == "SNAPSHOT_COMPLETE")

    snapshot = http.get(f"{stack.path}/snapshots/{taken}").json()["snapshot"]["data"]

    assert SECRET not in json.dumps({**snapshot, "template": None})
    assert http.get(f"{stack.path}/export").json()["files"] == TEXTS


def test_all_that_each_stack_shows_can_be_sent_back_and_changes_nothing(stacks, heat, cloud):
    stack = stacks().create(TOP, TEXTS, **FIELDS)
    ids, writes = stack.ids(), cloud.writes()
    holders = [path for path, it in stack.resources().items() if any(link["rel"] == "nested" for link in it.links)]

    def values():
        leaves = {path: it for path, it in stack.resources().items() if it.resource_type == "OS::Heat::TestResource"}
        stack_of = {
            path: next(it["href"] for it in leaf.links if it["rel"] == "stack") for path, leaf in leaves.items()
        }
        return {
            path: heat.resources.get(
                Stack(heat, *stack_of[path].split("/")[-2:]).address, leaf.resource_name
            ).attributes
            for path, leaf in leaves.items()
        }

    before = values()
    for each in (stack, *map(stack.nested, holders)):
        for _ in range(2):  # The second time, a nested stack has an input of its own.
            shown = {name: getattr(heat.stacks, name)(each.address) for name in ("template", "files", "environment")}
            each.update(**shown)

    assert (stack.ids(), cloud.writes(), values()) == (ids, writes, before)
    assert f"{SECRET}-deep" in json.dumps(before)
