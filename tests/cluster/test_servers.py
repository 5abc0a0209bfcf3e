"""Servers and workers share the work, and outlive one another."""

import signal
from contextlib import closing
from threading import Event

import psycopg
import pytest
import requests
from heatclient import client, exc
from keystoneauth1.session import Session
from keystoneauth1.token_endpoint import Token

from stoker.sandbox import ALT_PROJECT, DEFAULT_PROJECT, Sandbox
from tests.api.driver import Stack, eventually
from tests.keystone import Keystone
from tests.store.kit import sql
from tests.support import attr, dummy, group, hot, outputs, port, ref, res

HALTING = hot({"first": port(name="first"), "gate": {**port(name="gate"), "depends_on": "first"}})
HOOK = {"resource_registry": {"resources": {"gate": {"hooks": "pre-create"}}}}


def heat_at(server, project=DEFAULT_PROJECT, token="any"):
    endpoint = f"{server.url}/v1/{project}"
    return client.Client("1", session=Session(Token(endpoint, token)), endpoint_override=endpoint)


def seen_at(server, stack):
    return Stack(heat_at(server), stack.name, stack.id)


def halted_at(server):
    return until_paused(Stack(heat_at(server)).begin_create(HALTING, environment=HOOK))


def until_paused(stack):
    eventually(lambda: any("paused" in it.resource_status_reason for it in stack.events()))
    return stack


def jobs(url):
    with psycopg.connect(url) as connection:
        return connection.execute("SELECT lock, status FROM procrastinate_jobs").fetchall()


def test_processes_start_at_once_on_an_empty_database_and_any_server_takes_any_call(cluster, postgres_url):
    one, other, _ = (it.ready() for it in [cluster.server(), cluster.server(), cluster.worker()])
    waiting = {
        "handle": res("OS::Heat::WaitConditionHandle"),
        "wait": res("OS::Heat::WaitCondition", handle=ref("handle"), timeout=600),
        "nic": port(),
    }
    shown = outputs(url=attr("handle", "endpoint"), token=attr("handle", "token"))
    stack = seen_at(other, Stack(heat_at(one)).begin_create(hot(waiting, outputs=shown)))
    guest = eventually(lambda: (found := stack.outputs())["token"] and found)

    assert jobs(postgres_url) == [(stack.id, "doing")]
    assert guest["url"].startswith(one.url)
    requests.post(guest["url"].replace(one.url, other.url), headers={"X-Auth-Token": guest["token"]}, timeout=60)
    stack.wait("CREATE_COMPLETE").delete()
    seen_at(other, halted_at(one)).delete()

    assert not cluster.objects()
    eventually(lambda: not jobs(postgres_url))
    for process in cluster.processes:
        process.popen.terminate()
    assert [process.popen.wait() for process in cluster.processes] == [0, 0, 0]
    assert not any("ERROR" in process.log for process in cluster.processes)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "stopped"])
def test_a_worker_finishes_what_a_server_began_and_gives_guests_that_servers_address(cluster, observer, how):
    server = cluster.server()
    late = {"slow": dummy(wait_secs=2), "handle": {**res("OS::Heat::WaitConditionHandle"), "depends_on": "slow"}}
    template = hot({"nic": port(name="nic"), **late}, outputs=outputs(url=attr("handle", "endpoint")))
    stack = Stack(heat_at(server)).begin_create(template)
    eventually(cluster.objects)

    server.popen.send_signal(how)
    server.popen.wait()
    worker = cluster.worker()

    eventually(lambda: "CREATE_COMPLETE" in worker.log)
    assert ("its worker is gone" in worker.log) is (how is signal.SIGKILL)
    assert observer.show(stack.name).outputs["url"].startswith(server.url)
    assert cluster.objects() == {("port", "nic"): 1}


def test_a_paused_process_loses_its_root_and_harms_nothing_when_it_wakes(cluster, observer, postgres_url):
    sleeper = cluster.server()
    first = {**port(name="first"), "depends_on": "slow"}
    template = hot({**HALTING["resources"], "slow": dummy(wait_secs=2), "first": first})
    stack = Stack(heat_at(sleeper)).begin_create(template, environment=HOOK)
    eventually(lambda: stack.statuses()["slow"] != "INIT_COMPLETE")
    sleeper.popen.send_signal(signal.SIGSTOP)
    [(lost_job,)] = sql(postgres_url, "SELECT id FROM procrastinate_jobs")
    stack = until_paused(seen_at(successor := cluster.server(), stack))
    events, new_jobs = observer.events(stack.name), sql(postgres_url, "SELECT * FROM procrastinate_jobs")

    sleeper.popen.send_signal(signal.SIGCONT)

    eventually(lambda: sleeper.log.count("taking jobs") == 2)
    assert observer.events(stack.name) == events
    assert sql(postgres_url, "SELECT * FROM procrastinate_jobs") == new_jobs
    assert lost_job not in [job.id for job in new_jobs]
    assert "ERROR" not in successor.log  # It waited for the lock to go, and not only for a heartbeat.
    stack.signal("gate", {"unset_hook": "pre-create"})
    stack.wait("CREATE_COMPLETE")
    assert cluster.objects() == {("port", "first"): 1, ("port", "gate"): 1}


def test_a_server_answers_503_while_postgresql_is_away_and_then_goes_on(cluster, postgres):
    stack = halted_at(server := cluster.server())

    postgres.kill()
    try:
        with pytest.raises(exc.HTTPServiceUnavailable) as refused:
            Stack(stack.heat).begin_create(HALTING)
        health = requests.get(f"{server.url}/healthz", timeout=60)
    finally:
        postgres.start()

    assert (refused.value.error["error"]["type"], health.status_code) == ("HTTPServiceUnavailable", 503)
    stack.signal("gate", {"unset_hook": "pre-create"})
    stack.wait("CREATE_COMPLETE")
    assert cluster.objects() == {("port", "first"): 1, ("port", "gate"): 1}


def test_a_process_waits_at_its_start_for_postgresql_and_needs_no_superuser(cluster, postgres, postgres_url):
    name = postgres_url.rpartition("/")[2]
    sql(postgres_url, f"CREATE ROLE {name} LOGIN; ALTER DATABASE {name} OWNER TO {name}")
    cluster.env["STOKER_STATE"] = postgres_url.replace("stoker@", f"{name}@")

    postgres.kill()
    try:
        server = cluster.server()
        eventually(lambda: server.log)
    finally:
        postgres.start()

    Stack(heat_at(server)).create(hot({"slow": dummy(wait_secs=3)}))  # Long enough for the lease to be renewed.
    assert "waiting for PostgreSQL" in server.log
    assert "ERROR" not in server.log


def test_a_read_that_fails_during_a_step_records_no_failure(cluster, postgres_url):
    stack = Stack(heat_at(server := cluster.server())).begin_create(hot({"slow": dummy(wait_secs=600)}))
    eventually(lambda: stack.statuses()["slow"] == "CREATE_IN_PROGRESS")

    sql(postgres_url, "ALTER TABLE hooks RENAME TO away")
    eventually(lambda: "its job stopped" in server.log)
    sql(postgres_url, "ALTER TABLE away RENAME TO hooks")

    assert {it.resource_status for it in stack.events()} == {"CREATE_IN_PROGRESS"}


def test_a_root_that_cannot_be_read_stops_no_process_and_no_other_stack(cluster, postgres_url):
    damaged = halted_at(first := cluster.server())
    first.kill()
    sql(postgres_url, "UPDATE roots SET body = substr(body, 2)")

    server = cluster.server()

    Stack(heat_at(server)).create(hot({"x": dummy()}))
    eventually(lambda: f"stack {damaged.id}: its job stopped" in server.log)
    assert "taking no jobs" not in server.log


class HangingKeystone(Keystone):
    """The default project's ports are not made until `released` is set."""

    def __init__(self, sandbox, folder):
        self.hanging, self.released = [], Event()
        super().__init__(sandbox, folder)

    def answer(self, method, target, headers, body):
        if method == "POST" and body.get("port", {}).get("name") == "hangs":
            self.hanging.append(target)
            self.released.wait()
        return super().answer(method, target, headers, body)


@pytest.fixture
def keystone(cluster, tmp_path):
    with closing(Sandbox()) as sandbox, closing(HangingKeystone(sandbox, tmp_path)) as keystone:
        cluster.env |= {"STOKER_CLOUD": "server", "OS_CLIENT_CONFIG_FILE": str(keystone.clouds_yaml)}
        del cluster.env["STOKER_SANDBOX"]
        yield keystone
        keystone.released.set()


def test_a_project_with_many_stacks_whose_calls_hang_holds_up_no_other_project(cluster, keystone):
    server = cluster.server()
    greedy = heat_at(server, DEFAULT_PROJECT, keystone.token("member"))
    many = [Stack(greedy).begin_create(hot({"g": group(10, port(name="hangs"))})) for _ in range(10)]
    eventually(lambda: len(keystone.hanging) >= 32)

    Stack(heat_at(server, ALT_PROJECT, keystone.token("stranger"))).create(hot({"net": res("OS::Neutron::Net")}))

    assert {stack.status() for stack in many} == {"CREATE_IN_PROGRESS"}
    Stack(greedy).create(hot({"own": dummy()}))  # Nor its own next stack.
    keystone.released.set()
    for stack in many:
        stack.wait("CREATE_COMPLETE")


def test_sigterm_lets_a_write_land_and_puts_the_job_back(cluster, keystone, observer, postgres_url):
    server = cluster.server()
    template = hot({"nic": port(name="hangs"), "slow": dummy(wait_secs=600)})
    stack = Stack(heat_at(server, DEFAULT_PROJECT, keystone.token("member"))).begin_create(template)
    eventually(lambda: keystone.hanging)

    server.popen.terminate()
    eventually(lambda: not sql(postgres_url, "SELECT 1 FROM pg_stat_activity WHERE query LIKE 'LISTEN \"procr%%'"))
    keystone.released.set()

    assert server.popen.wait() == 0
    assert jobs(postgres_url) == [(stack.id, "todo")]
    assert any(event.path == "nic" and event.id for event in observer.events(stack.name))
