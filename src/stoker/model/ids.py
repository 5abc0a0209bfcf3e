"""Makes ids from the randomness that is passed in, and recognises them."""

import re
from random import Random
from uuid import UUID

UUID_PATTERN = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
"""The usual form, in which Stoker writes its own ids."""

_ANY_FORM = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)


def new_id(random: Random) -> str:
    return str(UUID(int=random.getrandbits(128), version=4))


def looks_like_uuid(text: str) -> bool:
    """In either case, and with or without the dashes, which Keystone leaves out."""
    return bool(_ANY_FORM.fullmatch(text))
