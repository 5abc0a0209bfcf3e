"""`only` and `skip` apply a part of a plan. The rest stays owed."""

import pytest

from stoker import InputError
from tests.support import actions, attr, dummy, group, hot, param, port, ref, res, server, volume


def template(text, **more):
    pool = group(2, res("unit.yaml", text=text))
    resources = {"a": dummy(value=text), "b": dummy(value=attr("a", "output")), "c": dummy(value=text), "pool": pool}
    return hot(resources | more)


UNIT = {
    "unit.yaml": hot(
        {"host": server(user_data=param("text")), "note": dummy(value=param("text"))},
        parameters={"text": {"type": "string"}},
    )
}


def leaves(plan):
    return {path for path in actions(plan) if path.count("/") != 1 and path != "pool"}


def test_only_takes_what_it_needs_and_the_next_plan_has_the_rest(stack):
    stack.apply(template("one", old=volume()), UNIT)
    whole = leaves(stack.plan(template("two", new=dummy())))

    done = leaves(stack.apply(template("two", new=dummy()), only=["b", "pool/*/note"]))

    assert done == {"a", "b", "pool/0/note", "pool/1/note"}
    assert set(stack.show().owed) == leaves(stack.plan()) == whole - done
    assert not stack.heal().changed
    stack.apply()
    assert (stack.show().owed, stack.plan().changed) == ((), False)


def test_a_refused_plan_prints_the_skip_that_passes(stack, stoker):
    stack.apply(template("one"), UNIT)
    before = stack.ids()
    stoker.protect(stack.name, "pool/1/host")

    with pytest.raises(InputError, match=r"add --skip pool/1/host$"):
        stack.plan(template("two"))
    stack.apply(template("two"), skip=["pool/1/host"])

    assert stack.ids()["pool/1/host"] == before["pool/1/host"]
    assert stack.ids()["pool/0/host"] != before["pool/0/host"]
    assert next(stoker.watch(stack.name))
    stoker.apply(stoker.plan_scale(stack.name, "pool", 3))
    assert stack.show().owed == ("pool/1/host",)
    stoker.protect(stack.name, "pool/1/host", clear=True)
    assert leaves(stack.plan()) == {"pool/1/host"}


def test_what_cannot_do_without_a_skipped_change_is_owed_too(stack):
    def wired(network):
        return {"nic": port(network=network), "host": server(networks=[{"port": ref("nic")}])}

    net = {"net": res("OS::Neutron::Net"), "sub": res("OS::Neutron::Subnet", network=ref("net"), cidr="10.9.0.0/24")}
    stack.apply(hot(wired("private")))

    assert set(stack.plan(hot(wired(ref("net")) | net), skip=["net"]).owed) == {"net", "sub", "nic", "host"}
    assert set(stack.apply(hot(wired(ref("net")) | net), skip=["host"]).owed) == {"nic", "host"}
    assert stack.check() == {}


def test_a_first_create_can_be_partial(stack):
    stack.apply(template("one"), UNIT, only=["pool/0/host"])

    assert list(stack.ids()) == ["pool", "pool/0", "pool/0/host"]
    stack.apply()
    assert not stack.plan().changed


def test_a_path_that_names_nothing_is_refused(stack):
    with pytest.raises(InputError, match=r"--skip: no resource has the path 'pol'. Did you mean 'pool'"):
        stack.plan(template("one"), UNIT, skip=["pol"])


def test_the_reader_of_a_skipped_resource_that_changes_its_type_is_owed(stack):
    stack.apply(hot({"source": port(), "reader": dummy(value="one")}))

    plan = stack.apply(hot({"source": volume(), "reader": dummy(value=ref("source"))}), skip=["source"])

    assert (plan.owed, plan.changed) == (("reader", "source"), False)


def test_a_partial_apply_ends_a_move_and_is_not_undone_by_a_rollback(stack, stoker):
    stack.apply(hot({"old": volume(), "a": dummy()}))
    stoker.move(stack.name, "old", "new")
    stack.apply(hot({"new": volume(), "a": dummy(value="x")}), skip=["a"])

    assert not stack.heal().changed
    with pytest.raises(InputError, match="applied in part"):
        stack.apply(rollback=True)
