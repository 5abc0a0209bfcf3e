"""Every test here runs on both databases, unless it names one."""

import pytest

from tests.api.conftest import endpoint, heat, http, sdk, served, stacks

__all__ = ["endpoint", "heat", "http", "sdk", "served", "stacks"]


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    return request.param


@pytest.fixture
def key(tmp_path):
    return tmp_path / "state.db.key"
