"""Ids, from the randomness that is passed in."""

from random import Random
from uuid import UUID


def new_id(random: Random) -> str:
    return str(UUID(int=random.getrandbits(128), version=4))
