"""A server on the fake Keystone, and its clients, who have a login and nothing else."""

from contextlib import ExitStack

import pytest

from stoker import Stoker
from tests.api.test_tenants import cloud_of, keystone, served  # noqa: F401
from tests.support import Stack


@pytest.fixture
def client_of(served, cloud_of, tmp_path):  # noqa: F811
    """Gives a user's driver of one stack, which all users share. Each has a folder of their own."""
    with ExitStack() as opened:
        name = Stack(None, None).name

        def client(user, **options):
            stack = Stack(opened.enter_context(Stoker(cloud_of(user), server=served.url, **options)), tmp_path / user)
            stack.name = name
            return stack

        yield client
