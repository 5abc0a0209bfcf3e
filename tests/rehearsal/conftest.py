"""A cloud that can be read only through its API."""

from contextlib import closing

import pytest

from stoker import Stoker
from stoker.sandbox import Sandbox
from tests.keystone import Keystone
from tests.support import Stack

FURTHER = {
    **dict.fromkeys(("load-balancer", "dns", "alarming", "workflowv2"), "v2"),
    **dict.fromkeys(("key-manager", "object-store"), "v1"),
}


@pytest.fixture
def keystone(is_admin, tmp_path, monkeypatch):
    with closing(Sandbox(duration=0, admin=is_admin)) as sandbox, closing(Keystone(sandbox, tmp_path)) as keystone:
        monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(keystone.clouds_yaml))
        keystone.sandbox = sandbox
        keystone.versions |= FURTHER
        yield keystone


@pytest.fixture
def remote(keystone, state, tmp_path):
    """A stack in that cloud."""
    with Stoker("member", state) as stoker:
        yield Stack(stoker, tmp_path / "templates")
