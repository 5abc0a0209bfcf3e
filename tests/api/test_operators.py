"""Health, metrics, and room for quick requests beside slow ones."""

import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests
from prometheus_client.parser import text_string_to_metric_families

from stoker.service.server.core.context import ServerSettings
from tests.api.driver import eventually
from tests.support import dummy, hot


def scrape(served, http):
    families = text_string_to_metric_families(http.get(f"{served.url}/metrics").text)
    return {(it.name, *it.labels.values()): it.value for family in families for it in family.samples}


def test_health_needs_no_token(served, http):
    for path in ("/healthz", "/healthcheck"):
        assert http.get(served.url + path, headers={"X-Auth-Token": None}).json() == {"status": "ok"}


def test_metrics_count_requests_by_route_and_operations_by_outcome(served, http, stack):
    stack.create(hot({"a": dummy(fail=True)}), expect="CREATE_FAILED")
    http.get("/stacks/first-name")
    http.get("/stacks/second-name")
    http.request("BREW", f"{served.url}/tea-pot")

    eventually(lambda: scrape(served, http).get(("stoker_operations_total", "failed", "create")) == 1)

    found = scrape(served, http)
    assert found["stoker_requests_total", "GET", "/v1/{project}/stacks/{name}", "404"] == 2
    assert found["stoker_requests_total", "other", "none", "404"] == 1
    assert found["stoker_request_seconds_count", "POST", "/v1/{project}/stacks"] == 1
    assert not any(word in str(found) for word in (stack.name, stack.id, "first-name", "tea-pot", "BREW"))


def test_the_gauge_counts_the_stacks_that_are_being_worked_on(served, http, stack):
    stack.begin_create(hot({"a": dummy(action_wait_secs={"create": 3000})}))
    eventually(lambda: scrape(served, http)["stoker_operations_running",] == 1)

    stack.delete()

    eventually(lambda: scrape(served, http)["stoker_operations_running",] == 0)


def test_slow_plans_hold_up_neither_a_show_nor_the_health_route(served, http, endpoint, stack):
    stack.create(hot({}))
    asked, release = threading.Event(), threading.Event()

    class SlowTemplate(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.set()
            release.wait()
            self.send_error(404)

    with ThreadingHTTPServer(("127.0.0.1", 0), SlowTemplate) as site, ThreadPoolExecutor(61) as threads:
        threads.submit(site.serve_forever, 0.01)
        authority = f"127.0.0.1:{site.server_port}"
        try:
            served.restart(ServerSettings(fetch_hosts=frozenset({authority})))
            body = {"template_url": f"http://{authority}/top.yaml"}
            slow = [threads.submit(requests.post, f"{endpoint}/validate", json=body) for _ in range(60)]
            eventually(asked.is_set)
            for _ in range(30):
                assert http.get(stack.path).ok
                assert http.get(f"{served.url}/healthz").ok
            assert not any(it.done() for it in slow)
            release.set()
            assert {it.result().status_code for it in slow} == {400}
        finally:
            release.set()
            site.shutdown()
