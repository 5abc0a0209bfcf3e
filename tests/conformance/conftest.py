"""Gives each test of the suite the cases of its class that it applies to."""

import shutil
import sqlite3
import zlib
from contextlib import ExitStack, closing

import pytest

from stoker import Stoker
from stoker.sandbox import ReplyLost, Response, Sandbox
from tests.api.conftest import endpoint, heat, sdk, served, stacks  # noqa: F401
from tests.support import Stack, hot, res


def pytest_generate_tests(metafunc):
    if "case" in metafunc.fixturenames and metafunc.cls:
        test = metafunc.function
        chosen = _sample(metafunc.config, metafunc.cls.cases, test)
        if not (metafunc.cls.sampled or test.always or metafunc.config.getoption("--every-case")):
            chosen = []
        cases = [pytest.param(it, marks=_marks(it, test), id=_id(it)) for it in chosen if test.applies(it)]
        metafunc.parametrize("case", cases or [pytest.param(None, id="none")])


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if not item.name.endswith("[none]") or "conformance" not in item.nodeid]


@pytest.fixture
def cases(request):
    """For a test that takes them all at once."""
    return _sample(request.config, request.cls.cases, request.function)


@pytest.fixture(autouse=True)
def _allow_what_a_case_leaves(request):
    given = [request.getfixturevalue("case")] if "case" in request.fixturenames else ()
    for case in request.getfixturevalue("cases") if "cases" in request.fixturenames else given:
        request.getfixturevalue("cloud").may_stay |= set(case.leaves if case else ())


def _sample(config, cases, test):
    """To keep CI short, most tests take a fixed quarter of the cases, and each test another."""
    if config.getoption("--every-case") or getattr(test, "always", False):
        return cases
    return [it for it in cases if zlib.crc32(f"{test.__name__} {_id(it)}".encode()) % 4 == 0] or cases[:1]


def _id(case):
    return "-".join(filter(None, [case.type.partition("::")[2].replace("::", "."), case.label]))


def _marks(case, test):
    on_lab = test.lab and case.lab and case.kind.tried and case.kind.service
    return [pytest.mark.lab] * bool(on_lab) + [pytest.mark.admin] * (case.admin or case.kind.admin)


class Watched(Sandbox):
    """It keeps what was sent and answered, and can lose the reply to a write and then serve nothing."""

    def __init__(self, **options):
        super().__init__(**options)
        self.exchanges = []
        self.writes_left = None

    def request(self, service, method, path, **sent):
        if self.writes_left == 0:  # A refusal ends the operation sooner than silence, which is tried again.
            return Response(403, "The cloud is out of reach.")
        reply = super().request(service, method, path, **sent)
        self.exchanges.append((service, method, path, sent.get("body"), reply))
        if self.writes_left and method not in ("GET", "HEAD"):
            self.writes_left -= 1
            if not self.writes_left:
                raise ReplyLost
        return reply


@pytest.fixture
def sandbox(clock, is_admin):
    with closing(Watched(now=clock.now, admin=is_admin)) as cloud:
        yield cloud


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state.db"


@pytest.fixture
def meddler(stack, cloud_name, sandbox, clock, state, tmp_path):
    """Makes a second state that has the same stack. What is done through that is done behind the first one's back."""
    with ExitStack() as opened:

        def fork():
            other = tmp_path / "other.db"
            with closing(sqlite3.connect(state)) as source, closing(sqlite3.connect(other)) as target:
                source.backup(target)
            shutil.copy(f"{state}.key", f"{other}.key")
            cloud, time = (sandbox, clock) if cloud_name == "sandbox" else (cloud_name, None)
            twin = Stack(opened.enter_context(Stoker(cloud, other, clock=time)), stack.folder)
            twin.name = stack.name
            return twin

        yield fork


@pytest.fixture
def neighbour(stack, tmp_path):
    """Another stack on the project's networks, so that those are nobody's alone."""
    other = Stack(stack.stoker, tmp_path / "neighbour")
    homes = {"private": "private-subnet", "heat-net": "heat-subnet"}
    ports = {it: res("OS::Neutron::Port", network=it, fixed_ips=[{"subnet": homes[it]}]) for it in homes}
    other.apply(hot(ports))
    yield other
    other.destroy()
