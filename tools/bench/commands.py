"""Times whole commands, start-up included."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from tools.bench import workloads
from tools.bench.timing import Seconds, timed

STOKER = str(Path(sys.executable).with_name("stoker"))
TOFU = os.environ.get("TOFU") or str(Path("build/tofu/bin/tofu").resolve())
_TOFU_PLUGINS = os.environ.get("TOFU_PLUGINS") or Path("build/provider/plugins").resolve()
MEMORY = "peak MiB"


def stoker(workload: str, aim: tuple[str, str] = ("--state", "state.db")) -> Seconds:
    """With the most memory that a step took."""
    peaks = []
    with folder_with(workloads.templates(workload)) as folder:

        def run(*words: str) -> None:
            peaks.append(run_quietly(STOKER, *words, *aim, folder=folder))

        apply = partial(run, "apply", "bench", "-t", workloads.TOP, "--yes")
        plan, destroy = partial(run, "plan", "bench", "-t", workloads.TOP), partial(run, "destroy", "bench", "--yes")
        seconds = timed({"create": apply, "preview": plan, "unchanged update": apply, "delete": destroy})
    return seconds | {MEMORY: max(peaks)}


def tofu(modules: workloads.Files) -> Seconds:
    """Like Heat and Stoker, it is not to read the cloud again."""
    with folder_with(modules) as folder:
        run_quietly(TOFU, "init", f"-plugin-dir={_TOFU_PLUGINS}", folder=folder)

        def step(*words: str) -> partial[float]:
            return partial(run_quietly, TOFU, *words, "-parallelism=64", folder=folder)

        return timed(
            {
                "create": step("apply", "-auto-approve"),
                "preview": step("plan", "-refresh=false"),
                "unchanged update": step("apply", "-auto-approve", "-refresh=false"),
                "delete": step("destroy", "-auto-approve", "-refresh=false"),
            }
        )


def run_quietly(*command: str, folder: Path | None = None) -> float:
    """Returns the most memory that it took, in MiB."""
    variables = {**os.environ, "CHECKPOINT_DISABLE": "1"}
    with subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as run:
        assert run.stdout
        said = run.stdout.read()
        _, run.returncode, usage = os.wait4(run.pid, 0)
    if run.returncode:
        sys.exit(said.decode()[-2000:])
    return usage.ru_maxrss / 1024


@contextmanager
def folder_with(files: workloads.Files) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        for file, content in files.items():
            Path(name, file).parent.mkdir(exist_ok=True)
            Path(name, file).write_text(json.dumps(content))
        yield Path(name)
