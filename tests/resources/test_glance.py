import pytest

from stoker import InputError, OperationFailed
from stoker.sandbox import ALT_PROJECT, Fault
from tests.support import actions, hot, res, server, volume

ID = "00000000-0000-4000-8000-000000000001"


def image(**properties):
    given = {"location": "https://images.invalid/a", "disk_format": "raw", "container_format": "bare", **properties}
    return res("OS::Glance::WebImage", **given)


def test_those_who_name_an_image_wait_for_it_and_follow_its_replacement(stack, cloud):
    users = {"host": server(image="own"), "disk": volume(image="own")}
    stack.apply(hot({**users, "it": image(name="own")}))
    old = stack.ids()["it"]

    plan = stack.apply(hot({**users, "it": image(name="own", location="https://images.invalid/b")}))

    assert actions(plan) == {"it": "replace", "host": "update", "disk": "replace"}
    assert cloud.get("server", stack.ids()["host"])["image"]["id"] == stack.ids()["it"]
    assert cloud.get("image", old) is None


@pytest.mark.admin
def test_an_image_has_the_id_and_owner_that_it_is_given_and_is_not_replaced_under_that_id(stack, cloud):
    stack.apply(hot({"it": image(id=ID, owner=ALT_PROJECT), "host": server(image=ID)}))
    assert cloud.get("image", ID)["owner"] == ALT_PROJECT

    with pytest.raises(InputError, match="this change to min_ram cannot be made"):
        stack.plan(hot({"it": image(id=ID, min_ram=1)}))


def test_a_failed_import_is_tried_again_and_only_then_is_the_image_protected(stack, sandbox, cloud):
    sandbox.inject(Fault(service="image", path="/images/*/import", ends_in_error=True))
    with pytest.raises(OperationFailed, match="could not import the image"):
        stack.apply(hot({"it": image(protected=True)}))
    made = stack.ids()["it"]
    assert not cloud.get("image", made)["protected"]

    stack.apply()

    assert (stack.ids()["it"], cloud.get("image", made)["status"]) == (made, "active")
    with pytest.raises(OperationFailed, match="protected"):
        stack.destroy()
    stack.apply(hot({"it": image()}))


def test_what_is_no_longer_asked_for_is_taken_off(stack, cloud):
    extras = {"tags": ["a"], "os_distro": "debian", "extra_properties": {"a~/b": 1, "os_hidden": True}}
    stack.apply(hot({"it": image(visibility="shared", members=[ALT_PROJECT], **extras)}))

    stack.apply(hot({"it": image()}))
    stack.apply(hot({"it": image(visibility="shared")}))

    shown = cloud.get("image", stack.ids()["it"])
    assert (shown["tags"], shown["os_hidden"], shown.keys() & {"os_distro", "a~/b"}) == ([], False, set())
    assert cloud.request("image", "GET", f"/images/{shown['id']}/members")[1]["members"] == []
