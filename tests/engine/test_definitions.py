"""The parts of a resource's definition, and of an input, that the engine itself obeys."""

import pytest

from stoker import InputError
from tests.support import actions, attr, change, dummy, group, hot, outputs, param, port, ref, res, server


@pytest.mark.parametrize("path", ["it", "it/0"])
def test_a_retained_object_outlives_its_stack(stack, cloud, path):
    stack.apply(hot({"it": {**(port() if path == "it" else group(1, port())), "deletion_policy": "Retain"}}))
    kept = stack.ids()[path]

    plan = stack.apply(hot({}))

    assert (change(plan, path).action, change(plan, path).disruption) == ("delete", "none")
    assert cloud.get("port", kept)
    cloud.delete("port", kept)


@pytest.mark.parametrize("edit", [{"metadata": {"a": 1}}, {"deletion_policy": "Retain"}])
def test_metadata_and_the_deletion_policy_change_without_a_write(stack, cloud, edit):
    stack.apply(hot({"nic": port()}))
    writes = cloud.writes()

    assert actions(stack.apply(hot({"nic": port() | edit}))) == {"nic": "update"}
    assert actions(stack.apply(hot({"nic": port()}))) == {"nic": "update"}
    assert cloud.writes() == writes


def test_depends_on_orders_steps_and_spreads_no_change(stack):
    stack.apply(hot({"late": {**dummy(), "depends_on": ["early"]}, "early": dummy(wait_secs=5)}))

    order = stack.events().index
    assert order(("early", "CREATE_COMPLETE")) < order(("late", "CREATE_IN_PROGRESS"))
    assert actions(stack.heal("early")) == {"early": "replace"}


def test_a_resources_description_is_that_of_its_object(stack):
    router = {"type": "OS::Neutron::SecurityGroup", "description": "Lets nothing in."}

    stack.apply(hot({"it": router}, outputs=outputs(said=attr("it", "show", "description"))))

    assert stack.outputs() == {"said": "Lets nothing in."}


class TestAnExternalObject:
    def template(self, physical_id):
        net = {"type": "OS::Neutron::Net", "external_id": physical_id}
        return hot({"net": net, "nic": port(network=ref("net"))}, outputs=outputs(name=attr("net", "name")))

    @pytest.mark.lab
    def test_is_read_and_never_touched(self, stack, cloud):
        private = cloud.id_of("network", "private")
        stack.apply(self.template(private))

        assert (stack.ids()["net"], stack.outputs(), stack.check()) == (private, {"name": "private"}, {})
        assert actions(stack.plan()) == {}
        stack.destroy()
        assert cloud.get("network", private)

    def test_must_exist(self, stack):
        with pytest.raises(InputError, match="no OS::Neutron::Net has this external_id"):
            stack.plan(self.template("nothing"))

    def test_may_be_empty_only_in_a_validation(self, stack, cloud):
        template = self.template(param("id")) | {"parameters": {"id": {"type": "string", "default": ""}}}

        for offline in (True, False):
            (warning,) = stack.stoker.validate(stack.source(template), offline=offline)
            assert warning.message == "net: external_id is empty"
        with pytest.raises(InputError, match="external_id is empty"):
            stack.plan(template)

    def test_is_an_ordinary_resource_if_its_id_is_null(self, stack, cloud):
        stack.apply(
            self.template(param(["ids", "net"])) | {"parameters": {"ids": {"type": "json", "default": {"net": None}}}}
        )

        assert cloud.get("network", stack.ids()["net"])["name"].startswith(stack.name)

    def test_cannot_become_another(self, stack, cloud):
        stack.apply(self.template(cloud.id_of("network", "private")))

        for template in (self.template(cloud.id_of("network", "heat-net")), hot({"net": res("OS::Neutron::Net")})):
            with pytest.raises(InputError, match="external_id cannot be added, removed or changed"):
                stack.plan(template)


def test_an_immutable_parameter_cannot_change(stack):
    template = hot({}, parameters={"p": {"type": "number", "immutable": True}})
    stack.apply(template, parameters={"p": 1})

    assert not stack.plan(template, parameters={"p": "1"}).changed
    with pytest.raises(InputError, match="parameter p is immutable"):
        stack.plan(template, parameters={"p": 2})


def test_without_a_template_what_is_given_overlays_the_stored_input(stack):
    declared = {name: {"type": "string", "default": "default"} for name in "ab"}
    template = hot({}, parameters=declared, outputs=outputs(both=[param("a"), param("b")]))
    stack.apply(template, parameters={"a": "1"})

    stack.apply(parameters={"b": "2"})
    assert stack.outputs() == {"both": ["1", "2"]}
    stack.apply(template, parameters={"b": "2"})
    assert stack.outputs() == {"both": ["default", "2"]}


def test_an_output_that_cannot_be_worked_out_is_null_with_a_warning(stack):
    plan = stack.apply(hot({}, outputs=outputs(bad={"str_split": [",", "a", 5]}, good=1)))

    assert stack.outputs() == {"bad": None, "good": 1}
    assert "output bad will be null" in str(plan.warnings[0])


def test_an_output_sees_what_other_resources_did_to_an_object(stack):
    resources = {"nic": port(), "host": server(networks=[{"port": ref("nic")}])}
    stack.apply(hot(resources, outputs=outputs(device=attr("nic", "device_id"))))

    assert stack.outputs() == {"device": stack.ids()["host"]}
    stack.apply()
    assert stack.outputs() == {"device": stack.ids()["host"]}


def test_an_output_that_fails_only_with_real_values_says_why(stack):
    stack.apply(hot({"nic": port()}, outputs=outputs(bad={"str_split": [",", ref("nic"), 5]})))

    assert stack.outputs() == {"bad": None}
    assert "str_split" in stack.show().output_errors["bad"]


def test_a_plan_points_out_a_change_to_outputs_alone(stack):
    resources = {"nic": port(), "host": server(networks=[{"port": ref("nic")}])}
    stack.apply(hot(resources, outputs=outputs(live=attr("nic", "device_id"), plain=1)))

    assert stack.plan().warnings == ()
    (warning,) = stack.plan(hot(resources, outputs=outputs(live=attr("nic", "device_id"), plain=2))).warnings
    assert warning.message.endswith("these outputs do: plain")


def test_reading_what_a_nested_stack_no_longer_has_is_an_error(stack):
    template = hot({"in": res("in.yaml"), "reader": dummy(value=attr("in", "resource.x.output"))})
    stack.apply(template, {"in.yaml": hot({"x": dummy()})})

    with pytest.raises(InputError, match="has no member 'x'"):
        stack.plan(template, {"in.yaml": hot({"y": dummy()})})


def test_a_key_pairs_name_is_not_taken_for_the_id_of_a_network_with_that_name(stack, cloud):
    def template(network):
        host = server(key_name=ref("key"), networks=[{"network": network}])
        return hot({"key": res("OS::Nova::KeyPair", name="private"), "host": host})

    stack.apply(template("heat-net"))
    stack.apply(template("private"))

    assert list(cloud.get("server", stack.ids()["host"])["addresses"]) == ["private"]
