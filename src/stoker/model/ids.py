"""Makes ids from the randomness that is passed in, and recognises them."""

import re
from random import Random
from uuid import UUID

UUID_PATTERN = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
"""The usual form, in which Stoker writes its own ids."""

_ANY_FORM = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
_LONGEST_NAME = 255
_KEY_LENGTH = 24
_BASE32 = b"abcdefghijklmnopqrstuvwxyz234567" * 8
"""A letter for each byte."""


def new_id(random: Random) -> str:
    return str(UUID(int=random.getrandbits(128), version=4))


def looks_like_uuid(text: str) -> bool:
    """In either case, and with or without the dashes, which Keystone leaves out."""
    return bool(_ANY_FORM.fullmatch(text))


def new_key(random: Random) -> str:
    """A copy's key, which is also the token that its create carries."""
    return random.randbytes(_KEY_LENGTH).translate(_BASE32).decode()


def physical_name(stack_name: str, name: str, key: str) -> str:
    """Heat's default name, whose last part here comes from the copy's token."""
    full = f"{stack_name}-{name}-{key[:12]}"
    return full if len(full) <= _LONGEST_NAME else f"{full[:2]}-{full[3 - _LONGEST_NAME :]}"
