import pytest

from tests.regions.trees import TWO, made


@pytest.fixture
def two(sandbox, stack):
    """The sandbox's second region, in which the stack's destroy must leave nothing either."""
    yield (region := sandbox.in_region(TWO))
    region.clear_faults()
    if any(it.name == stack.name for it in stack.stoker.stacks()):
        stack.destroy()
    assert made(region) == []
