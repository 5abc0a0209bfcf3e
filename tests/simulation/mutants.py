"""Shows that the simulator can fail: each mutant is a copy of the source that lacks one safeguard."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PROJECT = Path(__file__).parents[2]
SOURCE = PROJECT / "src" / "stoker"
_SEEDS = 500

MUTANTS = {  # The file, the safeguard, and what takes its place.
    "the token look-up": ("engine/effects.py", "await self._try(key, kind.find)", "()"),
    "the epoch check of a commit": ("store/store.py", "rows.write(batch, epoch=holder.epoch)", "rows.write(batch)"),
    "the epoch check before a cloud write": ("store/journal.py", "now > self._lease_end", "False"),
    "the hand-back": (
        "engine/effects.py",
        "await self._try(key, lambda context: kind_of(copy).hand_back(context, claim))",
        "pass",
    ),
}


def first_catch(name):
    """The first seed that fails without the safeguard, and how. None if none does."""
    file, safeguard, stand_in = MUTANTS[name]
    with tempfile.TemporaryDirectory() as folder:
        mutated = shutil.copytree(SOURCE, Path(folder, "stoker")) / file
        mutated.write_text(mutated.read_text().replace(safeguard, stand_in))
        command = [
            sys.executable,
            "-m",
            "tests.simulation",
            "seeds",
            f"--count={_SEEDS}",
            "--failures=1",
            "--processes=1",
        ]
        environment = {**os.environ, "PYTHONPATH": folder}
        said = subprocess.run(command, cwd=PROJECT, env=environment, capture_output=True, text=True).stdout
    found = re.search(r"^BROKEN: (?!Traceback)(.*)\n(?:.*\n)*?To replay it: .* --first (\d+)", said, re.MULTILINE)
    return found and f"caught by seed {found[2]}: {found[1]}"
