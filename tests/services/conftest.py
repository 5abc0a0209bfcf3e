"""A server on the lab, for what no sandbox can play: services that call it back, or act through its trust."""

import pytest

from tests.api.conftest import endpoint, heat, sdk, stacks  # noqa: F401
from tests.api.driver import Served


@pytest.fixture
def served(cloud_name, state):
    """Its user may check any token, such as one that Aodh has through a trust."""
    if cloud_name == "sandbox":
        pytest.skip("it needs real services")
    served = Served(f"{cloud_name}-admin", state, None)
    served.start()
    yield served
    served.stop()
