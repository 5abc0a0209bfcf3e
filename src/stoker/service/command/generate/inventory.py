"""The project's objects that a template could have, and how they refer to each other."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

from stoker.cloud import CloudError
from stoker.cloud.services import service_of
from stoker.model.errors import InputError, Problem, listed
from stoker.model.waiting import all_of
from stoker.resources.availability import is_served
from stoker.resources.base import ResourceType
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.registry import usable_types
from stoker.service.command.generate.properties import Link, links_in, tidied

_LONGEST_ID = 255
_INTERWOVEN = ("compute", "network", "block-storage")
"""The objects of each cannot be described without those of the others."""
_TYPED = re.compile(r"(\w+(?:::\w+)+)=(.+)")
"""An id with its type, since a flavor and a host aggregate may have the same."""


@dataclass(eq=False)
class Found:
    kind: ResourceType
    existing: Existing

    @cached_property
    def properties(self) -> dict[str, object]:
        return tidied(self.kind, self.existing.properties)

    @cached_property
    def links(self) -> list[Link]:
        return list(links_in(self.properties))

    @cached_property
    def needs(self) -> list[Link]:
        return [*(it for it in self.links if it.id != self.existing.copied_from), *map(Link, self.existing.needs)]


class Inventory:
    def __init__(self, owners: Mapping[tuple[bool, str], str]) -> None:
        """`owners` says which stack has an object already, by whether it is an attachment and by its id."""
        self._owners = owners
        self.objects: list[Found] = []
        self.unread_services: list[str] = []
        """Those that the cloud has, and none of whose types can be generated."""
        self.outages: dict[str, CloudError] = {}
        """By the title of each service that could not be read, so that its objects are left out."""
        self._by_id: dict[str, list[Found]] = defaultdict(list)
        self._by_name: dict[str, list[Found]] = defaultdict(list)
        self._containers: dict[str, Found] = {}
        self._parts: dict[str, list[Found]] = defaultdict(list)

    async def read(self, project: ProjectReader, given: Sequence[str]) -> None:
        served = [it for it in usable_types().values() if it.service and await is_served(project.cloud, it)]
        kinds = [it for it in served if it.generated]
        unread = {str(it.service) for it in served} - {it.service for it in kinds} - {"orchestration"}
        self.unread_services = sorted(service_of(it).title for it in unread)
        await self._add(project, [it for it in kinds if not it.only_if_named])
        unfound = (word for word in given if not self._matches(word) and len(word) <= _LONGEST_ID)
        project.sought = list(dict.fromkeys(_TYPED.sub(r"\2", word) for word in unfound))
        if project.sought:
            await self._add(project, [it for it in kinds if it.only_if_named])

    async def _add(self, project: ProjectReader, kinds: Sequence[ResourceType]) -> None:
        lists = await all_of(self._existing(project, it) for it in kinds)
        for kind, objects in zip(kinds, lists, strict=True):
            if service_of(str(kind.service)).title in self.outages:
                continue  # Half of a load balancer would be worse than none.
            for existing in sorted(objects, key=lambda it: (it.name, it.id)):
                self.objects.append(found := Found(kind, existing))
                self._by_id[existing.id].append(found)
                self._by_name[existing.name].append(found)
                self._parts[existing.part_of].append(found)
                self._containers |= dict.fromkeys(existing.contains, found)

    async def _existing(self, project: ProjectReader, kind: ResourceType) -> Sequence[Existing]:
        try:
            return await kind.existing(project)
        except CloudError as error:
            if kind.service in _INTERWOVEN:
                raise
            self.outages[service_of(str(kind.service)).title] = error
            return ()

    @cached_property
    def users(self) -> Mapping[Found, set[Found | None]]:
        """What uses each object. None stands for what no template of this project could have."""
        users: dict[Found, set[Found | None]] = {it: set() for it in self.objects}
        for found in self.objects:
            for needed in filter(None, map(self.target, found.needs)):
                users[needed].add(self.container_of(found))
            users[found].update(self.target(Link(it)) for it in found.existing.users)
            if any((False, it) in self._owners for it in found.existing.contains):
                users[found].add(None)  # A stack has added a rule to it.
        return users

    def target(self, link: Link) -> Found | None:
        """The object that has the link's id, or whose resource makes that one."""
        alike = (it for it in self._with_id(link.id) if link.may_lead_to(it.kind))
        return self._containers.get(link.id) or next(alike, None)

    def container_of(self, found: Found) -> Found:
        """The object whose resource stands for this one: itself, or its server for a port that is only an entry."""
        return self._containers.get(found.existing.id, found)

    def owner(self, found: Found) -> str | None:
        whole = self.target(Link(found.existing.part_of))
        # What a stack's resource lists in a property, such as its router's routes, is no resource there.
        is_of_a_stack = whole and found.kind.attachment and self._owners.get((False, whole.existing.id))
        return is_of_a_stack or self._owners.get((found.kind.attachment, found.existing.id))

    def named(self, given: Iterable[str]) -> list[Found]:
        """Raises `InputError` with a problem for each that is not one free object's id or name."""
        found, problems = [], []
        for word in given:
            matches = self._matches(word)
            if len(matches) != 1:
                problems.append(self._no_single_match(word, matches))
            elif owner := self.owner(matches[0]):
                hint = "Leave it out: the template names it where it is needed."
                problems.append(Problem(f"'{word}' belongs to {owner} already", hint=hint))
            found += matches
        if problems:
            raise InputError(*problems)
        return found

    def everything(self) -> list[Found]:
        return [it for it in self.objects if self.is_free(it) and not self._is_part_of_a_stack(it)]

    def parts_of(self, found: Found) -> list[Found]:
        ids = () if found.kind.attachment else (found.existing.id, *found.existing.contains)
        parts = (it for whole in ids for it in self._parts.get(whole, ()))
        if found.kind.only_if_named:  # Its id may be a name, which an object of another service has too.
            return [it for it in parts if it.kind.service == found.kind.service and not self.owner(it)]
        return [it for it in parts if self.is_free(it)]

    def is_free(self, found: Found) -> bool:
        """Whether it may go into the template without being named."""
        return not (found.kind.only_if_named or found.existing.id in self._containers or self.owner(found))

    def _is_part_of_a_stack(self, found: Found) -> bool:
        whole = self.target(Link(found.existing.part_of))
        return whole is not None and bool(self.owner(whole) or self._is_part_of_a_stack(whole))

    def _matches(self, word: str) -> list[Found]:
        if word in self._containers:
            return [self._containers[word]]
        if typed := _TYPED.fullmatch(word):
            return [it for it in self._by_id.get(typed[2], ()) if it.kind.name == typed[1]]
        return self._with_id(word) or (self._by_name.get(word, []) if word else [])

    def _with_id(self, physical_id: str) -> list[Found]:
        """An attachment may have the id of what it attaches."""
        found = self._by_id.get(physical_id, [])
        return [it for it in found if not it.kind.attachment] or found

    def _no_single_match(self, word: str, matches: Sequence[Found]) -> Problem:
        if matches:
            choices = listed([f"{it.kind.name}={it.existing.id}" for it in matches])
            return Problem(f"'{word}' could be any of {choices}", hint="Give one of those.")
        word, others = word[:_LONGEST_ID], ", ".join(self.unread_services)
        near = get_close_matches(word, self._by_name, n=1, cutoff=0.8)
        hint = f"Did you mean '{near[0]}'?" if near else "Check the id, and --cloud."
        unsupported = f" Objects of {others} cannot be generated." if others else ""
        if self.outages:
            hint = f"It may be an object of {', '.join(self.outages)}, which could not be read. Try again later."
        return Problem(f"the project has no object '{word}'", hint=hint + unsupported)
