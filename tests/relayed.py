"""A real `stoker serve`, at the address that the lab's relay gives for `orchestration`."""

import os
import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def stoker_behind_the_relay(request, tmp_path_factory):
    folder, cloud = tmp_path_factory.mktemp("served"), f"{request.config.getoption('--cloud')}-alt"
    where = "--listen", f"127.0.0.1:{os.environ['LAB_STOKER_PORT']}", "--state", folder / "state.db"
    command = [sys.executable, "-m", "stoker", "serve", "--cloud", cloud, *where]
    with (folder / "log").open("w") as log, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as server:
        try:
            assert server.stdout.readline().startswith(b"Serving"), (folder / "log").read_text()
            yield
        finally:
            server.terminate()
    assert "Traceback" not in (folder / "log").read_text()
