"""The console and the reports in a real Chromium."""

import json
import re
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect

from tests.console.test_sessions import create
from tests.keystone import PASSWORD, USERS
from tests.support import dummy, group, hot, moved, port, ref, res, server

UNIT = {"unit.yaml": hot({"nic": port(), "host": server(networks=[{"port": ref("nic")}])})}
MARKUP = "<img src=x onerror=alert(1)> `a` ``b`` **c** [d](e) @f &amp; <!--"
PLANTED = "img[src=x], a[href=e], strong:text-is('c')"


def row(page, path):
    return page.locator(f"[data-path={json.dumps(path)}]")


def test_a_user_signs_in_sees_the_own_project_and_signs_out(guarded, keystone, browsing):
    create(guarded, keystone, "member", "ours"), create(guarded, keystone, "stranger", "theirs")

    with browsing(f"{guarded.url}/console") as page:
        for label, text in {"User": "member", "Password": "wrong", "Project": USERS["member"].project}.items():
            page.get_by_label(label).fill(text)
        page.keyboard.press("Enter")
        expect(page.locator("form").get_by_role("alert")).to_contain_text("Keystone did not accept")
        page.get_by_label("Password").fill(PASSWORD)
        page.keyboard.press("Enter")

        expect(page.get_by_role("listitem")).to_have_text([re.compile("ours.*healthy")])
        assert page.evaluate("document.cookie") == ""
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("heading")).to_have_text("Sign in")
        page.reload()
        expect(page.get_by_role("heading")).to_have_text("Sign in")


def test_an_operation_is_followed_live_and_its_failed_leaf_comes_first(served, stacks, heat, browsing):
    resources = {"gate": dummy(), "part": {**group(2, dummy(fail=True)), "depends_on": "slow"}}
    resources |= {"slow": {**res("OS::Heat::WaitCondition", handle=ref("handle"), timeout=3000), "depends_on": "gate"}}
    hook = {"resource_registry": {"resources": {"gate": {"hooks": "pre-create"}}}}
    stack = stacks().begin_create(hot({**resources, "handle": res("OS::Heat::WaitConditionHandle")}), environment=hook)

    with browsing(f"{served.url}/console/#/{stack.id}") as page:
        expect(row(page, "gate")).to_contain_text("pre-create")
        heat.resources.signal(stack.id, "gate", {"unset_hook": "pre-create"})
        expect(row(page, "gate")).to_contain_text("created")
        expect(row(page, "slow")).to_contain_text(re.compile("creating.*waiting for"))
        expect(page.get_by_role("progressbar")).to_be_visible()
        heat.resources.signal(stack.id, "handle", {"status": "SUCCESS"})

        expect(page.get_by_label("What is wrong").get_by_role("listitem").first).to_have_text(
            re.compile(r"part/0 Test Resource failed")
        )
        expect(page.get_by_role("status").first).to_contain_text("create failed")
        page.get_by_role("link", name="timeline").click()
        expect(row(page, "slow")).to_contain_text(re.compile("after gate · waiting for"))


def test_a_broken_server_is_checked_and_healed_by_keyboard(served, stacks, sandbox, browsing):
    stack = stacks().create(hot({"units": group(2, res("unit.yaml"))}), UNIT)
    before = stack.ids()
    sandbox.fail(before["units/1/host"])

    with browsing(f"{served.url}/console/") as page:
        page.get_by_role("link", name=stack.name).press("Enter")
        page.get_by_role("button", name="Check").press("Enter")
        expect(page.get_by_label("What is wrong")).to_contain_text("units/1/host broken: server is in ERROR")
        for key in ("End", "ArrowLeft", "ArrowRight", "ArrowDown", "Enter"):
            page.get_by_role("tree").press(key)
        expect(page.get_by_role("complementary")).to_contain_text(re.compile("units/1/host.*broken.*m1.tiny"))

        page.get_by_role("button", name="Heal").press("Enter")
        expect(page.get_by_role("dialog")).to_contain_text(
            re.compile(r"1 to replace.*data-loss.*units/1/host", re.DOTALL)
        )
        assert stack.ids() == before
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")

        expect(page.get_by_role("status").first).to_contain_text("healthy")
    assert moved(before, stack.ids()) == {"units/1/host"}


def test_a_large_stack_has_few_elements_and_fits_a_phone(served, stacks, browsing):
    stack = stacks().create(hot({"all": group(1500, dummy())}))

    with browsing(f"{served.url}/console/#/{stack.id}", viewport={"width": 360, "height": 740}) as page:
        page.get_by_label("Find a resource").fill("all/1499")
        row(page, "all/1499").click()
        expect(page.get_by_role("complementary")).to_contain_text("test_string")
        page.keyboard.press("Escape")
        page.get_by_label("Find a resource").fill("")
        for view, shown in {"graph": "1,489 more", "timeline": "1,501 steps", "tree": "1,501 resources"}.items():
            page.goto(f"{served.url}/console/#/{stack.id}/{view}?path=all/7")
            expect(page.locator(".view")).to_contain_text(shown)
            assert page.locator("*").count() < 1000
            assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_markup_in_names_and_reasons_is_text_in_the_console(served, stacks, browsing):
    stack = stacks().create(hot({MARKUP: dummy(value=MARKUP, fail=True)}), expect="CREATE_FAILED")

    with browsing(f"{served.url}/console/") as page:

        def shows_it(where):
            expect(where).to_contain_text(MARKUP)
            assert page.locator(PLANTED).count() == 0

        shows_it(page.get_by_role("listitem"))
        page.get_by_role("link", name=stack.name).click()
        shows_it(page.get_by_label("What is wrong"))
        page.get_by_label("What is wrong").get_by_role("link").click()
        shows_it(page.get_by_role("complementary").locator("dl").last)
        for view in ("tree", "graph", "timeline"):
            page.get_by_role("link", name=view).click()
            expect(page.locator("[aria-current]")).to_have_text(view)
            shows_it(page.locator(".view"))
        page.get_by_role("button", name="Heal").click()
        shows_it(page.get_by_role("dialog").locator(".entry"))


@pytest.mark.parametrize("kind", ["html", "markdown"])
def test_markup_in_names_and_reasons_is_text_in_a_report(kind, browsing, tmp_path):
    def stoker(*words, **properties):
        resources = {
            MARKUP: port(**properties),
            "host": server(networks=[{"port": ref(MARKUP)}], user_data=f"```\n{properties}"),
        }
        (tmp_path / "t.yaml").write_text(json.dumps(hot(resources)))
        aim = "s", "-t", "t.yaml", "--cloud", "sandbox", "--state", "state.db"
        subprocess.run([sys.executable, "-m", "stoker", *words, *aim], cwd=tmp_path, check=True)

    stoker("apply", "--yes")
    stoker("plan", f"--{kind}", "report", network="heat-net", name=MARKUP)
    text = (tmp_path / "report").read_text()
    (tmp_path / "report.html").write_text(text if kind == "html" else MarkdownIt("commonmark").render(text))

    with browsing((tmp_path / "report.html").as_uri()) as page:
        shown = page.locator("body").inner_text()
        assert page.locator(PLANTED).count() == 0
    assert re.search(r"Disruption, worst first.*?host.*?Changes", shown, re.DOTALL)
    assert f"replace {MARKUP}" in " ".join(shown.split())
    assert re.search(rf"because:? networks (←|<-) {re.escape(MARKUP)}", shown)
    assert f'name: "{MARKUP}"' in shown
