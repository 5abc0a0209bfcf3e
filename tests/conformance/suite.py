"""What every resource type must do. A class that inherits this gives its `cases`."""

import json
import re
from collections import Counter
from itertools import count
from pkgutil import resolve_name

import pytest
import yaml

from stoker import OperationFailed
from stoker.resources.registry import find_type
from tests.conformance.case import SUBJECT
from tests.support import Stack, actions, attr, change, hot, outputs, param


def when(applies, *, lab=True, always=False):
    def mark(test):
        test.applies, test.lab, test.always = applies, lab, always
        return test

    return mark


def in_cloud(case):
    return case.kind.service is not None


def assert_at_rest(stack, cloud):
    """Nothing is found, and the same input again writes nothing."""
    writes = cloud.writes()
    assert stack.check() == {}
    assert actions(stack.apply()) == {}
    assert cloud.writes() == writes


def census(sandbox, case):
    return Counter(it.kind for it in sandbox.objects() if it.kind not in case.leaves)


def applies_despite_silence(stack, sandbox, template, writes):
    """Whether the apply ended before the cloud fell silent, which it does after carrying out so many writes."""
    plan = stack.plan(template)
    sandbox.writes_left = writes
    try:
        stack.stoker.apply(plan)
    except OperationFailed:
        assert sandbox.writes_left == 0
    untouched, sandbox.writes_left = sandbox.writes_left > 0, None
    return untouched


def generated_anew(stack, folder):
    """Forgets the stack, and makes it again of the template that is generated from its objects."""
    ids = [f"{it.type}={it.id}" for it in stack.show().resources if it.type != "OS::Neutron::SecurityGroupRule"]
    stack.stoker.forget(stack.name)
    return stack.stoker.generate(folder, ids, adopt_as=stack.name).template.read_text()


def can_be_generated(case):
    """Another user's key pair is not found by its name."""
    return all(find_type(it["type"]).generated for it in case.resources()) and "user" not in case.least | case.more


class Conformance:
    cases = ()
    sampled = True
    """If not, only `--every-case` runs the tests that take a sample of the cases."""

    @when(can_be_generated, always=True)
    def test_its_generated_template_adopts_it_and_makes_its_like(self, case, stack, neighbour, cloud, tmp_path):
        stack.apply(case.template())

        first = generated_anew(stack, tmp_path / "first")

        assert_at_rest(stack, cloud)
        stack.destroy()
        stack.apply(first)
        second = generated_anew(stack, tmp_path / "second")
        assert [*yaml.safe_load(second)["resources"].values()] == [*yaml.safe_load(first)["resources"].values()]

    @when(lambda case: True, always=True)
    def test_it_is_made_and_has_its_attributes(self, case, stack, cloud):
        read = {name: attr(SUBJECT, name) for name in case.kind.attributes}

        stack.apply(case.template(outputs=outputs(**read)))

        values = stack.outputs()
        assert stack.show().output_errors == {}
        assert {name: values[name] for name in case.shows} == case.shows
        assert {name for name, value in values.items() if value is None} == set(case.null)
        assert not re.search(r"\[stoker:|stoker-[a-z2-7]{24}|stoker_token", str(values))
        assert_at_rest(stack, cloud)

    @when(lambda case: case.more)
    def test_its_optional_properties_can_be_added_and_removed(self, case, stack, cloud):
        fixed = {name for name in case.more if case.kind.properties[name].update == "refuse"}
        kept = {name: case.more[name] for name in fixed}
        least = case.template(least=True)
        least["resources"][SUBJECT]["properties"] |= kept

        for template in (least, case.template(), least):
            stack.apply(template)
            assert_at_rest(stack, cloud)

    @when(lambda case: case.update, always=True)
    def test_an_update_keeps_its_id(self, case, stack, cloud):
        stack.apply(case.template())
        before = stack.ids()

        plan = stack.apply(case.template(case.update))

        assert actions(plan) == {SUBJECT: "update"}
        assert {it.property for it in change(plan, SUBJECT).diff} == case.update.keys()
        assert stack.ids() == before
        assert_at_rest(stack, cloud)

    @when(lambda case: case.replace)
    def test_a_replacement_leaves_one_object(self, case, stack, cloud):
        stack.apply(case.template())

        assert actions(stack.apply(case.template(case.replace))) == {SUBJECT: "replace"}
        assert_at_rest(stack, cloud)

    @when(in_cloud)
    def test_a_mark_replaces_it_alone(self, case, stack, cloud):
        stack.apply(case.template())

        assert actions(stack.heal(SUBJECT)) == {SUBJECT: "replace"}
        assert_at_rest(stack, cloud)

    @when(lambda case: in_cloud(case) and not case.permanent)
    def test_it_is_made_again_if_it_goes_missing(self, case, stack, cloud, meddler):
        stack.apply(case.template())
        meddler().apply(case.bare())

        assert stack.check() == {SUBJECT: "missing"}
        assert actions(stack.heal()) == {SUBJECT: "create"}
        assert_at_rest(stack, cloud)

    @when(lambda case: in_cloud(case) and (case.update.keys() & {*case.least, *case.more}) - set(case.unseen))
    def test_drift_is_found_and_mended_in_place(self, case, stack, cloud, meddler):
        mendable = {*case.least, *case.more}.difference(case.one_way)
        changes = {name: value for name, value in case.update.items() if name in mendable}
        stack.apply(case.template())
        meddler().apply(case.template(changes))

        assert stack.check() == {SUBJECT: "drifted"}
        plan = stack.heal()

        assert actions(plan) == {SUBJECT: "update"}
        assert {it.property for it in change(plan, SUBJECT).diff} == changes.keys() - set(case.unseen)
        assert_at_rest(stack, cloud)

    @when(lambda case: in_cloud(case) and case.external)
    def test_another_stack_can_read_it_by_its_id(self, case, stack, stoker, cloud, tmp_path):
        stack.apply(case.template())
        reader, writes = Stack(stoker, tmp_path / "reader"), cloud.writes()

        reader.apply(hot({SUBJECT: {"type": case.type, "external_id": stack.ids()[SUBJECT]}}))
        assert reader.check() == {}
        reader.destroy()

        assert cloud.writes() == writes

    @when(in_cloud, lab=False)
    def test_silence_after_any_write_costs_only_time(self, case, stack, sandbox, cloud):
        stack.apply(case.bare())
        without = census(sandbox, case)
        stack.apply(case.template())
        made = census(sandbox, case)
        steps = [(case.bare(), without), (case.template(), made), (case.template(case.update), None)]

        for writes in count(1):
            done = True
            for template, expected in steps:
                done &= applies_despite_silence(stack, sandbox, template, writes)
                stack.apply(template)
                assert stack.check() == {}
                assert expected in (None, census(sandbox, case))
            if done:
                return

    @when(in_cloud, lab=False)
    def test_what_an_unanswered_create_made_is_deleted(self, case, stack, sandbox):
        stack.apply(case.bare())
        without = census(sandbox, case)
        applies_despite_silence(stack, sandbox, case.template(), writes=1)

        stack.apply(case.bare())

        assert census(sandbox, case) == without

    @pytest.mark.admin
    def test_what_a_server_abandons_it_can_adopt(self, cases, stacks, cloud):
        """All cases share one server, which takes longer to start than a case does to run."""
        for case in (it for it in cases if all(find_type(each["type"]).adoptable for each in it.resources())):
            old, new = stacks(), stacks()
            ids = old.create(case.template()).ids()
            data, writes = old.heat.stacks.abandon(old.address), cloud.writes()
            old.wait("DELETE_COMPLETE")

            # The names that a case makes from its stack's must stay as they are.
            text = json.dumps(data).replace(json.dumps(param("OS::stack_name")), json.dumps(old.name))
            new.begin_create(None, adopt_stack_data=text).wait("ADOPT_COMPLETE")

            assert new.act("check").ids()[SUBJECT] == ids[SUBJECT] or not in_cloud(case), case.type
            assert cloud.writes() == writes, case.type
            new.delete()
            assert cloud.leftovers() == [], case.type

    @when(lambda case: case.sdk, lab=False)
    def test_its_requests_and_replies_fit_openstacksdk(self, case, stack, sandbox):
        sdk = resolve_name(case.sdk)
        address = re.compile(re.sub(r"%\(\w+\)s", "[^/]+", sdk.base_path.strip("/")) + "(/[^/]+)?")
        stack.apply(case.template())
        stack.apply(case.template(case.update))
        stack.check()

        fields, methods = set(), set()
        for service, method, path, sent, reply in sandbox.exchanges:
            if service == case.kind.service and (found := address.fullmatch(path.strip("/"))):
                is_list = method == "GET" and (not found[1] or found[1] == "/detail")
                methods.add(method)
                for body in () if is_list or reply.status >= 300 else (sent, reply.body):
                    if isinstance(body, dict):
                        fields.update(body.get(sdk.resource_key, body) if len(body) == 1 else body)
        assert methods - {"GET", "HEAD"}
        updates = {sdk.commit_opts.method} if sdk.allow_commit else {"PUT", "PATCH"}  # Then the class does not say.
        assert methods <= {"GET", "HEAD", "DELETE", sdk.create_opts.method, *updates}
        assert fields - {*sdk._body_mapping(), *sdk._uri_mapping()} == set(case.beyond_sdk)
