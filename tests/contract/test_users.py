"""What belongs to one user, as another member of the same project meets it."""

import pytest

from tests.contract.test_server_requests import PUBLIC_KEY

pytestmark = pytest.mark.lab


@pytest.fixture
def pair(cloud):
    request = {"keypair": {"name": cloud.name(), "public_key": PUBLIC_KEY}}
    return cloud.nova.make("/os-keypairs", request, expect=200)


def test_a_colleague_is_told_that_a_key_pair_does_not_exist(cloud, pair):
    colleague, path = cloud.nova.colleague, f"/os-keypairs/{pair['name']}"

    colleague.get(path, expect=404)
    colleague.delete(path, expect=404)
    assert colleague.show("/os-keypairs") == []
    assert cloud.nova.show(path)["user_id"] == pair["user_id"]


def test_only_its_owner_and_an_admin_may_name_the_user_of_a_key_pair(cloud, pair):
    nova, path, owner = cloud.nova, f"/os-keypairs/{pair['name']}", {"user_id": pair["user_id"], "version": "2.10"}

    nova.colleague.get(path, expect=403, **owner)
    nova.colleague.get(f"{path}-absent", expect=403, **owner)
    nova.colleague.delete(path, expect=403, **owner)
    nova.colleague.get(path, expect=404, user_id=pair["user_id"], version="2.9")
    nova.admin.get(path, expect=404)
    assert nova.show(path, **owner) == nova.admin.show(path, **owner)
    nova.admin.delete(path, expect=204, **owner)
    nova.get(path, expect=404, **owner)


def test_two_members_can_have_key_pairs_of_one_name(cloud, pair):
    theirs = cloud.nova.colleague.make("/os-keypairs", {"keypair": {"name": pair["name"]}}, expect=200)

    assert theirs["user_id"] != pair["user_id"]
    assert cloud.nova.show(f"/os-keypairs/{pair['name']}")["public_key"] == PUBLIC_KEY != theirs["public_key"]


def test_a_colleague_can_rebuild_a_server_with_its_key_pair_but_not_make_one(cloud, pair):
    colleague, server = cloud.nova.colleague, cloud.boot(key_name=pair["name"])
    cloud.nova.settle(server, "ACTIVE")
    another, rebuild = cloud.server_request(key_name=pair["name"]), {"imageRef": cloud.seeded("cirros")}

    colleague.post("/servers", {"server": another}, version="2.85", expect=400)
    colleague.post(f"{server}/action", {"rebuild": {**rebuild, "key_name": pair["name"]}}, version="2.57", expect=400)
    colleague.post(f"{server}/action", {"rebuild": rebuild}, version="2.57", expect=202)

    assert colleague.settle(server, "ACTIVE")["key_name"] == pair["name"]
