"""Times and defaults as Heat spells them."""

import time
from functools import lru_cache

NO_DESCRIPTION = "No description"


def heat_time(seconds: float | None) -> str | None:
    return None if seconds is None else _second(int(seconds))


@lru_cache(256)
def _second(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))
