"""The names that Heat knows, and behind which Stoker makes nothing."""


def _family(prefix: str, names: str) -> list[str]:
    return [f"{prefix}::{name}" for name in names.split()]


RETIRED = frozenset(
    [
        *_family("OS::Aodh", "CombinationAlarm"),
        *_family("OS::Designate", "Domain Record"),
        *_family("OS::Glance", "Image"),
        *_family("OS::Heat", "HARestarter"),
        *_family("OS::Magnum", "Bay"),
        *_family("OS::Monasca", "AlarmDefinition Notification"),
        *_family("OS::Neutron", "HealthMonitor LoadBalancer Pool PoolMember"),
        *_family("OS::Neutron::LBaaS", "HealthMonitor L7Policy L7Rule Listener LoadBalancer Pool PoolMember"),
        *_family("OS::Sahara", "Cluster ClusterTemplate DataSource ImageRegistry Job JobBinary NodeGroupTemplate"),
        *_family("OS::Senlin", "Cluster Node Policy Profile Receiver"),
        *_family("OS::Vitrage", "Template"),
    ]
)
"""Heat makes nothing for these either."""

DROPPED = {
    **dict.fromkeys(
        _family("OS::Neutron", "Firewall FirewallPolicy FirewallRule"),
        (
            "the first firewall API (FWaaS v1) in Stein",
            "Firewall groups (FWaaS v2) took its place, and Heat has no type for them. "
            "OS::Neutron::SecurityGroup filters at each port.",
        ),
    ),
    "OS::Neutron::NetworkGateway": (
        "the network gateway API, which only VMware's NSX plug-in had",
        "OS::Neutron::L2Gateway and OS::Neutron::L2GatewayConnection took its place.",
    ),
}
"""For each type whose service is gone: what OpenStack has dropped, and what took its place."""

UNSUPPORTED = dict.fromkeys(DROPPED, "network") | {
    name: service
    for service, names in {
        "alarming": _family("AWS::CloudWatch", "Alarm"),
        "compute": ["AWS::ElasticLoadBalancing::LoadBalancer", "AWS::RDS::DBInstance"],
    }.items()
    for name in names
}
"""Heat's types that Stoker lacks, each with its service. A plug-in may supply one."""
