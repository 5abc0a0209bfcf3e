"""Which members a group has, and what it gives its readers."""

import pytest

from stoker import InputError, OperationFailed
from tests.support import actions, attr, dummy, group, hot, moved, outputs, param, port, ref, res

UNIT = {
    "unit.yaml": hot(
        {"v": res("OS::Heat::Value", value={"k": [1, 2]})},
        parameters={"x": {"type": "string", "default": "d"}},
        outputs=outputs(o={"k": param("x")}),
    )
}


def members(stack):
    return [path.partition("/")[2] for path in stack.ids() if path.count("/") == 1]


def removing(*entries):
    return {"removal_policies": [{"resource_list": list(entries)}]}


def scaling(size=None, low=1, high=5, member=None):
    given = {"min_size": low, "max_size": high, "resource": member or dummy(), "desired_capacity": size}
    return hot({"g": res("OS::Heat::AutoScalingGroup", **{key: it for key, it in given.items() if it is not None})})


class TestResourceGroup:
    @pytest.mark.parametrize(
        ("path", "value"),
        [
            (["o"], [{"k": "i0"}, {"k": "i1"}]),
            (["o", "k"], ["i0", "i1"]),
            (["attributes", "o", "k"], {"0": "i0", "1": "i1"}),
            (["resource.1", "o"], {"k": "i1"}),
            (["resource.1.o", "k"], "i1"),
            (["resource.0.resource.v.value", "k", 1], 2),
            (["removed_rsrc_list"], []),
            (["resource.7"], None),
        ],
    )
    def test_an_attribute_is_what_heat_gives(self, stack, path, value):
        stack.apply(hot({"g": group(2, res("unit.yaml", x="i%index%"))}, outputs=outputs(it=attr("g", *path))), UNIT)

        assert stack.outputs() == {"it": value}

    def test_references_are_its_stacks_id_and_its_members_ids(self, stack):
        wanted = outputs(
            own=ref("g"), refs=attr("g", "refs"), by_name=attr("g", "refs_map"), one=attr("g", "resource.1")
        )
        stack.apply(hot({"g": group(2, port())}, outputs=wanted))

        own, first, second = stack.ids().values()
        assert stack.outputs() == {
            "own": own,
            "refs": [first, second],
            "by_name": {"0": first, "1": second},
            "one": second,
        }

    def test_the_index_stands_in_values_at_any_depth_and_not_in_keys(self, stack):
        member = res("OS::Heat::Value", value={"#n#": ["a#n#", {"b": "#n##n#"}], "other": "%index%"})
        stack.apply(hot({"g": group(2, member, index_var="#n#")}, outputs=outputs(it=attr("g", "resource.1.value"))))

        assert stack.outputs()["it"] == {"#n#": ["a1", {"b": "11"}], "other": "%index%"}

    def test_a_new_index_variable_replaces_it(self, stack):
        stack.apply(hot({"g": group(1, dummy())}))

        assert actions(stack.plan(hot({"g": group(1, dummy(), index_var="#n#")}))) == {"g": "replace", "g/0": "replace"}

    def test_with_no_members_their_definition_is_not_looked_at(self, stack):
        stack.apply(hot({"g": group(0, dummy(nonsense=1))}, outputs=outputs(it=attr("g", "output"))))

        assert stack.outputs() == {"it": []}

    @pytest.mark.parametrize("by", ["name", "number", "id"])
    def test_a_removed_member_stays_away(self, stack, by):
        stack.apply(hot({"g": group(3, port())}))
        before = stack.ids()
        template = hot({"g": group(2, port(), **removing({"name": "1", "number": 1, "id": before["g/1"]}[by]))})

        stack.apply(template)
        again = stack.plan(template)

        assert moved(before, stack.ids()) == {"g/1"}
        assert (actions(again), again.warnings) == ({}, ())
        stack.apply(hot({"g": group(3, port())}, outputs=outputs(gone=attr("g", "removed_rsrc_list"))))
        assert (members(stack), stack.outputs()) == (["0", "2", "3"], {"gone": ["1"]})

    def test_a_nested_stack_is_removed_by_its_reference(self, stack):
        stack.apply(hot({"g": group(2, res("unit.yaml"))}, outputs=outputs(first=attr("g", "refs", 0))), UNIT)

        stack.apply(hot({"g": group(2, res("unit.yaml"), **removing(stack.outputs()["first"]))}))

        assert members(stack) == ["1", "2"]

    def test_the_update_mode_forgets_earlier_removals(self, stack):
        stack.apply(hot({"g": group(2, dummy(), **removing("0"))}))

        stack.apply(hot({"g": group(2, dummy(), removal_policies_mode="update", **removing("2"))}))

        assert members(stack) == ["0", "1"]

    def test_a_removal_that_matches_nothing_is_a_warning(self, stack):
        stack.apply(hot({"g": group(1, dummy())}))

        plan = stack.apply(hot({"g": group(1, dummy(), **removing("nobody"))}))

        assert "nobody matches no member" in str(plan.warnings[0])
        assert members(stack) == ["0"]

    def test_a_member_that_is_removed_as_it_would_be_added_is_never_made(self, stack):
        stack.apply(hot({"g": group(1, dummy())}))

        stack.apply(hot({"g": group(3, dummy(), **removing("1"))}))

        assert (members(stack), actions(stack.plan())) == (["0", "2", "3"], {})


class TestAutoScalingGroup:
    @pytest.mark.parametrize(
        ("before", "after", "size"),
        [
            pytest.param(scaling(low=2), scaling(low=2), 2, id="starts at min_size"),
            pytest.param(scaling(3), scaling(), 3, id="keeps its size when none is desired"),
            pytest.param(scaling(3), scaling(high=2), 2, id="obeys a lower max_size"),
            pytest.param(scaling(), scaling(low=3), 3, id="obeys a higher min_size"),
            pytest.param(scaling(2, low=0), scaling(0, low=0), 2, id="takes 0 as unset, as Heat does"),
            pytest.param(scaling(2), scaling(low=0, high=0), 0, id="is emptied by max_size"),
        ],
    )
    def test_its_size(self, stack, before, after, size):
        stack.apply(before)
        stack.apply(after)

        assert len(members(stack)) == size
        assert actions(stack.plan()) == {}

    def test_the_marked_go_first_and_then_the_oldest(self, stack):
        made = []
        for size in (1, 2, 3, 4):
            stack.apply(scaling(size))
            made += set(members(stack)) - set(made)
        stack.mark(f"g/{made[2]}")

        stack.apply(scaling(2))

        assert set(members(stack)) == {made[1], made[3]}

    def test_a_lost_member_goes_before_a_healthy_one(self, stack, cloud):
        stack.apply(scaling(1, member=port()))
        (oldest,) = members(stack)
        stack.apply(scaling(2, member=port()))
        cloud.delete("port", next(it for path, it in stack.ids().items() if path not in ("g", f"g/{oldest}")))
        stack.check()

        stack.apply(scaling(1, member=port()))

        assert members(stack) == [oldest]

    def test_a_name_is_not_given_out_twice(self, stack):
        stack.apply(scaling(2))
        before = set(members(stack))

        stack.apply(scaling(1))
        stack.apply(scaling(2))

        assert len(set(members(stack)) - before) == 1

    def test_members_that_a_failed_update_meant_to_drop_are_taken_back(self, stack):
        stack.apply(scaling(3))
        before, failing = stack.ids(), scaling(1)
        failing["resources"]["gate"] = dummy(fail=True, value=ref("g"))
        with pytest.raises(OperationFailed):
            stack.apply(failing)

        stack.apply(scaling(3))

        assert stack.ids() == before

    def test_its_attributes_are_what_heat_gives(self, stack):
        wanted = outputs(
            size=attr("g", "current_size"),
            listed=attr("g", "outputs_list", "o"),
            by_name=attr("g", "outputs", "o", "k"),
            first=attr("g", "resource.0.o", "k"),
        )
        stack.apply(scaling(member=res("unit.yaml")) | {"outputs": wanted}, UNIT)

        assert stack.outputs() == {"size": 1, "listed": [{"k": "d"}], "by_name": {members(stack)[0]: "d"}, "first": "d"}

    @pytest.mark.parametrize(("template", "message"), [(scaling(low=3, high=2), "greater"), (scaling(9), "between")])
    def test_bounds_that_contradict_each_other_are_refused(self, stack, template, message):
        with pytest.raises(InputError, match=message):
            stack.plan(template)
