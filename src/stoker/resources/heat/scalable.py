"""What the groups that a scaling policy can resize share."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, ClassVar

from stoker.model.errors import Problem
from stoker.model.records import Copy, Verb
from stoker.model.values import reveal
from stoker.resources.base import Properties, StepFailed
from stoker.resources.declaring import between, changeable
from stoker.resources.heat.group import Group
from stoker.resources.heat.member_names import choose_members, regrouped, without
from stoker.resources.holder import Opening
from stoker.resources.schema import Flaw, Shape

SCALING_NOTES = ("scaling", "cooldown")
"""What a group notes about signals, which no rollback takes back."""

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

    def sized(self, opening: Opening) -> tuple[dict[str, Any], tuple[Problem, ...]]:
        """The notes that say which members it has, and any warning."""
        desired, low, high = (reveal(opening.properties.get(name)) for name in self.size)
        changed = desired != opening.data.get("desired")
        present = opening.data.get(
            "size", len(opening.data["members"] if "members" in opening.data else opening.members())
        )
        size = min(high, max(low, desired if changed and desired else present))
        self.check_size(opening, size)
        data, (wish, _, most) = {**choose_members(opening, size), "desired": desired}, self.size
        if changed and desired == 0 and size:
            message = f"as in Heat, a {wish} of 0 leaves the group's size as it is"
            return data, (opening.problem(wish, message, f"Set {most} to 0 to empty it."),)
        return data, ()

    def adopt_members(self, properties: Properties, names: Sequence[str]) -> Mapping[str, Any]:
        return {"members": list(names), "desired": properties.get(self.size[0])}

    def resized(self, copy: Copy, size: int, leaving: Sequence[str]) -> Mapping[str, Any]:
        if (bound := self.bounded(copy.properties, size)) != size:
            raise StepFailed(f"its {self.size[1 if bound > size else 2]} is {bound}")
        return {**without(copy.data["child"], leaving), "size": size}

    def regrouped(self, data: Mapping[str, Any], name: str, *, present: bool) -> Mapping[str, Any]:
        return regrouped(data, name, present=present)

    def bounded(self, properties: Properties, size: int) -> int:
        _, low, high = self.size
        return int(min(properties[high], max(properties[low], size)))

    def member_names(self, copy: Copy) -> Sequence[str]:
        return list(copy.data.get("child", {}).get("members", ()))

    def begin_scaling(self, copy: Copy, size: int) -> Mapping[str, Any]:
        """The copy's data, such that its child is next opened with this size."""
        return {**copy.data, "child": {**copy.data["child"], "size": size}, "scaling": True}

    def end_scaling(self, copy: Copy, cooldown_end: float, reason: str) -> Mapping[str, Any]:
        """A size that was never taken up is forgotten."""
        child = {key: value for key, value in copy.data["child"].items() if key != "size"}
        return {**copy.data, "child": child, "scaling": False, "cooldown": [cooldown_end, reason]}

    def cooldown_end(self, copy: Copy) -> float:
        return float(self._cooldown(copy)[0])

    def metadata(self, copy: Copy) -> Mapping[str, Any]:
        end, reason = self._cooldown(copy)
        shown = {f"{datetime.fromtimestamp(min(end, _LAST_DAY), UTC):%Y-%m-%dT%H:%M:%S.%f}": reason}
        return {**copy.metadata, "cooldown_end": shown, "scaling_in_progress": copy.data.get("scaling", False)}

    def _cooldown(self, copy: Copy) -> Sequence[Any]:
        """As in Heat, the first begins when the group is made."""
        made = copy.updated if copy.verb is Verb.CREATE else copy.created
        first = [made + max(0, copy.properties.get(self.cooldown, 0)), "the group is made"]
        return list(copy.data.get("cooldown", first))
