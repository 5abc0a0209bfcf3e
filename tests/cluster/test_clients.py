"""Commands that are clients of a cluster."""

import pytest

from stoker import Stoker
from tests.api.driver import eventually
from tests.support import Stack, dummy, hot, port


def test_any_server_applies_a_plan_and_another_process_takes_over_from_it(cluster, observer, tmp_path):
    first, second = (it.ready() for it in [cluster.server(), cluster.server()])
    template = hot({"slow": dummy(wait_secs=1), "nic": {**port(name="nic"), "depends_on": "slow"}})
    with Stoker(server=first.url) as planner, Stoker(server=second.url) as applier:
        plan = (stack := Stack(planner, tmp_path / "templates")).plan(template)

        def leave(event):
            if event.path == "slow":
                first.kill()
                second.kill()
                raise SystemExit

        with pytest.raises(SystemExit):
            applier.apply(plan, on_event=leave)
    cluster.worker()

    eventually(lambda: observer.show(stack.name).status == "CREATE_COMPLETE")
    assert cluster.objects() == {("port", "nic"): 1}
