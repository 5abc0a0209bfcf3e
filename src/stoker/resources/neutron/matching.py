"""Compares what was asked of Neutron with what it shows, which is filled in, respelled and reordered."""

import ipaddress
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from stoker.cloud import Document

ORDERED = frozenset({"dns_nameservers", "port_pair_groups"})

_ADDRESSES = frozenset(
    {
        "ip_address",
        "gateway_ip",
        "start",
        "end",
        "nexthop",
        "fixed_ip_address",
        "floating_ip_address",
        "remote_ip_prefix",
    }
)
_RANGES = frozenset({"cidr", "destination", "source_ip_prefix", "destination_ip_prefix"})
# Neutron adds an address of its own for each subnet that uses SLAAC.
_ADDED_TO = frozenset({"fixed_ips", "external_fixed_ips"})


def canonical(field: str, value: Any) -> Any:
    """The one spelling of an address. Any other value is returned as it is."""
    if not isinstance(value, str):
        return value
    try:
        if field == "mac_address":
            return _mac(value)
        if field in _RANGES:
            return str(ipaddress.ip_network(value, strict=False))
        if field in _ADDRESSES:
            return str(ipaddress.ip_interface(value) if "/" in value else ipaddress.ip_address(value))
    except ValueError:
        pass
    return value


def _mac(text: str) -> str:
    groups = re.split("[:.-]", text)
    digits = "".join(group.zfill(12 // len(groups)) for group in groups)
    return bytes.fromhex(digits).hex(":")


def covers(field: str, asked: Any, live: Any) -> bool:
    """Whether the live value has all that was asked for."""
    if isinstance(asked, dict):
        return isinstance(live, dict) and all(covers(key, item, live.get(key)) for key, item in asked.items())
    if not isinstance(asked, list):
        # Neutron takes numbers and truth values as text too, and shows a pool's prefix lengths so.
        return bool(canonical(field, asked) == canonical(field, live)) or (
            (isinstance(live, int) or isinstance(asked, int)) and str(asked).lower() == str(live).lower()
        )
    if not isinstance(live, list) or field in ORDERED:
        return bool(asked == live)
    if not all(isinstance(item, dict) for item in (*asked, *live)):
        return set(map(json.dumps, asked)) == set(map(json.dumps, live))
    return None not in pair_off(asked, live) and (len(asked) == len(live) or field in _ADDED_TO)


def pair_off(asked: Sequence[Document], live: Sequence[Document]) -> list[Document | None]:
    """For each entry that was asked for, a live entry of its own that has all its values, or None."""
    by_keys = defaultdict(list)
    for place, entry in enumerate(asked):
        by_keys[tuple(sorted(entry))].append(place)
    free = dict(enumerate(live))
    partners: list[Document | None] = [None] * len(asked)
    # An entry that gives an address must choose before one that gives only the subnet.
    for keys in sorted(by_keys, key=lambda keys: ("ip_address" not in keys, -len(keys))):
        offers = defaultdict(list)
        for index, entry in reversed(free.items()):
            offers[_values(entry, keys)].append(index)
        for place in by_keys[keys]:
            if fitting := offers[_values(asked[place], keys)]:
                partners[place] = free.pop(fitting.pop())
    return partners


def _values(entry: Document, keys: Sequence[str]) -> str:
    return json.dumps([canonical(key, entry.get(key)) for key in keys], sort_keys=True)
