import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.api.driver import Served

_LONGEST_SECONDS = 120


class Shell:
    """Runs real `stoker` processes in a folder of their own, on a sandbox."""

    def __init__(self, folder):
        self.folder = folder
        self.server = None
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(("OS_", "STOKER_", "XDG_"))}
        aim = {"STOKER_CLOUD": "sandbox", "STOKER_STATE": str(folder / "state.db")}
        self.env = inherited | aim | {"HOME": str(folder), "TERM": "xterm", "NO_COLOR": ""}

    def template(self, name="t.yaml", **sections):
        (self.folder / name).write_text(json.dumps({"heat_template_version": "2021-04-16", **sections}, indent=1))

    def start(self, *words, env=None, **streams):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        command = [sys.executable, "-m", "stoker", *words]
        return subprocess.Popen(command, cwd=self.folder, env=self.env | (env or {}), text=True, **streams)

    def finish(self, process, status):
        try:
            out, err = process.communicate(timeout=_LONGEST_SECONDS)
        finally:
            process.kill()
        assert process.returncode == status, f"{out}\n{err}"
        return subprocess.CompletedProcess(process.args, status, out, err)

    def __call__(self, *words, status=0, **how):
        return self.finish(self.start(*words, **how), status)

    def json(self, *words, **how):
        return json.loads(self(*words, "--json", **how).stdout)

    def on_terminal(self, *words, typed="", status=0, env=None):
        """Everything that the terminal is sent."""
        ours, theirs = pty.openpty()
        process = self.start(*words, env=env, stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)
        # An end of input follows, so that a question which was not expected fails rather than waits.
        os.write(ours, typed.encode() + b"\x04")
        screen = b""
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                screen += chunk
        os.close(ours)
        assert process.wait() == status, screen.decode()
        return screen.decode()


def pytest_generate_tests(metafunc):
    """A test that is marked `both_ways` runs on the state itself, and through a server that has that state."""
    if "stoker" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("both_ways")
        is_for_both = marker and marker.args != (False,)
        ways = ["server"] if metafunc.config.getoption("--through-server") else ["state", "server"] * bool(is_for_both)
        if ways:
            metafunc.parametrize("stoker", ways, indirect=True)


@pytest.fixture
def stoker(tmp_path, request):
    shell = Shell(tmp_path)
    if getattr(request, "param", None) != "server":
        yield shell
        return
    with Served("sandbox", tmp_path / "state.db", None) as shell.server:
        shell.env["STOKER_SERVER"] = shell.server.url
        yield shell


@pytest.fixture
def simple(stoker):
    """A shell with `t.yaml`: one resource, whose parameters can make it wait or fail."""
    defaults = {"value": "one", "wait_secs": 0, "fail": False}
    kinds = {str: "string", int: "number", bool: "boolean"}
    stoker.template(
        parameters={name: {"type": kinds[type(value)], "default": value} for name, value in defaults.items()},
        resources={
            "thing": {"type": "OS::Heat::TestResource", "properties": {name: {"get_param": name} for name in defaults}}
        },
        outputs={"value": {"value": {"get_attr": ["thing", "output"]}}},
    )
    return stoker
