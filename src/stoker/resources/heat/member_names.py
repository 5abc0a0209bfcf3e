"""Chooses the members of a group whose members have generated names, as a scaling group's do."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from stoker.resources.holder import Member, Opening


def choose_members(opening: Opening, size: int) -> dict[str, Any]:
    """The notes `members`, oldest first, and `named`: how many names the group has given out."""
    existing, names, named = opening.members(), opening.data.get("members", []), opening.data.get("named", 0)
    if size < len(names):
        leaving = set(sorted(names, key=lambda name: _rank(existing.get(name)))[: len(names) - size])
        names = [name for name in names if name not in leaving]
    else:  # Members that a failed update meant to drop are taken back before any is made.
        names = [*names, *_dropped(existing, [*names, *opening.data.get("leaving", ())])[: size - len(names)]]
    replaced_by_spares = set(opening.replaced_by_spares)
    members = dict.fromkeys(name for name in names if name not in replaced_by_spares)
    while len(members) < size:  # An adopted group may have some of these names already.
        members[_name(opening.seed, named)] = None
        named += 1
    return {"members": list(members), "named": named}


def scaled(opening: Opening, declared: int) -> tuple[int, dict[str, Any]]:
    """The size, and the note to keep. What `scale` set holds until the template's own size changes."""
    note = opening.data.get("scaled")
    return (note[1], {"scaled": note}) if note and note[0] == declared else (declared, {})


def without(data: Mapping[str, Any], leaving: Sequence[str]) -> dict[str, Any]:
    gone = set(leaving)
    return {**data, "members": [name for name in data.get("members", ()) if name not in gone], "leaving": sorted(gone)}


def regrouped(data: Mapping[str, Any], name: str, *, present: bool) -> dict[str, Any]:
    return {**data, "members": [*(it for it in data.get("members", ()) if it != name), *[name] * present]}


def sample(opening: Opening) -> list[str]:
    """The names that a plan shows while the group's size is not known."""
    return list(opening.members()) or [_name(opening.seed, 0)]


def spare_name(opening: Opening, number: int) -> str:
    return _name(f"{opening.seed}#spare", number)


def _dropped(existing: Mapping[str, Member], names: list[str]) -> list[str]:
    return sorted(existing.keys() - names, key=lambda name: (-_rank(existing[name]), existing[name].serial))


def _rank(member: Member | None) -> int:
    """A group that shrinks drops the lowest rank first. A user marks a member unhealthy to choose it."""
    if member and member.protected:
        return 3
    if member and member.marked:
        return 0
    return 2 if member and not member.failed else 1


def _name(seed: str, number: int) -> str:
    """Looks like Heat's random names, but a plan can tell it in advance."""
    return base64.b32encode(hashlib.sha256(f"{seed}#{number}".encode()).digest()).decode()[:12].lower()
