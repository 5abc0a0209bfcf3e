"""Octavia, Designate, Aodh, Barbican, Mistral, Swift and Zaqar. On the lab these need `lab up extra`."""

import json
import uuid

import pytest

from tests.contract.conftest import unwrap

pytestmark = pytest.mark.lab

TEXT = {"Content-Type": "text/plain"}


def when_active(octavia, balancer):
    octavia.until(lambda: octavia.show(f"/lbaas/loadbalancers/{balancer['id']}")["provisioning_status"] == "ACTIVE")


@pytest.fixture(scope="module")
def balancer(shared_cloud):
    octavia, subnet = shared_cloud.service("load-balancer"), shared_cloud.subnet()
    made = unwrap(octavia.post("/lbaas/loadbalancers", {"loadbalancer": {"vip_subnet_id": subnet["id"]}}, expect=201))
    shared_cloud.undo.callback(octavia.remove, f"/lbaas/loadbalancers/{made['id']}", cascade="true")
    when_active(octavia, made)
    return made


@pytest.fixture(scope="module")
def pool(shared_cloud, balancer):
    octavia = shared_cloud.service("load-balancer")
    asked = {"loadbalancer_id": balancer["id"], "protocol": "HTTP", "lb_algorithm": "ROUND_ROBIN"}
    made = unwrap(octavia.post("/lbaas/pools", {"pool": asked}, expect=201))
    when_active(octavia, balancer)
    return made


def test_a_balancer_has_a_port_and_is_not_deleted_before_its_parts(cloud, balancer, pool):
    port = cloud.neutron.show(f"/ports/{balancer['vip_port_id']}")

    assert (port["device_owner"], port["device_id"]) == ("Octavia", f"lb-{balancer['id']}")
    cloud.service("load-balancer").delete(f"/lbaas/loadbalancers/{balancer['id']}", expect=400)


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"lb_algorithm": "SOURCE_IP_PORT"}, 501),
        ({"protocol": "TERMINATED_HTTPS"}, 400),
        ({"session_persistence": {"type": "HTTP_COOKIE", "cookie_name": "a"}}, 400),
        ({"protocol": "UDP", "session_persistence": {"type": "HTTP_COOKIE"}}, 400),
    ],
)
def test_octavia_refuses_a_pool(cloud, balancer, fields, status):
    asked = {"loadbalancer_id": balancer["id"], "protocol": "HTTP", "lb_algorithm": "ROUND_ROBIN", **fields}
    assert cloud.service("load-balancer").post("/lbaas/pools", {"pool": asked}, expect=status)["faultstring"]


@pytest.mark.parametrize(
    "fields",
    [{"type": "TCP", "url_path": "/"}, {"type": "UDP-CONNECT"}, {"url_path": "a b"}, {"expected_codes": "2xx"}],
)
def test_octavia_refuses_a_monitor(cloud, pool, fields):
    asked = {"pool_id": pool["id"], "type": "HTTP", "delay": 5, "timeout": 4, "max_retries": 3, **fields}
    cloud.service("load-balancer").post("/lbaas/healthmonitors", {"healthmonitor": asked}, expect=400)


def test_octavia_refuses_a_listener_that_its_pool_cannot_serve(cloud, balancer, pool):
    asked = {
        "loadbalancer_id": balancer["id"],
        "protocol": "HTTPS",
        "protocol_port": 443,
        "default_pool_id": pool["id"],
    }
    cloud.service("load-balancer").post("/lbaas/listeners", {"listener": asked}, expect=400)


def test_designate_nests_the_faults_of_a_record_and_shows_a_delete_as_an_action(cloud):
    dns, name = cloud.service("dns"), f"{cloud.name()}.example.org."
    zone = f"/zones/{dns.post('/zones', {'name': name, 'email': 'a@example.org'}, expect=202)['id']}"
    cloud.undo.callback(dns.until, lambda: dns.send("GET", zone, None, {}, None)[0] == 404)

    said = dns.post(f"{zone}/recordsets", {"name": f"t.{name}", "type": "TXT", "records": ["a b"]}, expect=400)
    going = dns.delete(zone, expect=202)

    assert (said["type"], "message" in said, len(said["errors"]["errors"])) == ("invalid_object", False, 1)
    assert (going["status"], going["action"]) == ("PENDING", "DELETE")


def test_aodh_keeps_the_log_for_administrators(cloud):
    alarm = {"name": cloud.name(), "type": "event", "event_rule": {}, "alarm_actions": ["log://"]}
    assert "log:" in cloud.service("alarming").post("/alarms", alarm, expect=401)["error_message"]["faultstring"]


def test_barbican_keeps_a_key_whose_order_is_deleted(cloud):
    barbican, meta = cloud.service("key-manager"), {"algorithm": "aes", "bit_length": 256}
    order = "/orders/" + barbican.post("/orders", {"type": "key", "meta": meta}, expect=202)["order_ref"][-36:]
    barbican.until(lambda: barbican.get(order)["status"] == "ACTIVE")
    secret = "/secrets/" + barbican.get(order)["secret_ref"][-36:]

    barbican.delete(order, expect=204)

    barbican.delete(secret, expect=204)


def test_mistral_answers_a_definition_only_in_plain_text(cloud):
    mistral, name = cloud.service("workflowv2"), cloud.name()
    text = json.dumps({"version": "2.0", name: {"tasks": {"only": {"action": "std.noop"}}}})

    mistral.post("/workflows", text, headers=TEXT, expect=406)
    made = json.loads(mistral.post("/workflows", text, headers=TEXT | {"Accept": "text/plain"}, expect=201))

    mistral.delete(f"/workflows/{made['workflows'][0]['id']}", expect=204)


def test_swift_keeps_a_container_until_its_versions_are_deleted(cloud):
    swift, box = cloud.service("object-store"), f"/{cloud.name()}"
    swift.put(box, headers={"X-Versions-Enabled": "true"}, expect=201)
    for text in ("one", "two"):
        swift.put(f"{box}/a", text, expect=201)
    swift.delete(f"{box}/a", expect=204)

    assert swift.get(box, format="json") == []
    swift.delete(box, expect=409)
    for row in (versions := swift.get(box, format="json", versions="")):
        swift.delete(f"{box}/a", expect=204, **{"version-id": row["version_id"]})
    assert len(versions) == 3
    swift.delete(box, expect=204)


def test_zaqar_needs_a_client_id_and_takes_a_queue_twice(cloud):
    zaqar, queue = cloud.service("messaging"), f"/queues/{cloud.name()}"
    client = {"Client-ID": str(uuid.uuid4())}

    zaqar.put(queue, {}, expect=400)
    zaqar.put(queue, {}, headers=client, expect=201)
    zaqar.put(queue, {}, headers=client, expect=204)

    zaqar.delete(queue, headers=client, expect=204)
