"""Heat's custom constraints that need no cloud. A test may answer no by raising `ValueError` or `TypeError`."""

import ipaddress
import json
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

_LONGEST_DNS_NAME = 255
_LONGEST_CRON = 255
_DNS_LABEL = re.compile(r"(?!-)[a-z0-9-]{1,63}(?<!-)")
_MAC = re.compile(
    r"H{1,2}(:H{1,2}){5}|H{1,2}(-H{1,2}){5}|H{1,4}([:.-])H{1,4}\3H{1,4}|H{5,6}[:-]H{5,6}|H{11,12}".replace(
        "H", "[0-9a-f]"
    ),
    re.IGNORECASE,
)


def _is_address(text: str) -> bool:
    return "%" not in text and bool(ipaddress.ip_address(text))


def _is_cidr(text: str) -> bool:
    return text.partition("/")[2].isdigit() and bool(ipaddress.ip_interface(text))


def _is_dns_name(text: str) -> bool:
    name = text.removesuffix(".")
    labels = name.split(".")
    numeric_top = text.endswith(".") and len(labels) > 1 and labels[-1].isdigit()
    return len(name) <= _LONGEST_DNS_NAME and all(map(_DNS_LABEL.fullmatch, labels)) and not numeric_top


def _is_relative_dns_name(text: str) -> bool:
    # The shortest domain adds three characters.
    return not text.endswith(".") and len(text) <= _LONGEST_DNS_NAME - 3 and _is_dns_name(text)


def _moment(text: str) -> datetime:
    whole_date = {4: "-01-01", 7: "-01"}.get(len(text), "")
    moment = datetime.fromisoformat(text + whole_date)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _is_timezone(text: str) -> bool:
    import zoneinfo

    try:
        return bool(zoneinfo.ZoneInfo(text))
    except (zoneinfo.ZoneInfoNotFoundError, OSError):
        return False


def _is_json(text: str) -> bool:
    json.loads(text)
    return True


def _is_cron(text: str) -> bool:
    from croniter import croniter

    return len(text) <= _LONGEST_CRON and bool(croniter.is_valid(text))


def _or_empty(accepts: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: not value or accepts(value)


FORMATS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "ip_addr": ("an IP address", _is_address),
    "mac_addr": ("a MAC address", lambda text: bool(_MAC.fullmatch(text))),
    "net_cidr": ("a CIDR, such as 10.0.0.0/24", _is_cidr),
    "ip_or_cidr": ("an IP address or a CIDR", lambda text: _is_cidr(text) if "/" in text else _is_address(text)),
    "dns_name": ("a DNS name in lower case", _or_empty(_is_dns_name)),
    "rel_dns_name": ("a DNS name in lower case, with no final dot", _or_empty(_is_relative_dns_name)),
    "dns_domain": ("a DNS domain with a final dot", _or_empty(lambda text: text.endswith(".") and _is_dns_name(text))),
    "iso_8601": ("an ISO 8601 date or time", lambda text: bool(_moment(text))),
    "expiration": ("an ISO 8601 time in the future", _or_empty(lambda text: _moment(text.strip()) > datetime.now(UTC))),
    "timezone": ("a time zone, such as Europe/Paris", _or_empty(_is_timezone)),
    "json_string": ("JSON text", _or_empty(_is_json)),
    "cron_expression": ("a cron expression, such as 0 4 * * *", _or_empty(_is_cron)),
    "zaqar.queue": (
        "a queue's name, of 1 to 64 characters",
        lambda text: isinstance(text, str) and 0 < len(text) <= 64,
    ),
    "test_constr": ("a number of seconds", lambda seconds: seconds >= 0),
}
"""By name: what a value must be, and the test."""
