"""What a holder's record keeps in `copy.data`. `notes_of` reads it, and `data_with` writes it.

The fields' names are the stored keys, so they are part of the state's format. A field that has its default is not
stored. The values are plain JSON.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Self, TypedDict

from msgspec.structs import asdict

from stoker.model.records import Copy
from stoker.model.redacted import Redacted


class LaunchNote(TypedDict):
    """The stored form of a `Launch` (`autoscaling/launches.py`), with the members that were made from it."""

    source: str
    given: Mapping[str, Any]
    secrets: list[str]
    members: list[str]


class ChildNotes(Redacted, frozen=True, kw_only=True):
    """What a group must remember to give its child the same members next time. Other holders leave it empty."""

    scaled: list[int] | None = None
    """The size in the template, and the size that `stoker scale` has set in its place."""

    # A ResourceGroup, whose members are numbered

    removed: Mapping[str, str] | None = None
    """The member that each entry of `removal_policies` has matched. None until the group first has members."""
    left: list[str] = []
    """The members that `stoker scale` has removed. Their numbers are skipped from then on."""

    # The groups whose members have generated names

    members: list[str] | None = None
    """Their names, oldest first. None until the group first has members."""
    named: int = 0
    """How many names the group has generated."""
    leaving: list[str] = []
    """The members that `stoker scale` is removing, which the group must not take back."""
    desired: int | None = None
    """The desired size in the last template. As in Heat, only a change to it resizes the group."""
    size: int | None = None
    """The size that a scaling signal or `stoker scale` has asked for, until the group takes it."""
    launches: list[LaunchNote] = []
    """For a group of instances: what its members were launched from."""

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**stored)

    def stored(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value != getattr(_NO_NOTES, name)}


_NO_NOTES = ChildNotes()


class HolderNotes(Redacted, frozen=True, kw_only=True):
    child: ChildNotes
    parameters: Mapping[str, Any]
    """The child's parameters in its last complete operation, secrets too."""
    scaling: bool
    """A scaling signal is being carried out."""
    cooldown: Sequence[Any] | None
    """The time until which scaling signals are refused, and the reason. None before the first signal."""


SCALING_NOTES = ("scaling", "cooldown")
"""The keys that record scaling signals, which a rollback leaves as they are."""


def notes_of(holder: Copy) -> HolderNotes:
    data = holder.data
    return HolderNotes(
        child=ChildNotes.from_stored(data.get("child", {})),
        parameters=data.get("parameters", {}),
        scaling=data.get("scaling", False),
        cooldown=data.get("cooldown"),
    )


def changeable_outputs(holder: Copy) -> Sequence[str] | None:
    """The outputs for which its `attributes` will not do, since they are secret, faulty or live. None if not known."""
    names: Sequence[str] | None = holder.data.get("changeable")
    return names


def data_with(
    holder: Copy,
    *,
    child: ChildNotes | None = None,
    parameters: Mapping[str, Any] | None = None,
    scaling: bool | None = None,
    cooldown: Sequence[Any] | None = None,
    changeable: Sequence[str] | None = None,
) -> dict[str, Any]:
    """The holder's `data`, with the notes that are given in place of its own."""
    given = {"child": child and child.stored(), "parameters": parameters, "scaling": scaling, "cooldown": cooldown}
    given["changeable"] = changeable
    return {**holder.data, **{key: note for key, note in given.items() if note is not None}}
