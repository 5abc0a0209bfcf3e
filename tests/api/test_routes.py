"""Discovery, redirects, methods, links, and what the server says of itself."""

from urllib.parse import quote

import pytest

from tests.support import dummy, hot, outputs, res


def error_type(reply):
    return reply.status_code, reply.json()["error"]["type"]


@pytest.mark.lab
def test_the_versions_are_listed_without_a_token(served, http):
    for path in ("/", "/versions", "/v2/anything"):
        reply = http.get(served.url + path, headers={"X-Auth-Token": None})
        assert reply.status_code == 300
        (version,) = reply.json()["versions"]
        assert version == {"id": "v1.0", "status": "CURRENT", "links": [{"rel": "self", "href": f"{served.url}/v1/"}]}
    assert http.get(version["links"][0]["href"], headers={"X-Auth-Token": None}).json() == {"version": version}


def test_a_path_that_is_no_route_is_not_found(served, http):
    for url in (f"{served.url}/other", "/stacks/", "/nothing"):
        assert error_type(http.get(url)) == (404, "HTTPNotFound")


def test_a_route_names_its_methods_to_options_and_to_a_wrong_one(served, http):
    options, wrong = http.options("/stacks"), http.put("/stacks", json={})

    assert (options.status_code, options.headers["Allow"]) == (204, "GET,POST")
    assert (error_type(wrong), wrong.headers["Allow"]) == ((405, "HTTPMethodNotAllowed"), "GET,POST")
    assert error_type(http.post(f"{served.url}/metrics")) == (405, "HTTPMethodNotAllowed")


@pytest.mark.lab
def test_a_name_an_id_and_an_arn_redirect_with_their_query(stack, http, endpoint):
    stack.create(hot({}))
    arn = f"arn:openstack:heat::{endpoint.rpartition('/')[2]}:stacks/{stack.address}"

    for word in (stack.name, stack.id, arn, quote(arn, safe="")):
        for method in ("GET", "POST", "PUT", "PATCH", "DELETE"):
            reply = http.request(method, f"/stacks/{word}?a=1&a=b+c")
            assert (reply.status_code, reply.headers["Location"]) == (302, f"{endpoint}{stack.path}?a=1&a=b+c")
        for part in ("resources", "events", "template", "environment", "files", "actions"):
            assert http.get(f"/stacks/{word}/{part}").headers["Location"] == f"{endpoint}{stack.path}/{part}"
    assert http.post(f"/stacks/{stack.name}/actions").status_code == 302


def test_a_deleted_stack_is_found_by_id_but_not_by_name(stack, http):
    stack.create(hot({"a": dummy()}, outputs=outputs(o=1))).delete()

    assert error_type(http.get(f"/stacks/{stack.name}")) == (404, "EntityNotFound")
    shown = http.get(http.get(f"/stacks/{stack.id}").headers["Location"]).json()["stack"]
    assert (shown["stack_status"], "outputs" in shown, bool(shown["deletion_time"])) == ("DELETE_COMPLETE", False, True)
    assert http.get(f"{stack.path}/resources").json() == {"resources": []}
    assert error_type(http.get(f"{stack.path}/outputs")) == (404, "EntityNotFound")
    assert error_type(http.delete(stack.path)) == (404, "EntityNotFound")


def test_an_id_under_another_name_is_not_found(stack, http):
    stack.create(hot({}))

    assert error_type(http.get(f"/stacks/other/{stack.id}")) == (404, "EntityNotFound")


def test_a_stack_may_be_named_like_a_route(stacks, http):
    stack = stacks("preview").create(hot({}))

    assert http.get("/stacks/preview").headers["Location"].endswith(stack.path)


def test_links_to_odd_names_are_quoted_and_lead_there(stack, http):
    name = "né ?#%41&"
    child = hot({name: dummy()})
    stack.create(hot({name: res("child.yaml")}, outputs=outputs(**{"a/b?": 1})), {"child.yaml": child})

    rows = http.get(f"{stack.path}/resources?nested_depth=1").json()["resources"]
    events = [
        it for it in http.get(f"{stack.path}/events?nested_depth=1").json()["events"] if it["resource_name"] == name
    ]

    assert len(rows) == 2
    for link in (link for row in (*rows, *events) for link in row["links"]):
        assert link["href"].isascii()
        assert http.get(link["href"]).status_code == 200
    assert http.get(f"{stack.path}/outputs/{quote('a/b?', safe='')}").json()["output"]["output_value"] == 1


def test_links_echo_the_host_and_the_project_that_the_sandbox_was_asked_by(served, stack, http):
    stack.create(hot({}))

    reply = http.get(f"{served.url}/v1/mine/stacks/{stack.name}", headers={"Host": "localhost:9"})

    assert reply.headers["Location"] == f"http://localhost:9/v1/mine{stack.path}"


def test_links_start_with_the_public_url(served, http):
    served.restart(public_url="https://cloud.example/heat")

    for host in ("cloud.example", "localhost"):
        (version,) = http.get(served.url, headers={"Host": host}).json()["versions"]
        assert version["links"][0]["href"] == "https://cloud.example/heat/v1/"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "rebound.example"}, 403),
        ({"Host": "127.0.0.1.example"}, 403),
        ({"Host": "[1:]"}, 403),
        ({"Host": "localhost/x"}, 400),
        ({"Origin": "https://page.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "[::1]:9", "Origin": "http://[::1]:9", "Sec-Fetch-Site": "same-origin"}, 200),
    ],
)
def test_the_sandbox_answers_no_other_name_and_no_other_origin(served, http, headers, status):
    assert http.get("/stacks", headers=headers).status_code == status
    assert http.get(f"{served.url}/metrics", headers=headers).status_code == status


def test_the_build_is_stokers(heat):
    assert heat.build_info.build_info()["engine"]["revision"].startswith("stoker ")


def test_each_reply_has_a_request_id_of_its_own(served, http):
    found = {http.get(url).headers["X-Openstack-Request-Id"] for url in ("/stacks", "/stacks", "/nothing", served.url)}

    assert len(found) == 4
    assert all(it.startswith("req-") for it in found)
