from tests.conformance.case import Case, named
from tests.conformance.suite import Conformance
from tests.support import ref, res

LATER = "2999-01-01T00:00:00+01:00"


def secrets(*names):
    return {name: res("OS::Barbican::Secret", payload=f"the {name}") for name in names}


class TestBarbican(Conformance):
    elsewhere = {
        "OS::Barbican::Order": (
            ("request_type", "subject_dn", "source_container_ref", "ca_id", "profile", "request_data"),
            "resources/test_barbican.py",
        )
    }
    cases = [
        Case(
            "OS::Barbican::Secret",
            {},
            {
                "name": named("a+b c"),
                "payload": "c2VzYW1l",
                "payload_content_type": "application/octet-stream",
                "payload_content_encoding": "base64",
                "secret_type": "symmetric",
                "algorithm": "aes",
                "bit_length": 48,
                "mode": "cbc",
                "expiration": LATER,
            },
            replace={"payload": "b3RoZXIh"},
            shows={"status": "ACTIVE", "decrypted_payload": "sesame"},
            sdk="openstack.key_manager.v1.secret:Secret",
            beyond_sdk=("creator_id",),
        ),
        Case(
            "OS::Barbican::GenericContainer",
            {},
            {"name": named("a"), "secrets": [{"name": "first", "ref": ref("one")}]},
            replace={"secrets": [{"name": "other", "ref": ref("one")}]},
            needs=secrets("one"),
            shows={"status": "ACTIVE", "consumers": []},
            sdk="openstack.key_manager.v1.container:Container",
            beyond_sdk=("creator_id",),
        ),
        Case(
            "OS::Barbican::CertificateContainer",
            {
                "name": named("a"),
                "certificate_ref": ref("certificate"),
                "intermediates_ref": ref("chain"),
                "private_key_ref": ref("key"),
                "private_key_passphrase_ref": ref("phrase"),
            },
            needs=secrets("certificate", "chain", "key", "phrase"),
        ),
        Case(
            "OS::Barbican::RSAContainer",
            {
                "name": named("a"),
                "public_key_ref": ref("public"),
                "private_key_ref": ref("key"),
                "private_key_passphrase_ref": ref("phrase"),
            },
            needs=secrets("public", "key", "phrase"),
        ),
        Case(
            "OS::Barbican::Order",
            {"type": "key", "algorithm": "aes", "bit_length": 256},
            {
                "name": named("a"),
                "mode": "cbc",
                "payload_content_type": "application/octet-stream",
                "expiration": LATER,
            },
            replace={"bit_length": 128},
            shows={"status": "ACTIVE"},
            null=("container_ref", "public_key", "private_key", "certificate", "intermediates"),
            sdk="openstack.key_manager.v1.order:Order",
            leaves=("secret",),
            permanent=True,  # Its key outlasts it: see services/test_leftovers.py.
        ),
        Case(
            "OS::Barbican::Order",
            {"type": "asymmetric", "algorithm": "rsa", "bit_length": 1024, "pass_phrase": "sesame"},
            null=("secret_ref", "certificate", "intermediates"),
            leaves=("secret", "secret_container"),
            permanent=True,
            label="pair",
        ),
    ]
