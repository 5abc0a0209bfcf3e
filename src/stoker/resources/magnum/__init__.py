"""Magnum's types."""

TYPES = {
    "OS::Magnum::BayModel": "cluster_template",
    "OS::Magnum::Cluster": "cluster",
    "OS::Magnum::ClusterTemplate": "cluster_template",
}
