"""How one kind of object is found by its name. `services.py` lists the kinds."""

from collections.abc import Callable

from msgspec import Struct

from stoker.cloud.collections import Collection
from stoker.cloud.transport import Params


class _Positional(Struct, frozen=True):
    collection: Collection


class Lookup(_Positional, frozen=True, kw_only=True):
    filter: Callable[[str], str] | None = str
    """Gives the value for the service's name filter. With None the whole collection is listed, once."""
    params: Params = {}
    name: str = "name"
    """The field that has an object's name."""
    id: str = "id"
    """The field that has the value to which the name resolves."""
    own_first: bool = False
    """Prefer the caller's project: every project has an object of the same name, and an admin sees them all."""
    per_user: bool = False
    """Each user has their own, and cannot use those of the project's other members."""
    direct: bool = False
    """A GET of one object takes its name as well as its id, so no list is needed."""
    in_domain: bool = False
    """`name{domain}` chooses among objects that have the same name."""
    plain_ids: bool = False
    """An id need not be a UUID."""
    parts: str = ""
    """The field that lists an object's parts, whose ids are accepted too. It needs `filter=None`."""
