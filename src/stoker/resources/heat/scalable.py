"""What the groups that a scaling policy can resize share."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, ClassVar

from msgspec.structs import replace

from stoker.model.errors import Problem
from stoker.model.records import Copy, Verb
from stoker.model.values import reveal
from stoker.resources.base import Properties, StepFailed
from stoker.resources.declaring import between, changeable
from stoker.resources.heat.group import Group
from stoker.resources.heat.member_names import choose_members, regrouped, without
from stoker.resources.holder import Opening
from stoker.resources.holder_notes import ChildNotes, data_with, notes_of
from stoker.resources.schema import Flaw, Shape

DESIRED = changeable(Shape.INTEGER, "The size to take when this changes.")
FEWEST = changeable(Shape.INTEGER, "The fewest members.", required=True, constraints=between(0))
MOST = changeable(Shape.INTEGER, "The most members.", required=True, constraints=between(0))
COOLDOWN = changeable(Shape.INTEGER, "Seconds between scaling signals.")

_LAST_DAY = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


class Scalable(Group):
    """Its `size` names the desired size, the lower bound and the upper one."""

    cooldown: ClassVar[str]
    resizable = True

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        (desired, low, high), (wish, least, most) = map(properties.get, self.size), self.size
        if not isinstance(low, int) or not isinstance(high, int):
            return
        if low > high:
            yield Flaw((least,), f"{least} is greater than {most}")
        elif isinstance(desired, int) and not low <= desired <= high:
            yield Flaw((wish,), f"{wish} must be between {least} and {most}")

    def sized(self, opening: Opening) -> tuple[ChildNotes, tuple[Problem, ...]]:
        """The notes that say which members it has, and any warning."""
        desired, low, high = (reveal(opening.properties.get(name)) for name in self.size)
        earlier = opening.notes
        changed, present = desired != earlier.desired, earlier.size
        if present is None:
            present = len(opening.members() if earlier.members is None else earlier.members)
        size = min(high, max(low, desired if changed and desired else present))
        self.check_size(opening, size)
        notes, (wish, _, most) = replace(choose_members(opening, size), desired=desired), self.size
        if changed and desired == 0 and size:
            message = f"as in Heat, a {wish} of 0 leaves the group's size as it is"
            return notes, (opening.problem(wish, message, f"Set {most} to 0 to empty it."),)
        return notes, ()

    def adopt_members(self, properties: Properties, names: Sequence[str]) -> ChildNotes:
        return ChildNotes(members=list(names), desired=properties.get(self.size[0]))

    def resized(self, copy: Copy, size: int, leaving: Sequence[str]) -> ChildNotes:
        if (bound := self.bounded(copy.properties, size)) != size:
            raise StepFailed(f"its {self.size[1 if bound > size else 2]} is {bound}")
        return replace(without(notes_of(copy).child, leaving), size=size)

    def regrouped(self, notes: ChildNotes, name: str, *, present: bool) -> ChildNotes:
        return regrouped(notes, name, present=present)

    def bounded(self, properties: Properties, size: int) -> int:
        _, low, high = self.size
        return int(min(properties[high], max(properties[low], size)))

    def member_names(self, copy: Copy) -> Sequence[str]:
        return notes_of(copy).child.members or []

    def begin_scaling(self, copy: Copy, size: int) -> Mapping[str, Any]:
        """The copy's data, such that its child is next opened with this size."""
        return data_with(copy, child=replace(notes_of(copy).child, size=size), scaling=True)

    def end_scaling(self, copy: Copy, cooldown_end: float, reason: str) -> Mapping[str, Any]:
        """A size that was never taken up is forgotten."""
        child = replace(notes_of(copy).child, size=None)
        return data_with(copy, child=child, scaling=False, cooldown=[cooldown_end, reason])

    def cooldown_end(self, copy: Copy) -> float:
        return float(self._cooldown(copy)[0])

    def metadata(self, copy: Copy) -> Mapping[str, Any]:
        end, reason = self._cooldown(copy)
        shown = {f"{datetime.fromtimestamp(min(end, _LAST_DAY), UTC):%Y-%m-%dT%H:%M:%S.%f}": reason}
        return {**copy.metadata, "cooldown_end": shown, "scaling_in_progress": notes_of(copy).scaling}

    def _cooldown(self, copy: Copy) -> Sequence[Any]:
        """As in Heat, the first begins when the group is made."""
        made = copy.updated if copy.verb is Verb.CREATE else copy.created
        first = [made + max(0, copy.properties.get(self.cooldown, 0)), "the group is made"]
        return notes_of(copy).cooldown or first
