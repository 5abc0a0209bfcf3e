"""Other regions and clouds over HTTP, for a command and for a server."""

import json
import ssl
from contextlib import closing

import pytest
from msgspec.structs import replace

from stoker import InputError, OperationFailed, Stoker
from stoker.sandbox import ALT_PROJECT, DEFAULT_PROJECT, Sandbox
from tests.api.driver import SETTINGS, Served
from tests.certificates import write_certificate
from tests.keystone import PASSWORD, Keystone, User
from tests.regions.trees import TWO, far, made
from tests.support import Stack, actions, attr, hot, outputs, param, ref, res

NET = {"net": res("OS::Neutron::Net", name="n")}
STRANGER = User(ALT_PROJECT, is_credential=True)


@pytest.fixture
def keystone(sandbox, tmp_path, clock, monkeypatch):
    with closing(Keystone(sandbox, tmp_path, clock.now)) as keystone:
        keystone.versions["key-manager"] = "v1"
        keystone.regions.append(TWO)
        keystone.users["stranger"] = STRANGER
        monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(keystone.clouds_yaml))
        yield keystone


@pytest.fixture
def abroad(tmp_path, clock):
    """Another cloud, and its Keystone."""
    (folder := tmp_path / "abroad").mkdir()
    with closing(Sandbox(now=clock.now)) as cloud, closing(Keystone(cloud, folder, clock.now)) as keystone:
        keystone.users["stranger"] = STRANGER
        yield cloud, keystone


@pytest.fixture
def command(keystone, state, clock, tmp_path):
    with Stoker("member", state, clock=clock) as stoker:
        yield Stack(stoker, tmp_path / "templates")


def login(keystone, user="stranger"):
    auth = {"application_credential_id": user, "application_credential_secret": PASSWORD}
    return json.dumps(
        {"auth_type": "v3applicationcredential", "auth": {"auth_url": f"{keystone.url}/identity/v3", **auth}}
    )


def keep(sandbox, payload):
    body = {"payload": payload, "payload_content_type": "text/plain"}
    return sandbox.request("key-manager", "POST", "/secrets", body=body).body["secret_ref"].rpartition("/")[2]


def behind(secret, resources=NET, **context):
    return hot({"far": far(resources, context={"credential_secret_id": secret, **context})})


def test_one_login_reaches_both_regions_and_an_address_in_the_settings_only_its_own(command, keystone, sandbox):
    keystone.write_clouds(network_endpoint_override=f"{keystone.url}/network")

    command.apply(hot({**NET, "far": far(NET)}))

    assert made(sandbox) == made(sandbox.in_region(TWO)) == [("network", "n")]
    assert keystone.calls.count("POST /auth/tokens") == 1
    keystone.regions.remove(TWO)
    with Stoker("member", command.folder.parent / "state.db") as later:
        assert [(it.path, it.finding) for it in later.check(command.name)] == [("far/net", "unknown")]


def test_a_secret_leads_to_another_cloud_and_is_never_shown(command, sandbox, abroad):
    cloud, its_keystone = abroad
    sections = {"outputs": outputs(project=param("OS::project_id"))}
    there = far(NET, context={"credential_secret_id": keep(sandbox, login(its_keystone))}, sections=sections)

    plan = command.apply(hot({"far": there}, outputs=outputs(project=attr("far", "outputs", "project"))))

    assert (made(cloud), made(sandbox, "network")) == ([("network", "n")], [])
    assert command.outputs() == {"project": ALT_PROJECT}
    assert PASSWORD not in repr([plan.changes, command.show(), command.stoker.events(command.name)])
    command.destroy()
    assert made(cloud) == []


def test_a_secret_of_the_same_tree_outlives_the_stack_that_needs_it(stack, sandbox):
    def tree(token):
        auth = {"auth_url": "unused", "token": token, "project_id": ALT_PROJECT}
        secret = res("OS::Barbican::Secret", payload=json.dumps({"auth_type": "token", "auth": auth}))
        return hot({"secret": secret, "far": far(NET, context={"credential_secret_id": ref("secret")})})

    stack.apply(tree("first"))
    net = stack.ids()["far/net"]
    stack.apply(tree("second"))

    assert [it.project for it in sandbox.objects("network") if it.id == net] == [ALT_PROJECT]
    assert actions(stack.plan()) == {}


def test_a_lost_secret_loses_no_object_and_a_new_one_takes_its_place(command, keystone, sandbox):
    command.apply(behind(first := keep(sandbox, login(keystone)), {**NET, "old": res("OS::Neutron::Net")}))
    net = command.ids()["far/net"]
    sandbox.request("key-manager", "DELETE", f"/secrets/{first}")
    assert command.check() == {"far/net": "unknown", "far/old": "unknown"}

    command.apply(behind(keep(sandbox, login(keystone))))

    assert (command.ids()["far/net"], made(sandbox, "network")) == (net, [("network", "n")])
    assert command.check() == {}


def test_a_secret_that_comes_to_mean_another_project_is_refused(command, keystone, sandbox):
    command.apply(behind(keep(sandbox, login(keystone))))
    keystone.users["stranger"] = User(DEFAULT_PROJECT, is_credential=True)

    assert command.check() == {"far/net": "unknown"}
    with pytest.raises((InputError, OperationFailed), match="now leads to the project"):
        command.destroy()
    assert "far/net" in command.ids()


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda text: text[:-2], "not JSON of the form"),
        (lambda text: text.replace("v3applicationcredential", "admin_token"), "auth_type is not supported"),
        (lambda text: text.replace("application_credential_id", "colour"), "has a key that"),
        (lambda text: text.replace("stranger", "nobody"), "requires authentication"),
    ],
    ids=["cut short", "type", "key", "refused"],
)
def test_a_bad_secret_is_refused_and_not_quoted(command, keystone, sandbox, spoil, said):
    with pytest.raises(InputError, match=said) as refusal:
        command.plan(behind(keep(sandbox, spoil(login(keystone)))))
    assert PASSWORD not in str(refusal.value)


def test_a_server_calls_only_its_own_keystone_and_those_that_are_listed(
    keystone, sandbox, abroad, state, clock, tmp_path
):
    cloud, its_keystone = abroad
    foreign = behind(keep(sandbox, login(its_keystone)))
    with Served("server", state, clock) as served, Stoker("member", server=served.url, clock=clock) as client:
        stack = Stack(client, tmp_path / "templates")
        stack.apply(hot({"two": far(NET), **behind(keep(sandbox, login(keystone)))["resources"]}))
        assert made(sandbox, "network") == made(sandbox.in_region(TWO)) == [("network", "n")]
        stack.destroy()

        with pytest.raises(InputError, match="--fetch-host"):
            stack.plan(foreign)
        assert its_keystone.calls == []

        served.restart(replace(SETTINGS, fetch_hosts=frozenset({its_keystone.url.removeprefix("http://")})))
        stack.apply(foreign)
        assert made(cloud) == [("network", "n")]


def test_another_cloud_s_certificate_is_checked_against_the_given_authority(command, sandbox, abroad, tmp_path):
    (certificate, key), context = write_certificate(tmp_path), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    abroad[1].use_tls(context)
    secret = keep(sandbox, login(abroad[1]))

    with pytest.raises(InputError, match="CERTIFICATE_VERIFY_FAILED"):
        command.plan(behind(secret))
    with pytest.raises(InputError, match="not a certificate"):
        command.plan(behind(secret, ca_cert="text"))
    for trust in ({"ca_cert": certificate.read_text()}, {"insecure": True}):
        assert "far/net" in actions(command.plan(behind(secret, **trust)))
