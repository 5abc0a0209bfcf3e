"""Makes up values for a template's unset parameters, from the places where it uses them."""

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from stoker.resources.registry import find_type
from stoker.resources.schema import Property
from stoker.template import AllowedValues, Range
from stoker.template.constraints import Format

ON_THE_SANDBOX = {
    "glance.image": "cirros",
    "neutron.network": "private",
    "neutron.router": "router1",
    "neutron.security_group": "default",
    "neutron.subnet": "private-subnet",
    "nova.flavor": "m1.tiny",
    "trove.flavor": "m1.tiny",
    "cinder.vtype": "__DEFAULT__",
}
"""For any other kind of look-up the value is the parameter's name, and the run makes an object of that name."""

_WORDS = ("Passw0rd", "Passw0rd-1!", "word", "1")
"""One of them fits most patterns."""
_IN_A_SUBNET = {"gateway_ip": 1, "allocation_pools.start": 100, "allocation_pools.end": 200}

_OUTSIDE = re.compile(r"floating_network|external_gateway|(public|external)_net|^pool$")
_BY_NAME = {r"(^|_)zone$|availability_zone": "nova", r"url$": "http://127.0.0.1/", r"mail": "nobody@example.org"}
_EMPTY: dict[str, Any] = {"json": {}, "map": {}, "comma_delimited_list": [], "list": [], "boolean": False}


class Use(NamedTuple):
    path: tuple[Any, ...]
    """The argument of `get_param`."""
    where: str = ""
    property: Property | None = None
    parameter: Mapping[str, Any] | None = None
    """The nested template's, that it is passed to."""


class Guess:
    def __init__(self, template: Path, environments: list[Path], make: Callable[[str, str], str]) -> None:
        """`make` gives the id of a new object, for a noun and a name."""
        self._make = make
        self._folders = [template.parent, template.parent / "nested"]
        self._registry: dict[str, str] = {}
        self._given: set[str] = set()
        for path in environments:
            sections = _load(path)
            self._given |= {*(sections.get("parameters") or ()), *(sections.get("parameter_defaults") or ())}
            for name, target in (sections.get("resource_registry") or {}).items():
                self._registry[name] = str(target) if "::" in str(target) else str(path.parent / str(target))
        self._document = _load(template)
        self._hosts = count(10)
        self._networks = count(10)

    def parameters(self) -> dict[str, Any]:
        uses = sorted(self._uses(self._document), key=_telling)
        values: dict[str, Any] = {}
        for name, declared in (self._document.get("parameters") or {}).items():
            if declared.get("default") is not None or name in self._given:
                continue
            own = [use for use in uses if use.path[0] == name]
            if inner := [use for use in own if use.path[1:]]:
                for use in inner:
                    _plant(values, use.path, self._value(use))
            else:
                values[name] = self._value((own or [Use((name,))])[0]._replace(parameter=declared))
        return values

    def _uses(self, document: Mapping[str, Any]) -> Iterator[Use]:
        for definition in (document.get("resources") or {}).values():
            yield from self._of_resource(definition)
        yield from _anywhere(document)

    def _of_resource(self, definition: Mapping[str, Any]) -> Iterator[Use]:
        name, properties = str(definition.get("type")), definition.get("properties") or {}
        name = self._registry.get(name, name)
        if file := next((folder / name for folder in self._folders if (folder / name).is_file()), None):
            self._folders.append(file.parent)
            nested = _load(file)
            for use in self._uses(nested):
                if path := _argument(properties.get(use.path[0])):
                    declared = None if use.path[1:] else nested["parameters"].get(use.path[0])
                    yield use._replace(path=(*path, *use.path[1:]), parameter=use.parameter or declared)
        elif kind := find_type(name):
            if isinstance(member := properties.get(getattr(kind, "member", None)), dict):
                yield from self._of_resource(member)
            yield from _in_fields(kind.properties, properties, "")

    def _value(self, use: Use) -> Any:
        declared, wanted = use.parameter or {}, use.property
        rules = {key: value for rule in declared.get("constraints") or () for key, value in rule.items()}
        for rule in wanted.constraints if wanted else ():
            if isinstance(rule, AllowedValues | Range | Format):
                rules = {**_as_written(rule), **rules}
        shape, name = declared.get("type") or (wanted.shape if wanted else "string"), str(use.path[-1])
        kind = (wanted and wanted.refers) or rules.get("custom_constraint", "")
        if use.where == "scheduler_hints.group":
            return self._make("server group", name)
        if use.where in _IN_A_SUBNET:
            return f"192.168.10.{_IN_A_SUBNET[use.where]}"
        fitting = [it for it in _WORDS if re.fullmatch(rules.get("allowed_pattern", "(?!)"), it)]
        if choices := rules.get("allowed_values") or fitting:
            return choices[0]
        if shape in _EMPTY:
            return _EMPTY[shape]
        if shape in ("number", "integer") or (wanted and wanted.shape in ("number", "integer")):
            return max(rules.get("range", {}).get("min") or 1, 1)
        return self._text(use, kind, rules.get("length", {}))

    def _text(self, use: Use, kind: str, length: Mapping[str, int]) -> str:
        name = str(use.path[-1])
        if kind == "neutron.network" and _OUTSIDE.search(f"{use.where} {name}"):
            return "public"
        if kind == "net_cidr" or use.where.endswith("cidr"):
            return f"192.168.{next(self._networks)}.0/24"
        if kind in ("ip_addr", "ip_or_cidr"):
            return f"10.0.0.{next(self._hosts)}"
        by_name = (value for pattern, value in _BY_NAME.items() if re.search(pattern, use.where or name))
        word = "".join(filter(str.isalnum, "".join(map(str, use.path[-2:])))).lower()
        return ON_THE_SANDBOX.get(kind) or next(by_name, word.ljust(length.get("min", 0), "x")[: length.get("max")])


def _load(path: Path) -> dict[str, Any]:
    return yaml.load(path.read_text(), yaml.CSafeLoader) or {}


def _argument(value: Any) -> tuple[Any, ...]:
    if not isinstance(value, dict) or list(value) != ["get_param"]:
        return ()
    path = tuple(value["get_param"]) if isinstance(value["get_param"], list) else (value["get_param"],)
    return path if all(isinstance(step, str | int) for step in path) else ()


def _anywhere(value: Any) -> Iterator[Use]:
    if path := _argument(value):
        yield Use(path)
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _anywhere(item)


def _in_fields(declared: Mapping[str, Property], given: Mapping[str, Any], at: str) -> Iterator[Use]:
    for name, each in declared.items():
        for spelling in (name, *each.formerly):
            yield from _in_value(each, given.get(spelling), f"{at}.{name}".lstrip("."))


def _in_value(declared: Property, value: Any, at: str) -> Iterator[Use]:
    if path := _argument(value):
        yield Use(path, at, declared)
    elif declared.fields and isinstance(value, dict):
        yield from _in_fields(declared.fields, value, at)
    elif declared.item and isinstance(value, list):
        for item in value:
            yield from _in_value(declared.item, item, at)
    elif isinstance(value, dict):
        yield from (Use(path, f"{at}.{key}") for key, item in value.items() if (path := _argument(item)))


def _telling(use: Use) -> tuple[Any, ...]:
    """The uses that say most come first."""
    return -len(use.path), not (use.property and use.property.refers), not use.property, not use.parameter


def _as_written(rule: AllowedValues | Range | Format) -> dict[str, Any]:
    if isinstance(rule, AllowedValues):
        return {"allowed_values": rule.values}
    return {"range": {"min": rule.min}} if isinstance(rule, Range) else {"custom_constraint": rule.name}


def _plant(into: Any, path: tuple[Any, ...], value: Any) -> None:
    """Puts the value at the path, unless something is there."""
    step, *rest = path
    new = ([] if isinstance(rest[0], int) else {}) if rest else value
    if isinstance(into, list):
        into += [None] * (step + 1 - len(into))
        into[step] = new if into[step] is None else into[step]
    else:
        into.setdefault(step, new)
    if rest:
        _plant(into[step], tuple(rest), value)
