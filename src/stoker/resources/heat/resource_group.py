"""OS::Heat::ResourceGroup."""

import sys
from collections.abc import Mapping, Sequence, Set
from itertools import count, filterfalse, islice
from typing import Any

from msgspec.structs import replace

from stoker.model.records import Copy
from stoker.model.shared import SHARED, once
from stoker.model.values import MASK, Secret, Value, is_secret, parts, reveal
from stoker.resources.base import Properties
from stoker.resources.heat.group import BATCH_FIELDS, MEMBER_FIELDS, REFERENCES, ROLLING_FIELDS, Group, Members, pace
from stoker.resources.heat.member_names import scaled
from stoker.resources.holder import Child, ChildStack, Opening, Rolling
from stoker.resources.holder_notes import ChildNotes, notes_of
from stoker.resources.schema import Attribute, Property, Shape, Update
from stoker.template import Definition, select
from stoker.template.constraints import AllowedValues, Length, Range

_REMOVAL = Property(Shape.MAP, fields={"resource_list": Property(Shape.LIST, "Members' names or ids.", default=[])})


class ResourceGroup(Group):
    """A number of resources with one definition, named 0, 1, 2 and so on."""

    name = "OS::Heat::ResourceGroup"
    member = "resource_def"
    resizable = True
    size = ("count", "removal_policies", "removal_policies_mode")
    properties = {
        "count": Property(
            Shape.INTEGER, "How many members.", default=1, update=Update.IN_PLACE, constraints=(Range(0, None),)
        ),
        "index_var": Property(
            Shape.STRING, "Stands for a member's name.", default="%index%", constraints=(Length(3, None),)
        ),
        "resource_def": Property(
            Shape.MAP, "What each member is.", required=True, update=Update.IN_PLACE, fields=MEMBER_FIELDS
        ),
        "removal_policies": Property(
            Shape.LIST, "Members to remove for good.", default=[], update=Update.IN_PLACE, item=_REMOVAL
        ),
        "removal_policies_mode": Property(
            Shape.STRING,
            "Whether removals add to the earlier ones or replace them.",
            default="append",
            update=Update.IN_PLACE,
            constraints=(AllowedValues(("append", "update")),),
        ),
    }
    update_policy = {
        "rolling_update": Property(Shape.MAP, fields=ROLLING_FIELDS),
        "batch_create": Property(Shape.MAP, fields=BATCH_FIELDS),
    }
    attributes = {
        **REFERENCES,
        "attributes": Attribute("An attribute of every member, by name. Any other attribute gives it as a list."),
        "removed_rsrc_list": Attribute("The names that removal policies have retired."),
    }

    def child(self, opening: Opening) -> Child:
        if not self.knows_members(opening):
            return self.as_child(opening, self._indexed(opening, list(opening.members()) or ["0"]))
        size, still_scaled = scaled(opening, reveal(opening.properties["count"]))
        variable = reveal(opening.properties["index_var"])
        self.check_size(opening, size, _with_index(opening.properties[self.member], str(variable), str(size)))
        entries = _removal_entries(opening.properties["removal_policies"])
        removed = _removed(opening, entries, size)
        hidden = is_secret(opening.properties["removal_policies"])
        warnings = tuple(
            opening.problem("removal_policies", f"the removal of {MASK if hidden else entry} matches no member")
            for entry in entries
            if entry not in removed
        )
        notes = ChildNotes(scaled=still_scaled, removed=removed, left=opening.notes.left)
        members = self._indexed(opening, _first_names(size, {*removed.values(), *notes.left}))
        return self.as_child(opening, members, notes=notes, warnings=warnings)

    def rolling(self, opening: Opening, child: Child) -> Rolling | None:
        policy, names = opening.update_policy, list(child.template.resources)
        if not policy:
            return None
        taken = [*names, *(child.notes.removed or {}).values(), *child.notes.left]
        free = max((int(name) for name in taken if name.isdecimal() and len(name) < 7), default=-1) + 1

        def spare(number: int) -> Definition:
            name = str(free + number)
            members = self._indexed(opening, [name])
            assert members
            return members[name]

        update, create = (pace(select(policy, [key])) for key in self.update_policy)
        return Rolling(names[::-1], update, create, spare)

    def adopt_members(self, properties: Properties, names: Sequence[str]) -> ChildNotes:
        last = max((int(name) for name in names if name.isdecimal() and len(name) < 7), default=0)
        return ChildNotes(removed={name: name for name in sorted({*map(str, range(last))} - {*names})})

    def resized(self, copy: Copy, size: int, leaving: Sequence[str]) -> ChildNotes:
        notes = notes_of(copy).child
        return replace(notes, scaled=[copy.properties["count"], size], left=sorted({*notes.left, *leaving}))

    def regrouped(self, notes: ChildNotes, name: str, *, present: bool) -> ChildNotes:
        if not present:
            return notes
        removed = {entry: member for entry, member in (notes.removed or {}).items() if member != name}
        return replace(notes, removed=removed, left=[it for it in notes.left if it != name])

    def generated_template(self, properties: Properties, names: Sequence[str]) -> Mapping[str, Any]:
        template = super().generated_template(properties, names)
        members = {
            name: {**member, "properties": _with_index(member.get("properties", {}), properties["index_var"], name)}
            for name, member in template["resources"].items()
        }
        return {**template, "resources": members}

    def child_attribute(self, child: ChildStack, path: Sequence[Value]) -> Value:
        if not path:
            return {name: self.child_attribute(child, [name]) for name in (*REFERENCES, "removed_rsrc_list")}
        if path[0] in REFERENCES:
            return self.references(child, path)
        if path[0] == "removed_rsrc_list":
            return select(list(dict.fromkeys((child.notes.removed or {}).values())), path[1:])
        return self.of_members(child, path)

    def _indexed(self, opening: Opening, names: Sequence[str]) -> Members | None:
        members, variable = self.define(opening, ()), reveal(opening.properties["index_var"])
        if members is None or not isinstance(variable, str):
            return None
        model = members.define("")
        return Members(
            names, lambda it: replace(model, name=it, properties=_with_index(model.properties, variable, it))
        )


def _removal_entries(policies: Value) -> list[str]:
    return [str(entry) for policy in reveal(policies) if policy for entry in policy.get("resource_list", ())]


def _removed(opening: Opening, entries: Sequence[str], size: int) -> dict[str, str]:
    """The member that each removal entry has matched. It is noted, as an id matches nothing once its member is gone."""
    earlier = opening.notes.removed or {}
    appends = reveal(opening.properties["removal_policies_mode"]) == "append"
    removed = {entry: name for entry, name in earlier.items() if appends or entry in entries}
    if not (new := [entry for entry in entries if entry not in removed]):
        return removed
    members = opening.members()
    names = {reference: name for name, member in members.items() for reference in member.references}
    names |= {name: name for name in (*members, *earlier.values())}
    # An entry also matches a member that would only now be made, or the same input would remove it next time.
    last = max(map(int, _first_names(size, {*removed.values(), *new, *opening.notes.left})), default=0)
    names |= {name: name for name in map(str, range(last))}
    for entry in new:
        if name := names.get(entry) or names.get(entry.rpartition("/")[2]):  # An ARN ends in the stack's id.
            removed[entry] = name
        elif opening.notes == ChildNotes() and entry.isdecimal():
            removed[entry] = entry
    return removed


def _first_names(size: int, skipped: Set[str]) -> list[str]:
    return list(islice(filterfalse(skipped.__contains__, map(str, count())), size))


def _with_index(value: Value, variable: str, name: str) -> Value:
    if isinstance(value, str):
        return value.replace(variable, name)
    if type(value) in SHARED and not once(_has_index, value, sys.intern(variable)):
        return value
    if isinstance(value, dict):
        return {key: _with_index(item, variable, name) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_index(item, variable, name) for item in value]
    if isinstance(value, Secret):
        return Secret(_with_index(value.value, variable, name))
    return value


def _has_index(value: Value, variable: str) -> bool:
    return any(isinstance(part, str) and variable in part for part in parts(value))
