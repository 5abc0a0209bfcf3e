import asyncio
import subprocess
import sys

import pytest

from stoker.cloud import (
    NETWORKS,
    PORTS,
    Cloud,
    CloudError,
    Conflict,
    NotFound,
    OverQuota,
    SandboxTransport,
    Throttled,
    Unanswered,
    watching_writes,
)
from stoker.cloud.transport import IN_FLIGHT
from stoker.model.errors import InputError
from stoker.sandbox import Fault


def create(bench):
    return bench.cloud.create(NETWORKS, {"name": "made"})


@pytest.mark.parametrize("service", ["network", "compute", "block-storage", "image"])
@pytest.mark.parametrize(("status", "kind"), [(400, CloudError), (404, NotFound), (409, Conflict), (500, Unanswered)])
def test_a_refusal_is_the_clouds_own_message_on_one_line(bench, service, status, kind):
    bench.sandbox.inject(Fault(path="/things", times=2, status=status, message="It is\nnot so\x1b."))
    with pytest.raises(CloudError) as caught:
        bench.run(bench.cloud.post(service, "/things", {}))
    assert (type(caught.value), caught.value.status, str(caught.value)) == (kind, status, "It is not so .")


@pytest.mark.parametrize(
    ("quota", "make"),
    [
        ("network", lambda bench: bench.networks("one")),
        ("server", lambda bench: bench.servers("one")),
        ("volume", lambda bench: bench.run(bench.cloud.post("block-storage", "/volumes", {"volume": {"size": 1}}))),
    ],
)
def test_each_service_has_its_way_to_say_over_quota(bench, quota, make):
    bench.sandbox.set_quota(quota, 0)
    with pytest.raises(OverQuota):
        make(bench)


@pytest.mark.parametrize("fault", [{"status": 500}, {"status": 503}, {"lose_reply": True}])
def test_a_read_is_tried_again_and_a_write_never(bench, fault):
    bench.sandbox.inject(Fault(times=3, **fault))
    with pytest.raises(Unanswered):
        bench.run(create(bench))
    assert bench.run(bench.cloud.list("network", "/networks", "networks"))
    assert bench.calls() == ["POST /networks", *["GET /networks"] * 3]


@pytest.mark.parametrize(("status", "kind"), [(500, Unanswered), (429, Throttled)])
def test_retries_come_to_an_end(bench, status, kind):
    bench.sandbox.inject(Fault(status=status, times=None))
    with pytest.raises(CloudError) as caught:
        bench.run(bench.cloud.get("compute", "/servers"))
    assert type(caught.value) is kind


def test_being_throttled_does_not_use_up_the_retries_of_a_read(bench):
    bench.sandbox.inject(Fault(status=429, times=4))
    bench.sandbox.inject(Fault(lose_reply=True, times=2))
    assert bench.run(bench.cloud.get("compute", "/servers")) == {"servers": []}


def test_retry_after_holds_back_the_whole_service_and_no_other(bench):
    async def finished(work):
        await work
        return bench.now()

    bench.sandbox.inject(Fault(status=429, retry_after=7))
    works = [create(bench), bench.cloud.get("network", "/ports"), bench.cloud.get("compute", "/servers")]
    assert bench.run_all(map(finished, works)) == [7, 7, 0]
    assert [each.name for each in bench.sandbox.objects("network")].count("made") == 1


def test_calls_in_flight_are_capped_for_each_service(make_bench):
    bench = make_bench(latency=1)
    bench.run_all(bench.cloud.get(*to) for to in [("network", "/ports"), ("compute", "/servers")] * 48)
    assert bench.now() == 3


def test_before_write_can_stop_a_write_but_no_read(bench):
    def fence():
        raise PermissionError

    bench.cloud.before_write = fence
    bench.run(bench.cloud.get("network", "/ports"))
    with pytest.raises(PermissionError):
        bench.run(create(bench))
    assert bench.calls() == ["GET /ports"]


@pytest.mark.parametrize("fault", [{"status": 409}, {"lose_reply": True}, {"status": 429}])
def test_quiesce_waits_for_the_writes_in_flight_and_holds_back_the_rest_but_no_read(make_bench, fault):
    bench = make_bench(latency=2)
    bench.sandbox.inject(Fault(**fault))

    async def scene():
        writes = [asyncio.create_task(create(bench)) for _ in range(3 * IN_FLIGHT)]
        await bench.sleep(1)
        await bench.cloud.quiesce()
        landed = bench.calls()
        await bench.cloud.get("network", "/ports")
        for write in writes:
            write.cancel()
        await asyncio.gather(*writes, return_exceptions=True)
        return landed

    assert bench.run(scene()) == ["POST /networks"] * IN_FLIGHT
    assert bench.calls() == ["GET /ports"]


def test_a_write_that_quiesce_holds_back_does_not_count_as_sent(bench):
    async def scene():
        await bench.cloud.quiesce()
        with watching_writes() as sent:
            write = asyncio.create_task(create(bench))
            await bench.sleep(60)
            return write.cancel(), sent

    assert bench.run(scene()) == (True, [])
    assert bench.calls() == []


def test_another_project_is_refused_before_any_call(bench):
    cloud = Cloud(SandboxTransport(bench.sandbox, bench), bench, account=("theirs", "RegionOne"))
    with pytest.raises(InputError, match="belongs to project theirs"):
        bench.run(cloud.get("network", "/ports"))
    assert bench.calls() == []


def test_a_list_has_every_page(make_bench):
    bench = make_bench(page_size=2)
    made = bench.networks(*"abcde")
    assert {each["id"] for each in bench.run(bench.cloud.list("network", "/networks", "networks"))} >= set(made)
    assert len(bench.run(bench.cloud.list("image", "/images", "images", params={"limit": "1"}))) == 2


def test_a_list_starts_again_if_its_marker_is_deleted(make_bench):
    bench = make_bench(page_size=2)
    whole = bench.run(bench.cloud.list("network", "/networks", "networks"))
    bench.sandbox.inject(Fault(status=404, skip=1))
    assert bench.run(bench.cloud.list("network", "/networks", "networks")) == whole


@pytest.mark.parametrize("text", ["", ".", "..", "../networks", "a?b=c", "a#b", "%2e%2e"])
def test_an_id_is_never_read_as_a_path_or_a_query(bench, text):
    assert bench.run(bench.cloud.read(PORTS, text)) is None


@pytest.mark.parametrize(
    ("service", "version", "offered"),
    [("compute", "2.9", True), ("compute", "2.1000", False), ("network", "2.0", False)],
)
def test_microversions_compare_as_numbers(bench, service, version, offered):
    assert bench.run(bench.cloud.supports(service, version)) is offered


def test_the_import_leaves_heavy_libraries_alone():
    code = "import sys, stoker.cloud; print(*{'openstack', 'requests', 'stoker.sandbox'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "\n"
