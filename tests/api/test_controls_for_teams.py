"""The type rules, the limits and the audit log hold on Stoker's own API as they do on Heat's."""

import json
from contextlib import ExitStack

import pytest
from msgspec.structs import replace

from stoker import InputError, OperationFailed, Source, Stoker
from stoker.runner.project_limits import ProjectLimits
from stoker.service.server.core.audit import AuditLog
from stoker.service.server.core.rules import Policy
from tests.api.driver import SETTINGS
from tests.api.test_audit import line_with
from tests.api.test_policy import RANDOM
from tests.support import dummy, group, hot, port, ref, res

NET = res("OS::Neutron::Net", name="found")
UNKNOWN_SIZE = {"yaql": {"expression": "len($.data)", "data": ref("nic")}}


@pytest.fixture
def client(served, sandbox):
    with ExitStack() as opened:

        def restart(**settings):
            served.restart(replace(SETTINGS, **settings))
            return opened.enter_context(Stoker(sandbox, server=served.url))

        yield restart


@pytest.fixture
def source(tmp_path):
    def write(**resources):
        (path := tmp_path / "t.yaml").write_text(json.dumps(hot(resources)))
        return Source(template=path)

    return write


def forbidding(tmp_path, name):
    (path := tmp_path / "policy.yaml").write_text(f"resource_types:{name}: '!'")
    return Policy.from_file(str(path))


def test_a_forbidden_type_comes_in_by_no_plan_apply_or_adoption(client, source, tmp_path):
    stoker = client()
    net = stoker.apply(stoker.plan("old", source(net=NET))).resources[0].id
    stoker.release("old", "net")
    with pytest.raises(InputError, match="policy does not allow"):
        client(policy=forbidding(tmp_path, "OS::Neutron::Net")).adopt("new", "net", net, source(net=NET))

    stoker = client(policy=forbidding(tmp_path, "OS::Heat::RandomString"))
    with pytest.raises(InputError, match="policy does not allow"):
        stoker.plan("a", source(words=group(1, RANDOM)))
    with pytest.raises(OperationFailed, match="policy does not allow"):
        stoker.apply(stoker.plan("a", source(nic=port(), words=group(UNKNOWN_SIZE, RANDOM))))
    stoker.adopt("new", "net", net, source(net=NET, word=RANDOM))
    with pytest.raises(InputError, match="policy does not allow"):
        stoker.plan("new")


def test_limits_hold_for_an_apply_and_a_resize_and_the_audit_log_has_them(client, source, tmp_path):
    log = tmp_path / "audit"
    stoker = client(project_limits=ProjectLimits(stacks=1, resources=4), audit_log=AuditLog(str(log)))
    stoker.apply(stoker.plan("a", source(many=group(2, dummy()))))

    with pytest.raises(InputError, match="Request limit exceeded"):
        stoker.apply(stoker.plan("b", source(one=dummy())))
    with pytest.raises(InputError, match="would have 5 resources"):
        stoker.apply(stoker.plan("a", source(many=group(4, dummy()))))
    with pytest.raises(InputError, match="would have 5 resources"):
        stoker.apply(stoker.plan_scale("a", "many", 4))
    stoker.apply(stoker.plan_scale("a", "many", 3))

    assert [it.name for it in stoker.stacks() if it.project] == ["a"]
    asked = line_with(log, route="/stoker/v1/operations", status=200, rule="stacks:create", stack="a")
    line_with(log, request_id=asked["request_id"], outcome="CREATE_COMPLETE", user=asked["user"])
    line_with(log, route="/stoker/v1/operations", status=400, stack="b")
