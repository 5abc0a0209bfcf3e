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
    "the token look-up": ("engine/apply/cloud_writes.py", "await self._try(key, kind.find)", "()"),
    "the epoch check of a commit": ("store/store.py", "rows.write(batch, epoch=holder.epoch)", "rows.write(batch)"),
    "the epoch check before a cloud write": ("store/journal.py", "now > self._lease_end", "False"),
    "the hand-back": (
        "engine/apply/cloud_writes.py",
        "await self._try(key, lambda context: kind_of(copy).hand_back(context, claim))",
        "pass",
    ),
    "the gate before a delete": (
        "engine/apply/cloud_writes.py",
        "await self._try(key, self.gate.check_delete, is_kept)",
        "pass",
    ),
    "the record of a missing object until its successor is complete": (
        "engine/apply/replacement.py",
        "return lost.current and is_remade and has_a_stack and can_turn_up(lost)",
        "return False",
    ),
    "the proof that a service is answering": (
        "cloud/client.py",
        "is_named = names_the_object(request, error)",
        "raise",
    ),
    "a rollback's sparing of older data": (
        "engine/converge/rollback_rules.py",
        "if options.rolling_back:",
        "if False:",
    ),
    "the protections": ("model/records.py", "if self.protected else None", "if False else None"),
    "the watcher's harmless default": (
        "service/command/watch.py",
        "settings.max_disruption or Disruption.RESTART",
        "settings.max_disruption",
    ),
    "the restore of a soft-deleted server": ("resources/nova/health.py", ", restorable=True", ""),
    "the sparing of a volume that would go with its server": (
        "resources/nova/lifecycle.py",
        "await disks.spare_kept(context, server)",
        "pass",
    ),
    "the search for what a delete takes along": (
        "engine/plan/old_copies.py",
        "await kind_of(context.copy).find_parts(context)",
        "()",
    ),
    "the rule that a saved private key is data": (
        "resources/nova/key_pair.py",
        'Disruption.DATA_LOSS if "private_key" in copy.data',
        "Disruption.DATA_LOSS if False",
    ),
    "the owner of a key pair": (
        "resources/nova/key_pair.py",
        'return copy.data.get("owner") or copy.properties.get("user") or shown.get("user_id")',
        "return None",
    ),
    "the refusal of another user's key pair": (
        "engine/plan/planner.py",
        "await unusable_key_pairs(tree)",
        "()",
    ),
    "the rule that a resize is a restart": (
        "resources/nova/declaration.py",
        'refers="nova.flavor", disruption=Disruption.RESTART',
        'refers="nova.flavor"',
    ),
    "the rule that a port's delete is a restart": ("resources/neutron/port.py", "loss = Disruption.RESTART", "pass"),
    "the plan's `delete first`": ("engine/plan/changes.py", "return Order.DELETE_FIRST\n", "return Order.NEW_FIRST\n"),
    "the wait for the batch before": ("engine/apply/batch_gates.py", "[it.path for it in before], start", "[], start"),
    "`depends_on`": ("template/template.py", "names = list(self.depends_on)", "names = []"),
    "the end of an edit that was overwritten": ("runner/requests.py", "ledger.clear(SettledEdit, key)", "pass"),
    "a command's superseding of a server's request": (
        "model/requests.py",
        "if not self.converges or self.serial <= older.serial",
        "if self.command or not self.converges or self.serial <= older.serial",
    ),
    "the sight of a killed command's free lock": ("runner/root_lock.py", "if self.is_locked(root):", "if True:"),
    "the end of the nested stacks at a time-out": (
        "runner/job.py",
        "announce_failure(failures)\n        self._pending.end_stacks(failures)",
        "announce_failure(failures)",
    ),
    "a suspended stack's refusal of an apply": (
        "runner/admission.py",
        "Work.APPLY: (_not_suspended, _can_supersede)",
        "Work.APPLY: (_can_supersede,)",
    ),
    "a plan's notice of a busy stack": ("service/command/workspace.py", ", not is_free", ", False"),
}


def first_catch(name):
    """The first seed that fails without the safeguard, and how. None if none does, or if that fails with it too."""
    file, safeguard, stand_in = MUTANTS[name]
    with tempfile.TemporaryDirectory() as folder:
        mutated = shutil.copytree(SOURCE, Path(folder, "stoker")) / file
        mutated.write_text(mutated.read_text().replace(safeguard, stand_in))
        found = _first_failure(folder, 0, _SEEDS)
    if not found or _first_failure(SOURCE.parent, found[2], 1):
        return None
    return f"caught by seed {found[2]}: {found[1]}"


def _first_failure(source, first, count):
    options = f"--first={first}", f"--count={count}", "--failures=1", "--processes=1"
    command = [sys.executable, "-m", "tests.simulation", "seeds", *options]
    environment = {**os.environ, "PYTHONPATH": str(source)}
    said = subprocess.run(command, cwd=PROJECT, env=environment, capture_output=True, text=True).stdout
    return re.search(r"^BROKEN: (?!Traceback)(.*)\n(?:.*\n)*?To replay it: .* --first (\d+)", said, re.MULTILINE)
