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

UNSUPPORTED = {
    name: service
    for service, names in {
        "alarming": _family("AWS::CloudWatch", "Alarm"),
        "baremetal": _family("OS::Ironic", "Port"),
        "compute": ["AWS::ElasticLoadBalancing::LoadBalancer", "AWS::RDS::DBInstance"],
        "database": _family("OS::Trove", "Cluster"),
        "network": [
            *_family("OS::Neutron", "Firewall FirewallPolicy FirewallRule L2Gateway L2GatewayConnection"),
            *_family("OS::Neutron", "IKEPolicy IPsecPolicy IPsecSiteConnection VPNService NetworkGateway"),
            *_family("OS::Neutron", "FlowClassifier PortChain PortPair PortPairGroup MeteringLabel MeteringRule"),
            *_family("OS::Neutron::TaaS", "TapFlow TapService"),
        ],
        "shared-file-system": _family("OS::Manila", "SecurityService Share ShareNetwork ShareType"),
    }.items()
    for name in names
}
"""Heat's types that Stoker lacks, each with its service. A plug-in may supply one."""
