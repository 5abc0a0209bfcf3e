"""`import --all`, and what an import makes of a stack that is failed, damaged or hides its parameters."""

import base64
import hmac
from contextlib import closing
from urllib.parse import quote, urlsplit

import pytest
import requests

from stoker import InputError, Source, Stoker
from stoker.sandbox import DEFAULT_PROJECT
from tests.agents import collect
from tests.api import driver
from tests.boot import user_data
from tests.heat import WithHeat, heat_client
from tests.keystone import Keystone, User
from tests.support import actions, attr, dummy, group, hot, outputs, param, port, ref, res, server

lab = pytest.mark.lab
SECRET = {"pass": {"type": "string", "hidden": True, "constraints": [{"length": {"max": 10}}]}}
SCRIPT = {"str_replace": {"template": "login PW\nreboot\n", "params": {"PW": param("pass")}}}
_STEP = {"auto_scaling_group_id": ref("g"), "adjustment_type": "change_in_capacity", "scaling_adjustment": 1}
SCALING = hot(
    {
        "g": res("OS::Heat::AutoScalingGroup", min_size=1, max_size=3, resource=dummy()),
        "up": res("OS::Heat::ScalingPolicy", **_STEP),
    },
    outputs=outputs(url=attr("up", "alarm_url")),
)


@pytest.fixture
def sandbox(clock):
    with closing(WithHeat(now=clock.now)) as cloud:
        yield cloud


@pytest.fixture
def heat(cloud_name, sandbox, clock, tmp_path):
    with heat_client(cloud_name, sandbox, clock, tmp_path) as client:
        yield client


@pytest.fixture
def theirs(heat, stack):
    yield (made := driver.Stack(heat, stack.name))
    if made.id and stack.stoker.stacks():
        stack.stoker.import_from_heat(stack.name, made.id, retire=True)
    elif made.id:
        made.delete()


@pytest.fixture
def no_export(sandbox):
    """As where abandon is switched off."""
    sandbox.refuses = lambda method, path: 400 if path.endswith("/export") else None
    yield
    sandbox.refuses = lambda method, path: None


def take(stack, **parameters):
    return [it.message for it in stack.stoker.import_from_heat(stack.name, stack.name, Source(parameters=parameters))]


def outcomes(results):
    return {it.name: (it.outcome, it.retired, bool(it.problems)) for it in results}


def test_all_goes_on_past_a_bad_stack_and_can_be_run_again(stoker, heat, sandbox, state):
    for name in ("one", "two"):
        driver.Stack(heat, name).create(hot({"ports": group(1, port())}))
    asleep = driver.Stack(heat, "asleep").create(hot({"a": port()})).act("suspend")
    refused = {"asleep": ("refused", False, True)}

    inventory = stoker.import_all(dry_run=True, retire=True)
    assert outcomes(inventory) == dict.fromkeys(("one", "two"), ("ready", False, False)) | refused
    assert "SUSPEND_COMPLETE" in inventory[0].problems[0].message
    assert (stoker.stacks(), sandbox.heat_writes) == ([], [])

    assert outcomes(stoker.import_all(only=["one"])) == {"one": ("imported", False, False)}
    moved = {"one": ("already imported", True, False), "two": ("imported", True, False)}
    assert outcomes(stoker.import_all(retire=True)) == moved | refused
    asleep.act("resume")
    assert outcomes(stoker.import_all(retire=True)) == {"asleep": ("imported", True, False)}
    assert (list(heat.stacks.list(show_nested=True)), stoker.import_all(retire=True)) == ([], [])


def test_a_retirement_that_is_cut_short_after_the_root_has_gone_is_finished(stoker, heat, sandbox):
    driver.Stack(heat, "one").create(hot({"config": res("OS::Heat::SoftwareConfig", config="true")}))
    sandbox.refuses = lambda method, path: 409 if path.startswith("/software_configs") else None
    assert outcomes(stoker.import_all(retire=True)) == {"one": ("imported", False, True)}
    sandbox.refuses = lambda method, path: None

    assert outcomes(stoker.import_all(retire=True)) == {"one": ("already imported", True, False)}


def test_the_cost_of_a_stack_does_not_grow_with_the_number_in_the_state(heat, stoker):
    def rows_read(name):
        driver.Stack(heat, name).create(hot({"a": port(), "b": port()}))
        before = stoker._workspace.store.rows_read
        stoker.import_all(only=[name])
        return stoker._workspace.store.rows_read - before

    stoker._workspace.store.prepare()
    assert len({rows_read(f"s{number}") for number in range(3)}) == 1


def test_only_an_administrator_imports_other_projects_and_values_go_to_one_stack(stoker, heat):
    for name in ("one", "two"):
        driver.Stack(heat, name).create(hot({}, parameters=SECRET), parameters={"pass": "hush"})
    with pytest.raises(InputError, match="only an administrator"):
        stoker.import_all(all_projects=True)
    with pytest.raises(InputError, match="for only one stack"):
        stoker.import_all(Source(parameters={"pass": "hush"}))
    with pytest.raises(InputError, match="no root stack 'three'"):
        stoker.import_all(only=["three"])


@lab
def test_a_lost_port_is_a_finding_and_its_server_stays(stack, theirs, cloud):
    theirs.create(hot({"nic": port(), "web": server(networks=[{"port": ref("nic")}]), "other": port()}))
    ids = theirs.ids()
    cloud.request("compute", "DELETE", f"/servers/{ids['web']}/os-interface/{ids['nic']}")
    cloud.until(lambda: not cloud.get("port", ids["nic"])["device_id"])
    cloud.delete("port", ids["nic"])

    assert [it.split(":")[0] for it in take(stack)] == ["nic is missing"]

    assert actions(stack.plan()) == {"nic": "create", "web": "update"}
    stack.heal()
    assert (stack.check(), stack.ids()["web"]) == ({}, ids["web"])


@lab
def test_a_failed_create_comes_in_with_what_it_has_made(stack, theirs, cloud):
    def template(address):
        bad = {**port(fixed_ips=[{"ip_address": address}] if address else []), "depends_on": "good"}
        later = {"reader": port(name=attr("bad", "mac_address")), "more": group(1, port(name=ref("bad")))}
        return hot({"good": port(), "bad": bad, **later}, outputs=outputs(mac=attr("bad", "mac_address")))

    good = theirs.create(template("192.0.2.1"), expect="CREATE_FAILED").ids()["good"]

    assert "was CREATE_FAILED in Heat" in take(stack)[0]

    assert actions(stack.plan()) == dict.fromkeys(("bad", "reader", "more", "more/0"), "create")
    stack.apply(template(None))
    assert (stack.ids()["good"], actions(stack.plan()), stack.check()) == (good, {}, {})


@lab
def test_the_next_plan_has_what_a_failed_update_did_not_come_to(stack, theirs, cloud):
    def template(text, **first):
        config = {**res("OS::Heat::SoftwareConfig", config=text), "depends_on": "first"}
        return hot({"first": port(**first), "config": config, "late": {**port(name=text), "depends_on": "first"}})

    ids = theirs.create(template("old")).ids()
    theirs.update(template("new", fixed_ips=[{"ip_address": "192.0.2.1"}]), expect="UPDATE_FAILED")

    take(stack)

    assert (stack.ids(), stack.check()) == (ids, {})
    assert actions(stack.plan()) == {"first": "update", "config": "replace", "late": "update"}
    assert actions(stack.plan(template("old"))) == {}


def test_a_hidden_value_is_read_off_the_live_object_and_a_wrong_one_is_refused(stack, theirs, no_export):
    template = hot({"web": server(metadata={"script": SCRIPT})}, parameters=SECRET)
    theirs.create(template, parameters={"pass": "hush"})

    with pytest.raises(InputError, match="'pass' contradicts the live stack: web has another metadata"):
        take(stack, **{"pass": "hus"})
    assert take(stack) == []

    assert (actions(stack.plan(template, parameters={"pass": "hush"})), stack.check()) == ({}, {})


def test_an_unknown_value_is_asked_for_only_by_a_plan_that_needs_it(stack, theirs, cloud, sandbox, no_export):
    def template(**more):
        config, nic = res("OS::Heat::SoftwareConfig", config=SCRIPT), port()
        web = server(user_data=ref("config"), user_data_format="RAW")
        return hot({"config": config, "web": web, "nic": nic, **more}, parameters=SECRET)

    ids = theirs.create(template(), parameters={"pass": "hush"}).ids()
    assert take(stack) == ["the hidden parameter 'pass' is unknown, since nothing reveals it"]

    assert actions(stack.plan()) == actions(stack.plan(template())) == {}
    assert actions(stack.apply(template(spare=dummy()))) == {"spare": "create"}
    mixed = {"list_join": ["", [param("pass"), ref("new")]]}
    with pytest.raises(InputError, match="late needs the hidden parameter 'pass'"):
        stack.plan(template(new=port(), late=port(name=mixed)))
    cloud.delete("server", ids["web"])
    with pytest.raises(InputError, match="web needs the hidden parameter 'pass'"):
        stack.heal()

    assert actions(stack.apply(parameters={"pass": "hush"})) == {"web": "create"}
    assert user_data(stack, sandbox, "web") == b"login hush\nreboot\n"
    assert actions(stack.plan(revision=1)) == {"spare": "delete"}
    assert actions(stack.plan(parameters={"pass": "other"})) == {"config": "replace", "web": "replace"}


@pytest.mark.parametrize(
    "text", [{"digest": ["sha256", param("pass")]}, {"if": [{"equals": [param("pass"), "hush"]}, "a", "b"]}]
)
def test_a_value_that_cannot_stay_unknown_is_asked_for(stack, theirs, no_export, text):
    config = res("OS::Heat::SoftwareConfig", config=text)
    theirs.create(hot({"config": config}, parameters=SECRET), parameters={"pass": "hush"})

    with pytest.raises(InputError, match="does not reveal the parameter 'pass'"):
        take(stack)
    assert take(stack, **{"pass": "hush"}) == []


def test_a_webhook_goes_on_at_its_old_address_and_only_with_its_signature(stack, theirs, sandbox, state, clock):
    old = urlsplit(theirs.create(SCALING).outputs()["url"])
    take(stack)
    (served := driver.Served(sandbox, state, clock)).start()
    try:
        key = old.query.partition("&")[0]
        # With no secret known, an empty one must not sign.
        text = "\n".join(("POST", urlsplit(served.url).netloc, requests.utils.unquote(old.path), key))
        forged = base64.b64encode(hmac.digest(b"", text.encode(), "sha256")).decode()
        for wrong in (old.query[:-1], key, f"{key}&Signature={quote(forged, safe='')}"):
            assert requests.post(f"{served.url}{old.path}?{wrong}").status_code == 401
        assert requests.post(f"{served.url}{old.path}?{old.query}").status_code == 200
        driver.eventually(lambda: len(stack.ids()) == 4 and stack.show().status.endswith("COMPLETE"))
    finally:
        served.stop()


@pytest.fixture
def keystone(heat, sandbox, clock, tmp_path, monkeypatch):
    """The stacks of what plays Heat are those of the user `sandbox`."""
    with closing(Keystone(sandbox, tmp_path, clock.now)) as keystone:
        keystone.users["sandbox"] = User(DEFAULT_PROJECT)
        keystone.write_clouds(orchestration_endpoint_override=sandbox.heat)
        monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(keystone.clouds_yaml))
        yield keystone


def test_a_stack_gets_a_trust_from_its_owner_alone(heat, keystone, state, clock):
    old = urlsplit(driver.Stack(heat, "first").create(SCALING).outputs()["url"])
    (served := driver.Served("server", state, clock)).start()
    webhook = f"{served.url}{old.path}?{old.query}"
    try:
        with Stoker("colleague", server=served.url) as colleague:
            assert outcomes(colleague.import_all(retire=True)) == {"first": ("imported", True, False)}
            with pytest.raises(InputError, match="only an administrator"):
                colleague.import_all(all_projects=True)
        refused = requests.post(webhook)
        assert (refused.status_code, "owner's next request" in refused.text, keystone.trusts) == (400, True, {})

        as_owner = {"X-Auth-Token": keystone.token("sandbox")}
        for _ in range(2):
            requests.get(f"{served.url}/v1/{DEFAULT_PROJECT}/stacks", headers=as_owner).raise_for_status()
        assert [it.trustor for it in keystone.trusts.values()] == ["sandbox"]
        assert requests.post(webhook).status_code == 200

        driver.Stack(heat, "second").create(hot({}))
        sent = {"json": {"heat_stack": "second"}, "headers": as_owner}
        requests.post(f"{served.url}/stoker/v1/stacks/second/import", **sent).raise_for_status()
        assert len(keystone.trusts) == 2
    finally:
        served.stop()


@lab
def test_an_agent_goes_on_polling_with_heats_credential(stack, theirs, cloud_name, sandbox, state, clock, tmp_path):
    def template(*jobs):
        web = server(user_data_format="SOFTWARE_CONFIG", software_config_transport="POLL_SERVER_CFN")
        job = {"server": ref("web"), "config": ref("config"), "signal_transport": "NO_SIGNAL"}
        deployments = {name: res("OS::Heat::SoftwareDeployment", name=name, **job) for name in jobs}
        return hot({"web": web, "config": res("OS::Heat::SoftwareConfig", config="true"), **deployments})

    metadata = theirs.create(template("old")).heat.resources.metadata(theirs.address, "web")
    assert [it.split(",")[0] for it in take(stack)] == ["web is called at Heat's address"]
    stack.apply(template("old", "new"))
    cloud, time = (sandbox, clock) if cloud_name == "sandbox" else (f"{cloud_name}-alt", None)
    (served := driver.Served(cloud, state, time)).start()
    try:
        routed = {"cfn": {**metadata["os-collect-config"]["cfn"], "metadata_url": f"{served.url}/v1/"}}
        new, old = collect(tmp_path, "cfn", routed)
    finally:
        served.stop()
    assert (new["name"], old["id"]) == ("new", metadata["deployments"][0]["id"])


@lab
def test_a_url_that_heat_has_signed_for_a_handle_is_checked_with_its_key(stack, theirs, cloud_name, state):
    if cloud_name == "sandbox":
        pytest.skip("only real Heat signs like that")
    handle = {"type": "AWS::CloudFormation::WaitConditionHandle"}
    old = urlsplit(theirs.create(hot({"handle": handle}, outputs=outputs(url=ref("handle")))).outputs()["url"])
    assert take(stack) == ["handle is called at Heat's address"]
    sent = {"json": {"Status": "SUCCESS", "Reason": "", "Data": "", "UniqueId": "1"}, "headers": {"Host": old.netloc}}
    (served := driver.Served(f"{cloud_name}-alt", state, None)).start()
    try:
        replies = [requests.put(f"{served.url}{old.path}?{it}", **sent) for it in (old.query, f"{old.query}&more=1")]
    finally:
        served.stop()
    assert [it.status_code for it in replies] == [200, 401]
