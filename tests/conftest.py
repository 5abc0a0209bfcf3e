"""Fixtures that drive Stoker through its public API, on the sandbox or, with `--cloud lab`, on real services."""

import gc
import os
import signal

import pytest

from stoker import Stoker
from stoker.sandbox import Sandbox
from tests.support import Outside, QuickClock, Stack

pytest_plugins = ["tests.postgres"]

pytest.register_assert_rewrite("tests.conformance.suite")

DATABASES = ("sqlite", "postgresql")


def pytest_addoption(parser):
    parser.addoption("--cloud", default="sandbox", help="the cloud that the tests marked `lab` run on")
    parser.addoption("--every-case", action="store_true", help="run the whole conformance suite, and not a sample")
    parser.addoption("--through-server", action="store_true", help="make the `stoker` fixture a server's client")
    parser.addoption("--database", choices=DATABASES, default="sqlite", help="what the `state` fixture is kept in")


def pytest_configure():
    # A shell starts a background job with Ctrl-C ignored, and some tests press it.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    gc.freeze()  # Or each full collection walks every module and every test.


@pytest.fixture(autouse=True)
def _no_settings_from_outside(monkeypatch):
    for name in [
        name for name in os.environ if name.startswith(("STOKER_", "OS_")) and name != "OS_CLIENT_CONFIG_FILE"
    ]:
        monkeypatch.delenv(name)


@pytest.fixture
def is_admin(request):
    return bool(request.node.get_closest_marker("admin"))


@pytest.fixture
def cloud_name(request, is_admin):
    """Only a test that is marked for it leaves the sandbox."""
    name = request.config.getoption("--cloud") if request.node.get_closest_marker("lab") else "sandbox"
    return f"{name}-admin" if is_admin and name != "sandbox" else name


@pytest.fixture
def clock():
    return QuickClock()


@pytest.fixture
def sandbox(clock, is_admin):
    cloud = Sandbox(now=clock.now, admin=is_admin)
    yield cloud
    cloud.close()


@pytest.fixture
def database(request):
    return request.config.getoption("--database")


@pytest.fixture
def state(database, request, tmp_path):
    """One that is not made yet. Its key is `state.db.key` in the test's folder."""
    return request.getfixturevalue("postgres_url") if database == "postgresql" else tmp_path / "state.db"


@pytest.fixture
def stoker(cloud_name, sandbox, clock, state, request):
    on_sandbox = cloud_name == "sandbox"
    cloud, clock = (sandbox, clock) if on_sandbox else (cloud_name, None)
    if request.config.getoption("--through-server") or request.node.get_closest_marker("through_server"):
        from tests.api.driver import Served

        with Served(cloud, state, clock) as served, Stoker(cloud, server=served.url, clock=clock) as it:
            yield it
    else:
        with Stoker(cloud, state, clock=clock) as it:
            yield it


@pytest.fixture
def cloud(cloud_name, sandbox, clock):
    """The cloud, as someone sees it who goes behind Stoker's back."""
    return Outside(cloud_name, sandbox, clock)


@pytest.fixture
def stack(stoker, cloud, tmp_path):
    """A stack that is destroyed after the test, which must leave nothing in the sandbox."""
    stack = Stack(stoker, tmp_path / "templates")
    yield stack
    if any(summary.name == stack.name for summary in stoker.stacks()):
        stack.destroy()
    assert cloud.leftovers() == []
