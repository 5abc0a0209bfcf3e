"""A template that is being edited: one flat map of resources, some of which are written into a nested stack."""

import copy
from dataclasses import dataclass, field

from tests.support import attr, hot, outputs, param, ref, res

NESTED = "inner"
_READS = ("get_resource", "get_attr")


@dataclass
class Draft:
    resources: dict = field(default_factory=dict)
    nested: set = field(default_factory=set)
    """The names of the resources that lie in the nested stack."""

    def copy(self):
        return copy.deepcopy(self)

    def path(self, name):
        return f"{NESTED}/{name}" if name in self.nested else name

    def readers(self, name):
        return [other for other, definition in self.resources.items() if name in names_in(definition)]

    def having(self, key):
        return {name for name, it in self.resources.items() if key in it["properties"]}

    def drop(self, name):
        """Along with whatever cannot be without it."""
        if self.resources.pop(name, None):
            self.nested.discard(name)
            for reader in self.readers(name):
                self.drop(reader)

    def files(self):
        """The top template, and the nested one. Each value that crosses between them gets a parameter or an output."""
        given, shown = {}, {}

        def from_above(call):
            return call if name_in(call) in self.nested else param(_key_of(call, given))

        def from_below(call):
            return attr(NESTED, _key_of(call, shown)) if name_in(call) in self.nested else call

        inner = {name: map_reads(it, from_above) for name, it in self.resources.items() if name in self.nested}
        top = {name: map_reads(it, from_below) for name, it in self.resources.items() if name not in self.nested}
        if not inner:
            return hot(top), {}
        inner = map_stack_name(inner)
        given["top"] = param("OS::stack_name")
        parameters = {name: {"type": "string"} for name in given}
        unit = hot(inner, parameters=parameters, outputs=outputs(**shown))
        return hot({**top, NESTED: res("inner.yaml", **given)}), {"inner.yaml": unit}


def _key_of(call, table):
    key = "_".join(map(str, call["get_attr"] if "get_attr" in call else [call["get_resource"]]))
    table[key] = call
    return key


def is_read(value):
    return isinstance(value, dict) and len(value) == 1 and next(iter(value)) in _READS


def name_in(call):
    return call["get_resource"] if "get_resource" in call else call["get_attr"][0]


def with_name(call, name):
    return ref(name) if "get_resource" in call else attr(name, *call["get_attr"][1:])


def map_reads(value, change):
    return _mapped(value, is_read, change)


def map_stack_name(value):
    """Names stay the same wherever their resource lies."""
    return _mapped(value, lambda it: it == param("OS::stack_name"), lambda _: param("top"))


def _mapped(value, is_chosen, change):
    if is_chosen(value):
        return change(value)
    if isinstance(value, dict):
        return {key: _mapped(item, is_chosen, change) for key, item in value.items()}
    return [_mapped(item, is_chosen, change) for item in value] if isinstance(value, list) else value


def names_in(value):
    found = []
    map_reads(value, lambda call: found.append(name_in(call)))
    return found
