"""Filters, order and pages, of stacks and of events."""

import pytest

from tests.support import dummy, group, hot


@pytest.fixture
def three(stacks):
    """Made in the order b, c, a. The last one failed."""
    return {
        "b": stacks("b").create(hot({"g": group(1, dummy())}), tags="red,big"),
        "c": stacks("c").create(hot({}), tags="red"),
        "a": stacks("a").create(hot({"x": dummy(fail=True)}), expect="CREATE_FAILED"),
    }


def names(http, query):
    return "".join(it["stack_name"] for it in http.get(f"/stacks?{query}").json()["stacks"])


def test_stacks_are_filtered_and_sorted(three, http):
    expected = {
        "": "acb",
        "sort_dir=asc": "bca",
        "sort_keys=stack_name": "abc",
        "sort_keys=stack_name&sort_dir=desc": "cba",
        "sort_keys=stack_status&sort_keys=stack_name": "bca",
        "sort_keys=created_at": "acb",
        "name=a&name=b": "ab",
        "stack_name=c": "c",
        f"id={three['b'].id}": "b",
        "status=FAILED": "a",
        "stack_status=CREATE_COMPLETE": "cb",
        "action=UPDATE": "",
        "tenant=other": "",
        "tags=red,big": "b",
        "tags_any=red,big": "cb",
        "not_tags=red,big": "ac",
        "not_tags_any=red,big": "a",
        "limit=0": "",
        "name=&tenant_id=ignored": "acb",
    }

    assert {query: names(http, query) for query in expected} == expected


def test_nested_hidden_and_deleted_stacks_are_listed_only_on_request(three, stacks, http):
    stacks("h").create(hot({}), tags="hidden")
    three["c"].delete()

    assert [names(http, query) for query in ("", "show_hidden=true", "show_deleted=True")] == ["ab", "hab", "acb"]
    (child,) = http.get(f"/stacks?show_nested=true&owner_id={three['b'].id}").json()["stacks"]
    assert (child["id"], child["parent"]) == (three["b"].ids()["g"], three["b"].id)


def test_the_next_page_follows_on_even_if_its_marker_was_deleted(three, http):
    first = http.get("/stacks?limit=2&with_count=true&sort_keys=stack_name").json()
    three["b"].delete()

    second = http.get(first["links"][0]["href"]).json()

    assert ([it["stack_name"] for it in first["stacks"]], first["count"]) == (["a", "b"], 3)
    assert ([it["stack_name"] for it in second["stacks"]], second["count"], "links" in second) == (["c"], 2, False)


@pytest.fixture
def events(stack, http):
    stack.create(hot({"a": dummy(), "g": group(1, dummy()) | {"depends_on": "a"}}))
    return lambda query="", of="": http.get(f"{stack.path}{of}/events?{query}").json()["events"]


def test_events_come_newest_first_unless_they_are_sorted(events, stack):
    oldest_first = events("sort_dir=asc")

    assert [(it["resource_name"], it["resource_status"], it["resource_status_reason"]) for it in oldest_first] == [
        (stack.name, "CREATE_IN_PROGRESS", "Stack CREATE started"),
        ("a", "CREATE_IN_PROGRESS", "state changed"),
        ("a", "CREATE_COMPLETE", "state changed"),
        ("g", "CREATE_IN_PROGRESS", "state changed"),
        ("g", "CREATE_COMPLETE", "state changed"),
        (stack.name, "CREATE_COMPLETE", "Stack CREATE completed successfully"),
    ]
    assert events() == oldest_first[::-1]
    assert events("sort_keys=event_time") == oldest_first
    assert [it["resource_name"] for it in events("sort_keys=resource_type")][::2] == ["g", stack.name, "a"]


@pytest.mark.parametrize("order", ["sort_dir=asc", "sort_dir=desc&nested_depth=1", "sort_keys=resource_type"])
def test_pages_of_events_add_up_to_the_whole_list(events, order):
    pages = events(f"{order}&limit=4")
    while page := events(f"{order}&limit=4&marker={pages[-1]['id']}"):
        pages += page

    assert pages == events(order) == events(f"{order}&marker=unknown")


def test_events_are_filtered_before_they_are_cut_to_a_page(events, stack, http):
    assert [it["resource_name"] for it in events("resource_status=IN_PROGRESS&limit=2")] == ["g", "a"]
    assert len(events("resource_type=OS::Heat::TestResource&resource_action=CREATE&resource_action=UPDATE")) == 2
    assert events(of=f"/resources/{stack.name}") == events(f"resource_name={stack.name}") != []
    assert http.get(f"{stack.path}/resources/a/events?resource_action=DELETE").status_code == 404


def test_nested_events_link_to_the_root_and_each_event_to_its_detail(events, stack, http):
    def links(event):
        return {link["rel"]: link["href"] for link in event["links"]}

    inner = events("nested_depth=1&resource_name=0")[0]

    assert links(inner)["root_stack"].endswith(stack.path)
    assert links(inner)["stack"].endswith(stack.ids()["g"])
    assert "root_stack" not in links(events()[0])
    detail = http.get(links(inner)["self"]).json()["event"]
    assert (detail["id"], detail["resource_type"]) == (inner["id"], "OS::Heat::TestResource")
    assert http.get(links(inner)["self"].replace("/resources/0/", "/resources/1/")).status_code == 404
