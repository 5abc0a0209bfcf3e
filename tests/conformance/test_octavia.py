from tests.conformance.case import Case, named
from tests.conformance.suite import Conformance
from tests.support import param, ref, res

SDK = "openstack.load_balancer.v2."
BALANCER = {"lb": res("OS::Octavia::LoadBalancer", vip_subnet="private-subnet")}
LISTENER = {**BALANCER, "door": res("OS::Octavia::Listener", loadbalancer=ref("lb"), protocol="HTTP", protocol_port=80)}
POOL = res("OS::Octavia::Pool", loadbalancer=ref("lb"), protocol="HTTP", lb_algorithm="ROUND_ROBIN")
FLAVOR_PROFILE = {"profile": res("OS::Octavia::FlavorProfile", provider_name="amphora", flavor_data="{}")}
ZONE_PROFILE = {
    "place": res("OS::Octavia::AvailabilityZoneProfile", provider_name="amphora", availability_zone_data="{}")
}
FIRST = {"name": named("a"), "description": "a", "admin_state_up": True}
SECOND = {"name": named("b"), "description": "b", "admin_state_up": False}


class TestOctavia(Conformance):
    cases = [
        Case(
            "OS::Octavia::LoadBalancer",
            {"vip_subnet": "private-subnet"},
            {**FIRST, "vip_address": "10.0.1.9", "provider": "amphora", "tenant_id": param("OS::project_id")},
            update=SECOND,
            replace={"flavor": ref("flavor"), "availability_zone": ref("zone")},
            needs={
                **FLAVOR_PROFILE,
                **ZONE_PROFILE,
                "flavor": res("OS::Octavia::Flavor", flavor_profile=ref("profile")),
                "zone": res("OS::Octavia::AvailabilityZone", availability_zone_profile=ref("place")),
            },
            shows={"vip_address": "10.0.1.9", "pools": []},
            null=("flavor_id",),
            admin=True,
            sdk=SDK + "load_balancer:LoadBalancer",
            beyond_sdk=("tenant_id", "vip_vnic_type"),
        ),
        Case(
            "OS::Octavia::Listener",
            {
                "loadbalancer": ref("lb"),
                "protocol": "TERMINATED_HTTPS",
                "protocol_port": 443,
                "default_tls_container_ref": "https://keys.invalid/a",
            },
            {
                **FIRST,
                "default_pool": ref("one"),
                "connection_limit": 10,
                "allowed_cidrs": ["10.1.0.5/16"],
                "sni_container_refs": ["https://keys.invalid/b"],
                "tenant_id": param("OS::project_id"),
            },
            update={
                **SECOND,
                "default_pool": ref("two"),
                "connection_limit": 20,
                "allowed_cidrs": ["10.2.0.0/16"],
                "default_tls_container_ref": "https://keys.invalid/c",
                "sni_container_refs": ["https://keys.invalid/d"],
            },
            replace={"protocol_port": 8443},
            needs={**BALANCER, "one": POOL, "two": POOL},
            sdk=SDK + "listener:Listener",
            beyond_sdk=("tenant_id",),
            lab=False,  # Its certificates are made up. services/test_octavia.py has a real one.
        ),
        Case(
            "OS::Octavia::Listener",
            {"loadbalancer": ref("lb"), "protocol": "HTTP", "protocol_port": 80},
            {**FIRST, "default_pool": ref("one"), "connection_limit": 10, "allowed_cidrs": ["10.1.0.5/16"]},
            update={**SECOND, "default_pool": ref("two"), "connection_limit": 20, "allowed_cidrs": ["10.2.0.0/16"]},
            replace={"protocol": "TCP"},
            needs={**BALANCER, "one": POOL, "two": POOL},
            label="plain",
        ),
        Case(
            "OS::Octavia::Pool",
            {"listener": ref("door"), "protocol": "HTTP", "lb_algorithm": "ROUND_ROBIN"},
            {**FIRST, "session_persistence": {"type": "APP_COOKIE", "cookie_name": "who"}, "tls_enabled": False},
            update={
                **SECOND,
                "lb_algorithm": "SOURCE_IP",
                "session_persistence": {"type": "SOURCE_IP"},
                "tls_enabled": True,
            },
            replace={"protocol": "PROXY", "loadbalancer": ref("lb")},
            needs=LISTENER,
            shows={"members": []},
            null=("healthmonitor_id",),
            sdk=SDK + "pool:Pool",
            beyond_sdk=("tenant_id",),
        ),
        Case(
            "OS::Octavia::PoolMember",
            {"pool": ref("pool"), "address": "10.0.0.9", "protocol_port": 80},
            {"weight": 2, "admin_state_up": True, "tags": ["a"], "subnet": "private-subnet"},
            update={"weight": 0, "admin_state_up": False, "tags": ["b"]},
            replace={"monitor_address": "10.0.0.10", "monitor_port": 81},
            needs={**BALANCER, "pool": POOL},
            external=False,
            sdk=SDK + "member:Member",
            beyond_sdk=("tenant_id",),
        ),
        Case(
            "OS::Octavia::HealthMonitor",
            {"pool": ref("pool"), "type": "HTTP", "delay": 5, "timeout": 4, "max_retries": 3},
            {"http_method": "HEAD", "url_path": "/a", "expected_codes": "200-204", "admin_state_up": True}
            | {"max_retries_down": 4},
            update={"delay": 6, "timeout": 5, "max_retries": 4, "url_path": "/b"}
            | {"http_method": "POST", "expected_codes": "201", "admin_state_up": False, "max_retries_down": 5},
            replace={"type": "HTTPS", "tenant_id": param("OS::project_id")},
            needs={**BALANCER, "pool": POOL},
            sdk=SDK + "health_monitor:HealthMonitor",
            beyond_sdk=("tenant_id",),
        ),
        Case(
            "OS::Octavia::L7Policy",
            {"listener": ref("door"), "action": "REDIRECT_TO_POOL", "redirect_pool": ref("one")},
            {**FIRST, "position": 5},
            update={**SECOND, "redirect_pool": ref("two"), "position": 1},
            replace={"listener": ref("other"), "action": "REDIRECT_TO_URL", "redirect_pool": None}
            | {"redirect_url": "https://example.invalid/"},
            needs={
                **LISTENER,
                "other": res("OS::Octavia::Listener", loadbalancer=ref("lb"), protocol="HTTP", protocol_port=81),
                "one": POOL,
                "two": POOL,
            },
            shows={"rules": []},
            unseen=("position",),
            sdk=SDK + "l7_policy:L7Policy",
            beyond_sdk=("tenant_id", "redirect_http_code"),
        ),
        Case(
            "OS::Octavia::L7Rule",
            {"l7policy": ref("policy"), "type": "PATH", "compare_type": "REGEX", "value": "/a"},
            {"type": "HEADER", "key": "X-A", "invert": False, "admin_state_up": True},
            update={"type": "COOKIE", "key": "b", "compare_type": "CONTAINS", "value": "b", "invert": True},
            needs={**LISTENER, "policy": res("OS::Octavia::L7Policy", listener=ref("door"), action="REJECT")},
            external=False,
            sdk=SDK + "l7_rule:L7Rule",
            beyond_sdk=("tenant_id",),
        ),
        Case(
            "OS::Octavia::Flavor",
            {"flavor_profile": ref("profile")},
            {"name": named("a"), "description": "a", "enabled": True},
            update={"name": named("b"), "description": "b", "enabled": False},
            needs=FLAVOR_PROFILE,
            sdk=SDK + "flavor:Flavor",
        ),
        Case(
            "OS::Octavia::FlavorProfile",
            {"provider_name": "amphora", "flavor_data": "{}"},
            {"name": named("a")},
            update={"name": named("b"), "provider_name": "octavia", "flavor_data": '{"compute_flavor": "1"}'},
            sdk=SDK + "flavor_profile:FlavorProfile",
        ),
        Case(
            "OS::Octavia::AvailabilityZone",
            {"availability_zone_profile": ref("place")},
            {"name": named("a"), "description": "a", "enabled": True},
            update={"description": "b", "enabled": False},
            replace={"name": named("b")},
            needs=ZONE_PROFILE,
            sdk=SDK + "availability_zone:AvailabilityZone",
        ),
        Case(
            "OS::Octavia::AvailabilityZoneProfile",
            {"provider_name": "amphora", "availability_zone_data": "{}"},
            {"name": named("a")},
            update={"name": named("b"), "availability_zone_data": '{"compute_zone": "nova"}'},
            sdk=SDK + "availability_zone_profile:AvailabilityZoneProfile",
        ),
        Case(
            "OS::Octavia::Quota",
            {"project": ref("one"), "loadbalancer": 1},
            {"listener": 2, "pool": 3, "member": 4, "healthmonitor": 5},
            update={"loadbalancer": 2, "healthmonitor": -1},
            replace={"project": ref("two")},
            needs={name: res("OS::Keystone::Project") for name in ("one", "two")},
            permanent=True,
            external=False,
            sdk=SDK + "quota:Quota",
            beyond_sdk=("loadbalancer", "healthmonitor", "l7policy", "l7rule"),
        ),
    ]
