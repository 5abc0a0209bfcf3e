"""The types of Keystone, the identity service."""

TYPES = {
    "OS::Keystone::Domain": "scopes",
    "OS::Keystone::Endpoint": "catalog",
    "OS::Keystone::Group": "actors",
    "OS::Keystone::GroupRoleAssignment": "assignments",
    "OS::Keystone::Project": "scopes",
    "OS::Keystone::Region": "catalog",
    "OS::Keystone::Role": "scopes",
    "OS::Keystone::Service": "catalog",
    "OS::Keystone::User": "actors",
    "OS::Keystone::UserRoleAssignment": "assignments",
}
