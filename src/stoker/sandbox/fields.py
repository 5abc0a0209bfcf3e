"""Checks on request bodies. A check returns the value as the service keeps it, or raises ValueError."""

import copy
import ipaddress
import re
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.store import Doc

Check = Callable[[Any], Any]
ABSENT: Any = object()


@dataclass(frozen=True)
class Field:
    check: Check
    default: Any = ABSENT
    _: KW_ONLY
    required: bool = False
    create: bool = True
    update: bool = True
    admin: bool = False
    """Only an administrator may give it a value other than its default."""
    since: int = 0
    until: int = 1000
    """The first minor version that no longer takes it."""


Fields = Mapping[str, Field]


def envelope(call: Call, key: str, *others: str) -> Any:
    """What the body holds under its one expected key."""
    if not isinstance(call.body, dict) or key not in call.body:
        raise Refusal(400, f"The request body must be an object with the key '{key}'.")
    if extra := sorted(call.body.keys() - {key, *others}):
        raise Refusal(400, f"Unrecognized attribute(s) '{', '.join(extra)}' beside '{key}'.")
    return call.body[key]


def parse(call: Call, given: Any, fields: Fields, *, updating: bool = False) -> Doc:
    """Check a body against the fields of this microversion. A create also gets the defaults."""
    current = {name: field for name, field in fields.items() if field.since <= call.version < field.until}
    try:
        values = _checked(given, current, updating)
    except ValueError as error:
        raise Refusal(400, str(error)) from None
    for name in given:
        if current[name].admin and (updating or values[name] != current[name].default):
            call.require_admin(f"setting {name}")
    return values


def patched(call: Call) -> Doc:
    """The fields that a JSON patch sets."""
    patch = [parse(call, it, _OPERATION) for it in (call.body if isinstance(call.body, list) else [None])]
    return {each["path"][1:]: each["value"] for each in patch}


def _checked(given: Any, fields: Fields, updating: bool) -> Doc:
    if not isinstance(given, dict):
        raise ValueError(f"{_brief(given)} is not an object")
    if unknown := sorted(given.keys() - fields.keys()):
        raise ValueError(f"Unrecognized attribute(s) '{', '.join(unknown)}'")
    values = {}
    for name, field in fields.items():
        if name in given:
            if not (field.update if updating else field.create):
                raise ValueError(f"Attribute '{name}' cannot be {'updated' if updating else 'set on creation'}")
            try:
                values[name] = field.check(given[name])
            except ValueError as error:
                raise ValueError(f"Invalid input for {name}: {error}") from None
        elif field.required and not updating:
            raise ValueError(f"Required attribute '{name}' is missing")
        elif field.default is not ABSENT and not updating:
            values[name] = copy.deepcopy(field.default)
    return values


def _brief(value: Any) -> str:
    shown = repr(value)
    return shown if len(shown) <= 80 else shown[:77] + "..."


def anything(value: Any) -> Any:
    return value


def text(most: int = 255, least: int = 0, pattern: str | None = None, what: str = "") -> Check:
    def check(value: Any) -> str:
        if not isinstance(value, str):
            raise ValueError(f"{_brief(value)} is not a string")
        if not least <= len(value) <= most:
            raise ValueError(f"it has {len(value)} characters, and must have from {least} to {most}")
        if pattern and not re.fullmatch(pattern, value):
            raise ValueError(f"{_brief(value)} is not {what}")
        return value

    return check


def integer(least: int = 0, most: int = 2**31 - 1) -> Check:
    def check(value: Any) -> int:
        if not re.fullmatch(r"-?[0-9]{1,20}", str(value)) or not least <= int(value) <= most:
            raise ValueError(f"{_brief(value)} is not an integer from {least} to {most}")
        return int(value)

    return check


def boolean(value: Any) -> bool:
    word = str(value).lower()
    if word not in ("true", "1", "yes", "on", "false", "0", "no", "off"):
        raise ValueError(f"{_brief(value)} is not a boolean")
    return word in ("true", "1", "yes", "on")


def one_of(*choices: Any) -> Check:
    def check(value: Any) -> Any:
        if value not in choices:
            raise ValueError(f"{_brief(value)} is not one of {list(choices)}")
        return value

    return check


def nullable(check: Check, instead: Any = None) -> Check:
    return lambda value: copy.copy(instead) if value is None else check(value)


def lowered(check: Check) -> Check:
    return lambda value: check(value.lower() if isinstance(value, str) else value)


def list_of(item: Check, most: int | None = None, *, unique: bool = False) -> Check:
    def check(value: Any) -> list[Any]:
        if not isinstance(value, list):
            raise ValueError(f"{_brief(value)} is not a list")
        if most is not None and len(value) > most:
            raise ValueError(f"it has more than {most} items")
        items = [item(each) for each in value]
        if unique and len(set(map(repr, items))) < len(items):
            raise ValueError(f"{_brief(value)} has duplicate items")
        return items

    return check


def map_of(key: Check, item: Check) -> Check:
    def check(value: Any) -> Doc:
        if not isinstance(value, dict):
            raise ValueError(f"{_brief(value)} is not an object")
        return {key(name): item(each) for name, each in value.items()}

    return check


def record(**fields: Field) -> Check:
    return lambda value: _checked(value, fields, updating=False)


def address(value: Any) -> str:
    return str(ipaddress.ip_address(TEXT(value)))


def cidr(value: Any) -> str:
    return str(ipaddress.ip_network(TEXT(value), strict=False))


TEXT = text()
UUID = text(pattern=r"(?i)[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", what="a UUID")
OBJECT = map_of(anything, anything)
_OPERATION = {
    "op": Field(one_of("add", "replace"), required=True),
    "path": Field(text(pattern=r"/\w+", what="a field's path"), required=True),
    "value": Field(anything, required=True),
}
