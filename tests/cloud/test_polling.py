import asyncio

import pytest

from stoker.cloud import NETWORKS, SERVERS, Transition
from stoker.sandbox import Fault


def active(server):
    return server["status"] == "ACTIVE"


def test_one_object_is_read_directly_fast_at_first_and_then_less_often(make_bench):
    bench = make_bench(duration=60)
    [server] = bench.servers("slow")
    bench.calls()
    looks = []
    bench.run(bench.cloud.wait(SERVERS, server, lambda seen: looks.append(bench.now()) or active(seen)))
    assert set(bench.calls()) == {f"GET /servers/{server}"}
    assert looks[0] == 0.01
    assert len(looks) < 60
    assert looks[-1] <= 62


def test_many_objects_share_each_call(make_bench):
    bench = make_bench(duration=1)
    servers = bench.servers(*map(str, range(50)))
    bench.calls()
    assert [
        each["id"] for each in bench.run_all(bench.cloud.wait(SERVERS, each, active) for each in servers)
    ] == servers
    calls = bench.calls()
    assert set(calls) == {"GET /servers/detail"}
    assert len(calls) < 20


def test_a_big_project_is_not_paged_through_for_a_few(make_bench):
    bench = make_bench(duration=0, page_size=10)
    oldest = bench.servers(*map(str, range(80)))[:2]
    bench.calls()
    bench.run_all(bench.cloud.wait(SERVERS, each, active) for each in oldest)
    assert len(bench.calls()) == 4


def test_a_stream_of_waiters_does_not_make_the_reading_quadratic(bench):
    networks, looks = bench.networks(*map(str, range(300))), []

    async def arrive(place, network):
        await bench.sleep(place * 0.003)
        await bench.cloud.wait(NETWORKS, network, lambda _: looks.append(network) or bench.now() > 1)

    bench.run_all(arrive(*each) for each in enumerate(networks))
    assert len(looks) < 10 * len(networks)


def test_a_newcomer_is_served_at_once_though_polling_has_slowed(make_bench):
    bench = make_bench()
    old, new = bench.networks("old", "new")

    async def newcomer():
        await bench.sleep(30)
        await bench.cloud.wait(NETWORKS, new, bool)
        return bench.now()

    _, served = bench.run_all([bench.cloud.wait(NETWORKS, old, lambda _: bench.now() > 40), newcomer()])
    assert served == pytest.approx(30.01)


def test_a_loss_is_confirmed_by_a_direct_read_and_a_probe_of_the_service(bench):
    kept, lost = bench.networks("kept", "lost")
    bench.sandbox.delete(lost)
    bench.calls()
    seen = bench.run_all(bench.cloud.wait(NETWORKS, each, lambda _: True) for each in (kept, lost))
    assert (seen[0]["name"], seen[1]) == ("kept", None)
    assert bench.calls() == ["GET /networks", f"GET /networks/{lost}", "GET /networks"]


def test_a_refused_list_falls_back_to_direct_reads(bench):
    networks = bench.networks("a", "b")
    bench.sandbox.inject(Fault(path="/networks", status=403, times=None))
    assert all(bench.run_all(bench.cloud.wait(NETWORKS, each, bool) for each in networks))


def test_an_error_from_until_reaches_its_own_caller_alone(bench):
    [network] = bench.networks("a")
    tests = (lambda seen: seen["absent"], bool)
    failed, seen = bench.run_all((bench.cloud.wait(NETWORKS, network, each) for each in tests), return_exceptions=True)
    assert (type(failed), seen["id"]) == (KeyError, network)


def test_polling_stops_when_the_last_wait_is_cancelled(bench):
    [network] = bench.networks("a")

    async def give_up():
        waiting = asyncio.create_task(bench.cloud.wait(NETWORKS, network, lambda _: False))
        await bench.sleep(1)
        waiting.cancel()
        bench.calls()
        await bench.sleep(60)

    bench.run(give_up())
    assert bench.calls() == []


@pytest.mark.parametrize("boot", [1, 3, 7, 12, 60])
def test_servers_that_boot_together_are_seen_soon_after(make_bench, boot):
    bench = make_bench(duration=boot)
    servers = bench.servers(*map(str, range(10)))
    bench.calls()
    bench.run_all(bench.cloud.wait(SERVERS, each, active, Transition("BUILD")) for each in servers)
    assert bench.now() <= boot + min(max(0.2, boot / 10), 2)
    calls = bench.calls()
    assert len(calls) < 80
    assert calls.count("GET /servers/detail") <= 1 + boot // 30


def test_servers_that_no_brief_list_shows_are_read_no_more_often_than_any_object(make_bench):
    bench = make_bench(duration=20)
    servers = bench.servers("a", "b")
    bench.sandbox.inject(Fault(method="GET", path="/servers", status=403, times=None))
    bench.calls()
    bench.run_all(bench.cloud.wait(SERVERS, each, active, Transition("BUILD")) for each in servers)
    assert bench.calls().count("GET /servers/detail") < 30
