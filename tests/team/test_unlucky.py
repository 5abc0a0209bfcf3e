"""A team on a bad day: other projects, other roles, Heat's clients, a restart, and a proxy in between."""

import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests

from stoker import InputError, OperationFailed, Source, Stoker
from stoker.api.frontend import Pool
from tests.api.driver import Served, eventually
from tests.api.driver import Stack as HeatStack
from tests.api.test_scaling import policy, scalable
from tests.api.test_tenants import await_trustors, log_in, trustors  # noqa: F401
from tests.support import Stack, dummy, hot, outputs, param, port, ref, res

pytestmark = pytest.mark.filterwarnings("ignore:::openstack.config.cloud_region")


def test_an_adoption_does_not_learn_the_names_of_another_projects_stack(client_of):
    own, other = client_of("admin"), client_of("stranger")
    own.apply(hot({"private-name": res("OS::Neutron::Net", shared=True)}))
    other.name, source = "theirs", other.source(hot({"net": res("OS::Neutron::Net")}))

    with pytest.raises(InputError, match="belongs to another project") as refused:
        other.stoker.adopt(other.name, "net", own.ids()["private-name"], source)

    assert own.name not in str(refused.value)
    assert "private-name" not in str(refused.value)


def test_an_adopted_template_never_runs_with_roles_that_its_sender_lacks(client_of, keystone, cloud):
    lead, member = client_of("lead"), client_of("member")
    lead.apply(hot({"a": dummy()}))
    source = member.source(hot({"net": res("OS::Neutron::Net", name="lan"), "later": port()}))
    with pytest.raises(InputError):
        member.stoker.adopt(member.name, "net", "no-such-id", source)
    assert trustors(keystone) == ["lead"]

    member.stoker.adopt(member.name, "net", cloud.create("network", name="lan")["id"], source)
    keystone.service_calls.clear()
    member.apply()

    assert {user for user, _ in keystone.service_calls if user} == {"member"}
    assert trustors(keystone) == ["member"]


def test_a_generated_stack_gets_a_trust(client_of, keystone, cloud):
    stack = client_of("member")

    stack.stoker.generate(stack.folder, [cloud.create("network", name="lan")["id"]], adopt_as="made")

    assert trustors(keystone) == ["member"]


def test_an_apply_deletes_the_trust_that_it_replaces_and_keeps_one_that_fits(client_of, keystone):
    client_of("lead").apply(hot({"a": dummy()}))
    client_of("member").apply(hot({"a": dummy(value="two")}))
    await_trustors(keystone, "member")
    trusts = dict(keystone.trusts)

    client_of("colleague").apply(hot({"a": dummy(value="two")}))

    assert keystone.trusts == trusts


def test_a_parameters_file_is_never_taken_from_a_colleagues_checkout(client_of, monkeypatch):
    first, second = client_of("member"), client_of("colleague")
    template = hot({}, parameters={"text": {"type": "string", "default": ""}}, outputs=outputs(text=param("text")))
    first.apply(template, {"note": "the first's"})
    second.source(files={"note": "my own"})
    monkeypatch.chdir(second.folder)

    view = second.stoker.apply(second.stoker.plan(second.name, Source(parameter_files={"text": "note"})))

    assert view.outputs == {"text": "my own"}


def test_the_cloud_has_the_name_that_the_user_has_for_it(client_of):
    stack = client_of("member")

    plan = stack.apply(hot({"a": dummy()}))

    assert {plan.cloud, stack.show().cloud, stack.stoker.stacks()[0].cloud} == {"member"}


def test_an_apply_resumes_though_what_it_was_to_delete_first_is_gone(client_of, served):
    stack, address = client_of("member"), "fa:16:3e:00:00:77"
    stack.apply(hot({"old": port(mac_address=address)}))
    wanted = hot({"new": port(mac_address=address), "slow": dummy(value=ref("new"), wait_secs=600)})

    def restart_and_then_stop(event):
        if (event.path, event.status) == ("slow", "CREATE_IN_PROGRESS") and steps:
            steps.pop(0)()

    steps = [served.restart, lambda: stack.stoker.cancel(stack.name)]
    with pytest.raises(OperationFailed, match="cancelled"):
        stack.stoker.apply(stack.plan(wanted, delete_first=["old"]), on_event=restart_and_then_stop)


def test_heats_clients_keep_their_settings_and_can_take_an_applys_place(client_of, log_in):  # noqa: F811
    stack = client_of("member")
    theirs = HeatStack(log_in("colleague").heat, stack.name).create(hot({}), tags="blue", timeout_mins=7)

    def update(event):
        if (event.path, event.status) == ("a", "CREATE_IN_PROGRESS"):
            assert (theirs.show().tags, theirs.show().timeout_mins) == (["blue"], 7)
            theirs.update(hot({"b": dummy()}))

    with pytest.raises(OperationFailed, match="superseded") as failed:
        stack.stoker.apply(stack.plan(hot({"a": dummy(wait_secs=600)})), on_event=update)

    assert (failed.value.failures[0].stop.name, list(stack.ids())) == ("SUPERSEDED", ["b"])


def test_one_projects_slow_calls_leave_threads_for_the_others(client_of, keystone):
    crowd, other = [client_of("member") for _ in range(Pool.PLANNING.value)], client_of("stranger")
    source, held, go_on = crowd[0].source(hot({"nic": port()})), threading.Semaphore(0), threading.Event()

    class Holding(dict):
        def pop(self, *_):
            return lambda: (held.release(), go_on.wait())

    for it in (*crowd, other):
        it.stoker.stacks()
    keystone.after_service_call = Holding()
    with ThreadPoolExecutor(len(crowd)) as threads:
        try:
            calls = [threads.submit(it.stoker.validate, source) for it in crowd]
            for _ in range(len(crowd) // 2):
                assert held.acquire(timeout=60)
            assert other.stoker.stacks() == []
            assert not held.acquire(blocking=False)
        finally:
            go_on.set()
    assert [it.result() for it in calls] == [()] * len(crowd)


class Proxy(ThreadingHTTPServer):
    """It passes every call on. `spoil` has, for the end of a path, the statuses that it answers with instead."""

    def __init__(self, target):
        self.spoil = {}
        proxy = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                reply = requests.request(self.command, target + self.path, data=body, timeout=60)
                spoilt = next((it.pop() for end, it in proxy.spoil.items() if self.path.endswith(end) and it), None)
                self.send_response(spoilt or reply.status_code)
                self.end_headers()
                self.wfile.write(b"<html>" if spoilt else reply.content)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)


@pytest.fixture
def proxied(sandbox, state, clock, tmp_path):
    with Served(sandbox, state, clock) as behind, Proxy(behind.url) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        with Stoker(server=f"http://127.0.0.1:{proxy.server_port}") as stoker:
            yield Stack(stoker, tmp_path / "files"), proxy
        proxy.shutdown()


def test_an_apply_whose_reply_is_lost_runs_once_and_is_followed(proxied):
    (stack, proxy), events = proxied, []
    proxy.spoil["/operations"] = [502]

    stack.stoker.apply(stack.plan(hot({"a": dummy()})), on_event=events.append)

    assert events == stack.stoker.events(stack.name)
    assert [it.status for it in stack.stoker.history(stack.name)] == ["CREATE_COMPLETE"]


def test_what_a_proxy_refuses_is_explained(proxied):
    stack, proxy = proxied
    for status, words in {504: "needs a longer time-out", 413: "too large for the proxy", 301: "redirect"}.items():
        proxy.spoil["/plans/apply"] = [status]
        with pytest.raises(InputError, match=words):
            stack.plan(hot({}))


def test_a_webhook_during_an_apply_does_not_take_the_group_back_to_its_old_size(client_of, log_in):  # noqa: F811
    stack, heat = client_of("member"), log_in("member").heat
    stack.apply(scalable(1, policy=policy(1)))
    alarm, theirs = stack.outputs()["alarm"], HeatStack(heat, stack.name, stack.show().id)
    wanted = scalable(4, policy=policy(1), gate=dummy())
    wanted["resources"]["group"]["depends_on"] = "gate"
    hooked = {"resource_registry": {"resources": {"gate": {"hooks": "pre-create"}}}}

    def signal(event):
        if event.path == "gate" and "paused" in event.reason:
            assert requests.post(alarm, timeout=60).status_code == 200
            theirs.signal("gate", {"unset_hook": "pre-create"})

    stack.stoker.apply(stack.plan(wanted, environment=hooked), on_event=signal)

    eventually(lambda: not any("IN_PROGRESS" in it.status for it in stack.stoker.history(stack.name)))
    assert stack.outputs()["size"] == 4
