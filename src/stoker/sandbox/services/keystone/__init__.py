"""Keystone's directory and catalog. It issues no tokens: a request says which project it comes from."""

from stoker.sandbox.call import Call
from stoker.sandbox.identity import ADMIN_PROJECT, ALT_PROJECT, DEFAULT_PROJECT, REGION
from stoker.sandbox.services.keystone.base import DEFAULT_DOMAIN, api
from stoker.sandbox.services.keystone.catalog import REGIONS
from stoker.sandbox.services.keystone.directory import DOMAINS, PROJECTS, ROLES, USERS
from stoker.sandbox.services.keystone.ties import ASSIGNMENT, tie

__all__ = ["api"]

_ROLES = ("admin", "manager", "member", "reader", "service", "heat_stack_user")
_ACCOUNTS = [
    ("demo", DEFAULT_PROJECT, "member"),
    ("alt_demo", ALT_PROJECT, "member"),
    ("admin", ADMIN_PROJECT, "admin"),
]


def _plant(admin: Call) -> None:
    DOMAINS.create(admin, {"name": "Default", "description": "The default domain"}, id=DEFAULT_DOMAIN)
    REGIONS.create(admin, {"id": REGION})
    roles = {name: ROLES.create(admin, {"name": name})["id"] for name in _ROLES}
    for name, id_, role in _ACCOUNTS:
        PROJECTS.create(admin, {"name": name}, id=id_)
        USERS.create(admin, {"name": name}, id=id_)
        tie(ASSIGNMENT, (PROJECTS, USERS, ROLES), admin, id_, id_, roles[role])


api.plant = _plant
