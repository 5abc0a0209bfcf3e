"""What a plan makes of users, keys and policies. `tests/api/test_access_keys.py` has what a key may read."""

import pytest

from stoker import InputError, OperationFailed
from tests.api.test_access_keys import keyed, policy
from tests.support import actions, attr, param, ref, res


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (keyed(narrow=policy("hots")), "narrow: property 'AllowedResources.0' names no resource of this stack"),
        (keyed(["other"]), "user: property 'Policies.0' names no resource of this stack"),
        (keyed(["db"]), "user: property 'Policies.0' must name an OS::Heat::AccessPolicy"),
        (keyed(user=res("AWS::IAM::User", LoginProfile={"Password": "a"})), "LoginProfile is not supported"),
        (keyed(param("p")) | {"parameters": {"p": {"type": "json", "default": []}}}, "read every resource"),
    ],
)
def test_a_faulty_policy_or_user_is_refused(stack, template, message):
    with pytest.raises(InputError, match=message):
        stack.plan(template)


def test_a_key_needs_a_user_of_its_stack(stack):
    with pytest.raises(OperationFailed, match="its stack has no user 'admin'"):
        stack.apply(keyed(key=res("AWS::IAM::AccessKey", UserName="admin")))


def test_a_new_policy_keeps_the_key_whose_secret_no_plan_or_event_shows(stack):
    stack.apply(keyed([ref("narrow")]))
    shown = stack.outputs()

    plan = stack.apply(
        keyed([ref("narrow")], narrow=policy("db"), db=res("OS::Heat::Value", value=attr("key", "SecretAccessKey")))
    )

    assert (actions(plan), stack.outputs()) == ({"narrow": "update", "db": "replace"}, shown)
    assert "secret" not in str([it.diff for it in plan.changes]) + str(stack.events())
