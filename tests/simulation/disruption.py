"""What befell each object is no worse than what the plan said of its path. None of the engine's rules is used."""

from collections import Counter

from tests.simulation.broken import require
from tests.simulation.effects import CHANGED, DELETED, DISCONNECTED, PUT_ASIDE, REBUILT, RESTARTED

_LEVELS = NONE, RESTART, DATA_LOSS = "none", "restart", "data-loss"
DEEDS = {CHANGED: NONE, RESTARTED: RESTART, DISCONNECTED: RESTART, REBUILT: DATA_LOSS, DELETED: RESTART}
DEEDS[PUT_ASIDE] = DATA_LOSS
"""What a workload suffers from each."""
_DELETES = {"server": DATA_LOSS, "volume": DATA_LOSS, "network": NONE, "subnet": NONE, "keypair": NONE}
"""The cloud deletes no network or subnet that a port is on. `losses.py` follows their parts, and private keys."""


def judge(shown, effects):
    """Yields each deed that it has judged."""
    copies = Counter(path for path, _ in shown.copies)
    for effect in (it for it in effects if it.deed in DEEDS and _is_relied_on(shown, it)):
        change, (kind, _) = shown.plan.get(effect.path), shown.objects[effect.id]
        require(change, f"beyond the plan: {effect}, and the plan did not show it")
        level = _DELETES.get(kind, RESTART) if effect.deed == DELETED else DEEDS[effect.deed]
        # A replacement that is resumed shows as the create or the update of its new copy.
        may_go = change.action in ("replace", "delete") or change.temporary or copies[effect.path] > 1
        is_shown = change.action != "keep" and (may_go or effect.deed != DELETED)
        require(
            is_shown and _LEVELS.index(level) <= _LEVELS.index(change.disruption),
            f"beyond the plan: {effect}, though the plan said {change.action} [{change.disruption}]",
        )
        yield effect.deed


def _is_relied_on(shown, effect):
    """Nobody can rely on what the run has made itself, or on what is half made."""
    if effect.id not in shown.objects:
        return False
    is_attachment = effect.path != shown.objects[effect.id][1]  # It has no id, so it is known only by its path.
    return not is_attachment or {ready for path, ready in shown.copies if path == effect.path} == {True}
