"""CloudFormation's groups and nested stacks, as a server's callers see them."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests
from heatclient import exc

from stoker.service.server.core.context import ServerSettings
from tests.api.driver import eventually
from tests.engine.test_instance_groups import DATA, STAND_IN, ZONES, config, scalable
from tests.support import attr, dummy, hot, moved, outputs, ref, res


def test_a_policy_is_its_own_webhook_and_adds_members_to_a_group_of_instances(stack):
    settings = {"AdjustmentType": "PercentChangeInCapacity", "ScalingAdjustment": 1, "MinAdjustmentStep": 2}
    policy = res("AWS::AutoScaling::ScalingPolicy", AutoScalingGroupName=ref("g"), Cooldown=0, **settings)
    shown = outputs(ref=ref("policy"), url=attr("policy", "AlarmUrl"))
    top = hot({"config": config(), "g": scalable(**ZONES), "policy": policy}, parameters=DATA, outputs=shown)
    before = stack.create(top, **STAND_IN).ids()

    assert requests.post(stack.outputs()["ref"], timeout=60).ok
    eventually(lambda: stack.nested("g").status() == "UPDATE_COMPLETE")

    after = stack.ids()
    written = stack.heat.stacks.template(stack.nested("g").address)["Resources"]
    assert stack.outputs()["ref"] == stack.outputs()["url"]
    assert len(moved(before, after)) == 4
    assert before.items() <= after.items()
    assert [(it["Type"], it["Properties"]["UserData"]) for it in written.values()] == [
        ("OS::Heat::ScaledResource", "******")
    ] * 3
    assert stack.update(top, **STAND_IN).ids() == after


def test_a_template_in_a_property_is_that_of_a_real_stack(stack):
    inner = hot({"it": dummy()})
    chain = res("OS::Heat::ResourceChain", resources=["OS::Heat::None"] * 2)
    stack.create(hot({"s": res("OS::Heat::Stack", template=json.dumps(inner)), "c": chain}))

    assert stack.heat.stacks.template(stack.nested("s").address) == inner
    assert stack.heat.stacks.template(stack.nested("c").address)["resources"]["1"]["depends_on"] == ["0"]
    with pytest.raises(exc.HTTPBadRequest, match=r'section is invalid: resource"$'):
        stack.begin_update(hot({"s": res("OS::Heat::Stack", template=json.dumps(inner | {"resource": {}}))}))
    with pytest.raises(exc.HTTPBadRequest, match=r"Far region not found"):
        stack.begin_update(hot({"s": res("OS::Heat::Stack", template="{}", context={"region_name": "Far"})}))


def test_a_template_url_is_fetched_only_from_a_listed_host(served, stack, tmp_path):
    (folder := tmp_path / "site").mkdir()
    (folder / "child.json").write_text(json.dumps(hot({"it": dummy()})))
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site, ThreadPoolExecutor(1) as threads:
        threads.submit(site.serve_forever, 0.01)
        authority = f"127.0.0.1:{site.server_port}"
        child = {"Type": "AWS::CloudFormation::Stack", "Properties": {"TemplateURL": f"http://{authority}/child.json"}}
        top = {"HeatTemplateFormatVersion": "2012-12-12", "Resources": {"s": child}}
        try:
            with pytest.raises(exc.HTTPBadRequest, match="may not fetch"):
                stack.begin_create(top)
            served.restart(ServerSettings(fetch_hosts=frozenset({authority})))
            assert stack.create(top).ids().keys() == {"s", "s/it"}
        finally:
            site.shutdown()
