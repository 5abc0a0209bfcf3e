"""Flavors and availability zones, and the profiles behind them."""

import json
from dataclasses import dataclass, replace
from typing import Any

from stoker.sandbox.call import Call
from stoker.sandbox.errors import Refusal
from stoker.sandbox.fields import TEXT, Check, Field, boolean, map_of, one_of, text
from stoker.sandbox.services.balancing.service import LABEL, PARENT, api
from stoker.sandbox.store import Doc
from stoker.sandbox.table import TABLES, Link, Table

PROVIDER = one_of("amphora", "octavia", "ovn")

_NAME = Field(TEXT, required=True)
_OFFERING = {"description": LABEL, "enabled": Field(boolean, True)}
_FLAVOR_KEYS = ("loadbalancer_topology", "compute_flavor", "amp_image_tag", "sriov_vip", "allow_member_sriov")
_ZONE_KEYS = ("compute_zone", "volume_zone", "management_network", "valid_vip_networks")


def _settings(*keys: str) -> Check:
    def check(value: Any) -> Any:
        map_of(one_of(*keys), lambda setting: setting)(json.loads(text(4096)(value)))
        return value

    return check


@dataclass(eq=False)
class Profiles(Table):
    """Only an administrator sees them. The kind of what is made from one is its own, without `_profile`."""

    def on_list(self, call: Call, *parents: str) -> Any:
        call.require_admin(f"listing each {self.key}")
        return super().on_list(call)

    def get(self, call: Call, *ids: str) -> Doc:
        call.require_admin(f"reading a {self.key}")
        return super().get(call, *ids)

    def updating(self, call: Call, doc: Doc, old: Doc, changes: Doc) -> None:
        offerings = TABLES[self.kind.removesuffix("_profile")]
        if changes.keys() - {"name"} and any(offerings.linked_to(call, name, doc["id"]) for name in offerings.links):
            raise Refusal(409, f"The {self.key} {doc['id']} is in use, and cannot be changed.")


class Zones(Table):
    def show(self, call: Call, doc: Doc) -> Doc:
        return {name: value for name, value in super().show(call, doc).items() if name != "id"}


def _offer(table: type[Table], noun: str, name: Field, profile_key: str, settings: Check) -> None:
    path, kind = "/lbaas/" + noun.replace("_", ""), f"lb_{noun}"
    shared: dict[str, Any] = {"owner": "", "admin": True, "shared": True}
    fields = {"name": _NAME, "provider_name": Field(PROVIDER, required=True)}
    fields[f"{noun}_data"] = Field(settings, required=True)
    Profiles(api, f"{kind}_profile", f"{path}profiles", fields, key=profile_key, plural=f"{profile_key}s", **shared)
    table(
        api,
        kind,
        f"{path}s",
        {"name": name, f"{noun}_profile_id": PARENT, **_OFFERING},
        key=noun,
        plural=f"{noun}s",
        unique=("name",),
        by_name=table is Zones,
        links={f"{noun}_profile_id": Link(f"{kind}_profile")},
        **shared,
    )


_offer(Table, "flavor", _NAME, "flavorprofile", _settings(*_FLAVOR_KEYS))
_offer(Zones, "availability_zone", replace(_NAME, update=False), "availability_zone_profile", _settings(*_ZONE_KEYS))
