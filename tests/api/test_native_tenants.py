"""Walks every route of Stoker's own API, by its table, as those who must not get far."""

import re
import uuid
from contextlib import ExitStack

import pytest

from stoker.api.native.routes import contracts
from tests.api.native import Api, given, request_for
from tests.api.test_tenants import cloud_of, keystone, served  # noqa: F401
from tests.console.conftest import Console
from tests.keystone import USERS
from tests.support import dummy, hot, port

pytestmark = pytest.mark.filterwarnings("ignore:::openstack.config.cloud_region")

NAME = "ours"
GUARDED = [it for it in contracts() if it.route.rule]
CHECKS = ("/check", "/stacks/{stack}/check", "/stacks/{stack}/check/start")
"""Heat lets a reader check too. That stores findings, and only reads the cloud."""


@pytest.fixture
def log_in(served, keystone):  # noqa: F811
    with ExitStack() as sessions:
        yield lambda user: sessions.enter_context(Api(served.url, keystone.token(user)))


@pytest.fixture
def owner(log_in):
    return log_in("member")


@pytest.fixture
def samples(owner):
    owner.apply(NAME, given())
    return owner.samples(NAME)


@pytest.fixture
def assert_untouched(owner, samples, cloud, keystone):  # noqa: F811
    def everything():
        views = [f"/stacks/{NAME}{it}" for it in ("", "/events", "/history", "/input", "/tree")]
        return [owner.ask("GET", it) for it in ("/summaries", *views)], cloud.writes(), dict(keystone.trusts)

    before = everything()

    def check():
        assert everything() == before
        owner.ask("POST", "/saved-plans", ticket=samples["ticket"])  # Any commit to the stack would make it stale.

    return check


def call(caller, contract, samples):
    return caller.send_values(*request_for(contract, samples))


def names_a_stack(contract):
    return "stack" in contract.in_path or contract.route.path == "/watch/stacks"


def test_only_signing_in_and_out_needs_no_login():
    assert [it.name for it in contracts() if it not in GUARDED] == ["post_session", "delete_session"]


def test_no_route_serves_a_caller_without_a_good_token_or_without_a_role(log_in, samples, assert_untouched):
    caller, of_page = log_in("bystander"), {"X-Stoker-Console": "1"}
    refused = [
        (403, dict(caller.headers)),
        (401, {}),
        (401, {"X-Auth-Token": "junk"}),
        (401, {"Authorization": "Bearer junk"}),
        (401, of_page),
        (401, {**of_page, "Cookie": "stoker_session=junk"}),
    ]
    for status, headers in refused:
        caller.headers = headers
        assert [it.name for it in GUARDED if call(caller, it, samples).status_code != status] == [], headers
    assert_untouched()


def test_no_route_takes_a_members_cookie_from_another_page(served, log_in, samples, assert_untouched):  # noqa: F811
    caller = log_in("member")
    with Console(served.url) as console:
        caller.cookies = console.sign_in("member").cookies

    for headers in ({}, {"X-Stoker-Console": "1", "Origin": "http://127.0.0.1:1"}):
        caller.headers = headers
        assert [it.name for it in GUARDED if call(caller, it, samples).status_code != 403] == [], headers
    assert_untouched()


def test_a_reader_reads_and_checks_and_neither_plans_nor_changes(log_in, samples, assert_untouched, cloud):
    reader, checks = log_in("reader"), [it for it in GUARDED if it.route.path in CHECKS]

    for contract in (it for it in GUARDED if it not in checks):
        reply = call(reader, contract, samples)
        assert reply.status_code == (200 if contract.route.method == "GET" else 403), (contract.name, reply.text)
    assert_untouched()

    writes = cloud.writes()
    *_, accepted = (reader.ask(method, path) for method, path, _ in (request_for(it, samples) for it in checks))
    reader.wait(accepted)
    assert cloud.writes() == writes


@pytest.mark.parametrize("who", ["a stranger", "an admin's session"])
def test_another_projects_stack_is_like_one_that_never_was(who, served, log_in, owner, samples, assert_untouched):  # noqa: F811
    caller, shown = log_in("stranger"), owner.ask("GET", f"/stacks/{NAME}")
    if who == "an admin's session":
        with Console(served.url) as console:
            caller.cookies, caller.headers = console.sign_in("admin").cookies, console.headers
    ids = {it["path"]: it["id"] for it in shown["resources"]}
    spellings = {NAME: "nobodys", NAME[:-1]: "nobodys"}
    spellings |= {it: it[0] + str(uuid.uuid4())[1:] for it in (shown["id"], ids["pool"])}  # A letter can begin a name.

    for contract in (it for it in GUARDED if names_a_stack(it)):
        for ours, unknown in spellings.items():
            reply, never = (call(caller, contract, samples | {"stack": it}) for it in (ours, unknown))
            assert reply.status_code < 500, (contract.name, reply.text)
            assert without_ticket(reply) == without_ticket(never).replace(unknown, ours), contract.name
    assert_untouched()


def without_ticket(reply):
    """The name is free in the caller's own project, so a create is planned there."""
    return str(reply.status_code) + re.sub('"ticket":"[^"]*"', "", reply.text)


def test_no_route_without_a_stack_shows_or_takes_another_projects(log_in, owner, samples, assert_untouched):
    stranger, shown = log_in("stranger"), owner.ask("GET", f"/stacks/{NAME}")

    for contract in (it for it in GUARDED if not names_a_stack(it)):
        reply = call(stranger, contract, samples)
        is_theirs = not {"ticket", "ids"}.isdisjoint(request_for(contract, samples)[2])
        assert reply.status_code in ((400, 404) if is_theirs else (200, 400, 403)), (contract.name, reply.text)
        assert [it for it in (NAME, shown["id"], USERS["member"].project) if it in reply.text] == [], contract.name
    assert_untouched()


def test_a_stolen_ticket_plan_or_operation_is_no_good_on_a_stack_of_the_same_name(log_in, samples, assert_untouched):
    stranger, colleague = log_in("stranger"), log_in("colleague")
    namesake = stranger.apply(NAME, given(hot({"theirs": dummy()})))

    for contract in GUARDED:
        method, path, values = request_for(contract, samples)
        if "ticket" in values:
            for thief in (stranger, colleague):
                assert "not made for this login" in thief.send_values(method, path, values).json()["error"]["message"]
        elif "document" in values:
            assert "not made in this project" in stranger.send_values(method, path, values).json()["error"]["message"]
        elif "operation" in contract.in_path:
            reply = stranger.send_values(method, path, values)
            assert reply.status_code == 404 or reply.json() is None

    destroy = stranger.ask("POST", f"/stacks/{namesake['stack']}/plans/destroy")
    stranger.wait(stranger.ask("POST", "/operations", ticket=destroy["ticket"]))
    assert_untouched()


def test_an_object_of_another_projects_stack_is_adopted_like_one_that_never_was(log_in, samples, assert_untouched):
    stranger, ours, unknown = log_in("stranger"), samples["physical_id"], str(uuid.uuid4())
    wanted = given(hot({"nic": port(network="public")}))

    reply, never = (
        stranger.post("/stacks/theirs/adopt", json={"path": "nic", "physical_id": it, "given": wanted})
        for it in (ours, unknown)
    )

    assert unknown in never.text
    assert (reply.status_code, reply.text) == (400, never.text.replace(unknown, ours))
    assert_untouched()
