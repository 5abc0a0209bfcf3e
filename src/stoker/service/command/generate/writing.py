"""Writes the chosen objects as a template."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import yaml

from stoker.cloud import LOOKUPS, CloudError
from stoker.model.waiting import all_of
from stoker.resources.existing import ProjectReader
from stoker.service.command.generate.inventory import Found, Inventory
from stoker.service.command.generate.properties import Link, links_in
from stoker.template.versions import LATEST

_LONGEST_NAME = 60
_CIRCLE = "it names by id an object that refers back to it, so a second stack from this template would share that one"
_IN_USE = "something outside the template uses it too, and a destroy or a replacement would take it from that"


class Writer:
    def __init__(self, inventory: Inventory, chosen: Sequence[Found]) -> None:
        self._inventory = inventory
        self.names = self._named(chosen)
        self._warnings: dict[Found, list[str]] = {it: [*it.existing.omissions] for it in chosen}
        self._outside: dict[Link, str] = {}
        self._written: dict[Found, dict[str, Any]] = {}

    async def template(self, project: ProjectReader) -> str:
        links = {link for found in self.names for link in links_in(found.properties)}
        outside = [link for link in links if self._inventory.target(link) not in self.names]
        self._outside = dict(zip(outside, await all_of(_name_or_id(project, it) for it in outside), strict=True))
        for found in self._needs_first():
            self._written[found] = {"type": found.kind.name, **self._section(found)}
            if not self._inventory.users[found] <= self.names.keys():
                self._warnings[found].append(_IN_USE)
        body = "\n".join(map(self._text, self._written))
        return f"heat_template_version: {LATEST.date}\n\nresources:\n{body}"

    def warnings(self) -> dict[str, list[str]]:
        """The resources that each is about."""
        about = defaultdict(list)
        for found in self._written:
            for warning in dict.fromkeys(self._warnings[found]):
                about[warning].append(self.names[found])
        return about

    def _text(self, found: Found) -> str:
        """With its warnings, for whoever changes the template long after they were printed."""
        comments = "".join(f"  # Warning: {it}.\n" for it in dict.fromkeys(self._warnings[found]))
        section = _as_yaml({"resources": {self.names[found]: self._written[found]}})
        return comments + section.removeprefix("resources:\n")

    def resolved(self, found: Found) -> dict[str, str]:
        """The id of each name that the resource gives. An image or a flavor may since have been deleted."""
        links = (it for it in links_in(found.properties) if it in self._outside and it.lookup)
        return {f"{it.lookup}:{self._outside[it]}": it.id for it in links}

    def _named(self, chosen: Sequence[Found]) -> dict[Found, str]:
        """After its object, and where several have that name, after its type too."""
        plain = {found: self._plain_name(found) for found in chosen}
        count = Counter(plain.values())
        names: dict[Found, str] = {}
        taken, last = set[str](), Counter[str]()
        for found, name in plain.items():
            noun = _noun(found)
            name = stem = name if count[name] == 1 or name.endswith(noun) else f"{name}_{noun}"
            while name in taken:
                last[stem] += 1
                name = f"{stem}_{last[stem] + 1}"
            names[found] = name
            taken.add(name)
        return names

    def _plain_name(self, found: Found) -> str:
        if name := re.sub(r"[^\w.-]+", "_", found.existing.name)[:_LONGEST_NAME].strip("_.-"):
            return name
        whole = self._inventory.target(Link(found.existing.part_of))
        return f"{self._plain_name(whole)}_{_noun(found)}" if whole else _noun(found)

    def _needs_first(self) -> Iterator[Found]:
        """Each resource after those that it refers to, but where they form a circle."""
        seen = set()
        # The networks come first, as in most templates.
        for first in sorted(self.names, key=lambda it: (it.kind.service != "network", bool(it.existing.part_of))):
            trail = [] if first in seen else [(first, iter(first.links))]
            seen.add(first)
            while trail:
                targets = map(self._inventory.target, trail[-1][1])
                if target := next((it for it in targets if it in self.names and it not in seen), None):
                    seen.add(target)
                    trail.append((target, iter(target.links)))
                else:
                    yield trail.pop()[0]

    def _section(self, found: Found) -> dict[str, Any]:
        properties = {name: self._spelt(found, value) for name, value in found.properties.items()}
        return {"properties": properties} if properties else {}

    def _spelt(self, found: Found, value: Any) -> Any:
        if isinstance(value, Link):
            return self._reference(found, value)
        if isinstance(value, list):
            return [self._spelt(found, item) for item in value]
        if not isinstance(value, dict):
            return value
        spelt = {key: self._spelt(found, item) for key, item in value.items()}
        if len(spelt) == 1 and (key := next(iter(spelt))) in (*LATEST.functions, *LATEST.removed):
            return {"map_replace": [{"key": spelt[key]}, {"keys": {"key": key}}]}  # Or it would be read as a call.
        return spelt

    def _reference(self, found: Found, link: Link) -> Any:
        target = self._inventory.target(link)
        if target not in self.names:
            return self._outside[link]
        if target not in self._written:
            self._warnings[found].append(_CIRCLE)
            return link.id
        if keys := target.existing.contains.get(link.id):
            return _Call(get_attr=[self.names[target], *keys])
        return _Call(get_resource=self.names[target])


def _noun(found: Found) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", found.kind.name.rpartition("::")[2]).lower()


async def _name_or_id(project: ProjectReader, link: Link) -> str:
    """An object that stays outside the template is given by its name, if that can only mean this one."""
    lookup = LOOKUPS.get(link.lookup)
    with suppress(CloudError):
        live = await project.read(lookup.collection, link.id) if lookup and lookup.id == "id" else None
        name = str(live.get(lookup.name) or "") if lookup and live else ""
        if name and await project.cloud.resolve(link.lookup, name) == link.id:
            return name
    return link.id


class _Call(dict[str, Any]):
    """A function, which is written on one line."""


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(_Call, lambda dumper, call: dumper.represent_mapping("tag:yaml.org,2002:map", call, True))


def _as_yaml(data: Mapping[str, Any]) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)
