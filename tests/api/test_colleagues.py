"""A server acts as another member of the project once the stack's trust is dead. Key pairs are then out of reach."""

import json

import pytest

from tests.api.driver import Stack
from tests.api.test_tenants import cloud_of, keystone, log_in, served  # noqa: F401
from tests.promises.test_colleagues import keyed, owners, pair
from tests.support import hot

pytestmark = pytest.mark.filterwarnings("ignore:::openstack.config.cloud_region")


@pytest.fixture(params=["colleague", "credential"], ids=["by a new trust", "by a token"])
def theirs(request, keystone, log_in):  # noqa: F811
    stack = log_in("member").create(keyed("k"))
    keystone.trusts.clear()
    return log_in(request.param).on(stack)


def test_a_check_and_an_update_keep_the_private_key(theirs, sandbox):
    before = theirs.outputs()

    theirs.act("check", expect="CHECK_FAILED")
    assert "unknown: key pair 'k' belongs to another user" in theirs.resources()["key"].resource_status_reason
    theirs.update(keyed("k", name="renamed"), converge=True)

    assert (theirs.outputs(), owners(sandbox)) == (before, ["id-of-member"])


def test_a_heal_that_could_not_make_the_server_again_fails_before_any_write(theirs, sandbox, cloud):
    sandbox.fail(theirs.ids()["host"])
    theirs.mark("host")
    writes = cloud.writes()

    theirs.update(expect="UPDATE_FAILED")

    assert "host cannot be made with the key pair 'k'" in theirs.show().stack_status_reason
    assert cloud.writes() == writes


def test_a_stack_is_not_adopted_with_an_unrelated_key_pair_of_the_same_name(log_in, sandbox):  # noqa: F811
    stack = log_in("member").create(hot({"key": pair("k")}))
    data = stack.heat.stacks.abandon(stack.address)
    sandbox.request("compute", "POST", "/os-keypairs", body={"keypair": {"name": "k"}}, user="id-of-colleague")

    adopted = Stack(log_in("colleague").heat).create(None, adopt_stack_data=json.dumps(data), expect="ADOPT_FAILED")
    adopted.delete()

    assert owners(sandbox) == ["id-of-member", "id-of-colleague"]
