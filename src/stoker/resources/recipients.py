"""Reads the templates that a holder passes values to, to find which of the values must be secret."""

from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from stoker.model.errors import InputError
from stoker.model.values import Value, conceal, reveal
from stoker.resources.holder import HolderType
from stoker.resources.registry import find_type, is_type
from stoker.template import Bundle, Registry, Template


class TemplateRecipients(Struct, frozen=True):
    """Implements `Recipients` for one nested stack."""

    bundle: Bundle
    above: Template
    registry: Registry

    def of_member(self, type_name: Value, properties: Value) -> Value:
        if not isinstance(properties, dict):
            return properties
        # The registry may give a member with a certain name another template.
        for name in ("", *self.registry.own.sections):
            properties = self._of_named_member(name, reveal(type_name), properties)
        return properties

    def of_text(self, text: Value, parameters: Value) -> Value:
        template = None
        with suppress(InputError):
            template = self.bundle.parse(f"{self.above.file}#", text) if isinstance(text := reveal(text), str) else None
        return _for_template(template, parameters)

    def of_file(self, name: Value, parameters: Value) -> Value:
        template = None
        with suppress(InputError):
            key = self.bundle.find(name, self.above.file) if isinstance(name := reveal(name), str) else None
            template = self.bundle.load(key) if key else None
        return _for_template(template, parameters)

    def _of_named_member(self, name: str, type_name: Value, properties: dict[str, Value]) -> Value:
        if not isinstance(type_name, str):
            return _for_template(None, properties)
        try:
            found = self.bundle.resolve(type_name, name, self.above, self.registry, is_type)
        except InputError:
            return _for_template(None, properties)
        kind = find_type(found.name) if found.name else None
        if kind is None:
            return _for_template(found.template, properties)
        if isinstance(kind, HolderType):
            properties = dict(kind.hide(properties, replace(self, registry=found.registry)))
        secret = {name for name, declared in kind.properties.items() if declared.secret}
        return {name: conceal(value) if name in secret else value for name, value in properties.items()}


def _for_template(template: Template | None, values: Value) -> Value:
    """If the template is not known, any of the values may be for a hidden parameter."""
    if not isinstance(values, dict):
        return values
    hidden = {name for name, it in template.parameters.items() if it.hidden} if template else values.keys()
    return {name: conceal(value) if name in hidden else value for name, value in values.items()}
