"""A server's callers. The tests marked `lab` hold for the real Keystone and for the fake one alike."""

import asyncio
import logging
import traceback
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import replace

import openstack.config
import pytest
from msgspec import structs

from stoker.cloud import NETWORKS, Cloud, KeystoneIdentity, LoginFailed, SandboxIdentity, Unanswered
from stoker.model.clock import SystemClock
from stoker.model.errors import InputError
from stoker.sandbox import DEFAULT_PROJECT, REGION, Sandbox
from tests.keystone import PASSWORD, SERVICE_PROJECT, Grant, Keystone

pytestmark = pytest.mark.filterwarnings("ignore:::openstack.config.cloud_region")

run = asyncio.run


@pytest.fixture
def keystone(sandbox, clock, tmp_path, monkeypatch):
    with closing(Keystone(sandbox, tmp_path, clock.now)) as keystone:
        monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(keystone.clouds_yaml))
        yield keystone


@pytest.fixture
def serve(clock):
    """Starts a server's identity, as some cloud."""
    with ExitStack() as started:

        def start(name):
            identity = started.enter_context(closing(KeystoneIdentity(name, clock)))
            run(identity.log_in())
            return identity

        yield start


@pytest.fixture
def names(request, cloud_name):
    """The server's cloud and its user's."""
    if cloud_name != "sandbox":
        return f"{cloud_name}-alt", cloud_name
    request.getfixturevalue("keystone")
    return "server", "member"


@pytest.fixture
def privileged(cloud_name):
    """A login that may check any token."""
    return "service" if cloud_name == "sandbox" else f"{cloud_name}-admin"


@pytest.fixture
def identity(serve, names):
    return serve(names[0])


@pytest.fixture
def user(names):
    """A session of the user's own."""
    config = openstack.config.get_cloud_region(cloud=names[1])
    session = config.get_session()
    session.settings = config.get_auth_args()
    yield session
    config.get_session().session.close()


@pytest.fixture
def trust(identity, user):
    trust = run(identity.delegate(run(identity.verify(user.get_token()))))
    yield trust
    with suppress(Unanswered):
        run(identity.revoke(trust))


@pytest.fixture
def credential_token(request, cloud_name, user):
    if cloud_name == "sandbox":
        yield request.getfixturevalue("keystone").token("credential")
        return
    url = f"{user.settings['auth_url']}/users/{user.get_user_id()}/application_credentials"
    made = user.post(url, json={"application_credential": {"name": uuid.uuid4().hex}}).json()["application_credential"]
    yield log_in(user, application_credential={"id": made["id"], "secret": made["secret"]})
    user.delete(f"{url}/{made['id']}")


def log_in(session, scope=None, **method):
    auth = {"identity": {"methods": list(method), **method}, **({"scope": scope} if scope else {})}
    reply = session.post(f"{session.settings['auth_url']}/auth/tokens", json={"auth": auth}, authenticated=False)
    return reply.headers["X-Subject-Token"]


def password_of(name):
    settings = openstack.config.get_cloud_region(cloud=name).get_auth_args()
    return {"user": {"name": settings["username"], "domain": {"name": "Default"}, "password": settings["password"]}}


def cloud_of(identity, authority):
    return Cloud(identity.transport(authority), SystemClock())


async def use_each_service(cloud):
    """Returns the account, and the project in which a network comes to be."""
    for service, path in [("compute", "/servers"), ("block-storage", "/volumes"), ("image", "/images")]:
        await cloud.get(service, path)
    assert await cloud.supports("compute", "2.37")
    assert await cloud.supports("block-storage", "3.27")
    made = await cloud.create(NETWORKS, {"name": "identity-test"})
    await cloud.delete("network", NETWORKS.url(made))
    return await cloud.account(), cloud.just_created(made)["project_id"]


def list_ports(cloud):
    return run(cloud.list("network", "/ports", "ports"))


# Tokens


@pytest.mark.lab
def test_a_token_says_who_calls(identity, user):
    caller = run(identity.verify(user.get_token()))
    said = user.get_user_id(), user.settings["username"], user.get_project_id(), {"member", "reader"}
    assert (caller.user, caller.user_name, caller.project, caller.roles) == said


@pytest.mark.lab
def test_a_token_that_keystone_does_not_know_is_refused(identity):
    with pytest.raises(LoginFailed, match="never valid"):
        run(identity.verify("junk"))


@pytest.mark.lab
def test_a_token_of_no_project_is_refused(identity, user, names):
    with pytest.raises(LoginFailed, match="not scoped to a project"):
        run(identity.verify(log_in(user, "unscoped", password=password_of(names[1]))))


@pytest.mark.lab
def test_a_token_that_a_trust_gave_is_refused_by_name_if_the_server_may_not_check_it(identity, serve, user, privileged):
    trustee = serve(privileged)
    trust = run(trustee.delegate(run(trustee.verify(user.get_token()))))
    token = log_in(user, {"OS-TRUST:trust": {"id": trust.id}}, password=password_of(privileged))
    with pytest.raises(LoginFailed, match="needs the role service"):
        run(identity.verify(token))
    run(trustee.revoke(trust))


@pytest.mark.lab
def test_a_token_that_a_trust_gave_is_its_trustor_to_a_server_that_may_check_it(serve, user, names, trust, privileged):
    token = log_in(user, {"OS-TRUST:trust": {"id": trust.id}}, password=password_of(names[0]))
    identity = serve(privileged)
    caller = run(identity.verify(token))
    assert structs.replace(caller, token=user.get_token()) == run(identity.verify(user.get_token()))
    assert run(use_each_service(cloud_of(identity, token)))[1] == user.get_project_id()


@pytest.mark.lab
def test_a_trust_stays_for_as_long_as_one_that_a_service_has_made_from_it(
    serve, identity, user, names, trust, privileged
):
    token = log_in(user, {"OS-TRUST:trust": {"id": trust.id}}, password=password_of(names[0]))
    service = serve(privileged)
    derived = run(service.delegate(run(service.verify(token))))

    run(identity.revoke(trust))
    assert run(service.works(derived))

    run(service.revoke(derived))
    run(identity.revoke(trust))
    assert not run(identity.works(trust))


def test_the_servers_own_token_is_renewed_for_such_a_check(keystone, serve, user, trust):
    identity = serve("service")
    keystone.expire()
    token = log_in(user, {"OS-TRUST:trust": {"id": trust.id}}, password=password_of("server"))
    assert run(identity.verify(token)).user_name == "member"


@pytest.mark.parametrize("token", [None, "", "a b", " a", "a\n", "a\r\nX-Auth-Token: b", "é", "\0", "a" * 5000])
def test_what_cannot_be_a_token_is_refused_without_a_call(keystone, identity, token):
    keystone.calls.clear()
    with pytest.raises(LoginFailed):
        run(identity.verify(token))
    assert keystone.calls == []


def test_roles_are_in_lower_case(keystone, identity):
    caller = run(identity.verify(keystone.token("bystander")))
    assert caller.roles == {"other"}
    assert run(identity.works(run(identity.delegate(caller))))


@pytest.mark.parametrize(("lifetime", "believed"), [(3600, 30), (10, 10)])
def test_a_check_is_believed_briefly_and_never_past_the_tokens_end(keystone, identity, clock, lifetime, believed):
    token = keystone.token("member", lifetime)
    caller = run(identity.verify(token))
    keystone.expire(token)
    assert run(identity.verify(token)) == caller
    clock.skip(believed)
    with pytest.raises(LoginFailed):
        run(identity.verify(token))


def test_threads_that_check_one_token_share_one_call(keystone, identity):
    token = keystone.token("member")
    keystone.calls.clear()
    keystone.answering.clear()
    with ThreadPoolExecutor(8) as threads:
        checks = [threads.submit(run, identity.verify(token)) for _ in range(8)]
        while not (keystone.calls and all(check.running() for check in checks)):
            run(asyncio.sleep(0.01))
        keystone.answering.set()
        assert len({check.result() for check in checks}) == 1
    assert keystone.calls == ["GET /auth/tokens"]


# Acting for a caller


@pytest.mark.lab
def test_a_token_reaches_the_callers_project(identity, user):
    project = user.get_project_id()
    assert run(use_each_service(cloud_of(identity, user.get_token()))) == ((project, REGION), project)


@pytest.mark.lab
def test_a_trust_reaches_the_callers_project(identity, user, trust):
    project = user.get_project_id()
    assert (trust.user, trust.roles) == (user.get_user_id(), ("member", "reader"))
    assert run(use_each_service(cloud_of(identity, trust))) == ((project, REGION), project)


@pytest.mark.lab
def test_a_revoked_trust_is_gone_and_the_users_others_stay(identity, serve, names, user, trust):
    other = run(identity.delegate(run(identity.verify(user.get_token()))))
    assert run(identity.works(other))
    run(identity.revoke(other))
    for server in (identity, serve(names[0])):
        run(server.revoke(other))
        assert (run(server.works(other)), run(server.works(trust))) == (False, True)


@pytest.mark.lab
def test_an_application_credential_gives_no_trust_but_its_token_serves(identity, user, credential_token):
    assert run(identity.delegate(run(identity.verify(credential_token)))) is None
    assert run(use_each_service(cloud_of(identity, credential_token)))[1] == user.get_project_id()


def test_a_server_with_an_application_credential_asks_for_no_trust(keystone, serve):
    identity = serve("server-credential")
    assert run(identity.delegate(run(identity.verify(keystone.token("member"))))) is None
    assert keystone.trusts == {}


def test_a_trust_outlives_every_token(keystone, identity, trust):
    assert keystone.trusts == {
        trust.id: Grant("member", "server", DEFAULT_PROJECT, ("member", "reader"), redelegates=True)
    }
    cloud = cloud_of(identity, trust)
    ports = list_ports(cloud)
    keystone.expire()
    assert list_ports(cloud) == ports
    assert {user for user, _ in keystone.service_calls} == {"member"}


def test_a_trust_ends_with_its_users_role(keystone, identity, trust):
    cloud = cloud_of(identity, trust)
    list_ports(cloud)
    keystone.users["member"] = replace(keystone.users["member"], roles=("reader",))
    assert not run(identity.works(trust))
    with pytest.raises(LoginFailed, match="no longer lets the server act"):
        list_ports(cloud)


def test_a_token_that_has_ended_says_so(keystone, identity, clock):
    token = keystone.token("member")
    caller, cloud = run(identity.verify(token)), cloud_of(identity, token)
    list_ports(cloud)
    keystone.expire(token)
    with pytest.raises(LoginFailed, match="the token has expired"):
        list_ports(cloud)
    with pytest.raises(LoginFailed, match="the token has expired"):
        run(identity.delegate(caller))
    clock.skip(60)
    with pytest.raises(InputError, match=r"the token has expired.*with a new one$"):
        list_ports(cloud_of(identity, token))


def test_later_callers_cost_one_check_and_one_trust_and_no_discovery(keystone, identity):
    run(use_each_service(cloud_of(identity, keystone.token("member"))))
    keystone.calls.clear()
    keystone.service_calls.clear()
    caller = run(identity.verify(keystone.token("stranger")))
    assert run(use_each_service(cloud_of(identity, caller.token)))[1] == caller.project
    identity.transport(run(identity.delegate(caller)))
    assert keystone.calls == ["GET /auth/tokens", "POST /OS-TRUST/trusts"]
    assert {user for user, _ in keystone.service_calls} == {"stranger"}


def test_many_threads_keep_their_projects_apart(keystone, identity):
    async def project_reached(name):
        caller = await identity.verify(keystone.token(name))
        return (await use_each_service(cloud_of(identity, await identity.delegate(caller))))[1]

    names = ["member", "stranger", "admin"] * 6
    with ThreadPoolExecutor(len(names)) as threads:
        assert list(threads.map(run, map(project_reached, names))) == [keystone.users[name].project for name in names]


@pytest.mark.parametrize("project", [SERVICE_PROJECT, "%(project_id)s"])
def test_an_overridden_address_is_used_with_the_callers_project(keystone, serve, project):
    keystone.write_clouds(
        block_storage_endpoint_override=f"{keystone.url}/block-storage/v3/{project}", interface="none"
    )
    cloud = cloud_of(serve("server"), keystone.token("member"))
    assert run(cloud.list("block-storage", "/volumes", "volumes")) == []
    assert run(cloud.supports("block-storage", "3.27"))


# The server's own login, and Keystone's absence


def test_the_os_variables_can_be_the_servers_login(keystone, serve, monkeypatch):
    login = {"USERNAME": "server", "USER_DOMAIN_NAME": "Default", "PASSWORD": PASSWORD, "PROJECT_ID": SERVICE_PROJECT}
    for name, value in {"AUTH_URL": f"{keystone.url}/identity", **login}.items():
        monkeypatch.setenv(f"OS_{name}", value)
    identity = serve(None)
    trust = run(identity.delegate(run(identity.verify(keystone.token("member")))))
    assert (identity.transport(trust).name, run(identity.works(trust))) == ("envvars", True)


@pytest.mark.parametrize("name", ["unknown", "server", "member"])
def test_a_server_that_cannot_log_in_is_told_so(keystone, serve, name):
    if name == "member":
        keystone.write_clouds(auth_type="none", auth={})
    del keystone.users["server"]
    with pytest.raises(LoginFailed):
        serve(name)


@pytest.mark.parametrize("outage", [429, 503, "hang up"])
def test_keystones_absence_refuses_nobody_and_shows_no_secret(keystone, identity, user, trust, outage, caplog):
    caplog.set_level(logging.DEBUG)
    caller, token = run(identity.verify(user.get_token())), keystone.token("member")
    assert run(identity.works(trust))
    keystone.outage, shown = outage, ""
    for call in (identity.verify(token), identity.delegate(caller), identity.works(trust), identity.revoke(trust)):
        with pytest.raises(Unanswered) as caught:
            run(call)
        shown += "".join(traceback.format_exception(caught.value))
    assert [secret for secret in (token, caller.token, trust.id, PASSWORD) if secret in shown + caplog.text] == []
    keystone.outage = None
    assert run(identity.verify(token)).user == caller.user


# The sandbox


def test_on_the_sandbox_anyone_is_its_one_user_on_any_thread(clock):
    opened = []

    def open_sandbox():
        opened.append(Sandbox(now=clock.now))
        return opened[-1]

    async def call(token):
        caller = await identity.verify(token)
        _, project = await use_each_service(cloud_of(identity, caller.token))
        return caller.user, caller.roles, await identity.delegate(caller), caller.project, project

    with closing(SandboxIdentity(open_sandbox, clock)) as identity, ThreadPoolExecutor(6) as threads:
        found = set(threads.map(run, map(call, [None, "", "any"] * 2)))
    assert found == {("sandbox", frozenset({"member", "reader"}), None, DEFAULT_PROJECT, DEFAULT_PROJECT)}
    assert len(opened) == 1


def test_swifts_overridden_address_keeps_its_prefix_before_the_callers_project(keystone, serve):
    keystone.write_clouds(object_store_endpoint_override=f"{keystone.url}/swift/v1/AUTH_{SERVICE_PROJECT}")
    cloud = cloud_of(serve("server"), keystone.token("member"))

    assert run(cloud.endpoint("object-store")) == f"{keystone.url}/swift/v1/AUTH_{DEFAULT_PROJECT}"
