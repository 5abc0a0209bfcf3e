"""What users and services do to objects between two applies."""

import base64
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import pkcs12

from stoker import OperationFailed
from tests.support import actions, attr, hot, outputs, param, ref, res

pytestmark = pytest.mark.lab


def box(purge):
    return hot({"box": res("OS::Swift::Container", name=param("OS::stack_name"), PurgeOnDelete=purge)})


def put_with_dots(cloud, name):
    """With its slashes quoted, no client on the way shortens the path."""
    for key in (".%2Fa", "b%2F..%2Fc", "plain"):
        assert cloud.request("object-store", "PUT", f"/{name}/{key}", "text")[0] == 201


def leave_versions(cloud, name):
    cloud.request("object-store", "POST", f"/{name}", headers={"X-Versions-Enabled": "true"})
    for method in ("PUT", "PUT", "DELETE"):
        assert cloud.request("object-store", method, f"/{name}/a", "text" if method == "PUT" else None)[0] < 300


@pytest.mark.parametrize("fill", [put_with_dots, leave_versions])
def test_a_container_with_unusual_contents_stays_unless_it_is_purged(stack, cloud, fill):
    stack.apply(box(purge=False))
    fill(cloud, stack.name)
    with pytest.raises(OperationFailed, match="not empty"):
        stack.apply(hot({}))

    stack.apply(box(purge=True))
    stack.destroy()

    assert cloud.request("object-store", "HEAD", f"/{stack.name}")[0] == 404


def test_a_key_whose_order_is_lost_stays_the_stacks_key(stack, cloud):
    order = res("OS::Barbican::Order", type="asymmetric", algorithm="rsa", bit_length=2048)
    stack.apply(hot({"pair": order}, outputs=outputs(key=attr("pair", "public_key"), at=attr("pair", "container_ref"))))
    before = stack.outputs()
    assert cloud.request("key-manager", "DELETE", f"/orders/{stack.ids()['pair'][-36:]}")[0] == 204
    cloud.may_stay |= {"secret", "secret_container"}

    [finding] = stack.stoker.check(stack.name)

    assert before["at"] in finding.detail
    assert (actions(stack.heal()), stack.outputs()) == ({}, before)


def certificate():
    key, name, now = (
        rsa.generate_private_key(65537, 2048),
        x509.Name.from_rfc4514_string("CN=a.test"),
        datetime.now(UTC),
    )
    signed = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(1)).sign(
        key, hashes.SHA256()
    )
    bundle = pkcs12.serialize_key_and_certificates(b"a", key, signed, None, serialization.NoEncryption())
    encoded = {"payload_content_type": "application/octet-stream", "payload_content_encoding": "base64"}
    return res("OS::Barbican::Secret", payload=base64.b64encode(bundle).decode(), **encoded)


def test_a_listener_behind_a_floating_ip_gets_a_new_certificate_in_place(stack):
    def site(secret):
        secure = {"protocol": "TERMINATED_HTTPS", "protocol_port": 443, "default_tls_container_ref": ref("secret")}
        resources = {
            "secret": secret,
            "lb": res("OS::Octavia::LoadBalancer", vip_subnet="private-subnet"),
            "ip": res("OS::Neutron::FloatingIP", floating_network="public", port_id=attr("lb", "vip_port_id")),
            "door": res("OS::Octavia::Listener", loadbalancer=ref("lb"), **secure),
        }
        return hot(resources)

    stack.apply(site(certificate()))

    assert actions(stack.apply(site(certificate()))) == {"secret": "replace", "door": "update"}
    assert stack.check() == {}
