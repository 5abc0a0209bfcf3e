"""Makes a sandbox look like a real cloud: its flavors, images, shared networks, zones, volume types and quotas."""

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

from stoker.cloud import Cloud, CloudError
from stoker.cloud.survey import Survey, survey
from stoker.model.errors import InputError, Problem

if TYPE_CHECKING:
    from stoker.sandbox import Sandbox

_COUNTED = ("flavor", "image", "network", "subnet", "volume_type", "keypair", "compute_zone")


async def surveyed(cloud: Cloud, *, only_offered: bool = False, also: Collection[str] = ()) -> Survey:
    try:
        return await survey(cloud, only_offered=only_offered, also=also)
    except CloudError as error:
        raise InputError(Problem(f"cannot read the cloud {cloud.name}: {error}", hint="Try again.")) from error


async def clone(cloud: Cloud, open_sandbox: Callable[[], "Sandbox"]) -> dict[str, int]:
    """Returns how many of each kind it has copied.

    It reads the cloud first, so that a failure leaves no new file, which would pass for a clone.
    """
    from stoker.sandbox import ADMIN_PROJECT

    found, sandbox = await surveyed(cloud, only_offered=True), open_sandbox()
    if made := [it for it in sandbox.objects() if not it.seeded]:
        message = f"the sandbox has objects that a clone would delete, such as the {made[0].kind} {made[0].name}"
        raise InputError(Problem(message, hint="Destroy its stacks first, or give --out another file."))
    shared = [it for it in found.objects.get("network", ()) if it.get("shared") or it.get("router:external")]
    ids, owner = {it["id"] for it in shared}, {"project_id": ADMIN_PROJECT, "tenant_id": ADMIN_PROJECT}
    unpooled = owner | {"subnetpool_id": None, "segment_id": None}
    objects = {
        **found.objects,
        "network": [it | owner | {"qos_policy_id": None} for it in shared],
        "subnet": [it | unpooled for it in found.objects.get("subnet", ()) if it["network_id"] in ids],
    }
    sandbox.load(objects, {name: (limit, 0) for name, (limit, _) in found.quotas.items()})
    return {kind: len(objects.get(kind, ())) for kind in _COUNTED} | {"quota": len(found.quotas)}
