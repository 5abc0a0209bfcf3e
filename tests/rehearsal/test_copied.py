"""What a rehearsal copies of a real cloud, beyond its servers, networks and volumes."""

from dataclasses import replace

import pytest

from stoker import InputError, OperationFailed
from tests.conformance.test_coverage import CASES
from tests.rehearsal.test_rehearse import rehearse
from tests.support import attr, hot, port, ref, res, server, volume

COPIED = ("OS::Octavia::", "OS::Designate::", "OS::Aodh::", "OS::Barbican::", "OS::Swift::", "OS::Neutron::QoS")
COPIED += ("OS::Neutron::RBACPolicy", "OS::Neutron::Segment", "AWS::S3::", "OS::Glance::")
BALANCER = {"lb": res("OS::Octavia::LoadBalancer", vip_subnet="private-subnet")}


def copied_cases():
    for name, cases in CASES.items():
        for case in cases if name.startswith(COPIED) else ():
            # The tests' Keystone has no projects.
            if not any(it["type"].startswith("OS::Keystone::") for it in case.resources()):
                unowned = replace(case, more={key: it for key, it in case.more.items() if key != "tenant_id"})
                yield pytest.param(unowned, id=name, marks=[pytest.mark.admin] * (case.admin or case.kind.admin))


def listener(number):
    return res("OS::Octavia::Listener", loadbalancer=ref("lb"), protocol="HTTP", protocol_port=number)


def assert_foretold_to_fail(remote, template, path):
    found = rehearse(remote, template)

    assert [it.path for it in found.failures] == [path]
    with pytest.raises((InputError, OperationFailed)) as error:
        remote.apply(template)
    assert found.failures[0].message in str(error.value)


@pytest.mark.parametrize("case", list(copied_cases()))
def test_an_update_a_replacement_and_a_removal_are_rehearsed_by_reading_alone(remote, keystone, case):
    remote.apply(case.template())
    keystone.service_calls.clear()

    templates = [*(case.template(it) for it in (case.update, case.replace) if it), hot({})]

    assert [rehearse(remote, it, check=True).failures for it in templates] == [()] * len(templates)
    assert {call.split()[0] for _, call in keystone.service_calls} <= {"GET", "HEAD"}
    assert [call for _, call in keystone.service_calls if "/payload" in call] == []


def test_a_port_that_a_strangers_listener_has_is_foretold(remote, keystone):
    remote.apply(hot(BALANCER))
    theirs = {"loadbalancer_id": remote.ids()["lb"], "protocol": "TCP", "protocol_port": 80}
    keystone.sandbox.request("load-balancer", "POST", "/lbaas/listeners", body={"listener": theirs})

    assert_foretold_to_fail(remote, hot({**BALANCER, "door": listener(80)}), "door")


@pytest.mark.admin
def test_octavias_quota_is_foretold(remote, keystone):
    remote.apply(hot({**BALANCER, "a": listener(80)}))
    project = keystone.users["member"].project
    keystone.sandbox.request("load-balancer", "PUT", f"/lbaas/quotas/{project}", body={"quota": {"listener": 1}})

    assert_foretold_to_fail(remote, hot({**BALANCER, "a": listener(80), "b": listener(81)}), "b")


def test_a_record_in_a_zone_that_is_not_the_stacks_is_rehearsed(remote, keystone):
    zone = keystone.sandbox.request("dns", "POST", "/zones", body={"name": "a.example.", "email": "a@example.org"}).body
    theirs = {"name": "www.a.example.", "type": "CNAME", "records": ["b.example."]}
    keystone.sandbox.request("dns", "POST", f"/zones/{zone['id']}/recordsets", body=theirs)

    def template(name):
        record = res("OS::Designate::RecordSet", zone="a.example.", name=name, type="A", records=["192.0.2.1"])
        return hot({"record": record})

    assert rehearse(remote, template("mail.a.example.")).completes
    assert_foretold_to_fail(remote, template("www.a.example."), "record")


def test_a_container_that_is_not_empty_is_foretold(remote, keystone):
    remote.apply(hot({"files": res("OS::Swift::Container", name="files")}))
    keystone.sandbox.request("object-store", "PUT", "/files/a", body="text")

    assert_foretold_to_fail(remote, hot({}), "files")


def test_a_volume_from_the_backup_of_a_deleted_one_is_rehearsed(remote, keystone):
    remote.apply(hot({"old": volume() | {"deletion_policy": "Snapshot"}}))
    remote.apply(hot({}))
    [backup] = keystone.sandbox.objects("backup")

    assert rehearse(remote, hot({"new": res("OS::Cinder::Volume", backup_id=backup.id)})).completes


@pytest.mark.admin
def test_a_server_is_replaced_from_an_image_that_has_been_hidden_since(remote, keystone):
    image = keystone.sandbox.objects("image")[0].id
    remote.apply(hot({"host": server(image=image, user_data="a")}))
    hide = [{"op": "replace", "path": "/os_hidden", "value": True}]
    headers = {"Content-Type": "application/openstack-images-v2.1-json-patch"}
    assert keystone.sandbox.request("image", "PATCH", f"/images/{image}", body=hide, headers=headers).status == 200

    assert rehearse(remote, hot({"host": server(image=image, user_data="b")})).failures == ()


def test_a_signal_through_swift_is_played(remote):
    handle, wait = res("OS::Heat::SwiftSignalHandle"), res("OS::Heat::SwiftSignal", handle=ref("handle"), timeout=600)
    assert rehearse(remote, hot({"handle": handle, "wait": wait})).completes

    remote.apply(hot({"handle": handle}))

    assert rehearse(remote, hot({"handle": handle, "wait": wait})).completes
    assert rehearse(remote, hot({})).completes


def test_a_change_that_needs_a_payload_is_refused_by_name(remote):
    secret = {"secret": res("OS::Barbican::Secret", payload="hush")}
    remote.apply(hot(secret))

    with pytest.raises(InputError, match=r"cannot be rehearsed.*reader.*payload"):
        rehearse(remote, hot({**secret, "reader": res("OS::Heat::Value", value=attr("secret", "decrypted_payload"))}))


def test_a_change_to_a_service_that_is_not_copied_is_refused_by_name(remote):
    case = CASES["OS::Mistral::Workflow"][0]
    assert rehearse(remote, case.template()).completes
    remote.apply(case.template())

    with pytest.raises(InputError, match=r"cannot be rehearsed.* it would need"):
        rehearse(remote, case.template(case.update))
    assert rehearse(remote, hot({**case.template()["resources"], "nic": port()})).completes


def test_a_service_that_the_stack_does_not_use_is_not_read(remote, keystone):
    assert rehearse(remote, hot({"nic": port()})).completes

    called = {call.split("/")[1] for _, call in keystone.service_calls}
    assert called == {"compute", "network", "block-storage", "image"}
