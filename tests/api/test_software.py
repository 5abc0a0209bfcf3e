"""Software configs and deployments, as callers make them and as stacks do."""

import pytest

from stoker.model.guests import Config
from stoker.sandbox import DEFAULT_PROJECT
from stoker.store import Batch, Store
from tests import agents
from tests.api.driver import eventually
from tests.support import hot


@pytest.fixture
def config(heat):
    return heat.software_configs.create(name="setup", group="script", config="true", inputs=[{"name": "a", "value": 1}])


def test_a_deployment_is_offered_to_its_server_and_holds_its_config_until_it_is_deleted(heat, http, config):
    deployments = heat.software_deployments
    made = deployments.create(server_id="host", config_id=config.id, action="CREATE")

    assert deployments.metadata("host") == [config.to_dict()]
    assert (deployments.metadata("other"), deployments.list(server_id="other")) == ([], [])
    deployments.update(made.id, status="COMPLETE", output_values={"a": 2})
    [shown] = deployments.list(server_id="host")
    assert (shown.action, shown.status, shown.output_values) == ("CREATE", "COMPLETE", {"a": 2})
    assert http.delete(f"/software_configs/{config.id}").status_code == 400

    deployments.delete(made.id)
    heat.software_configs.delete(config.id)

    assert (deployments.list(), list(heat.software_configs.list()), list(heat.stacks.list())) == ([], [], [])


def test_configs_are_listed_by_the_page_without_their_bodies(heat, http):
    made = {heat.software_configs.create(config="secret").id for _ in range(3)}

    first = http.get("/software_configs?limit=2").json()["software_configs"]
    rest = http.get(f"/software_configs?marker={first[-1]['id']}").json()["software_configs"]

    assert (len(first), len(rest), {it["id"] for it in first + rest}) == (2, 1, made)
    assert "secret" not in str(first)


BAD = [
    ("configs", {"name": 1}, 400),
    ("configs", {"name": "n" * 256}, 400),
    ("configs", {"inputs": ["a"]}, 400),
    ("configs", {"inputs": [{"name": "a", "type": "Other"}]}, 400),
    ("configs", {"outputs": [{}]}, 400),
    ("configs", {"config": "x" * 6_000_000}, 413),
    ("deployments", {"server_id": "host"}, 400),
    ("deployments", {"server_id": "host", "config_id": "none", "status": "DONE"}, 400),
    ("deployments", {"server_id": "host", "config_id": "none"}, 404),
]


def test_what_is_not_valid_is_refused_and_not_kept(http):
    for kind, body, status in BAD:
        assert http.post(f"/software_{kind}", json=body).status_code == status, str(body)[:80]
        assert http.get(f"/software_{kind}").json() == {f"software_{kind}": []}


def test_a_project_has_at_most_4096_configs(http, state, tmp_path, config):
    store, batch = Store(state, tmp_path / "state.db.key"), Batch()
    for number in range(4095):
        batch.put(Config(key=str(number), name=None, group="", body="", created=0))
    store.write(store.shelf(DEFAULT_PROJECT), batch)
    store.close()

    assert http.post("/software_configs", json={}).json()["error"]["type"] == "RequestLimitExceeded"
    http.delete(f"/software_configs/{config.id}")
    assert http.post("/software_configs", json={}).ok


@pytest.mark.parametrize("status", ["COMPLETE", "FAILED"])
def test_a_caller_may_give_the_outcome_of_a_stacks_deployment_and_no_more(stack, heat, http, config, status):
    stack.begin_create(agents.deploying("cfn"))
    [job] = eventually(heat.software_deployments.list)
    path = f"/software_deployments/{job.id}"
    refused = [http.delete(path), http.put(path, json={"config_id": config.id})]
    refused += [http.delete(f"/software_configs/{it}") for it in (job.config_id, stack.ids()["script"])]
    assert [reply.status_code for reply in refused] == [400] * 4

    heat.software_deployments.update(job.id, status=status, output_values={"deploy_stdout": "by hand"})

    stack.wait(f"CREATE_{status}")
    assert status == "FAILED" or stack.outputs()["said"] == "by hand"
    assert http.put(path, json={"status": "IN_PROGRESS"}).status_code == 400
    stack.update(hot({}))
    assert ([it.id for it in heat.software_configs.list()], heat.software_deployments.list()) == ([config.id], [])
