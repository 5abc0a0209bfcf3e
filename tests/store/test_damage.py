"""A record that cannot be read spoils its own stack alone. That stack is named, and can be forgotten."""

import json
from contextlib import closing

import pytest
import requests
from sqlalchemy import text

from stoker import InputError, Source, Stoker, StokerError
from stoker.store import Store
from stoker.store.vault import Vault
from tests.api.driver import Stack as ServedStack
from tests.api.driver import eventually
from tests.cli.conftest import Shell
from tests.store.kit import connected, rows, sql
from tests.support import Stack, attr, dummy, group, hot, outputs, port, res

SPOILERS = {
    "a flipped bit": lambda body, vault: body[:-1] + bytes([body[-1] ^ 1]),
    "cut short": lambda body, vault: body[:5],
    "no JSON": lambda body, vault: vault.seal(b"\xff{"),
    "no record": lambda body, vault: vault.seal(b"[1]"),
    "no fields": lambda body, vault: vault.seal(b"{}"),
}
NET = res("OS::Neutron::Net")


def subnet(network):
    return res("OS::Neutron::Subnet", network=network, cidr="10.9.0.0/24")


@pytest.fixture
def spoil(state, key):
    def run(root, table, spoiler=SPOILERS["a flipped bit"]):
        owner = {"id": root}
        where = f"WHERE {'id' if table == 'roots' else 'root'} = :id"
        with connected(state) as connection:
            bodies = connection.execute(text(f"SELECT body FROM {table} {where}"), owner).scalars().all()
            assert bodies
            for body in map(bytes, bodies):
                change = text(f"UPDATE {table} SET body = :new {where} AND body = :old")
                connection.execute(change, {**owner, "old": body, "new": spoiler(body, Vault(key))})

    return run


@pytest.fixture
def make(stoker, tmp_path):
    def run(name, **resources):
        stack = Stack(stoker, tmp_path / name)
        stack.name = name
        stack.apply(hot(resources))
        stack.id = stack.show().id
        return stack

    return run


def statuses(stoker):
    return {it.name: it.status for it in stoker.stacks()}


def rows_of(state, root):
    return [row for table in rows(state).values() for row in table if root in row]


@pytest.mark.parametrize("spoiler", SPOILERS.values(), ids=SPOILERS)
def test_a_damaged_root_is_named_and_the_rest_are_served(stoker, make, spoil, spoiler):
    bad, good, gone = make("bad", x=dummy()), make("good", x=dummy()), make("gone")
    gone.destroy()
    spoil(bad.id, "roots", spoiler)

    assert statuses(stoker) == {"bad": "CHECK_FAILED", "good": "CREATE_COMPLETE"}
    assert f"stoker forget {bad.id}" in stoker.stacks()[0].reason
    assert stoker.show(good.id).name == "good"
    purged = stoker.purge(0)
    assert (purged.stacks, purged.damaged) == (1, ("bad",))
    for use in (stoker.show, stoker.events, stoker.plan, stoker.plan_destroy, stoker.check):
        for name in ("bad", bad.id):
            with pytest.raises(InputError, match=r"the stack bad is damaged.*backup.*stoker forget"):
                use(name)
    with pytest.raises(InputError, match="the stack bad is damaged"):
        bad.apply(hot({}))


@pytest.mark.parametrize("table", ["roots", "inputs", "copies", "outlines", "findings", "events"])
def test_a_stack_is_forgotten_whatever_is_damaged(stoker, make, spoil, table, cloud, state):
    bad, good = make("bad", nic=port(), lost=port(), many=group(1, dummy())), make("good", x=dummy())
    ids = bad.ids()
    cloud.delete("port", ids["lost"])
    bad.check()
    spoil(bad.id, table)
    with pytest.raises(InputError, match="the stack bad is damaged"):
        (stoker.events if table == "events" else stoker.plan)("bad")
    assert (statuses(stoker)["bad"], stoker.purge(3600).stacks) == ("CHECK_FAILED", 0)
    others, writes = rows_of(state, good.id), cloud.writes()

    forgotten = stoker.forget("bad")

    told = {it.path: it.id for it in forgotten.objects}, forgotten.unreadable
    assert told == (({}, len(ids)) if table == "copies" else (ids, 0))
    assert (rows_of(state, bad.id), set(rows_of(state, good.id)), cloud.writes()) == ([], set(others), writes)
    assert make("bad").id != bad.id


def test_a_deleted_stack_that_is_damaged_is_forgotten_by_its_id(stoker, make, spoil, state):
    (gone := make("gone")).destroy()
    spoil(gone.id, "roots")
    assert (stoker.stacks(), stoker.purge(0).damaged) == ([], (gone.id,))

    stoker.forget(gone.id)

    assert rows_of(state, gone.id) == []


def test_a_wrong_key_is_not_taken_for_damage(make, state, key):
    make("web")
    key.write_text("00" * 32)

    with closing(Store(state, key)) as store, pytest.raises(StokerError, match="does not open the state"):
        store.protecting()


@pytest.mark.parametrize("table", ["roots", "outlines"])
def test_what_a_damaged_stack_is_known_to_own_is_not_adopted(stoker, make, spoil, table, cloud, tmp_path):
    bad = make("bad", net=NET)
    owned, free = bad.ids()["net"], cloud.create("network", name="free")["id"]
    spoil(bad.id, table)
    (template := tmp_path / "new.yaml").write_text(json.dumps(hot({"net": NET})))

    with pytest.raises(InputError, match="stack bad"):
        stoker.adopt("new", "net", owned, Source(template))
    stoker.adopt("other", "net", free, Source(template))
    stoker.forget("bad")
    assert stoker.adopt("new", "net", owned, Source(template)).resources[0].id == owned


@pytest.mark.parametrize("table", ["roots", "copies"])
def test_a_damaged_stack_stops_only_the_deletes_that_may_take_along_what_it_protects(stoker, make, spoil, table):
    base = make("base", net=NET)
    bad, apart = (
        make("bad", part=subnet(base.ids()["net"])),
        make("apart", net=NET, part=subnet({"get_resource": "net"})),
    )
    stoker.protect("bad", "part")
    spoil(bad.id, table)

    apart.destroy()
    with pytest.raises(InputError, match=r"along, which the damaged stack bad may protect.*stoker forget"):
        base.destroy()


def test_a_stack_whose_plug_in_is_gone_spoils_no_other_and_is_forgotten(stoker, make, spoil):
    def retyped(body, vault):
        return vault.seal(json.dumps({**json.loads(vault.unseal(body)), "kind": "Example::Gone"}).encode())

    bad, good = make("bad", nic=port()), make("good", net=NET)
    nic = bad.ids()["nic"]
    stoker.protect("bad", "nic")
    spoil(bad.id, "copies", retyped)

    good.destroy()
    assert list(statuses(stoker)) == ["bad"]
    stoker.protect("bad", "nic", clear=True)
    assert [it.id for it in stoker.forget("bad").objects] == [nic]


def test_a_protection_that_can_be_read_must_be_lifted_first(stoker, make, spoil):
    bad = make("bad", x=dummy())
    stoker.protect("bad", "x")
    spoil(bad.id, "copies")

    with pytest.raises(InputError, match="stoker protect bad x --clear"):
        stoker.forget("bad")
    stoker.protect("bad", "x", clear=True)

    assert stoker.forget("bad").unreadable == 1


def test_a_stack_that_has_changed_since_it_was_shown_is_not_forgotten(stoker, make):
    web = make("web", x=dummy())
    shown = stoker.forget("web", dry_run=True)
    web.apply(hot({"x": dummy(), "y": dummy()}))

    with pytest.raises(InputError, match="has changed meanwhile"):
        stoker.forget("web", shown=shown)

    assert list(web.ids()) == ["x", "y"]


def test_the_command_shows_what_it_lets_go_of_and_asks(state, key, spoil, tmp_path):
    shell = Shell(tmp_path)
    shell.env |= {"STOKER_STATE": str(state), "STOKER_KEY_FILE": str(key), "STOKER_SANDBOX": "sandbox.db"}
    shell.template(resources={"nic": port()})
    made = shell.json("apply", "bad", "-t", "t.yaml", "--yes")
    nic = made["resources"][0]["id"]
    spoil(made["id"], "roots")

    assert "CHECK_FAILED" in shell("list").stdout
    assert "the stack bad is damaged" in shell("purge", "--older-than", "1d", "--yes").stderr
    screen = shell.on_terminal("forget", "bad", typed="n\n", status=2)
    assert screen.index(nic) < screen.index("Forget the stack bad for good?")
    objects = shell.json("forget", "bad", "--yes")["objects"]

    assert objects == [{"path": "nic", "type": "OS::Neutron::Port", "id": nic}]
    assert (rows_of(state, made["id"]), nic in shell("sandbox", "list").stdout) == ([], True)


# Through a server

HALTED = {"resource_registry": {"resources": {"x": {"hooks": "pre-create"}}}}


def halted(heat, name):
    stack = ServedStack(heat, name).begin_create(hot({"x": dummy()}), environment=HALTED)
    eventually(lambda: any("paused" in it.resource_status_reason for it in stack.events()))
    return stack


def listed(http, query=""):
    return {it["stack_name"]: it["stack_status"] for it in http.get(f"/stacks{query}").json()["stacks"]}


@pytest.mark.parametrize("table", ["roots", "requests"])
def test_a_server_starts_and_lists_though_an_unfinished_stack_is_damaged(served, heat, http, stoker, spoil, table):
    bad, good = halted(heat, "bad"), halted(heat, "good")
    served.stop()
    spoil(bad.id, table)

    served.start()

    good.signal("x", {"unset_hook": "pre-create"})
    good.wait("CREATE_COMPLETE")
    expected = {"bad": "CHECK_FAILED", "good": "CREATE_COMPLETE"}
    assert listed(http) == listed(http, "?show_nested=true&show_deleted=true") == expected
    console = http.get(f"{served.url}/stoker/v1/summaries", headers={"X-Stoker-Console": "1"}).json()
    assert {it["name"]: it["status"] for it in console} == expected
    for reply in (http.get("/stacks/bad"), http.get(bad.path), http.get(f"{bad.path}/events"), http.delete(bad.path)):
        assert (reply.status_code, reply.json()["error"]["type"]) == (409, "StackDamaged")
        assert f"stoker forget {bad.id}" in reply.json()["error"]["message"]
    stoker.forget("bad")
    assert (listed(http), http.get(bad.path).status_code) == ({"good": "CREATE_COMPLETE"}, 404)


def test_a_request_whose_input_is_damaged_fails_and_says_so(served, heat, spoil):
    bad = halted(heat, "bad")
    served.stop()
    spoil(bad.id, "inputs")

    served.start()

    eventually(lambda: next(heat.stacks.list()).stack_status == "CREATE_FAILED")
    assert "is damaged" in next(heat.stacks.list()).stack_status_reason


def test_a_busy_stack_is_not_forgotten(served, heat, stoker, spoil):
    waiting = halted(heat, "waiting")
    served.stop()
    with pytest.raises(InputError, match="busy"):
        stoker.forget("waiting")

    served.start()
    waiting.signal("x", {"unset_hook": "pre-create"})

    waiting.wait("CREATE_COMPLETE")


def test_a_stack_that_is_damaged_under_a_running_command_is_not_forgotten(stoker, make, spoil, sandbox, state):
    bad, refusals = make("bad", x=dummy()), []

    def forget_once(event):
        if not refusals:
            spoil(bad.id, "roots")
            with Stoker(sandbox, state) as other, pytest.raises(InputError, match="busy") as refusal:
                other.forget("bad")
            refusals.append(refusal)

    stoker.apply(bad.plan(hot({"nic": port()})), on_event=forget_once)

    assert refusals
    assert stoker.show("bad").status == "UPDATE_COMPLETE"  # The command has written the record again.


@pytest.mark.parametrize("table", ["roots", "configs"])
def test_guests_and_configs_of_other_stacks_are_served(heat, http, spoil, table):
    resources = {"handle": res("OS::Heat::WaitConditionHandle"), "config": res("OS::Heat::SoftwareConfig", config="x")}
    template = hot(resources, outputs=outputs(url=attr("handle", "endpoint"), token=attr("handle", "token")))
    bad, good = (ServedStack(heat).create(template) for _ in range(2))
    guests = [it.outputs() for it in (bad, good)]
    spoil(bad.id, table)

    answers = [requests.post(it["url"], json={}, headers={"X-Auth-Token": it["token"]}, timeout=60) for it in guests]

    assert [it.status_code for it in answers] == [409 if table == "roots" else 200, 200]
    assert good.ids()["config"] in [it["id"] for it in http.get("/software_configs").json()["software_configs"]]


def test_a_projects_own_configs_outlast_damage_to_their_root(heat, state):
    first = heat.software_configs.create(name="first", config="x")
    sql(state, "UPDATE roots SET body = substr(body, 2)")

    heat.software_deployments.create(server_id="some", config_id=first.id, action="CREATE", status="IN_PROGRESS")

    assert [it["name"] for it in heat.software_deployments.metadata("some")] == ["first"]
