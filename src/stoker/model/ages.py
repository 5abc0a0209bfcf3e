"""Spans of time as users type them, and the stack tag that has one."""

import re
from collections.abc import Iterable

from stoker.model.errors import InputError, Problem

AGE_HINT = "a whole number and s, m, h or d, such as 30d"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_KEEP_OLD_TAG = "stoker:keep-old="
_LONGEST_KEPT = 3650 * _SECONDS["d"]


def seconds_in(age: str) -> int | None:
    parts = re.fullmatch(r"([0-9]{1,9})([smhd])", age)
    return int(parts[1]) * _SECONDS[parts[2]] if parts else None


def check_keep_old(seconds: float | None) -> None:
    if seconds is not None and not 0 <= seconds <= _LONGEST_KEPT:
        raise InputError(Problem("old copies can be kept for 0 seconds to 3650 days"))


def keep_old_in(tags: Iterable[str]) -> int | None:
    """How long a stack's tags ask to keep old copies. Raises `InputError` if that tag is faulty."""
    for tag in tags:
        if tag.startswith(_KEEP_OLD_TAG):
            if (seconds := seconds_in(tag.removeprefix(_KEEP_OLD_TAG))) is None:
                raise InputError(Problem(f"the tag '{tag}' has no valid age", hint=f"Give {AGE_HINT}."))
            check_keep_old(seconds)
            return seconds
    return None
