"""A sandbox in a file, which threads and processes share."""

import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from stoker.sandbox import Sandbox, SandboxError

MAKE_PORTS = """
import pathlib, sys
from stoker.sandbox import Sandbox

sandbox = Sandbox(pathlib.Path(sys.argv[1]), seed=1)
body = {"port": {"network_id": sandbox.objects("network")[1].id}}
for _ in range(int(sys.argv[2])):
    print(sandbox.request("network", "POST", "/ports", body=body).body["port"]["id"], flush=True)
"""


def start_writer(path, count):
    return subprocess.Popen([sys.executable, "-c", MAKE_PORTS, path, str(count)], stdout=subprocess.PIPE, text=True)


def addresses_in(path):
    with closing(Sandbox(path)) as sandbox:
        ports = [each for each in sandbox.objects("port") if not each.seeded]
    return {port.id: port.document["fixed_ips"][0]["ip_address"] for port in ports}


def test_processes_that_start_together_share_one_private_file(tmp_path):
    path = tmp_path / "new" / "sandbox.db"
    writers = [start_writer(path, 40) for _ in range(3)]
    answered = [id_ for writer in writers for id_ in writer.communicate()[0].split()]
    addresses = addresses_in(path)
    assert sorted(answered) == sorted(addresses)
    assert len(set(addresses.values())) == 120
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_killed_process_loses_no_answered_write(tmp_path):
    with start_writer(tmp_path / "sandbox.db", 1000) as writer:
        answered = {writer.stdout.readline().strip() for _ in range(20)}
        writer.kill()
    assert answered <= addresses_in(tmp_path / "sandbox.db").keys()


def test_threads_share_one_instance(bench):
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: bench.port(), range(100)))
    assert len({str(reply.body["port"]["fixed_ips"]) for reply in replies}) == 100


def test_a_transition_and_a_quota_outlive_the_instance_that_began_them(tmp_path):
    body = {"volume": {"size": 1}}
    with closing(Sandbox(tmp_path / "sandbox.db", now=lambda: 0)) as first:
        first.set_quota("volume", 1)
        first.request("block-storage", "POST", "/volumes", body=body)
    with closing(Sandbox(tmp_path / "sandbox.db", now=lambda: 1)) as second:
        assert [each.status for each in second.objects("volume")] == ["available"]
        assert second.request("block-storage", "POST", "/volumes", body=body).status == 413


def run_sql(path, statement):
    with closing(sqlite3.connect(path)) as database:
        database.execute(statement)


def of_a_later_format(path):
    Sandbox(path).close()
    run_sql(path, "PRAGMA user_version = 99")


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda path: path.write_text("some notes " * 50), "not a database"),
        (lambda path: path.mkdir(), "unable to open"),
        (lambda path: run_sql(path, "CREATE TABLE notes (line)"), "other program's database"),
        (of_a_later_format, "format 99"),
    ],
)
def test_a_file_that_is_not_a_sandbox_is_refused(tmp_path, make, reason):
    make(tmp_path / "file")
    with pytest.raises(SandboxError, match=f"Cannot use .*file as a sandbox: .*{reason}"):
        Sandbox(tmp_path / "file")
