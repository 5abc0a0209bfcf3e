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
            "OpenStack dropped the first firewall API (FWaaS v1) in Stein",
            "Firewall groups (FWaaS v2) took its place, and Heat has no type for them. "
            "OS::Neutron::SecurityGroup filters at each port.",
        ),
    ),
    "OS::Neutron::NetworkGateway": (
        "OpenStack dropped the network gateway API, which only VMware's NSX plug-in had",
        "OS::Neutron::L2Gateway and OS::Neutron::L2GatewayConnection took its place.",
    ),
    "AWS::CloudWatch::Alarm": (
        "Heat makes a threshold alarm of it, and OpenStack dropped those with Ceilometer's API",
        "OS::Aodh::GnocchiAggregationByResourcesAlarm took its place.",
    ),
    "AWS::ElasticLoadBalancing::LoadBalancer": (
        "Heat makes a Fedora 21 server and a threshold alarm of it, and OpenStack dropped those alarms",
        "OS::Octavia::LoadBalancer took its place.",
    ),
    "AWS::RDS::DBInstance": (
        "Heat makes a Fedora 19 server of it, and that release has had no updates since 2015",
        "OS::Trove::Instance took its place.",
    ),
}
"""For each type that stood on something which is gone: why it is refused, and what took its place."""

UNSUPPORTED = dict.fromkeys(DROPPED, "network") | {
    "AWS::CloudWatch::Alarm": "alarming",
    "AWS::ElasticLoadBalancing::LoadBalancer": "compute",
    "AWS::RDS::DBInstance": "compute",
}
"""Heat's types that Stoker lacks, each with its service. A plug-in may supply one."""
