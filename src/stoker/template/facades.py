"""A resource's own registry entry may override a template that its type stands for: its facade."""

from stoker.model.errors import Problem
from stoker.template.bundle import Bundle
from stoker.template.registry import Registry
from stoker.template.template import Template


def facade_misfits(bundle: Bundle, registry: Registry, type_name: str, provider: Template) -> list[Problem]:
    """Where the provider cannot stand in for the facade. Heat's clients match these sentences whole."""
    entry = registry.shared.entries.get(type_name)
    key = entry and entry not in registry.spent and entry.mention and bundle.find(entry.target, entry.base)
    if not key:
        return []
    facade, defaults = bundle.load(key), bundle.environment.parameter_defaults

    def unmatched(one: Template, other: Template) -> list[str]:
        required = (name for name, it in one.parameters.items() if it.default is None and name not in defaults)
        return [name for name in required if name not in other.parameters]

    lacking = [f"Required property {name}" for name in unmatched(facade, provider)]
    lacking += [f"Attribute {name}" for name in facade.outputs if name not in provider.outputs]
    messages = [f"{part} for facade {type_name} missing in provider" for part in lacking]
    messages += [
        f"Provider requires property {name} unknown in facade {type_name}" for name in unmatched(provider, facade)
    ]
    return [Problem(message) for message in messages]
