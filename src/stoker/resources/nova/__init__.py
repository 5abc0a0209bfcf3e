"""The types that Nova provides."""

TYPES = {
    "OS::Nova::Flavor": "flavor",
    "OS::Nova::HostAggregate": "host_aggregate",
    "OS::Nova::KeyPair": "key_pair",
    "OS::Nova::Quota": "quota",
    "OS::Nova::Server": "server",
    "OS::Nova::ServerGroup": "server_group",
}
