"""Applies the nested example on a new sandbox, breaks one server, and heals it. Each step's result is checked."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
STOKER = [sys.executable, "-m", "stoker"]
VICTIM = "nodes/1/server"


def step(command: str, status: int = 0) -> None:
    print(f"\n$ stoker {command}", flush=True)
    result = subprocess.run([*STOKER, *shlex.split(command)], cwd=ROOT)
    expect(result.returncode == status, f"the exit status is {result.returncode}, not {status}")


def ask(command: str, key: str) -> list[dict[str, str]]:
    result = subprocess.run([*STOKER, *shlex.split(command), "--json"], stdout=subprocess.PIPE)
    return list(json.loads(result.stdout)[key])


def expect(holds: bool, otherwise: str) -> None:
    if not holds:
        sys.exit(f"The demo failed: {otherwise}.")


def ids() -> dict[str, str]:
    return {resource["path"]: resource["id"] for resource in ask("show demo", "resources")}


def demo() -> None:
    step("apply demo -t examples/cluster/cluster.yaml --yes")
    step("plan demo --exit-code")
    before = ids()

    step("sandbox delete node-1")
    step("check demo", status=3)
    expect([finding["path"] for finding in ask("check demo", "findings")] == [VICTIM], f"{VICTIM} is not the finding")

    step("heal demo --yes")
    step("check demo")
    rebuilt = {path for path, _ in ids().items() ^ before.items()}
    expect(rebuilt == {VICTIM}, f"the heal rebuilt {sorted(rebuilt)}")

    step("destroy demo --yes")
    expect(all(each["seeded"] for each in ask("sandbox list", "objects")), "the destroy left something behind")
    print(f"\nThe heal rebuilt {VICTIM} alone, and the destroy left nothing behind.")


def main() -> None:
    # The user's own settings must not aim the demo at a real cloud or state.
    for name in [name for name in os.environ if name.startswith(("STOKER_", "OS_"))]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="stoker-demo-") as folder:
        settings = {"STOKER_CLOUD": "sandbox", "STOKER_STATE": str(Path(folder, "state.db"))}
        os.environ.update(settings)
        print("$ export", *(f"{name}={shlex.quote(value)}" for name, value in settings.items()))
        demo()


if __name__ == "__main__":
    main()
