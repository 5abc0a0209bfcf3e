import pytest

from stoker.cloud import NETWORKS, Unanswered, UnknownName
from stoker.sandbox import Fault


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("nova.flavor", "m1.tiny"),
        ("glance.image", "cirros"),
        ("neutron.network", "private"),
        ("neutron.subnet", "private-subnet"),
        ("neutron.router", "router1"),
        ("cinder.vtype", "__DEFAULT__"),
    ],
)
def test_a_name_and_its_id_lead_to_the_same_object(bench, kind, name):
    found = bench.run(bench.cloud.resolve(kind, name))
    assert found != name
    assert bench.run(bench.cloud.resolve(kind, found)) == found


def test_each_name_is_asked_once_and_flavors_are_listed_once(make_bench):
    bench = make_bench(latency=1)
    asked = [("nova.flavor", "m1.tiny"), ("nova.flavor", "2"), ("nova.flavor", "x"), ("neutron.network", "private")]
    for _ in range(2):
        bench.run_all((bench.cloud.resolve(*each) for each in asked * 50), return_exceptions=True)
    assert sorted(bench.calls()) == ["GET /flavors", "GET /networks"]


def test_a_miss_suggests_the_nearest_name_and_is_remembered(bench):
    for calls in (2, 0):
        with pytest.raises(UnknownName, match="privat") as caught:
            bench.run(bench.cloud.resolve("neutron.network", "privat"))
        assert (caught.value.hint, len(bench.calls())) == ("Did you mean 'private'?", calls)


def test_a_name_that_one_list_lacks_and_the_next_has_is_found(make_bench):
    bench = make_bench(latency=1)

    async def made_meanwhile():
        await bench.sleep(0.5)
        return await bench.cloud.create(NETWORKS, {"name": "late"})

    found, made = bench.run_all([bench.cloud.resolve("neutron.network", "late"), made_meanwhile()])

    assert found == made


def test_an_outage_is_shared_by_those_waiting_but_not_remembered(bench):
    bench.sandbox.inject(Fault(status=500, times=5))
    errors = bench.run_all((bench.cloud.resolve("glance.image", "cirros") for _ in range(9)), return_exceptions=True)
    assert {type(error) for error in errors} == {Unanswered}
    assert bench.run(bench.cloud.resolve("glance.image", "cirros"))


def test_a_name_that_two_objects_have_is_refused(bench):
    ids = bench.networks("twin", "twin")
    with pytest.raises(UnknownName, match="more than one") as caught:
        bench.run(bench.cloud.resolve("neutron.network", "twin"))
    assert all(each in caught.value.hint for each in ids)


def test_a_name_is_text_in_every_filter(bench):
    names = ["web", "web1", "w.b", "web(", "a&b=c", "wéb [1]", "a/b"]
    for kind, ids in (("nova.server", bench.servers(*names)), ("neutron.network", bench.networks(*names))):
        assert bench.run_all(bench.cloud.resolve(kind, name) for name in names) == ids


@pytest.mark.parametrize("kind", ["glance.image", "nova.keypair", "nova.server", "cinder.volume", "neutron.port_pair"])
@pytest.mark.parametrize("name", ["", "detail", "in:cirros", ".*", "x" * 9000], ids=lambda name: name[:10])
def test_an_odd_name_is_a_plain_miss(bench, kind, name):
    with pytest.raises(UnknownName):
        bench.run(bench.cloud.resolve(kind, name))
