"""Neither the keyboard nor an address leads to a dead end."""

import pytest
from playwright.sync_api import expect

from tests.console.test_browser import row
from tests.support import dummy, group, hot


@pytest.mark.parametrize("key", ["ArrowDown", "Enter"])
def test_a_search_leads_to_its_first_match_and_escape_leads_back(key, served, stacks, browsing):
    stack = stacks().create(hot({"all": group(3, dummy())}))

    with browsing(f"{served.url}/console/") as page:
        expect(page.get_by_role("link", name=stack.name)).to_be_visible()
        page.get_by_label("Filter by name").press(key)
        page.keyboard.press("Enter")
        expect(row(page, "all/2")).to_be_visible()
        page.keyboard.type("/all/2")
        page.keyboard.press(key)
        page.keyboard.press("Enter")
        expect(page.get_by_role("complementary").get_by_role("heading").first).to_have_text("all/2")

        page.keyboard.press("/")
        page.keyboard.press("Escape")
        expect(page.get_by_label("Find a resource")).to_have_value("")
        expect(page.get_by_role("complementary")).to_be_visible()
        page.keyboard.press("Escape")
        expect(page.get_by_role("complementary")).to_be_hidden()
        expect(page.get_by_role("tree")).to_be_focused()


def test_a_button_keeps_the_focus_while_an_operation_disables_it(served, stacks, heat, browsing):
    hook = {"resource_registry": {"resources": {"thing": {"hooks": "pre-update"}}}}
    stack = stacks().create(hot({"thing": dummy()}), environment=hook)
    stack.mark("thing")

    with browsing(f"{served.url}/console/#/{stack.id}") as page:
        check, heal = (page.get_by_role("button", name=name) for name in ("Check", "Heal"))
        heal.press("Enter")
        page.get_by_role("button", name="Apply this plan").press("Enter")
        expect(row(page, "thing")).to_contain_text("pre-update")
        expect(heal).to_be_disabled()
        expect(heal).to_be_focused()
        page.keyboard.press("Enter")
        expect(page.get_by_role("dialog")).to_have_count(0)
        page.keyboard.press("Shift+Tab")
        expect(check).to_be_focused()

        heat.resources.signal(stack.id, "thing", {"unset_hook": "pre-update"})
        expect(check).to_be_enabled()
        page.keyboard.press("Enter")
        expect(page.locator(".title")).to_contain_text("checked")
        expect(check).to_be_focused()


def test_a_stack_that_does_not_exist_says_so_and_leads_to_the_list(served, browsing):
    with browsing(f"{served.url}/console/#/nope") as page:
        expect(page.get_by_role("main")).to_contain_text("no stack at this address")
        page.get_by_role("link", name="See its stacks").click()
        expect(page.get_by_role("heading")).to_have_text("Stacks")


def test_the_timeline_goes_back_no_further_than_the_first_operation(served, stacks, browsing):
    stack = stacks().create(hot({"thing": dummy()})).update(hot({"thing": dummy(value="new")}))

    with browsing(f"{served.url}/console/#/{stack.id}/timeline") as page:
        page.get_by_role("button", name="Earlier").click()
        expect(page.locator(".operation")).to_contain_text("created")
        expect(page.get_by_role("button", name="Earlier")).to_be_disabled()
        expect(page.get_by_role("button", name="Later")).to_be_enabled()


def test_an_error_is_not_carried_to_another_view(served, stacks, browsing):
    stack = stacks().create(hot({"thing": dummy()}))

    with browsing(f"{served.url}/console/#/{stack.id}") as page:
        page.route(lambda url: "/check" in url, lambda route: route.abort())
        page.get_by_role("button", name="Check").click()
        expect(page.get_by_role("alert")).to_be_visible()
        page.get_by_role("link", name="graph").click()
        expect(page.get_by_role("alert")).to_be_hidden()
