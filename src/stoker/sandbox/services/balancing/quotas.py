"""Each project's limits, which are all lifted at first."""

from stoker.sandbox.call import Call
from stoker.sandbox.fields import Field, envelope, integer, nullable, parse
from stoker.sandbox.services.balancing.service import BALANCER, api, quota_name
from stoker.sandbox.store import Doc

# The kind that each limit counts. Two have an older spelling as well.
COUNTED = {
    **dict.fromkeys(("loadbalancer", "load_balancer"), BALANCER),
    **dict.fromkeys(("healthmonitor", "health_monitor"), "lb_healthmonitor"),
    **{name: f"lb_{name}" for name in ("listener", "pool", "member", "l7policy", "l7rule")},
}
_FIELDS = dict.fromkeys(COUNTED, Field(nullable(integer(-1, 2 * 10**9), -1)))


@api.route("GET", "/lbaas/quotas/*")
def show_quota(call: Call, project: str) -> Doc:
    if project != call.project:
        call.require_admin("reading another project's quota")
    limits = {name: call.store.number(quota_name(project, kind), -1) for name, kind in COUNTED.items()}
    return {"quota": {"project_id": project, **limits}}


@api.route("PUT", "/lbaas/quotas/*", 202)
def set_quota(call: Call, project: str) -> Doc:
    call.require_admin("setting a quota")
    for name, limit in parse(call, envelope(call, "quota"), _FIELDS, updating=True).items():
        call.store.set_number(quota_name(project, COUNTED[name]), limit)
    return show_quota(call, project)


@api.route("DELETE", "/lbaas/quotas/*", 202)
def reset_quota(call: Call, project: str) -> None:
    call.require_admin("resetting a quota")
    for kind in COUNTED.values():
        call.store.set_number(quota_name(project, kind), -1)
