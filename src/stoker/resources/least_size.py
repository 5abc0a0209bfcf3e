"""Predicts from the templates alone how many resources a nested stack or a group will have at least."""

from collections.abc import Hashable
from typing import Any

from stoker.model.errors import InputError
from stoker.model.limits import Limits
from stoker.resources.heat.resource_group import ResourceGroup
from stoker.resources.registry import is_type
from stoker.template import Bundle, Implementation, Overspent, Registry, Template


class LeastSize:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._in_templates: dict[Hashable, int] = {}

    def below(self, bundle: Bundle, owner: Template, found: Implementation, properties: Any, depth: int) -> int:
        """How many resources are sure to be nested in one that stands in `owner`, whatever the parameters."""
        if not found.template and found.name != ResourceGroup.name:
            return 0
        if depth >= self._limits.max_stack_depth:
            raise Overspent("max_stack_depth")
        if found.template:
            return self._in_template(bundle, found.template, found.registry, depth + 1)
        match {"count": 1, **properties} if isinstance(properties, dict) else None:
            case {"count": int(count), "resource_def": {"type": str(name)} as member} if count > 0:
                return count * self._with_contents(
                    bundle, owner, found.registry, "0", name, member.get("properties"), depth + 1
                )
        return 0

    def _in_template(self, bundle: Bundle, template: Template, registry: Registry, depth: int) -> int:
        key = template, registry.spent, registry.own if registry.own.sections else None
        if key not in self._in_templates:
            self._in_templates[key] = sum(
                self._with_contents(bundle, template, registry, it.name, it.type, it.properties, depth)
                for it in template.resources.values()
                if it.condition is None
            )
        return self._in_templates[key]

    def _with_contents(
        self, bundle: Bundle, owner: Template, registry: Registry, name: str, type_: str, properties: Any, depth: int
    ) -> int:
        try:
            found = bundle.resolve(type_, name, owner, registry, is_type)
        except InputError:  # The walk says why, when it gets there.
            return 1
        return 1 + self.below(bundle, owner, found, properties, depth)
