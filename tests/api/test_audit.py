"""What a server tells others of its work: the audit log, and Heat's notifications. And the tokens that it takes."""

import json
import stat

import pytest
import requests
from msgspec.structs import replace

from stoker.api.notifications import Notifications
from stoker.model.errors import InputError
from stoker.service.server.core.audit import AuditLog
from stoker.service.server.core.message_bus import MessageBus
from tests.api import test_tenants
from tests.api.driver import SETTINGS, eventually
from tests.api.test_scaling import policy, scalable
from tests.keystone import PASSWORD, user_id
from tests.support import dummy, group, hot

keystone, cloud_of, served, log_in, member = (
    test_tenants.keystone,
    test_tenants.cloud_of,
    test_tenants.served,
    test_tenants.log_in,
    test_tenants.member,
)
pytestmark = test_tenants.pytestmark


@pytest.fixture
def log(served, tmp_path):
    (path := tmp_path / "audit.jsonl").touch(0o644)
    served.restart(replace(SETTINGS, audit_log=AuditLog(str(path))))
    return path


def line_with(log, **fields):
    """A request's line is written just after its answer."""

    def found():
        lines = map(json.loads, log.read_text().splitlines() if log.exists() else ())
        return next((it for it in lines if fields.items() <= it.items()), None)

    return eventually(found)


def test_the_audit_log_ties_a_request_to_its_caller_its_stack_and_its_outcome(log, member, log_in):
    stack = member.create(hot({"a": dummy(fail=True)}), expect="CREATE_FAILED")
    log_in("reader").http.delete(stack.path)
    requests.get(f"{member.http.endpoint}/stacks/a%0Ab", timeout=60)

    who = {"user": user_id("member"), "user_name": "member", "stack": stack.name, "stack_id": stack.id}
    asked = line_with(log, method="POST", route="/v1/{project}/stacks", status=201, project=member.project, **who)
    line_with(log, event="operation", request_id=asked["request_id"], outcome="CREATE_FAILED", **who)
    line_with(log, status=403, user_name="reader", rule="stacks:delete", stack_id=stack.id)
    assert "user" not in line_with(log, status=401)
    assert stat.S_IMODE(log.stat().st_mode) == 0o600


def test_the_audit_log_has_guests_and_the_console_but_none_of_their_secrets(log, served, member):
    stack = member.create(scalable(1, policy=policy(1)))
    requests.post(url := stack.outputs()["alarm"], timeout=60)
    login = {"user": "member", "project": member.project, "secret": PASSWORD}
    reply = requests.post(f"{served.url}/stoker/v1/session", json=login, headers={"X-Stoker-Console": "1"}, timeout=60)

    assert "guest" in line_with(log, route="/v1/signal/arn:{arn}", status=200, stack_id=stack.id)
    line_with(log, verb="SCALE", outcome="UPDATE_COMPLETE", path="group")
    line_with(log, route="/stoker/v1/session", user_name="member")
    secrets = member.token, PASSWORD, reply.cookies["stoker_session"], url.partition("Signature=")[2][:20]
    assert [it for it in secrets if it in log.read_text()] == []


def test_the_audit_log_is_begun_anew_after_a_rotation_and_a_failure_to_write_fails_no_request(log, member, caplog):
    log.rename(log.with_suffix(".1"))
    member.http.get("/build_info")
    line_with(log, rule="build_info:build_info")
    assert stat.S_IMODE(log.stat().st_mode) == 0o600

    log.unlink()
    log.mkdir()
    assert member.http.get("/stacks").ok
    eventually(lambda: "cannot write to the audit log" in caplog.text)


def test_a_bearer_token_is_taken_like_any_other(member):
    def status(authorization, token=None):
        return member.http.get("/stacks", headers={"X-Auth-Token": token, "Authorization": authorization}).status_code

    assert status(f"Bearer {member.token}") == status(f"bearer  {member.token}") == 200
    assert status("Bearer junk") == status("Bearer") == status(f"Basic {member.token}") == 401
    assert status("Bearer of-a-proxy", member.token) == 200


def bus_of(tmp_path, text):
    (path := tmp_path / "heat.conf").write_text(f"[DEFAULT]\nhost = here\n[oslo_messaging_notifications]\n{text}")
    return MessageBus(str(path))


def notify(served, bus):
    served.restart(replace(SETTINGS, notifications=lambda context: Notifications(bus, context)))


def test_each_status_of_a_root_and_of_a_nested_stack_is_notified(served, member, log_in, tmp_path, caplog):
    notify(served, bus_of(tmp_path, "driver = log"))
    stack = member.create(hot({"part": group(1, dummy())}, description="A shop."), tags="a,b")
    nested, other = stack.nested("part"), log_in("colleague").on(stack)
    other.update(hot({"part": group(1, dummy(fail=True))}, description="Broken."), expect="UPDATE_FAILED")
    stack.delete()
    served.stop()

    sent = [json.loads(it.message) for it in caplog.records if it.name.startswith("oslo.messaging.notification.")]
    steps = ["create.start", "create.end", "update.start", "update.error", "delete.start", "delete.end"]
    for each in stack, nested:
        own = [it for it in sent if it["payload"]["stack_identity"] == each.id]
        assert [it["event_type"] for it in own] == [f"orchestration.stack.{it}" for it in steps]
        assert [it["payload"]["username"] for it in own[::2]] == ["member", "colleague", "member"]
        assert [it["priority"] for it in own] == ["INFO"] * 3 + ["ERROR"] + ["INFO"] * 2
        assert {(it["publisher_id"], it["payload"]["stack_name"]) for it in own} == {("orchestration.here", each.name)}
    assert sent[0]["payload"] == {
        "tenant_id": member.project,
        "user_id": "member",
        "user_identity": user_id("member"),
        "username": "member",
        "stack_identity": stack.id,
        "stack_name": stack.name,
        "state": "CREATE_IN_PROGRESS",
        "state_reason": "Stack CREATE started",
        "create_at": sent[-1]["payload"]["create_at"],
        "updated_at": None,
        "tags": ["a", "b"],
        "description": "A shop.",
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "names no driver"),
        ("driver = mesaging", "Did you mean 'messaging'"),
        ("driver = messagingv2", "names no broker"),
        ("transport_url = rabit://me:hunter2@127.0.0.1/", "cannot use this transport_url"),
        ("transport_url = hunter2", "transport_url|bad line or value"),
        ("hunter2", "bad line"),
    ],
)
def test_a_bad_file_for_notifications_is_refused_and_not_quoted(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause) as refused:
        bus_of(tmp_path, text)
    assert "hunter2" not in str(refused.value)
