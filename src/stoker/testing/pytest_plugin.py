"""The `stoker_stack` fixture. To have it, name this module in the `pytest_plugins` of a `conftest.py`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pytest

from stoker.testing.stack import SandboxStack


@pytest.fixture
def stoker_cloud() -> str | Path | Mapping[str, Any] | None:
    """Override it to give what a test file's `cloud` would."""
    return None


@pytest.fixture
def stoker_stack(stoker_cloud: str | Path | Mapping[str, Any] | None) -> Iterator[SandboxStack]:
    """It is destroyed after the test, which must leave nothing."""
    with SandboxStack(stoker_cloud) as stack:
        yield stack
        stack.destroy()
