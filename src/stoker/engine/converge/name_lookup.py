"""Turns the names in properties and parameters into ids."""

import asyncio
from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from stoker.cloud import LOOKUPS, CloudError, UnknownName
from stoker.engine.converge.tree import Node, Stack, Tree
from stoker.engine.converge.values import reference_of
from stoker.engine.converge.walk_hints import Lookup
from stoker.engine.state.sites import is_at
from stoker.model.errors import Location, Problem, suggest
from stoker.model.masking import scrub
from stoker.model.records import Copy
from stoker.model.sites import Site
from stoker.model.values import Value, identical, is_known, is_secret, reveal
from stoker.resources.availability import missing_transport, why_unavailable
from stoker.resources.base import ResourceType, StepFailed
from stoker.resources.coercion import INVALID, map_references, names_in
from stoker.resources.registry import kind_of
from stoker.resources.wanted import Wanted
from stoker.template import Parameter

_SERVICES = {kind.partition(".")[0] for kind in LOOKUPS}


class Resolved(Struct):
    wanted: Wanted
    lookups: dict[Lookup, Value] = {}
    problems: list[Problem] = []


class NameLookup:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._restored = {it["path"]: it["names"] for it in tree.options.restoring.values()}
        self.missed: set[Lookup] = set()

    async def resolve(self, node: Node, kind: ResourceType, wanted: Wanted, copy: Copy | None) -> Resolved:
        """The wanted properties as they would be for this copy, or for a new one."""
        cloud, options = node.cloud, self._tree.options
        if options.offline or not node.site.is_known:
            return Resolved(wanted)
        has_properties = wanted.external_id is None and not wanted.opaque
        if has_properties and not node.open and (lack := await missing_transport(cloud, kind, wanted.properties, copy)):
            return Resolved(wanted, problems=[node.located(lack)])
        if kind.service and copy is None and not node.open:
            unprivileged = options.unprivileged and node.definition.external_id is None
            if lack := await why_unavailable(cloud, kind, unprivileged=unprivileged):
                return Resolved(wanted, problems=[node.located(lack, "type")])
        if kind.service is None or not has_properties:
            return Resolved(wanted)
        declared = kind.referring(wanted.properties)
        places = names_in(declared, wanted.properties)
        resolved = Resolved(wanted, {lookup: self._known_id(node, lookup, copy) for lookup in places})
        if in_use := options.adopted(node.path).get("ids"):
            resolved.lookups |= {it: in_use[at[0]] for it, at in places.items() if len(at) == 1 and at[0] in in_use}
        if new := [lookup for lookup, known in resolved.lookups.items() if known is None]:
            await asyncio.gather(*(self._ask_for_property(node, resolved, lookup, places[lookup]) for lookup in new))
        ids = resolved.lookups
        properties = map_references(declared, wanted.properties, lambda k, name, _: ids.get((k, name), name))
        used = *ids.values(), *kind.uses(properties, wanted.metadata, node.peers)
        resolved.wanted = replace(
            wanted,
            properties=await self._completed(node, kind, resolved, properties, copy),
            names={f"{k}:{name}": found for (k, name), found in ids.items()},
            uses=tuple(dict.fromkeys(found for found in used if isinstance(found, str))),
        )
        return resolved

    async def check_parameters(self, stack: Stack) -> tuple[list[Problem], list[Problem]]:
        """Checks changed values against custom constraints. Returns the problems, then the unsupported constraints."""
        problems, unsupported, asks = [], [], []
        for parameter in stack.template.parameters.values():
            for kind in parameter.lookups:
                if kind in LOOKUPS:
                    names = self._names_to_check(stack, parameter, kind)
                    asks += [self._ask_for_parameter(stack, parameter, (kind, name)) for name in names]
                    continue
                message = f"parameter {parameter.name}: the custom constraint '{kind}' is"
                if "." in kind and kind.partition(".")[0] not in _SERVICES:
                    unsupported.append(Problem(f"{message} not supported", parameter.position.location))
                else:
                    problems.append(Problem(f"{message} unknown", parameter.position.location, suggest(kind, LOOKUPS)))
        answers = await asyncio.gather(*asks) if asks else []
        return problems + [problem for problem in answers if problem], unsupported

    def _known_id(self, node: Node, lookup: Lookup, copy: Copy | None) -> Value:
        """The name's id, if that is known without asking the cloud."""
        kind, name = lookup
        provider = self._tree.nodes.get(self._tree.hints.links.get((node.path, lookup), ""))
        if provider and provider.decision:
            return reveal(reference_of(provider))
        if pinned := self._restored.get(node.path, {}).get(f"{kind}:{name}"):
            return pinned
        if pinned := self._tree.options.adopted(node.path).get("names", {}).get(f"{kind}:{name}"):
            return pinned
        if copy and not self._tree.options.refresh_names and (pinned := copy.names.get(f"{kind}:{name}")):
            return pinned
        return name if self._is_own_id(kind, name, node.site) else None

    def _is_own_id(self, kind: str, name: str, site: Site) -> bool:
        """Checks the type too: a key pair's id is its name, and a network or an image may have the same name."""
        copy = self._tree.ledger.with_id(name, site)
        return copy is not None and kind_of(copy).lookup == kind and is_at(copy, site)

    def _names_to_check(self, stack: Stack, parameter: Parameter, kind: str) -> list[str]:
        value = reveal(stack.parameters[parameter.name])
        unchanged = stack.recorded_id and identical(value, stack.previous_parameters.get(parameter.name))
        if self._tree.options.offline or self._tree.options.importing or stack.open or unchanged:
            return []
        names = [str(item) for item in (value if isinstance(value, list) else [value]) if item and is_known(item)]
        # A nested stack may be given the name of something that its tree is about to make.
        offered = self._tree.hints.offered if stack.holder else ()
        return [name for name in names if (kind, name) not in offered and not self._is_own_id(kind, name, stack.site)]

    async def _ask_for_property(self, node: Node, into: Resolved, lookup: Lookup, at: tuple[str | int, ...]) -> None:
        try:
            into.lookups[lookup] = await node.cloud.resolve(*lookup)
        except CloudError as error:
            if self._tree.options.importing and isinstance(error, UnknownName):
                into.lookups[lookup] = lookup[1]  # It is gone since Heat used it. A new copy looks the name up again.
                return
            into.lookups[lookup] = INVALID
            if not node.open:
                subject = f"{node.label}: {'.'.join(map(str, at))}"
                where = node.location("properties", *at)
                into.problems.append(self._miss(lookup, error, subject, where, secret=at[0] in into.wanted.secrets))

    async def _ask_for_parameter(self, stack: Stack, parameter: Parameter, lookup: Lookup) -> Problem | None:
        try:
            await self._tree.world.cloud.at(stack.site).resolve(*lookup)
        except CloudError as error:
            secret = is_secret(stack.parameters[parameter.name])
            return self._miss(lookup, error, f"parameter {parameter.name}", parameter.position.location, secret=secret)
        return None

    def _miss(self, lookup: Lookup, error: CloudError, subject: str, where: Location, *, secret: bool) -> Problem:
        self.missed.add(lookup)
        if secret:  # A hint with similar names would reveal it too.
            return Problem(f"{subject}: {scrub(str(error), [lookup[1]])}", where)
        return Problem(f"{subject}: {error}", where, error.hint if isinstance(error, UnknownName) else "")

    async def _completed(
        self, node: Node, kind: ResourceType, into: Resolved, properties: dict[str, Value], copy: Copy | None
    ) -> Mapping[str, Value]:
        try:
            if not self._tree.options.importing:  # Heat has made it already.
                kind.vet(properties, into.wanted.metadata, copy, node.peers)
            return dict(await kind.settle(node.cloud, properties, copy, node.peers))
        except (CloudError, StepFailed) as error:
            message = scrub(str(error), [properties.get(name) for name in into.wanted.secrets])
            into.problems.append(Problem(f"{node.label}: {message}", node.location()))
            return properties
