"""OS::Octavia::Quota."""

from stoker.resources.quota_set import QuotaSet, limits


class Quota(QuotaSet):
    """How much load balancing a project may have."""

    name = "OS::Octavia::Quota"
    service = "load-balancer"
    path = "/lbaas/quotas"
    key = "quota"
    properties = limits(
        loadbalancer="load balancers",
        listener="listeners",
        pool="pools",
        member="pool members",
        healthmonitor="health monitors",
    )
