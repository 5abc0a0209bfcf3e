"""The resource registry: which type or file stands for a type's name."""

from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import reduce
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from stoker.model.errors import InputError, Location, Problem
from stoker.model.lazy import lazy
from stoker.template.files import Mention, is_template_name

_MOST_STEPS = 200


class Entry(Struct, frozen=True):
    name: str
    target: str
    base: str = ""
    location: Location | None = None

    @property
    def mention(self) -> Mention | None:
        """The file that it maps to, if it does."""
        if self.location and is_template_name(self.target):
            return Mention(self.target, self.base, self.location)
        return None

    def apply(self, type_name: str) -> str:
        if self.name.endswith("*") and self.target.endswith("*"):
            return self.target[:-1] + type_name[len(self.name) - 1 :]
        return self.target


_DEFAULTS = {
    "OS::Heat::ScaledResource": "AWS::EC2::Instance",
    "OS::Metering::Alarm": "OS::Aodh::Alarm",
    **{
        f"OS::Ceilometer::{kind}Alarm": f"OS::Aodh::{kind}Alarm"
        for kind in (
            "",
            "Combination",
            "GnocchiResources",
            "GnocchiAggregationByMetrics",
            "GnocchiAggregationByResources",
        )
    },
}
_QUANTUM = Entry("OS::Quantum*", "OS::Neutron*")


class Section(Struct, eq=False, dict=True):
    """The entries for one resource, and the sections for the resources of its nested stack."""

    entries: dict[str, Entry] = {}
    sections: dict[str, "Section"] = {}
    settings: dict[str, tuple[str, ...]] = {}
    """Its `hooks` and `restricted_actions`."""

    @lazy
    def wildcards(self) -> list[Entry]:
        # Heat never matches a wildcard that maps to a file.
        return [entry for name, entry in self.entries.items() if name.endswith("*") and not entry.mention]

    @lazy
    def _patterns(self) -> list[str]:
        return [name for name in self.sections if set(name) & set("*?[")]

    def matching(self, resource_name: str) -> list["Section"]:
        names = [pattern for pattern in self._patterns if fnmatchcase(resource_name, pattern)] + [resource_name]
        return [self.sections[name] for name in names if name in self.sections]

    def below(self, resource_name: str) -> "Section":
        found = self.matching(resource_name)
        if len(found) == 1:
            return found[0]
        return reduce(Section.overlaid, (Section(sections=section.sections) for section in found), Section())

    def overlaid(self, newer: "Section") -> "Section":
        both = {name: self.sections[name].overlaid(it) for name, it in newer.sections.items() if name in self.sections}
        sections = self.sections | newer.sections | both
        return Section(self.entries | newer.entries, sections, self.settings | newer.settings)

    def document(self, target: Callable[[Entry], str]) -> dict[str, Any]:
        """As an environment would spell it."""
        document: dict[str, Any] = {name: target(entry) for name, entry in self.entries.items()}
        document |= {name: list(values) for name, values in self.settings.items()}
        return document | {name: section.document(target) for name, section in self.sections.items()}


class Registry(Struct, frozen=True):
    shared: Section = field(default_factory=Section)
    """Its entries hold for every resource."""
    own: Section = field(default_factory=Section)
    """Its sections are for this stack's resources."""
    spent: frozenset[Entry] = frozenset()
    """The entries that chose the stacks above, left out so that a template can wrap the type that it overrides."""

    def for_child(self, resource_name: str, chosen_by: Entry | None) -> "Registry":
        registry = replace(self, own=self.own.below(resource_name)) if self.own.sections else self
        return replace(registry, spent=self.spent | {chosen_by}) if chosen_by else registry

    def overlaid(self, newer: "Registry") -> "Registry":
        return Registry(self.shared.overlaid(newer.shared), self.own.overlaid(newer.own), self.spent)

    def setting(self, resource_name: str, name: str) -> tuple[str, ...]:
        found = self.own.matching(resource_name) if self.own.sections else ()
        return tuple(sorted({value for section in found for value in section.settings.get(name, ())}))

    def look_up(self, type_name: str, resource_name: str, is_built_in: Callable[[str], bool]) -> Entry | str:
        """The entry that maps the type to a file, or else its final name. A dead end gives way to the next entry."""
        pending: list[Entry | str] = [*self._choices(type_name, resource_name)][::-1]
        names = [type_name]
        first_dead_end = None
        for _ in range(_MOST_STEPS):
            if not pending:
                return first_dead_end or type_name
            choice = pending.pop()
            if isinstance(choice, str):
                if is_built_in(choice):
                    return choice
                first_dead_end = first_dead_end or choice
            elif choice.mention:
                return choice
            else:
                last = choice
                names.append(choice.target)
                pending += [*self._choices(choice.target, resource_name)][::-1]
        chain = " -> ".join(list(dict.fromkeys(names))[:6])
        message = f"the resource_registry maps {type_name} in a loop: {chain} -> ..."
        raise InputError(Problem(message, last.location, "Map it to a built-in type or a file."))

    def _choices(self, type_name: str, resource_name: str) -> Iterator[Entry | str]:
        """In Heat's order: the resource's own entry, the others by name (so a wildcard first), the defaults."""
        section = self.own.sections.get(resource_name)
        if section and type_name in section.entries:
            yield section.entries[type_name]
        found = [
            entry
            for entry in self.shared.wildcards
            if type_name.startswith(entry.name[:-1]) and type_name != entry.target
        ]
        if (exact := self.shared.entries.get(type_name)) and exact not in self.spent:
            found.append(exact)
        for entry in sorted(found, key=lambda entry: entry.name):
            yield entry if entry is exact else replace(entry, target=entry.apply(type_name))
        if type_name.startswith(_QUANTUM.name[:-1]):
            yield replace(_QUANTUM, target=_QUANTUM.apply(type_name))
        elif type_name in _DEFAULTS:
            yield Entry(type_name, _DEFAULTS[type_name])
        else:
            yield type_name
