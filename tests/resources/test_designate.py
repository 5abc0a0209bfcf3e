"""What Designate's types do beyond the conformance suite."""

from contextlib import closing

import pytest

from stoker import InputError, OperationFailed
from stoker.sandbox import Sandbox
from tests.support import Stack, actions, attr, change, hot, outputs, ref, res


@pytest.fixture
def sandbox(clock):
    with closing(Sandbox(now=clock.now, durations={"PENDING": 30})) as cloud:
        yield cloud


def zone(name="example.org.", **properties):
    return res("OS::Designate::Zone", **{"name": name, "email": "a@example.org", **properties})


def record(**properties):
    given = {"zone": "example.org.", "name": "www", "type": "A", "records": ["192.0.2.1", "192.0.2.2"]}
    return res("OS::Designate::RecordSet", **given | properties)


def test_a_name_lies_in_its_zone_and_another_spelling_is_no_change(stack):
    shown = outputs(name=attr("www", "show", "name"))
    stack.apply(
        hot({"www": record(), "zone": zone(), "any": record(name="*"), "l" * 70: record(name="")}, outputs=shown)
    )
    respelt = record(zone=ref("zone"), name="www.example.org.", records=["192.0.2.2", "192.0.2.1"])

    plan = stack.plan(hot({"www": respelt, "zone": zone(), "any": record(name="*"), "l" * 70: record(name="")}))

    assert stack.outputs() == {"name": "www.example.org."}
    assert actions(plan) == {}


def test_a_zone_in_error_is_replaced_with_its_records_only_by_a_mark(stack, sandbox):
    stack.apply(hot({"zone": zone(), "www": record(zone=ref("zone"))}))
    sandbox.fail(stack.ids()["zone"])

    assert stack.check() == {"zone": "broken"}
    assert actions(stack.heal()) == {}
    plan = stack.heal("zone")

    assert actions(plan) == {"zone": "replace", "www": "replace"}
    assert change(plan, "zone").disruption == "data-loss"
    assert stack.check() == {}


def test_a_subzone_comes_after_its_parent_and_goes_before_it(stack):
    stack.apply(hot({"low": zone("a.b.example.org."), "top": zone()}))

    with pytest.raises(InputError, match=r"has the subzone a\.b\.example\.org"):
        stack.heal("top")
    stack.mark("top", clear=True)
    stack.destroy()


def test_the_constraint_takes_a_zones_name_or_id(stack, stoker, tmp_path):
    stack.apply(hot({"zone": zone()}))
    other = Stack(stoker, tmp_path / "other")
    template = hot({}, parameters={"z": {"type": "string", "constraints": [{"custom_constraint": "designate.zone"}]}})

    for good in ("example.org.", stack.ids()["zone"]):
        assert actions(other.plan(template, parameters={"z": good})) == {}
    with pytest.raises(InputError, match=r"no zone has the name or id 'example\.net\.'"):
        other.plan(template, parameters={"z": "example.net."})


def test_what_is_wrong_with_a_zone_or_a_record_is_said(stack):
    with pytest.raises(InputError, match=r"(?s)PRIMARY zone needs 'email'.*SECONDARY zone needs 'primaries'"):
        stack.plan(hot({"a": zone(email=""), "b": zone(type="SECONDARY", masters=[])}))
    with pytest.raises(OperationFailed, match="'nowhere' is not a valid A record"):
        stack.apply(hot({"zone": zone(), "www": record(records=["nowhere"])}))


def test_a_zone_that_is_being_deleted_is_not_healthy(stack, cloud, sandbox, clock):
    stack.apply(hot({"zone": zone()}))
    cloud.request("dns", "DELETE", f"/zones/{stack.ids()['zone']}")

    [finding] = stack.stoker.check(stack.name)

    assert (str(finding.finding), finding.detail) == ("broken", "the zone is being deleted")
