"""Fixtures that drive a real server over HTTP: on the sandbox or, with `--cloud lab`, on real services."""

import pytest
import requests
from heatclient import client

from tests.api.doors import Doors
from tests.api.driver import Served, Stack


@pytest.fixture
def served(cloud_name, sandbox, clock, state):
    """On a real cloud the server is another project's user, as it may be in production."""
    on_sandbox = cloud_name == "sandbox"
    served = Served(sandbox if on_sandbox else f"{cloud_name}-alt", state, clock if on_sandbox else None)
    served.start()
    yield served
    served.stop()


@pytest.fixture
def sdk(served, cloud_name):
    """An openstacksdk connection whose orchestration service is the server."""
    with served.connect(cloud_name) as connection:
        yield connection


@pytest.fixture
def endpoint(sdk):
    """The URL that ends in `/v1/PROJECT`."""
    return sdk.config.get_endpoint("orchestration")


@pytest.fixture
def heat(sdk, endpoint):
    return client.Client("1", session=sdk.session, endpoint_override=endpoint)


class Http(requests.Session):
    """A path is taken from the endpoint, and no redirect is followed."""

    def __init__(self, endpoint, token):
        super().__init__()
        self.endpoint = endpoint
        self.trust_env = False
        self.headers["X-Auth-Token"] = token

    def request(self, method, url, **options):
        whole = url if url.startswith("http") else self.endpoint + url
        return super().request(method, whole, **{**options, "allow_redirects": False, "timeout": 120})


@pytest.fixture
def http(sdk, endpoint):
    with Http(endpoint, sdk.session.get_token()) as session:
        yield session


@pytest.fixture
def stacks(heat, cloud):
    """Makes drivers. Their stacks are deleted after the test, which must leave nothing in the sandbox."""
    made = []

    def make(name=None):
        made.append(Stack(heat, name))
        return made[-1]

    yield make
    for stack in reversed(made):
        if stack.id:
            stack.delete()
    assert cloud.leftovers() == []


@pytest.fixture
def stack(stacks):
    return stacks()


@pytest.fixture
def doors(stoker, stack, sdk, tmp_path):
    return Doors(stoker, stack, sdk, tmp_path / "my files")
