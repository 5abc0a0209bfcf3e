"""Octavia's types."""

TYPES = {
    "OS::Octavia::AvailabilityZone": "offerings",
    "OS::Octavia::AvailabilityZoneProfile": "offerings",
    "OS::Octavia::Flavor": "offerings",
    "OS::Octavia::FlavorProfile": "offerings",
    "OS::Octavia::HealthMonitor": "members",
    "OS::Octavia::L7Policy": "layer7",
    "OS::Octavia::L7Rule": "layer7",
    "OS::Octavia::Listener": "listener",
    "OS::Octavia::LoadBalancer": "load_balancer",
    "OS::Octavia::Pool": "pool",
    "OS::Octavia::PoolMember": "members",
    "OS::Octavia::Quota": "quota",
}
