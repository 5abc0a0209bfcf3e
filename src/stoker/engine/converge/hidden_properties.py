"""Marks as secret the parts of a holder's properties that go to a hidden parameter, at any depth.

A group's properties hold those of its members, which may be groups again. This reads the members' templates, and does
not wait for the walk to open them: the holder is recorded before its members are, and a group may have none.
"""

from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from stoker.engine.converge.tree import Node, Stack
from stoker.engine.converge.wanted import Wanted
from stoker.model.errors import InputError
from stoker.model.values import Value, conceal, is_secret, reveal
from stoker.resources.holder import HolderType, TemplateResource
from stoker.resources.registry import find_type, is_type
from stoker.template import Bundle, Registry, Template


class HiddenProperties:
    def __init__(self) -> None:
        self._copies: dict[Bundle, Bundle] = {}

    def marked(self, node: Node, kind: HolderType, wanted: Wanted, bundle: Bundle, registry: Registry) -> Wanted:
        """`registry` is the one that the holder's nested stack gets."""
        if isinstance(kind, TemplateResource):  # Its own template says what is hidden, and the walk has read that.
            return wanted
        nested = _Nested(self._copy_of(bundle, node.stack), node.stack.template, registry)
        marked = dict(kind.hide(wanted.marked, nested))
        node.stack.tree.secrets.learn(marked)
        secrets = (name for name, value in marked.items() if is_secret(value))
        return replace(wanted, marked=marked, secrets=tuple(dict.fromkeys((*wanted.secrets, *secrets))))

    def _copy_of(self, bundle: Bundle, stack: Stack | None) -> Bundle:
        """A bundle reports the faults of each template that it loads, but those of an unused one are no error."""
        if bundle not in self._copies:
            self._copies[bundle] = Bundle(bundle.input, bundle.limits, bundle.template)
        while stack:  # A member's type may be a file name that is relative to a template above.
            with suppress(InputError):
                self._copies[bundle].load(stack.template.file)
            stack = stack.holder.stack if stack.holder else None
        return self._copies[bundle]


class _Nested(Struct, frozen=True):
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
