"""Input past a limit is refused by the limit's name, through both doors. `make limits` measures what that costs."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from stoker import InputError, OperationFailed, Source, Stoker
from tests.api.driver import Served, eventually
from tests.limits import cases
from tests.limits.cases import CASES, ENVIRONMENT, TOP, Case, computing, holding, nothing
from tests.support import group, hot, param, ref, res

SMALLER = {"STOKER_MAX_EXPANDED_NODES": "500000", "STOKER_MAX_EXPANDED_BYTES": "24000000"}
"""They are reached sooner."""


@pytest.fixture
def smaller(monkeypatch):
    for name, value in SMALLER.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def url(smaller, sandbox, state, clock):
    served = Served(sandbox, state, clock)
    served.start()
    yield f"{served.url}/v1/sandbox/stacks"
    served.stop()


def source(case, folder):
    case.words(folder)
    environments = [folder / ENVIRONMENT] * (ENVIRONMENT in case.files)
    return Source(folder / TOP, environments, case.parameters)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_command_refuses(case, smaller, stoker, tmp_path):
    with pytest.raises(OperationFailed if case.late else InputError, match=case.limit):
        stoker.apply(stoker.plan("it", source(case, tmp_path)))
    assert len(stoker.stacks()) == case.late


def test_the_server_refuses_and_stores_nothing(url):
    for name, case in CASES.items():
        if not case.late:
            reply = requests.post(url, json=case.body, timeout=120)
            assert (reply.status_code, case.limit in reply.text) == (400, True), (name, reply.text[:300])
    assert requests.get(url, timeout=120).json() == {"stacks": []}


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.late])
def test_the_server_fails_a_stack_that_passes_a_limit_as_it_is_made(name, url):
    assert requests.post(url, json=CASES[name].body, timeout=120).status_code == 201

    [stack] = eventually(lambda: requests.get(url, params={"status": "FAILED"}, timeout=120).json()["stacks"])

    assert CASES[name].limit in stack["stack_status_reason"]


def test_the_server_makes_another_stack_beside_an_endless_query(url):
    bodies = [CASES["an endless query"].body, Case("", computing(cases.query("$.data + 1"))).body]
    with ThreadPoolExecutor(2) as threads:
        replies = threads.map(lambda body: requests.post(url, json=body, timeout=120), bodies)
    assert [reply.status_code for reply in replies] == [400, 201]


def test_a_webhook_cannot_scale_a_group_past_the_limit(url):
    settings = {"auto_scaling_group_id": ref("g"), "adjustment_type": "exact_capacity", "scaling_adjustment": 10**9}
    resources = {
        "g": res("OS::Heat::AutoScalingGroup", min_size=1, max_size=10**9, resource=nothing()),
        "p": res("OS::Heat::ScalingPolicy", **settings),
    }
    made = requests.post(url, json=Case("", hot(resources)).body, timeout=120).json()["stack"]["links"][0]["href"]
    eventually(lambda: "CREATE_COMPLETE" in requests.get(made, timeout=120).text)

    assert requests.post(f"{made}/resources/p/signal", timeout=120).ok

    assert eventually(lambda: "max_resources" in requests.get(f"{made}/events?nested_depth=1", timeout=120).text)
    assert len(requests.get(f"{made}/resources?nested_depth=1", timeout=120).json()["resources"]) == 3


def test_a_long_chain_of_dependencies_needs_no_limit(stoker, tmp_path):
    resources = {"r0": nothing()} | {f"r{n + 1}": nothing(it=ref(f"r{n}")) for n in range(1500)}
    assert len(stoker.apply(stoker.plan("it", source(Case("", hot(resources)), tmp_path))).resources) == 1501


def test_an_accent_does_not_make_a_text_count_for_more_than_its_size(smaller, stoker, tmp_path):
    members = group(100, nothing(it="é" + "x" * 200_000))
    assert len(stoker.plan("it", source(Case("", hot({"g": members})), tmp_path)).changes) == 101


def test_a_text_counts_once_for_each_stack_that_hands_it_down(smaller, stoker, tmp_path):
    files = {
        "a.yaml": hot({"a": res("b.yaml", p=param("p"))}, parameters=cases.TEXT),
        "b.yaml": computing(param("p"), parameters=cases.TEXT),
    }
    members = group(100, res("a.yaml", p="x" * 70_000))
    assert len(stoker.plan("it", source(Case("", hot({"g": members}), files), tmp_path)).changes) == 301


def test_the_messages_of_a_tree_count_together(monkeypatch, sandbox, state, tmp_path):
    monkeypatch.setenv("STOKER_MAX_EXPANDED_BYTES", "100000")
    config = res("OS::Heat::SoftwareConfig", config="x" * 4000)
    case = Case("", hot({"text": config} | cases.many(3, cases.mime(ref("text")))))
    with Stoker(sandbox, state) as stoker, pytest.raises(OperationFailed, match=r"messages.*max_expanded_bytes"):
        stoker.apply(stoker.plan("it", source(case, tmp_path)))


def chain(depth):
    files = {f"{n}.yaml": hot({"a": res(f"{n + 1}.yaml")}) for n in range(1, depth)}
    return Case("", hot({"a": res("1.yaml")}), files | {f"{depth}.yaml": hot({})})


EDGES = {
    "max_file_bytes": (500, lambda n: Case("", holding("x").ljust(n))),
    "max_request_bytes": (500, lambda n: Case("", holding("{get_file: f}").ljust(200), {"f": "x" * (n - 200)})),
    "max_yaml_depth": (10, lambda n: Case("", holding("[" * (n - 4) + "]" * (n - 4)))),
    "max_name_length": (10, lambda n: Case("", hot({"x" * n: nothing()}))),
    "max_stack_depth": (5, chain),
    "max_resources": (10, lambda n: Case("", hot({"g": group(n - 1, nothing())}))),
}


@pytest.mark.parametrize("limit", EDGES)
def test_a_limit_can_be_set_and_input_right_at_it_works(limit, monkeypatch, sandbox, state, tmp_path):
    most, make = EDGES[limit]
    monkeypatch.setenv(f"STOKER_{limit.upper()}", str(most))
    with Stoker(sandbox, state) as stoker:
        assert stoker.apply(stoker.plan("it", source(make(most), tmp_path))).status == "CREATE_COMPLETE"
        with pytest.raises(InputError, match=rf"{limit} \({most}\)"):
            stoker.plan("it", source(make(most + 1), tmp_path))


def test_json_in_a_parameter_may_be_as_deep_as_is_set(monkeypatch, tmp_path):
    monkeypatch.setenv("STOKER_MAX_YAML_DEPTH", "150")
    deep = Case("", cases.taking("json"), parameters={"p": "[" * 140 + "]" * 140})
    with Stoker() as stoker:
        assert stoker.validate(source(deep, tmp_path), offline=True) == ()
