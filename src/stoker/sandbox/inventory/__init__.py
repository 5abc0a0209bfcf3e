"""Fills a sandbox with another cloud's objects, under their own ids.

They are stored as that cloud has listed them, and are not checked: it may allow what the sandbox would refuse.
"""

from collections.abc import Mapping, Sequence

from stoker.sandbox.call import Call
from stoker.sandbox.inventory import compute, network, storage, swift, tables
from stoker.sandbox.services import SERVICES
from stoker.sandbox.services.compute.service import LIMITS as NOVA_LIMITS
from stoker.sandbox.services.keystone.directory import PROJECTS
from stoker.sandbox.services.storage.service import LIMITS as CINDER_LIMITS
from stoker.sandbox.store import Doc

QUOTA_NAMES = {limit.kind: name for name, limit in (NOVA_LIMITS | CINDER_LIMITS).items()}
"""What Nova and Cinder call the sandbox's quotas. Neutron's have the same names."""
QUOTA_KINDS = {name: kind for kind, name in QUOTA_NAMES.items()}


def load(admin: Call, own: Call, objects: Mapping[str, Sequence[Doc]], quotas: Mapping[str, tuple[int, int]]) -> None:
    """`own` acts as the project that has listed them."""
    for api in SERVICES.values():
        api.plant(admin)
    if not PROJECTS.seek(admin, own.project):  # A template may name its own project, by `OS::project_id`.
        PROJECTS.create(admin, {"name": own.project}, id=own.project)
    for part in (network, storage, compute, tables, swift):
        part.load(own, objects)
    for name, (limit, used) in quotas.items():
        own.store.set_number(f"quota {own.project} {QUOTA_KINDS.get(name, name)}", limit)
        if used:  # It counts objects that the project cannot list, too.
            own.store.set_number(f"used {own.project} {QUOTA_KINDS.get(name, name)}", used)
