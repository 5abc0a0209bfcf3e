from tests.conformance.case import Case, named
from tests.conformance.suite import Conformance
from tests.support import ref, res

DOMAIN = {"domain": res("OS::Keystone::Domain")}
PROJECT = {"project": res("OS::Keystone::Project")}
GROUP = {"group": res("OS::Keystone::Group")}
SERVICE = {"service": res("OS::Keystone::Service", type=named("kind"))}
MEMBER = {"role": "member", "project": ref("project")}
READER = {"role": "reader", "project": ref("project")}
ON_DOMAIN = {"role": "reader", "domain": ref("domain")}


def sdk(name):
    return f"openstack.identity.v3.{name}:{name.capitalize()}"


class TestKeystone(Conformance):
    cases = [
        Case(
            "OS::Keystone::Domain",
            {},
            {"name": named("a"), "description": "one", "enabled": True},
            update={"name": named("b"), "description": "two", "enabled": False},
            sdk=sdk("domain"),
            beyond_sdk=("tags",),
        ),
        Case(
            "OS::Keystone::Project",
            {},
            {"name": named("a"), "domain": "Default", "description": "one", "enabled": True, "tags": ["a"]},
            update={"name": named("b"), "description": "two", "enabled": False, "tags": ["b", "c"]},
            replace={"parent": ref("project")},
            needs=PROJECT,
            shows={"domain_id": "default", "parent_id": "default", "enabled": True, "is_domain": False},
            sdk=sdk("project"),
        ),
        Case(
            "OS::Keystone::Role",
            {},
            {"name": named("a"), "domain": ref("domain")},
            update={"name": named("b")},
            replace={"domain": None},
            needs=DOMAIN,
            sdk=sdk("role"),
        ),
        Case(
            "OS::Keystone::User",
            {},
            {
                "name": named("a"),
                "domain": "default",
                "description": "one",
                "enabled": True,
                "email": "a@example.org",
                "password": "first-Pa55",
                "default_project": ref("project"),
                "groups": [ref("group")],
                "roles": [MEMBER],
            },
            update={
                "name": named("b"),
                "description": "two",
                "enabled": False,
                "email": "b@example.org",
                "password": "second-Pa55",
                "default_project": None,
                "groups": [],
                "roles": [READER],
            },
            needs=PROJECT | GROUP,
            shows={"domain_id": "default", "enabled": True},
            null=("password_expires_at",),
            unseen=("password",),
            sdk=sdk("user"),
        ),
        Case(
            "OS::Keystone::Group",
            {},
            {"name": named("a"), "domain": "default", "description": "one", "roles": [ON_DOMAIN]},
            update={"name": named("b"), "description": "two", "roles": []},
            needs=DOMAIN,
            sdk=sdk("group"),
            beyond_sdk=("links",),
        ),
        Case(
            "OS::Keystone::UserRoleAssignment",
            {"user": ref("user")},
            {"roles": [MEMBER, READER]},
            update={"roles": [MEMBER, ON_DOMAIN]},
            needs={"user": res("OS::Keystone::User"), **PROJECT, **DOMAIN},
            null=("show",),
            external=False,
        ),
        Case(
            "OS::Keystone::GroupRoleAssignment",
            {"group": ref("group"), "roles": [MEMBER]},
            needs=GROUP | PROJECT,
            null=("show",),
            external=False,
        ),
        Case(
            "OS::Keystone::Region",
            {},
            {"id": named("a b"), "parent_region": ref("region"), "description": "one", "enabled": True},
            update={"parent_region": None, "description": "two", "enabled": False},
            replace={"id": named("c")},
            needs={"region": res("OS::Keystone::Region")},
            sdk=sdk("region"),
            beyond_sdk=("enabled",),
        ),
        Case(
            "OS::Keystone::Service",
            {"type": named("kind")},
            {"name": named("a"), "description": "one", "enabled": True},
            update={"name": named("b"), "type": named("other"), "description": "two", "enabled": False},
            sdk=sdk("service"),
        ),
        Case(
            "OS::Keystone::Endpoint",
            {"service": ref("service"), "interface": "public", "url": "http://127.0.0.1:9/a"},
            {"name": named("a"), "region": "RegionOne", "enabled": True},
            update={
                "name": named("b"),
                "region": None,
                "service": ref("other"),
                "interface": "internal",
                "url": "http://127.0.0.1:9/b",
                "enabled": False,
            },
            needs={**SERVICE, "other": res("OS::Keystone::Service", type=named("other"))},
            sdk=sdk("endpoint"),
            beyond_sdk=("description", "region"),
        ),
    ]
