"""The watcher heals what is confirmed, allowed and not too much."""

import pytest

from stoker import InputError, OperationFailed
from stoker.sandbox import Fault
from tests.support import actions, dummy, group, hot, moved, port, ref, res, server, volume


class Watching:
    def __init__(self, stack, **terms):
        self._told = []
        self._rounds = stack.stoker.watch(stack.name, **{"interval": 1, **terms}, on_decision=self._told.append)

    def round(self):
        """Its decisions."""
        self._told.clear()
        self.healthy = next(self._rounds)
        self.reasons = " ".join(it.reason for it in self._told)
        return [(it.path, str(it.decision)) for it in self._told]


def overlooked(port_id):
    """Neutron itself says, once, that the port does not exist."""
    return Fault(method="GET", path=f"/ports/{port_id}", status=404, message=f"Port {port_id} could not be found.")


@pytest.mark.lab
def test_it_heals_a_lost_server_and_nothing_else(stack, stoker, cloud):
    stack.apply(hot({"g": group(2, server())}))
    before, watching, pending = stack.ids(), Watching(stack), stack.plan()
    assert (watching.round(), watching.healthy) == ([], True)
    stoker.apply(pending)  # A quiet round spoils nobody's plan.
    cloud.delete("server", before["g/1"])

    assert (watching.round(), watching.healthy) == ([("g/1", "healing"), ("g/1", "healed")], True)
    assert moved(before, stack.ids()) == {"g/1"}
    assert sum(it.reason.startswith("watch: ") for it in stoker.events(stack.name)) == 2
    assert (watching.round(), actions(stack.plan())) == ([], {})


def test_a_finding_that_does_not_last_is_not_acted_on(stack, sandbox, cloud):
    stack.apply(hot({"nic": port()}))
    writes = cloud.writes()
    sandbox.inject(overlooked(stack.ids()["nic"]))

    assert Watching(stack).round() == [("nic", "unconfirmed")]
    assert cloud.writes() == writes


def test_it_pauses_when_much_looks_lost_and_says_so_once(stack, sandbox):
    stack.apply(hot({"g": group(4, server())}))
    for name in "012":
        sandbox.delete(stack.ids()[f"g/{name}"])
    watching = Watching(stack)

    assert (watching.round(), watching.healthy) == ([("", "paused")], False)
    assert "3 resources look lost at once" in watching.reasons
    assert watching.round() == []
    assert Watching(stack, budget=2).round() == [("", "paused")]
    assert Watching(stack, budget=3).round().count(("g/2", "healed")) == 1


def test_it_obeys_guards_and_still_heals_the_rest(stack, stoker, sandbox):
    stack.apply(hot({"db": server(), "web": server(), "other": server()}))
    ids = stack.ids()
    stoker.protect(stack.name, "db")
    sandbox.fail(ids["db"])
    sandbox.delete(ids["web"])

    assert Watching(stack, max_disruption="data-loss").round() == [
        ("db", "refused"),
        ("web", "healing"),
        ("web", "healed"),
    ]
    stoker.protect(stack.name, "db", clear=True)
    assert Watching(stack, max_disruption="restart").round() == [("db", "refused")]
    assert moved(ids, stack.ids()) == {"web"}


def test_it_backs_off_from_what_keeps_failing_and_heals_others_meanwhile(stack, sandbox, clock):
    plug = res("OS::Cinder::VolumeAttachment", instance_uuid=ref("web"), volume_id=ref("disk"))
    stack.apply(
        hot({"web": server(), "disk": volume(), "plug": plug, "reader": dummy(value=ref("web")), "nic": port()})
    )
    sandbox.delete(stack.ids()["web"])
    sandbox.inject(Fault(service="compute", method="POST", path="/servers", status=400, times=3))
    watching = Watching(stack, interval=10)

    tried = [index for index in range(7) if ("web", "failed") in watching.round()]
    assert len(tried) == 3
    assert tried[2] - tried[1] > tried[1] - tried[0]

    sandbox.delete(stack.ids()["nic"])
    assert ("nic", "healed") in watching.round()
    assert not watching.healthy
    clock.skip(3600)
    assert ("web", "healed") in watching.round()
    assert (stack.check(), actions(stack.plan()), stack.show().status) == ({}, {}, "UPDATE_COMPLETE")


def test_it_leaves_a_stack_alone_whose_update_failed(stack, sandbox, cloud):
    stack.apply(hot({"nic": port()}))
    with pytest.raises(OperationFailed):
        stack.apply(hot({"nic": port(), "bad": dummy(fail=True)}))
    sandbox.delete(stack.ids()["nic"])
    writes, watching = cloud.writes(), Watching(stack)

    assert watching.round() == [("", "skipped")]
    assert "did not complete" in watching.reasons
    assert cloud.writes() == writes


def test_it_leaves_what_it_cannot_tell_and_ends_with_the_stack(stack, sandbox):
    stack.apply(hot({"nic": port()}))
    sandbox.inject(Fault(service="network", method="GET", path="/ports/*", status=403, times=1))
    watching = Watching(stack)

    assert watching.round() == [("nic", "left")]
    stack.destroy()
    with pytest.raises(InputError, match="destroyed"):
        watching.round()


def test_it_makes_a_port_again_only_when_its_server_can_follow(stack, sandbox, cloud):
    stack.apply(hot({"nic": port(), "host": server(networks=[{"port": ref("nic")}])}))
    sandbox.delete(stack.ids()["nic"])
    sandbox.inject(Fault(service="compute", method="GET", status=403, times=None))

    assert ("nic", "refused") in Watching(stack).round()
    sandbox.clear_faults()
    assert ("nic", "healed") in Watching(stack).round()

    assert [it["id"] for it in cloud.list("port", device_id=stack.ids()["host"])] == [stack.ids()["nic"]]


def test_working_servers_that_a_heal_would_replace_count_against_the_budget(stack, sandbox):
    stack.apply(hot({"db": server(), "g": group(2, server(user_data=ref("db")))}))
    sandbox.delete(stack.ids()["db"])

    assert Watching(stack, max_disruption="data-loss").round() == [("db", "refused")]
    allowed = Watching(stack, budget=3, max_disruption="data-loss")
    assert [path for path, it in allowed.round() if it == "healing"] == ["db", "g/0", "g/1"]


def test_of_two_heals_that_are_too_much_together_it_makes_one(stack, sandbox):
    readers = {f"{name}_reader": server(user_data=ref(name)) for name in "ab"}
    stack.apply(hot({"a": server(), "b": server(), **readers}))
    for name in "ab":
        sandbox.delete(stack.ids()[name])

    decisions = Watching(stack, budget=2, max_disruption="data-loss").round()

    assert {("a", "healed"), ("b", "refused")} <= set(decisions)


def test_it_clears_a_finding_that_has_passed(stack, sandbox):
    stack.apply(hot({"nic": port()}))
    sandbox.inject(overlooked(stack.ids()["nic"]))
    assert stack.check() == {"nic": "missing"}

    assert (Watching(stack).round(), stack.show().status) == ([], "CREATE_COMPLETE")


def test_it_finishes_a_heal_whose_old_server_could_not_be_deleted(stack, sandbox):
    stack.apply(hot({"web": server()}))
    sandbox.fail(stack.ids()["web"])
    sandbox.inject(Fault(method="DELETE", path="/servers/*", status=400))
    assert Watching(stack, max_disruption="data-loss").round() == [("web", "healing"), ("web", "failed")]

    assert Watching(stack, max_disruption="data-loss").round() == [("web", "healing"), ("web", "healed")]
    assert [it.id for it in sandbox.objects("server")] == [stack.ids()["web"]]


def test_it_does_not_wipe_a_server_that_works(stack, cloud):
    stack.apply(hot({"web": server()}))
    web, image = stack.ids()["web"], cloud.id_of("image", "heat_cirros_image")
    cloud.request("compute", "POST", f"/servers/{web}/action", {"rebuild": {"imageRef": image}})
    cloud.until(lambda: cloud.get("server", web)["status"] == "ACTIVE")
    watching, writes = Watching(stack, max_disruption="data-loss"), cloud.writes()

    assert watching.round() == [("web", "refused")]
    assert ("would be wiped" in watching.reasons, cloud.writes()) == (True, writes)
