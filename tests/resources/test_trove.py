"""Database instances: what loses data, and what Trove cannot do."""

from contextlib import closing

import pytest

from stoker import InputError, OperationFailed
from stoker.sandbox import Fault, Response, Sandbox
from tests.support import actions, attr, change, hot, ref, res

WEB = {"name": "web", "password": "hunter_22", "databases": ["shop"]}


class Troubled(Sandbox):
    shows = {}
    """Fields that a read of an instance has in place of its own."""
    is_ussuri = False

    def request(self, service, method, path, **sent):
        if self.is_ussuri and service == "database" and path.count("/") == 2 and method in ("PUT", "PATCH"):
            return Response(202) if method == "PUT" else super().request(service, "PUT", path, **sent)
        reply = super().request(service, method, path, **sent)
        if isinstance(reply.body, dict) and "instance" in reply.body:
            reply.body["instance"] |= self.shows
        return reply


@pytest.fixture
def sandbox(clock):
    with closing(Troubled(now=clock.now)) as cloud:
        yield cloud


def instance(**more):
    given = {"flavor": "m1.small", "size": 2, "databases": [{"name": "shop"}], "users": [WEB]}
    return res("OS::Trove::Instance", **given | more)


def inside(cloud, stack, kind):
    return [it["name"] for it in cloud.request("database", "GET", f"/instances/{stack.ids()['db']}/{kind}")[1][kind]]


def test_the_plan_says_what_each_change_costs_and_shows_no_password(stack):
    stack.apply(hot({"db": instance()}))
    later = attr("later", "status")

    for changes, expected in [
        ({"users": [{**WEB, "password": "hunter_23"}]}, ("update", "none")),
        ({"databases": [{"name": "shop"}, {"name": later}]}, ("update", "none")),
        ({"size": 3}, ("update", "restart")),
        ({"flavor": later, "size": later}, ("update", "restart")),
        ({"databases": [], "users": []}, ("update", "data-loss")),
        ({"databases": later, "users": [later, {**WEB, "databases": [later]}]}, ("update", "data-loss")),
        ({"datastore_type": "mariadb", "datastore_version": later}, ("replace", "data-loss")),
        ({"networks": [later], "replica_of": later, "replica_count": later}, ("replace", "data-loss")),
    ]:
        planned = change(stack.plan(hot({"db": instance(**changes), "later": res("OS::Neutron::Net")})), "db")
        assert (planned.action, planned.disruption) == expected
        assert "hunter" not in str(planned)

    assert change(stack.stoker.plan_destroy(stack.name), "db").disruption == "data-loss"


def test_what_trove_cannot_do_is_refused_in_the_plan(stack):
    stack.apply(hot({"db": instance()}))

    for changes, words in [
        ({"size": 1}, "change to size cannot be made"),
        ({"databases": [{"name": "shop", "character_set": "latin1"}]}, "change to databases cannot be made"),
        ({"databases": []}, "a user has a database that 'databases' does not list"),
        ({"users": [{**WEB, "password": "hunter!"}]}, r"password' must match [^!]*$"),
        ({"datastore_version": "8.0"}, "needs 'datastore_type'"),
        ({"datastore_type": "mysql", "datastore_version": "1"}, "has no version '1'. It has: 8.0, 5.7"),
        ({"datastore_type": "dbase"}, "dbase could not be found"),
        ({"networks": [{}]}, "either 'network' or 'port'"),
        ({"networks": [{"port": "any"}]}, "a 'port' is not supported"),
        ({"networks": [{"network": "private"}] * 2}, "more than one network"),
        ({"replica_count": 2}, "'replica_count' above 1"),
    ]:
        with pytest.raises(InputError, match=words):
            stack.plan(hot({"db": instance(**changes)}))


def test_an_update_drops_only_what_a_template_made_even_if_that_one_failed(stack, sandbox, cloud):
    stack.apply(hot({"db": instance()}))
    cloud.request("database", "POST", f"/instances/{stack.ids()['db']}/databases", {"databases": [{"name": "manual"}]})
    assert stack.check() == {}
    sandbox.inject(Fault(method="POST", path="*/users", status=400))
    with pytest.raises(OperationFailed):
        stack.apply(hot({"db": instance(databases=[{"name": "shop"}, {"name": "new"}], users=[{**WEB, "name": "w2"}])}))
    assert inside(cloud, stack, "databases") == ["manual", "new", "shop"]

    plan = stack.apply(hot({"db": instance()}))

    assert change(plan, "db").disruption == "data-loss"
    assert (inside(cloud, stack, "databases"), inside(cloud, stack, "users")) == (["manual", "shop"], ["web"])


def test_a_marked_instance_is_replaced_from_its_restore_point_on_its_own_subnet(stack, sandbox, cloud):
    network = {"net": res("OS::Neutron::Net"), "db": instance(networks=[{"network": ref("net")}])}
    network["subnet"] = res("OS::Neutron::Subnet", network=ref("net"), cidr="10.7.0.0/24")
    stack.apply(hot(network))
    _, made = cloud.request("database", "POST", "/backups", {"backup": {"name": "b", "instance": stack.ids()["db"]}})
    network["db"]["properties"]["restore_point"] = made["backup"]["id"]
    stack.apply(hot(network))
    sandbox.fail(stack.ids()["db"])

    [finding] = stack.stoker.check(stack.name)
    assert finding.detail == "the database instance is in status ERROR: The sandbox was told to fail it."
    assert actions(stack.heal()) == {}
    assert actions(stack.heal("db")) == {"db": "replace"}
    assert sandbox.objects("db_instance")[0].document["ip"][0].startswith("10.7.0.")

    sandbox.delete(made["backup"]["id"])
    with pytest.raises(OperationFailed, match="could not be found"):
        stack.heal("db")


def test_the_flavor_constraint_accepts_and_refuses(stack):
    template = hot({}, parameters={"size": {"type": "string", "constraints": [{"custom_constraint": "trove.flavor"}]}})

    assert stack.stoker.validate(stack.source(template, parameters={"size": "m1.small"})) == ()
    with pytest.raises(InputError, match=r"no flavor has the name or id 'm9\.huge'"):
        stack.stoker.validate(stack.source(template, parameters={"size": "m9.huge"}))


def test_a_dead_database_on_a_running_server_is_found(stack, sandbox):
    stack.apply(hot({"db": instance()}))
    sandbox.shows = {"operating_status": "ERROR"}

    assert stack.check() == {"db": "broken"}


def test_instances_that_are_polled_in_one_list_each_say_why_they_failed(stack, sandbox):
    sandbox.inject(Fault(method="POST", path="/instances", times=2, ends_in_error=True, message="No room."))

    with pytest.raises(OperationFailed) as caught:
        stack.apply(hot({"one": instance(), "two": instance()}))

    assert str(caught.value).count("No room.") == 2


def test_a_delete_that_stays_in_error_fails_before_the_stack_times_out(stack, sandbox):
    stack.apply(hot({"db": instance()}))
    sandbox.inject(Fault(method="DELETE", path="/instances/*", ends_in_error=True, message="The volume is stuck."))

    with pytest.raises(OperationFailed, match=r"was not deleted: .*The volume is stuck"):
        stack.destroy()


def test_an_older_trove_is_renamed_by_a_patch(stack, sandbox):
    sandbox.is_ussuri = True

    stack.apply(hot({"db": instance(name="shop")}))

    assert [it.name for it in sandbox.objects("db_instance")] == ["shop"]
