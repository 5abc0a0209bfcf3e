"""A roll's spare member holds no data that is older than the roll, even if an earlier try began to make it."""

import pytest

from stoker import OperationFailed
from stoker.sandbox import Fault
from tests.support import group, hot, volume


def pool(name):
    return hot({"pool": {**group(1, volume(name=name)), "update_policy": {"rolling_update": {"min_in_service": 1}}}})


def test_a_roll_deletes_the_spare_whose_create_it_has_finished(stack, sandbox):
    stack.apply(pool("one"))
    data = stack.ids()["pool/0"]
    sandbox.inject(Fault(method="POST", path="/volumes", status=500, times=None))
    with pytest.raises(OperationFailed):
        stack.apply(pool("two"))
    sandbox.clear_faults()

    stack.apply(pool("two"))

    assert [(it.id, it.name) for it in sandbox.objects("volume")] == [(data, "two")]
