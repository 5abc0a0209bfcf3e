"""What Barbican's types do beyond the conformance suite."""

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_private_key, load_pem_public_key

from stoker import InputError, OperationFailed
from stoker.sandbox import Fault
from tests.support import Stack, actions, attr, hot, outputs, ref, res

OCTETS = "application/octet-stream"
BINARY = {"payload_content_type": OCTETS, "payload_content_encoding": "base64"}
AES = {"type": "key", "algorithm": "aes", "bit_length": 256}


def barbican(type_, **properties):
    return res(f"OS::Barbican::{type_}", **properties)


def test_payloads_and_keys_show_only_in_outputs(stack, stoker, cloud):
    cloud.may_stay |= {"secret", "secret_container"}
    resources = {
        "secret": barbican("Secret", payload="sésame"),
        "noise": barbican("Secret", payload="//79", **BINARY),
        "pair": barbican("Order", type="asymmetric", algorithm="rsa", bit_length=1024, pass_phrase="sesame"),
    }
    read = {"text": attr("secret", "decrypted_payload"), "noise": attr("noise", "decrypted_payload")}
    read |= {name: attr("pair", name) for name in ("private_key", "public_key", "show")}
    plans = [stack.apply(hot(resources, outputs=outputs(**read)))]
    values, errors = stack.outputs(), stack.show().output_errors

    reader = res("OS::Heat::Value", value=[read["text"], read["private_key"]])
    plans.append(stack.apply(hot({**resources, "reader": reader})))

    with pytest.raises(OperationFailed, match="is not text"):
        stack.apply(hot({**resources, "reader": res("OS::Heat::Value", value=read["noise"])}))

    private = load_pem_private_key(values["private_key"].encode(), b"sesame")
    assert private.public_key() == load_pem_public_key(values["public_key"].encode())
    assert values["text"] == "sésame"
    assert "is not text" in errors["noise"]
    told = repr([[plan.changes for plan in plans], list(stoker.events(stack.name)), values["show"]])
    assert [word for word in ("sésame", "sesame", "PRIVATE KEY") if word in told] == []


def test_namesakes_keep_their_own_payloads_when_a_reply_is_lost(stack, sandbox):
    names = ["a", "b", "c"]
    resources = {name: barbican("Secret", name="one+name", payload=name) for name in names}
    sandbox.inject(Fault(method="POST", path="/secrets", lose_reply=True))
    sandbox.latency = 0.001

    stack.apply(hot(resources, outputs=outputs(all=[attr(name, "decrypted_payload") for name in names])))

    assert stack.outputs() == {"all": names}
    assert len(sandbox.objects("secret")) == 3


def test_an_order_whose_key_is_gone_is_replaced_and_its_container_follows(stack, sandbox, cloud):
    cloud.may_stay |= {"secret"}
    box = barbican("GenericContainer", secrets=[{"name": "key", "ref": attr("order", "secret_ref")}])
    shown = outputs(key=attr("order", "secret_ref"), inside=attr("box", "secret_refs"), box=ref("box"))
    stack.apply(hot({"order": barbican("Order", **AES), "box": box}, outputs=shown))
    sandbox.delete(sandbox.objects("secret")[0].id)

    assert stack.check() == {"order": "broken", "box": "drifted"}
    assert actions(stack.heal()) == {"order": "replace", "box": "replace"}

    values = stack.outputs()
    assert values["inside"] == {"key": values["key"]}
    assert values["box"].startswith(f"{sandbox.endpoint('key-manager')}/containers/")


def test_the_constraints_take_the_url_of_their_own_kind(stack, stoker, tmp_path):
    stack.apply(hot({"secret": barbican("Secret"), "container": barbican("GenericContainer")}))
    other, ids = Stack(stoker, tmp_path / "other"), stack.ids()
    checked = {kind: {"type": "string", "constraints": [{"custom_constraint": f"barbican.{kind}"}]} for kind in ids}
    template = hot({}, parameters=checked)

    assert actions(other.plan(template, parameters=ids)) == {}
    with pytest.raises(InputError, match=r"(?s)(?=.*no secret has)(?=.*no container has)"):
        other.plan(template, parameters={"secret": ids["container"], "container": ids["secret"]})


def test_properties_that_do_not_go_together_are_refused(stack):
    wrong = {
        "needs a 'payload'": barbican("Secret", payload_content_type="text/plain"),
        "needs a 'payload_content_encoding'": barbican("Secret", payload="x", payload_content_type=OCTETS),
        "is not base64": barbican("Secret", payload="abcde", **BINARY),
        "has an encoding": barbican("Secret", payload="x", payload_content_encoding="base64"),
        "each secret only once": barbican("RSAContainer", public_key_ref="x", private_key_ref="x"),
        "takes no 'pass_phrase'": barbican("Order", **AES, pass_phrase="x"),
        "needs 'algorithm' and 'bit_length'": barbican("Order", type="key"),
        "needs a 'ca_id'": barbican("Order", type="certificate", profile="x"),
    }

    with pytest.raises(InputError) as refused:
        stack.plan(hot({f"r{number}": it for number, it in enumerate(wrong.values())}))

    assert [complaint for complaint in wrong if complaint not in str(refused.value)] == []


def test_an_order_that_cannot_be_filled_says_why(stack):
    asked = {"request_type": "stored-key", "subject_dn": "cn=a", "ca_id": "a", "profile": "b", "request_data": "c"}
    order = barbican("Order", type="certificate", source_container_ref=ref("box"), **asked)

    with pytest.raises(InputError, match="certificate is not supported"):
        stack.plan(hot({"box": barbican("GenericContainer"), "order": order}))
    with pytest.raises(OperationFailed, match="status ERROR: No plugin generates"):
        stack.apply(hot({"order": barbican("Order", **AES | {"algorithm": "rot13"})}))
