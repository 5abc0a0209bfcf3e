"""Commands on a PostgreSQL state, and a worker without one."""

import json
import subprocess
import sys

import pytest

from stoker import InputError, Source
from tests.api.driver import eventually
from tests.support import dummy, hot, port

STOKER = [sys.executable, "-m", "stoker"]


def test_a_command_holds_its_root_in_postgresql_until_it_is_killed(cluster, observer, tmp_path):
    template = tmp_path / "t.yaml"
    template.write_text(json.dumps(hot({"nic": port(name="nic"), "slow": dummy(wait_secs=600)})))
    with subprocess.Popen([*STOKER, "apply", "web", "-t", template, "--yes"], env=cluster.env) as command:
        try:
            eventually(cluster.objects)
            [refusal] = observer.plan("web").refusals
            assert f"in process {command.pid} on" in refusal.message
            assert observer.show("web").status == "CREATE_IN_PROGRESS"
            with pytest.raises(InputError, match="the stack web is busy"):
                observer.check("web")
        finally:
            command.kill()

    eventually(lambda: observer.show("web").status == "CREATE_FAILED")
    template.write_text(json.dumps(hot({"nic": port(name="nic")})))
    observer.apply(observer.plan("web", Source(template)))

    assert cluster.objects() == {("port", "nic"): 1}
    assert not list(tmp_path.glob("*.locks"))


def test_a_worker_is_refused_on_sqlite(tmp_path):
    command = [*STOKER, "worker", "--cloud", "sandbox", "--state", tmp_path / "state.db"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)

    assert done.returncode == 2
    assert "this state is a SQLite file" in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_server_on_sqlite_imports_nothing_of_the_clusters(tmp_path):
    script = """
import sys
import stoker.cli.app, stoker.api.server
from stoker.api.heat_dialect import HeatDialect
from stoker.service.server.core.context import ServerSettings
from stoker.service.server.server import StackServer
StackServer("sandbox", sys.argv[1], ServerSettings(), dialect=HeatDialect()).start()
print(*sys.modules)
"""
    modules = subprocess.check_output([sys.executable, "-c", script, tmp_path / "state.db"], text=True).split()

    assert "sqlite3" in modules
    assert {"procrastinate", "psycopg"}.isdisjoint(modules)
