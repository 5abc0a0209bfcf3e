"""The command and the server on the sandbox, each in a folder of its own."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tools.bench.commands import STOKER, folder_with, run_quietly
from tools.bench.workloads import TOP, Files

_WHERE = "--cloud", "sandbox", "--state", "state.db"
_POLL_SECONDS = 0.005


class Command:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __call__(self, verb: str, *words: str) -> float:
        """Returns the most memory that it took, in MiB."""
        return run_quietly(STOKER, verb, "bench", *words, *_WHERE, folder=self.folder)

    def create(self) -> float:
        return self("apply", "-t", TOP, "--yes")

    def state_size(self) -> float:
        """In MiB."""
        return sum(it.stat().st_size for it in self.folder.glob("state.db*") if it.is_file()) / 2**20


@contextmanager
def command(files: Files) -> Iterator[Command]:
    with folder_with(files) as folder:
        yield Command(folder)


class Client:
    """One connection. It costs little of the processor, which the server needs."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._connection = HTTPConnection(urlsplit(url).netloc)

    def __call__(self, method: str, path: str, body: Any = None, **headers: str) -> Any:
        """A path that does not begin with a slash lies below the project's stacks."""
        path = path if path.startswith("/") else f"/v1/sandbox/stacks{'/' * path[:1].isalpha()}{path}"
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        sent = None if body is None else json.dumps(body)
        self._connection.request(method, path, sent, {"Content-Type": "application/json", **headers})
        text = (reply := self._connection.getresponse()).read()
        if reply.status >= 400:
            sys.exit(f"{method} {path}: {text[:500]!r}")
        return json.loads(text) if text.startswith(b"{") else None

    def begin(self, name: str, files: Files) -> str:
        """Asks for a create, and returns the stack's path."""
        texts = {file: json.dumps(content) for file, content in files.items()}
        reply = self("POST", "", {"stack_name": name, "template": texts.pop(TOP), "files": texts})
        return f"{name}/{reply['stack']['id']}"

    def create(self, files: Files, name: str = "bench") -> str:
        self.wait(stack := self.begin(name, files))
        return stack

    def wait(self, stack: str) -> None:
        began = time.monotonic()
        while (shown := self("GET", f"{stack}?resolve_outputs=false")["stack"])["stack_status"].endswith("PROGRESS"):
            time.sleep(max(_POLL_SECONDS, (time.monotonic() - began) / 10))
        if shown["stack_status"].endswith("FAILED"):
            sys.exit(shown["stack_status_reason"])

    def nested(self, stack: str, path: str) -> str:
        for name in path.split("/"):
            links = self("GET", f"{stack}/resources/{name}")["resource"]["links"]
            stack = next(it["href"] for it in links if it["rel"] == "nested").partition("/stacks/")[2]
        return stack


class Server(Client):
    def __init__(self, url: str, pid: int) -> None:
        super().__init__(url)
        self._process = Path(f"/proc/{pid}")

    def status(self, field: str) -> float:
        """From the kernel: `Threads`, or a size such as `VmRSS` in MiB."""
        number = int((self._process / "status").read_text().partition(f"{field}:")[2].split()[0])
        return number / 1024 if field.startswith("Vm") else number

    def descriptors(self) -> int:
        return len(list((self._process / "fd").iterdir()))


@contextmanager
def server(*options: str) -> Iterator[Server]:
    words = [STOKER, "serve", "--json", "--listen", "127.0.0.1:0", *_WHERE, *options]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(words, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process,
    ):
        try:
            assert process.stdout
            yield Server(json.loads(process.stdout.readline())["url"], process.pid)
        finally:
            process.terminate()
