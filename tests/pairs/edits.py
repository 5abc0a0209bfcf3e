"""Random edits of a draft. They come from the types' declarations and cases, and need not be valid."""

import copy
from itertools import count

from stoker.resources.registry import find_type
from stoker.resources.schema import Shape
from stoker.template.constraints import AllowedValues, Format, Range
from tests.conformance.test_coverage import CASES
from tests.pairs import catalog, extras
from tests.pairs.drafts import is_read, map_reads, name_in, names_in, with_name
from tests.support import ref

# Few, so that they meet: the cases' own range, one around it, two within it and one beside it.
_BY_FORMAT = {
    "net_cidr": ["10.9.0.0/24", "10.9.0.0/16", "10.9.0.0/25", "10.9.0.128/25", "10.8.0.0/24"],
    "ip_addr": ["10.9.0.1", "10.9.0.2", "10.9.0.20", "10.9.0.21", "10.8.0.20"],
    "ip_or_cidr": ["10.9.0.50", "10.9.1.0/24"],
    "mac_addr": ["fa:16:3e:00:09:01", "fa:16:3e:00:09:02"],
    "dns_name": ["a", "b"],
    "rel_dns_name": ["a", "b"],
    "dns_domain": ["a.example.", "b.example."],
}
_SHARING = 0.75
"""How often a resource that is needed is one that the draft has already."""


class NoValue(Exception):
    """Neither a case nor the declaration says what the property could be."""


class Editor:
    def __init__(self, random, draft):
        self._random = random
        self.draft = draft
        self.marked = set()

    def edit(self):
        """Makes one edit."""
        weights = {"set": 6, "unset": 3, "rewire": 3, "add": 2, "drop": 3, "rename": 1, "mark": 1, "swap": 1, "move": 1}
        kind = self._random.choices(list(weights), list(weights.values()))[0] if self.draft.resources else "add"
        name = self._random.choice(sorted(self.draft.resources)) if self.draft.resources else None
        try:
            getattr(self, f"_{kind}")(name)
        except NoValue:
            self.edit()

    def add(self, type_name, *, needs=True):
        """A resource as one of its cases has it. Returns its name."""
        case = self._random.choice(CASES[type_name])
        share = self._random.choice([0, 0, 0.3, 1]) if needs else 0
        more = {name: value for name, value in case.more.items() if self._random.random() < share}
        bound = {}
        properties = self._bound({**case.least, **more}, case.needs, bound)
        # Some are needed without a reference, as a route needs an interface, or a name its object.
        referred_to = names_in([case.least, case.more, case.update, case.replace, case.needs])
        for name, definition in case.needs.items():
            is_known_by_name = name not in referred_to and not names_in(definition)
            if name not in bound and (is_known_by_name or set(names_in(definition)) & bound.keys()):
                self._need(name, case.needs, bound)
        return self._put({"type": type_name, "properties": properties})

    def _add(self, _):
        """Mostly one that can refer to something here."""
        present = {it["type"] for it in self.draft.resources.values()}
        related = [it for it in catalog.TYPES if present & {each["type"] for each in CASES[it][0].needs.values()}]
        self.add(self._random.choice(related if related and self._random.random() < _SHARING else catalog.TYPES))

    def set(self, name, key):
        """Gives the property a value, or another one. Raises `NoValue`."""
        definition = self.draft.resources[name]
        declared = find_type(definition["type"]).properties
        examples, properties = catalog.EXAMPLES[definition["type"], key], definition["properties"]
        if examples and (self._random.random() < 0.6 or key in extras.VALUES):
            value, needs = self._random.choice(examples)
            properties[key] = self._bound(value, needs, {})
        else:
            properties[key] = self._varied(declared[key], properties.get(key))

    def set_as_in_a_case(self, name, key):
        """Sets the property along with all that a case changes with it. Raises `NoValue`."""
        definition = self.draft.resources[name]
        edits = [
            (part, it.needs) for it in CASES[definition["type"]] for part in (it.update, it.replace) if key in part
        ]
        part, needs = edits[self._pick(edits)]
        edited = definition["properties"] | self._bound(part, needs, {})
        definition["properties"] = {key: value for key, value in edited.items() if value is not None}

    def _set(self, name):
        self.set(name, self._pick(find_type(self.draft.resources[name]["type"]).properties))

    def _unset(self, name):
        """A property, or a part of one."""
        holder = self.draft.resources[name]["properties"]
        key = self._pick(holder)
        while _is_plain_container(holder[key]) and self._random.random() < 0.5:
            holder = holder[key]
            key = self._pick(holder)
        del holder[key]

    def _rewire(self, name):
        """One reference goes to another resource of the same type, which may be a new one."""
        definition = self.draft.resources[name]
        old = self._pick(dict.fromkeys(names_in(definition)))
        like = self.draft.resources[old]
        others = [it for it in self._of_type(like["type"]) if it not in (old, name)]
        new = self._random.choice(others) if others else self._put(copy.deepcopy(like))
        self.draft.resources[name] = _renamed(definition, {old: new})

    def _drop(self, name):
        """Its readers lose the property that reads it if they can, and otherwise go too."""
        for reader in self.draft.readers(name):
            definition = self.draft.resources[reader]
            declared, properties = find_type(definition["type"]).properties, definition["properties"]
            for key in [it for it in properties if name in names_in(properties[it]) and not declared[it].required]:
                del properties[key]
        self.draft.drop(name)

    def _rename(self, name):
        names = {name: self._free_name(self.draft.resources[name]["type"])}
        self.draft.resources = {names.get(it, it): _renamed(each, names) for it, each in self.draft.resources.items()}
        self.draft.nested = {names.get(it, it) for it in self.draft.nested}

    def _mark(self, name):
        self.marked.add(name)

    def _swap(self, name):
        """Two resources of one type exchange a property."""
        mine = self.draft.resources[name]
        theirs = self.draft.resources[self._pick(dict.fromkeys(set(self._of_type(mine["type"])) - {name}))]
        mine, theirs = mine["properties"], theirs["properties"]
        key = self._pick({it: None for it in {**mine, **theirs} if mine.get(it) != theirs.get(it)})
        values = [it.pop(key, None) for it in (mine, theirs)]
        for properties, value in zip((theirs, mine), values, strict=True):
            properties |= {} if value is None else {key: value}

    def _move(self, name):
        self.draft.nested ^= {name}

    def _varied(self, declared, old):
        """A value that the declaration allows. In a list or a map, only one part differs from the old value."""
        if declared.shape is Shape.LIST and declared.item:
            items = list(old) if isinstance(old, list) else []
            at = self._random.randrange(len(items) + 1) if self._random.random() < 0.4 else 0
            items[at : at + 1] = [self._varied(declared.item, items[at] if at < len(items) else None)]
            return items
        if declared.fields:
            value = dict(old) if _is_plain_container(old) else {}
            lacking = [key for key, it in declared.fields.items() if it.required and key not in value]
            keys = [*lacking, self._pick(declared.fields)]
            return value | {key: self._varied(declared.fields[key], value.get(key)) for key in keys}
        if declared.refers and (types := catalog.types_found_by(declared.refers)):
            present = [name for it in types for name in self._of_type(it)]
            shares = present and self._random.random() < _SHARING
            return ref(self._random.choice(present) if shares else self.add(self._random.choice(types), needs=False))
        return self._pick(dict.fromkeys(it for it in _plain_values(declared) if it != old), ordered=False)

    def _bound(self, value, needs, bound):
        """A case's value, with its references turned to the draft's resources."""
        return map_reads(copy.deepcopy(value), lambda call: with_name(call, self._need(name_in(call), needs, bound)))

    def _need(self, name, needs, bound):
        if name not in bound:
            present = [it for it in self._of_type(needs[name]["type"]) if it not in bound.values()]
            shares = present and self._random.random() < _SHARING
            bound[name] = self._random.choice(present) if shares else self._put(self._bound(needs[name], needs, bound))
        return bound[name]

    def _put(self, definition):
        name = self._free_name(definition["type"])
        self.draft.resources[name] = definition
        return name

    def _free_name(self, type_name):
        names = (f"{type_name.rpartition('::')[2].lower()}{number}" for number in count(1))
        return next(name for name in names if name not in self.draft.resources)

    def _of_type(self, type_name):
        return sorted(name for name, it in self.draft.resources.items() if it["type"] == type_name)

    def _pick(self, container, *, ordered=True):
        """A key of a map, or an index of a list."""
        keys = range(len(container)) if isinstance(container, list) else (sorted if ordered else list)(container)
        if not keys:
            raise NoValue
        return self._random.choice(keys)


def _plain_values(declared):
    for constraint in declared.constraints:
        match constraint:
            case AllowedValues(values):
                return values
            case Format(name):
                return _BY_FORMAT.get(name, ())
            case Range(least, _):
                return [int(least or 0) + step for step in (0, 1, 2)]
    return {Shape.BOOLEAN: (True, False), Shape.INTEGER: (1, 2), Shape.STRING: ("a", "b")}.get(declared.shape, ())


def _is_plain_container(value):
    return bool(value) and isinstance(value, dict | list) and not is_read(value) and "list_join" not in value


def _renamed(definition, names):
    return map_reads(definition, lambda call: with_name(call, names.get(name_in(call), name_in(call))))
