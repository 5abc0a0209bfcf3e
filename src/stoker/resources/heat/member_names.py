"""Chooses the members of a group whose members have generated names, as a scaling group's do."""

import base64
import hashlib
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from stoker.resources.holder import Member, Opening
from stoker.resources.holder_notes import ChildNotes


def choose_members(opening: Opening, size: int) -> ChildNotes:
    """The members of the group at this size."""
    names, named = opening.notes.members or [], opening.notes.named
    if opening.members_back:
        names = list(dict.fromkeys([*opening.members_back, *names]))[:size]
    if size == len(names) and not opening.replaced_by_spares:
        return ChildNotes(members=names, named=named)
    existing = opening.members()
    if size < len(names):
        leaving = set(sorted(names, key=lambda name: _rank(existing.get(name)))[: len(names) - size])
        names = [name for name in names if name not in leaving]
    else:  # Members that a failed update meant to drop are taken back before any is made.
        names = [*names, *_dropped(existing, [*names, *opening.notes.leaving])[: size - len(names)]]
    replaced_by_spares = set(opening.replaced_by_spares)
    members = dict.fromkeys(name for name in names if name not in replaced_by_spares)
    while len(members) < size:  # An adopted group may have some of these names already.
        members[_name(opening.seed, named)] = None
        named += 1
    return ChildNotes(members=list(members), named=named)


def scaled(opening: Opening, declared: int) -> tuple[int, list[int] | None]:
    """The size, and the value for `ChildNotes.scaled`. What `scale` set holds until the template's own size changes."""
    note = opening.notes.scaled
    return (note[1], note) if note and note[0] == declared else (declared, None)


def without(notes: ChildNotes, leaving: Sequence[str]) -> ChildNotes:
    gone = set(leaving)
    return replace(notes, members=[name for name in notes.members or () if name not in gone], leaving=sorted(gone))


def regrouped(notes: ChildNotes, name: str, *, present: bool) -> ChildNotes:
    others = [it for it in notes.members or () if it != name]
    return replace(notes, members=[*others, name] if present else others)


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
