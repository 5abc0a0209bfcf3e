"""Fixtures that reach the console as its page does, and through a real browser."""

import os
import shutil
from contextlib import closing, contextmanager

import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from tests.api.conftest import endpoint, heat, sdk, served, stacks  # noqa: F401
from tests.api.driver import Served, eventually
from tests.keystone import PASSWORD, USERS, Keystone
from tools.browser import launch

expect.set_options(timeout=30_000)


class Console(requests.Session):
    def __init__(self, url):
        super().__init__()
        self.url, self.trust_env = url, False
        self.headers["X-Stoker-Console"] = "1"

    def ask(self, method, path, /, body=None, status=200, **query):
        reply = self.request(method, f"{self.url}/stoker/v1/{path}", json=body, params=query, timeout=120)
        assert reply.status_code == status, reply.text
        return reply.json()

    def sign_in(self, user):
        self.ask("POST", "session", {"user": user, "secret": PASSWORD, "project": USERS[user].project})
        return self

    def rows(self, stack):
        names = "path", "type", "id", "status", "reason", "holder", "needs"
        return {
            row[0]: dict(zip(names, row, strict=True)) for row in self.ask("GET", f"stacks/{stack.id}/tree")["rows"]
        }

    def plan(self, stack, status=200):
        return self.ask("POST", f"stacks/{stack.id}/plans/heal", {"record": False, "html": True}, status)

    def heal(self, stack):
        self.ask("POST", "operations", {"ticket": self.plan(stack)["ticket"]})

    def at_rest(self, stack):
        def summary():
            return self.ask("GET", f"stacks/{stack.id}/news", after=10**15)["stack"]

        eventually(lambda: not summary()["status"].endswith("IN_PROGRESS"))
        return summary()


@pytest.fixture
def console(served):  # noqa: F811
    with Console(served.url) as session:
        yield session


@pytest.fixture
def keystone(sandbox, clock, tmp_path, monkeypatch):
    with closing(Keystone(sandbox, tmp_path, clock.now)) as keystone:
        monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(keystone.clouds_yaml))
        yield keystone


@pytest.fixture
def guarded(keystone, clock, state):
    """A server that checks tokens."""
    (server := Served("server", state, clock)).start()
    yield server
    server.stop()


@pytest.fixture
def browsing():
    """Gives a page, on which no script may fail. While it is open, this thread can start no event loop."""
    if not (os.environ.get("CHROMIUM") or shutil.which("chromium") or os.environ.get("CI")):
        pytest.skip("Chromium is not installed")

    @contextmanager
    def page_at(url, **options):
        with sync_playwright() as playwright, closing(launch(playwright)) as browser:
            page, faults = browser.new_page(**options), []
            page.on("pageerror", lambda error: faults.append(error))
            page.on("console", lambda said: faults.extend([said.text] * ("Content Security Policy" in said.text)))
            page.on("request", lambda it: faults.extend([it.url] * (it.url.split("/")[:3] != url.split("/")[:3])))
            page.goto(url)
            yield page
            assert faults == []

    return page_at
