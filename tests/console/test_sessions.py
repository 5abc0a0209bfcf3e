"""Who gets into the console, what each sees, and that no other page can act for them."""

import pytest
from heatclient import client
from keystoneauth1 import session, token_endpoint

from tests.api.driver import Stack
from tests.console.conftest import Console
from tests.keystone import PASSWORD, USERS
from tests.support import dummy, hot


def create(guarded, keystone, user, name):
    endpoint = f"{guarded.url}/v1/{USERS[user].project}"
    heat = client.Client("1", session=session.Session(token_endpoint.Token(endpoint, keystone.token(user))))
    return Stack(heat, name).create(hot({"thing": dummy()}))


def test_each_user_sees_only_the_own_project_and_so_does_an_admin(guarded, keystone):
    ours, _ = create(guarded, keystone, "member", "ours"), create(guarded, keystone, "stranger", "theirs")

    for user, names in {"colleague": ["ours"], "stranger": ["theirs"], "admin": []}.items():
        console = Console(guarded.url).sign_in(user)
        assert [it["name"] for it in console.ask("GET", "summaries")] == names
        status = 200 if user == "colleague" else 404
        for method, path in [
            ("GET", ""),
            ("GET", "/tree"),
            ("GET", "/news"),
            ("GET", "/timeline"),
            ("POST", "/plans/heal"),
        ]:
            console.ask(method, f"stacks/{ours.id}{path}", status=status)


def test_a_reader_may_check_but_neither_mark_nor_heal(guarded, keystone):
    stack, console = create(guarded, keystone, "member", "ours"), Console(guarded.url).sign_in("reader")

    assert console.ask("GET", "session")["member"] is False
    for path in (f"stacks/{stack.id}/mark", f"stacks/{stack.id}/plans/heal", "operations"):
        console.ask("POST", path, {"path": "thing"}, status=403)
    console.ask("POST", f"stacks/{stack.id}/check/start")
    assert console.at_rest(stack)["status"] == "CHECK_COMPLETE"


@pytest.mark.parametrize(
    ("login", "status"),
    [
        ({"user": "member", "secret": "wrong", "project": USERS["member"].project}, 401),
        ({"user": "member", "secret": PASSWORD, "project": USERS["stranger"].project}, 401),
        ({"user": "bystander", "secret": PASSWORD, "project": USERS["bystander"].project}, 403),
        ({"user": "member", "secret": PASSWORD}, 400),
        ({"user": ["member"]}, 400),
        ({"credential": "credential", "secret": PASSWORD}, 200),
    ],
)
def test_only_a_login_with_a_role_begins_a_session(guarded, login, status):
    console = Console(guarded.url)

    console.ask("POST", "session", login, status=status)

    console.ask("GET", "summaries", status=200 if status == 200 else 401)


def test_the_cookie_is_hidden_from_scripts_and_other_sites_and_is_no_token(guarded, keystone):
    console = Console(guarded.url).sign_in("member")

    [cookie] = console.cookies
    assert (cookie.path, cookie.get_nonstandard_attr("SameSite")) == ("/stoker/v1/", "strict")
    assert cookie.has_nonstandard_attr("HttpOnly")
    as_token = {"X-Auth-Token": cookie.value.strip('"')}
    assert console.get(f"{guarded.url}/v1/{USERS['member'].project}/stacks", headers=as_token).status_code == 401
    cookie.value = keystone.token("member")
    console.ask("GET", "summaries", status=401)


def test_a_session_outlasts_a_restart_and_ends_for_good_with_its_sign_out(guarded):
    console = Console(guarded.url).sign_in("member")
    copied = console.cookies.copy()
    guarded.restart()
    assert console.ask("GET", "session")["user"] == "member"

    console.ask("DELETE", "session")

    assert not console.cookies
    console.cookies = copied
    console.ask("GET", "summaries", status=401)


def test_a_token_goes_before_the_cookie_and_a_proxys_bearer_token_does_not(guarded, keystone):
    console = Console(guarded.url).sign_in("member")

    console.headers["Authorization"] = "Bearer of-a-proxy"
    assert console.ask("GET", "session")["user"] == "member"
    console.headers["X-Auth-Token"] = keystone.token("stranger")
    assert console.ask("GET", "session")["user"] == "stranger"


def test_behind_a_proxys_sub_path_the_cookie_is_for_that_path(guarded):
    guarded.restart(public_url="https://cloud.example/heat")
    headers = {"X-Stoker-Console": "1", "Origin": "https://cloud.example"}
    login = {"credential": "credential", "secret": PASSWORD}

    reply = Console(guarded.url).post(f"{guarded.url}/stoker/v1/session", json=login, headers=headers)

    assert {"Path=/heat/stoker/v1/", "Secure"} <= set(reply.headers["Set-Cookie"].split("; "))


@pytest.mark.parametrize(
    "headers",
    [
        {"X-Stoker-Console": None},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_another_page_can_use_neither_the_session_nor_the_sign_in(guarded, keystone, headers):
    stack, console = create(guarded, keystone, "member", "ours"), Console(guarded.url).sign_in("member")
    console.headers.update(headers)

    console.ask("POST", f"stacks/{stack.id}/mark", {"path": "thing"}, status=403)
    console.ask("GET", "summaries", status=403)
    console.ask("POST", "session", {"credential": "credential", "secret": PASSWORD}, status=403)
    preflight = console.options(f"{console.url}/stoker/v1/summaries")
    assert not [name for name in preflight.headers if name.lower().startswith("access-control")]


@pytest.mark.parametrize(
    ("path", "status"),
    [("console/", 200), ("stoker/v1/summaries", 401), ("stoker/v1/stacks/x/mark", 405), ("console/api/stacks", 404)],
)
def test_no_reply_may_be_framed_or_cached_not_even_an_error(guarded, path, status):
    reply = (console := Console(guarded.url)).get(f"{console.url}/{path}")

    assert reply.status_code == status
    assert "frame-ancestors 'none'" in reply.headers["Content-Security-Policy"]
    assert reply.headers["Cache-Control"] == "no-store"
