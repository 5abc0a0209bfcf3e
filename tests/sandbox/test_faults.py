import pytest

from stoker.sandbox import Fault, ReplyLost, SandboxError


@pytest.mark.parametrize(
    ("fields", "statuses"),
    [
        ({}, [503, 201, 201, 201]),
        ({"skip": 1, "times": 2}, [201, 503, 503, 201]),
        ({"skip": 2, "times": None}, [201, 201, 503, 503]),
        ({"service": "network", "method": "POST", "path": "/net*"}, [503, 201, 201, 201]),
        ({"service": "compute"}, [201] * 4),
        ({"method": "GET"}, [201] * 4),
        ({"path": "/networks/*"}, [201] * 4),
    ],
)
def test_a_fault_strikes_the_requests_that_it_matches_and_they_do_nothing(bench, fields, statuses):
    bench.sandbox.inject(Fault(status=503, **fields))
    assert [bench.network().status for _ in statuses] == statuses
    assert bench.sandbox.calls == [("network", "POST", "/networks", status) for status in statuses]
    assert len(bench.made("network")) == statuses.count(201)


def test_a_refusal_comes_in_the_services_own_form(bench):
    bench.sandbox.inject(Fault(status=429, retry_after=2, message="Slow down.", times=None))
    reply = bench.network()
    assert (reply.headers, reply.body["NeutronError"]["message"]) == ({"Retry-After": "2"}, "Slow down.")
    assert bench.server().body == {"overLimit": {"code": 429, "message": "Slow down."}}
    bench.sandbox.clear_faults()
    assert bench.network().status == 201


def test_a_reply_is_lost_after_the_work_is_done(bench):
    bench.sandbox.inject(Fault(lose_reply=True))
    bench.sandbox.inject(Fault(lose_reply=True, status=504))
    with pytest.raises(ReplyLost):
        bench.network()
    assert bench.network().status == 504
    assert len(bench.made("network")) == 2
    assert [call.status for call in bench.sandbox.calls] == [None, 504]


def test_a_late_request_lands_after_so_many_others(bench):
    bench.sandbox.inject(Fault(lands_after=2))
    with pytest.raises(ReplyLost):
        bench.network("late")
    found = [len(bench.ask("network", "GET", "/networks?name=late").body["networks"]) for _ in range(4)]
    assert found == [0, 0, 1, 1]


@pytest.mark.parametrize(("kind", "statuses"), [("server", ["ERROR", "ACTIVE"]), ("volume", ["error", "available"])])
def test_a_create_is_accepted_and_ends_in_error(bench, kind, statuses):
    bench.sandbox.inject(Fault(method="POST", ends_in_error=True))
    assert [getattr(bench, kind)().status for _ in statuses] == [202, 202]
    assert bench.statuses(kind) == statuses


def test_a_fault_without_an_effect_is_refused():
    with pytest.raises(ValueError, match="needs an effect"):
        Fault(path="/servers")


@pytest.mark.parametrize(
    ("quota", "limit", "kind", "status"),
    [
        ("server", 1, "server", 403),
        ("cores", 1, "server", 403),
        ("ram", 1000, "server", 403),
        ("volume", 1, "volume", 413),
        ("gigabytes", 1, "volume", 413),
        ("network", 3, "network", 409),
        ("port", 3, "port", 409),
    ],
)
def test_a_quota_is_refused_as_its_service_does_until_there_is_room(bench, quota, limit, kind, status):
    bench.sandbox.set_quota(quota, limit)
    create = getattr(bench, kind)
    assert create().status < 300
    refusal = create()
    assert (refusal.status, "Quota exceeded" in str(refusal.body)) == (status, True)
    bench.now += 1
    bench.sandbox.delete(bench.made(kind)[0].id)
    assert create().status < 300
    bench.sandbox.set_quota(quota, None)
    assert create().status < 300


def test_an_unknown_quota_is_refused(bench):
    with pytest.raises(SandboxError, match="no quota on 'servers'"):
        bench.sandbox.set_quota("servers", 1)
