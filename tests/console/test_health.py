"""The console never shows a stack, or a holder, as better than it is."""

import re

import pytest
from playwright.sync_api import expect

from tests.console.test_browser import row
from tests.support import dummy, group, hot, res


def check(console, stack):
    console.ask("POST", f"stacks/{stack.id}/check/start")
    assert console.at_rest(stack)["status"].startswith("CHECK")


@pytest.mark.parametrize("verb", ["create", "update"])
def test_a_check_leaves_an_unfinished_operation_red(verb, served, stacks, console, browsing):
    stack, failing = stacks(), hot({"thing": dummy(value="new", fail=True)})
    if verb == "update":
        stack.create(hot({"thing": dummy()}))
    getattr(stack, verb)(failing, expect=f"{verb.upper()}_FAILED")
    check(console, stack)

    with browsing(f"{served.url}/console/") as page:
        expect(page.locator(".stacks .pill.bad")).to_contain_text(f"{verb} unfinished")
        page.get_by_role("link", name=stack.name).click()
        expect(page.locator(".title .pill.bad")).to_contain_text(f"{verb} unfinished")

    stack.update(hot({"thing": dummy()}))
    check(console, stack)
    assert console.at_rest(stack)["unfinished"] == ""


def test_a_check_leaves_a_failed_heal_unfinished(stacks, console):
    hook = {"resource_registry": {"resources": {"thing": {"hooks": "pre-update"}}}}
    stack = stacks().create(hot({"thing": dummy()}), environment=hook)
    stack.mark("thing")
    console.heal(stack)
    stack.act("cancel_without_rollback", "UPDATE_FAILED")

    check(console, stack)

    assert console.at_rest(stack)["unfinished"] == "heal"


def test_a_failed_leaf_keeps_the_page_red_though_the_input_is_as_it_was(served, stacks, console, browsing):
    stack = stacks().create(hot({"part": group(1, dummy())}))
    part = stack.nested("part")
    part.update(hot({"0": dummy(value="new", fail=True)}), expect="UPDATE_FAILED")
    check(console, stack)

    with browsing(f"{served.url}/console/#/{stack.id}") as page:
        expect(page.locator(".title .pill.bad")).to_contain_text("1 failed resource")


def test_a_mark_colours_its_holders_in_the_console_alone(served, stacks, console, browsing):
    stack = stacks().create(hot({"g": group(30, res("kid.yaml"))}), {"kid.yaml": hot({"inner": dummy()})})
    stack.mark("g/25/inner")

    with browsing(f"{served.url}/console/#/{stack.id}/graph") as page:
        expect(page.locator(".node.warn")).to_contain_text(["g/25"])
        page.locator(".node.warn button").first.click()
        expect(page.get_by_role("complementary")).to_contain_text("g/25/inner: marked by a test")
        expect(page.get_by_label("What is wrong").get_by_role("link")).to_have_text(["g/25/inner"])
        page.get_by_role("link", name="tree").click()
        expect(row(page, "g/25")).to_have_class(re.compile("warn"))

    assert console.rows(stack)["g"]["status"] == "CHECK_FAILED"
    assert [path for path, status in stack.statuses().items() if status == "CHECK_FAILED"] == ["g/25/inner"]
    stack.mark("g/25/inner", unhealthy=False)
    assert console.rows(stack)["g"]["status"] == "CREATE_COMPLETE"


def test_the_list_and_the_page_say_what_each_counts(served, stacks, browsing):
    resources = {"first": dummy(fail=True), "second": {**dummy(), "depends_on": "first"}}
    stack = stacks().create(hot(resources), expect="CREATE_FAILED")

    with browsing(f"{served.url}/console/") as page:
        expect(page.get_by_role("listitem")).to_contain_text("1 resource so far")
        page.get_by_role("link", name=stack.name).click()
        expect(page.locator(".tools")).to_contain_text("2 resources, 1 not begun")
