"""One process at a time watches a stack, and another takes over."""

from contextlib import closing
from pathlib import Path

from stoker import Stoker
from stoker.sandbox import Sandbox
from tests.store.kit import sql
from tests.support import Stack
from tests.team.test_watching import NIC, decisions, until_decided


def test_two_processes_heal_once_and_a_worker_takes_over_a_dead_ones_claims(cluster, postgres_url, tmp_path):
    server, worker = cluster.server(), cluster.worker()
    with Stoker("sandbox", server=server.url) as client, Stoker("sandbox", postgres_url) as observer:
        stacks = [Stack(client, tmp_path) for _ in range(4)]
        for stack in stacks:
            stack.apply(NIC)
            stack.stoker = observer
        worker.ready()
        client.set_watch(None, interval=1)

        def lose_all_ports():
            with closing(Sandbox(Path(cluster.env["STOKER_SANDBOX"]))) as sandbox:
                for stack in stacks:
                    sandbox.delete(stack.ids()["nic"])

        lose_all_ports()
        for stack in stacks:
            until_decided(stack, "nic", "healed")
        server.kill()
        # As if it had died in the middle of a step on each, whose claim is about to lapse.
        sql(postgres_url, "UPDATE watches SET holder = 'dead', due = extract(epoch FROM now()) + 1")
        lose_all_ports()
        for stack in stacks:
            until_decided(stack, "nic", "healed", times=2)

        for stack in stacks:
            assert [it for _, it in decisions(stack) if it != "waiting"] == ["healing", "healed"] * 2
            assert [it.verb for it in observer.history(stack.name)] == ["CREATE", "WATCH", "HEAL", "HEAL"]
    assert sum(cluster.objects().values()) == len(stacks)
    assert "ERROR" not in worker.log
