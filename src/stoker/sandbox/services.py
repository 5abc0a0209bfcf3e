"""The simulated services, by their type in the catalog."""

from stoker.sandbox import (
    alarming,
    balancing,
    clusters,
    compute,
    containers,
    databases,
    dns,
    images,
    keystone,
    messaging,
    network,
    objects,
    reservations,
    secrets,
    storage,
    workflows,
)

SERVICES = {
    "compute": compute.api,
    "network": network.api,
    "block-storage": storage.api,
    "image": images.api,
    "alarming": alarming.api,
    "container": containers.api,
    "container-infra": clusters.api,
    "database": databases.api,
    "dns": dns.api,
    "identity": keystone.api,
    "key-manager": secrets.api,
    "load-balancer": balancing.api,
    "messaging": messaging.api,
    "object-store": objects.api,
    "reservation": reservations.api,
    "workflowv2": workflows.api,
}
KINDS = {name: kind for api in SERVICES.values() for name, kind in api.kinds.items()}
