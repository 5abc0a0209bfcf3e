"""Tells the objects of one region or project from those of another, which may have the same names."""

from stoker.model.ids import looks_like_uuid
from stoker.model.records import Copy
from stoker.model.sites import Site
from stoker.resources.registry import kind_of


def is_at(copy: Copy, site: Site) -> bool:
    """All of a cloud's regions have the same Keystone."""
    if copy.site.project != site.project:
        return False
    return copy.site.region == site.region or kind_of(copy).service == "identity"


def is_meant_at(copy: Copy, site: Site) -> bool:
    """Whether its id means this copy there. One that was generated does so anywhere, unlike a key pair's name."""
    if is_at(copy, site) or not (kind := kind_of(copy)).service:
        return True
    return looks_like_uuid(copy.id or "") and not copy.external and kind.foresee_reference(copy.properties) is None
