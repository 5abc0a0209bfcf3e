"""A server watches the stacks that were given the watcher's settings."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from stoker import InputError, OperationFailed, Stoker
from stoker.sandbox import Fault
from tests.api.driver import Stack as HeatStack
from tests.api.driver import eventually
from tests.api.test_tenants import acting, log_in, trustors  # noqa: F401
from tests.store.kit import sql
from tests.support import Stack, actions, dummy, hot, moved, port, ref, res, server, volume

NIC = hot({"nic": port()})


def decisions(stack):
    told = (it for it in stack.stoker.events(stack.name) if it.reason.startswith("watch: "))
    return [(it.path, it.reason.split(": ")[1]) for it in told]


def until_decided(stack, path, decision, times=1):
    eventually(lambda: decisions(stack).count((path, decision)) >= times)


def watch_and_wait_for_a_look(stack, clock, **settings):
    since = clock.now()
    watch(stack, **settings)
    eventually(lambda: (stack.show().watch.checked or 0) > since)


def watch(stack, **settings):
    stack.stoker.set_watch(stack.name, **{"interval": 1, **settings})


@pytest.mark.lab
def test_it_heals_a_lost_port_through_the_trust_that_a_commands_stack_is_given(
    client_of, cloud_of, state, cloud, served, tmp_path
):
    stack = client_of("member")
    with Stoker(cloud_of("member"), state) as direct:
        own = Stack(direct, tmp_path)
        own.name = stack.name
        own.apply(hot({"nic": port(), "other": port()}))
        with pytest.raises(InputError, match="has no trust"):
            watch(own)
    before = stack.ids()
    try:
        watch(stack)
        cloud.delete("port", before["nic"])
        until_decided(stack, "nic", "healed")

        assert (moved(before, stack.ids()), stack.check()) == ({"nic"}, {})
        assert decisions(stack) == [("nic", "healing"), ("nic", "healed")]
        _, order, heal = stack.stoker.history(stack.name)
        assert (order.verb, order.user) == ("WATCH", stack.show().watch.user)
        assert (heal.verb, heal.status, heal.message) == ("HEAL", "UPDATE_COMPLETE", "by the watcher")
        assert 'stoker_watch_decisions_total{decision="healed"} 1' in requests.get(f"{served.url}/metrics").text
    finally:
        stack.destroy()
    assert (sql(state, "SELECT root FROM watches"), cloud.leftovers()) == ([], [])


def test_only_who_may_update_and_can_give_a_trust_sets_it(client_of, keystone):
    stack = client_of("credential")
    stack.apply(NIC)
    for user, reason in {
        "credential": "application credential",
        "reader": "role member",
        "stranger": "no stack",
    }.items():
        with pytest.raises(InputError, match=reason):
            watch(client_of(user))
    [refused] = stack.stoker.set_watch(None)
    assert (refused.changed, "no trust" in refused.error, stack.show().watch) == (False, True, None)

    watch(client_of("colleague"))
    watch(stack, budget=1)  # It has a trust now.
    with pytest.raises(InputError, match="role member"):
        client_of("reader").stoker.clear_watch(stack.name)
    assert (trustors(keystone), stack.show().watch.user) == (["colleague"], "credential")

    keystone.trusts.clear()
    keystone.expire()
    until_decided(stack, "", "skipped")
    watch(client_of("member"))
    assert trustors(keystone) == ["member"]
    assert "server" not in acting(keystone)


@pytest.mark.parametrize("bad", [{"interval": 0.5}, {"budget": -1}, {"timeout": -1}, {"max_disruption": "all"}])
def test_bad_settings_are_refused(stack, bad):
    stack.apply(hot({"a": dummy()}))
    with pytest.raises(InputError):
        watch(stack, **bad)
    assert stack.show().watch is None


def test_its_back_off_and_its_last_decision_outlast_a_restart(client_of, served, sandbox, clock):
    stack = client_of("member")
    stack.apply(NIC)
    sandbox.delete(stack.ids()["nic"])
    sandbox.inject(Fault(service="network", method="POST", path="/ports", status=400))
    watch(stack, interval=1000)
    eventually(lambda: clock.skip(2) or ("nic", "failed") in decisions(stack))

    served.restart()
    watch(stack, interval=1000)  # The same settings bring a round at once.
    until_decided(stack, "nic", "waiting")
    served.restart()
    watch_and_wait_for_a_look(stack, clock, interval=1000)
    assert [it for _, it in decisions(stack)] == ["healing", "failed", "waiting"]

    clock.skip(2000)
    eventually(lambda: clock.skip(2) or ("nic", "healed") in decisions(stack))


def test_its_job_leaves_alone_what_the_watcher_has_left(client_of, sandbox):
    stack = client_of("member")
    stack.apply(hot({"db": server(), "disk": volume(), "nic": port()}))
    before = stack.ids()
    stack.mark("db")
    stack.mark("disk")
    sandbox.delete(before["nic"])
    watch(stack)
    until_decided(stack, "nic", "healed")

    assert moved(before, stack.ids()) == {"nic"}
    assert {("db", "refused"), ("disk", "refused")} <= set(decisions(stack))


def test_neither_the_settings_nor_a_quiet_round_spoil_a_plan_and_a_busy_stack_gets_no_event(client_of, state, clock):
    stack = client_of("member")
    stack.apply(NIC)
    handle = res("OS::Heat::WaitConditionHandle")
    pending = stack.plan(
        hot({"nic": port(), "h": handle, "w": res("OS::Heat::WaitCondition", handle=ref("h"), timeout=600)})
    )
    watch_and_wait_for_a_look(stack, clock)
    applying = ThreadPoolExecutor(1).submit(stack.stoker.apply, pending)
    other = client_of("colleague")
    eventually(lambda: other.show().status == "UPDATE_IN_PROGRESS")
    due = "SELECT due FROM watches WHERE holder IS NULL"
    busy_since = clock.now()
    eventually(lambda: any(it > busy_since + 1 for (it,) in sql(state, due)))
    assert decisions(other) == []

    other.stoker.cancel(stack.name)
    assert isinstance(applying.exception(), OperationFailed)
    until_decided(stack, "", "skipped")


def test_an_update_through_heats_api_takes_the_place_of_its_heal(client_of, log_in, sandbox):  # noqa: F811
    stack = client_of("member")
    stack.apply(hot({"nic": port(), "slow": dummy(value=ref("nic"), action_wait_secs={"update": 600})}))
    sandbox.delete(stack.ids()["nic"])
    watch(stack)
    eventually(lambda: ("slow", "UPDATE_IN_PROGRESS") in stack.events())
    HeatStack(log_in("member").heat, stack.name, stack.show().id).update(NIC)
    until_decided(stack, "", "failed")

    heal, update = stack.stoker.history(stack.name)[-2:]
    assert (heal.verb, "superseded" in heal.reason, update.status) == ("HEAL", True, "UPDATE_COMPLETE")
    assert stack.show().watch


def test_a_round_that_hangs_holds_up_no_other_stack_nor_a_stop(client_of, served, keystone, sandbox, tmp_path):
    stack, hung, arrived, go_on = client_of("member"), [], threading.Semaphore(0), threading.Event()
    stack.apply(NIC)
    for _ in range(5):
        hung.append(Stack(stack.stoker, tmp_path))
        hung[-1].apply(NIC)
        call = f"GET /network/v2.0/ports/{hung[-1].ids()['nic']}"
        keystone.after_service_call[call] = lambda: (arrived.release(), go_on.wait())
    try:
        for each in hung:
            watch(each)
        assert all(arrived.acquire(timeout=60) for _ in hung)
        sandbox.delete(stack.ids()["nic"])
        watch(stack)
        until_decided(stack, "nic", "healed")
        served.restart()
        eventually(lambda: all(each.show().watch.checked for each in hung))
    finally:
        go_on.set()


def test_a_second_look_that_is_stopped_heals_nothing(client_of, keystone, sandbox, clock):
    stack = client_of("member")
    stack.apply(NIC)
    lost = stack.ids()["nic"]
    sandbox.delete(lost)
    watch(stack, interval=1000)
    eventually(lambda: stack.show().watch.checked)
    other = client_of("colleague").stoker
    keystone.after_service_call[f"GET /network/v2.0/ports/{lost}"] = lambda: other.clear_watch(stack.name)
    eventually(lambda: clock.skip(2) or decisions(stack))

    assert stack.show().watch is None
    assert actions(stack.stoker.plan_heal(stack.name)) == {"nic": "create"}
    assert [it.verb for it in stack.stoker.history(stack.name)] == ["CREATE", "WATCH", "UNWATCH"]


def test_a_clients_watcher_outlasts_a_server_that_is_away(client_of, served, sandbox, clock):
    stack, told = client_of("member", clock=clock), []
    stack.apply(NIC)
    sandbox.delete(stack.ids()["nic"])
    rounds = stack.stoker.watch(None, interval=1, on_decision=told.append)
    served.stop()
    assert (next(rounds), next(rounds)) == (False, False)
    served.start()

    assert next(rounds)
    assert [it.decision for it in told] == ["skipped", "healing", "healed"]
    with pytest.raises(InputError, match="role member"):
        client_of("reader").stoker.watch(stack.name)
