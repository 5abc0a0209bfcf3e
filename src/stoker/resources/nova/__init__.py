"""The types that Nova provides."""

TYPES = {
    "OS::Nova::KeyPair": "key_pair",
    "OS::Nova::Server": "server",
    "OS::Nova::ServerGroup": "server_group",
}
