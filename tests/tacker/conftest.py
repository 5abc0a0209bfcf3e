"""`make test-tacker`. Each test runs on Stoker and on Heat, and the run ends with their times."""

import os
from collections import defaultdict
from contextlib import ExitStack

import openstack
import pytest
from heatclient import client

from tests.api.driver import Stack
from tests.relayed import stoker_behind_the_relay  # noqa: F401
from tests.tacker.driver import Tacker, Vnf

ENGINES = ("Stoker", "Heat")
TIMES = defaultdict(lambda: defaultdict(dict))
"""By test, engine and step."""


def pytest_terminal_summary(terminalreporter):
    for test, by_engine in TIMES.items():
        terminalreporter.write_line(f"\n| {test} | {' | '.join(by_engine)} |")
        for step in next(iter(by_engine.values())):
            seconds = (times.get(step, "") for times in by_engine.values())
            terminalreporter.write_line(f"| {step} | {' | '.join(seconds)} |")


@pytest.fixture(scope="session")
def tacker(request, tmp_path_factory):
    with openstack.connect(f"{request.config.getoption('--cloud')}-nfv") as connection:
        tacker = Tacker(connection, tmp_path_factory.mktemp("packages"))
        yield tacker
        tacker.remove_packages()


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


@pytest.fixture
def new_vnf(request, tacker, engine):
    """Makes a VNF. Its `stack` reads its stack on the engine."""
    login = tacker.connection.config.get_auth_args()
    if engine == "Stoker":
        request.getfixturevalue("stoker_behind_the_relay")
        login = login | {"auth_url": os.environ["LAB_RELAY_URL"]}
    with ExitStack() as undo:
        session = undo.enter_context(openstack.connect(auth=login, load_yaml_config=False)).session
        heat = client.Client("1", session=session, service_type="orchestration")

        def make(descriptor):
            vnf = Vnf(tacker, descriptor, login["auth_url"], TIMES[request.node.originalname][engine])
            vnf.stack = lambda: Stack(heat, name := f"vnf-{vnf.id}", heat.stacks.get(name).id)
            undo.callback(vnf.remove)
            return vnf

        yield make
