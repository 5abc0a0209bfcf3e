"""Keystone's refusals, and what it deletes along with what."""

import uuid

import pytest

from tests.support import Outside

pytestmark = pytest.mark.lab


@pytest.fixture
def cloud(cloud_name, sandbox, clock):
    """Unlike the other contract tests' cloud, it can be an administrator's."""
    return Outside(cloud_name, sandbox, clock)


@pytest.mark.admin
def test_a_domain_guards_its_contents_and_then_takes_them_along(cloud):
    def ask(method, path, body=None, **params):
        return cloud.request("identity", method, path, body, **params)

    def make(kind, **fields):
        return ask("POST", f"/{kind}s", {kind: {"name": name, **fields}})[1][kind]["id"]

    name = uuid.uuid4().hex
    domain = make("domain")
    try:
        project, user, group, role = (make(kind, domain_id=domain) for kind in ("project", "user", "group", "role"))
        make("project", name="child", domain_id=domain, parent_id=project)
        grant = f"/projects/{project}/users/{user}/roles/{role}"
        asked = [
            (409, "POST", "/projects", {"project": {"name": name.upper(), "domain_id": domain}}),
            (400, "POST", "/projects", {"project": {"name": "x" * 65, "domain_id": domain}}),
            (400, "POST", "/projects", {"project": {"name": name, "parent_id": project}}),
            (400, "PATCH", f"/users/{user}", {"user": {"domain_id": "default"}}),
            (403, "PATCH", f"/projects/{project}", {"project": {"enabled": False}}),
            (403, "DELETE", f"/projects/{project}"),
            (403, "DELETE", f"/domains/{domain}"),
            (404, "GET", grant),
            (404, "PUT", f"/groups/{group}/users/nobody"),
            *[(204, "PUT", path) for path in (grant, grant, f"/groups/{group}/users/{user}")],
            (204, "GET", grant),
        ]
        assert [(ask(*request)[0], *request) for _, *request in asked] == asked
        assert [it["id"] for it in ask("GET", f"/users/{user}/groups")[1]["groups"]] == [group]
        assert [len(ask("GET", "/roles", name=name, **more)[1]["roles"]) for more in ({}, {"domain_id": domain})] == [
            0,
            1,
        ]
    finally:
        ask("PATCH", f"/domains/{domain}", {"domain": {"enabled": False}})
        assert ask("DELETE", f"/domains/{domain}")[0] == 204

    assert ask("GET", f"/projects/{project}")[0] == 404
    assert ask("GET", "/role_assignments", **{"user.id": user})[1]["role_assignments"] == []


def test_a_member_reads_only_regions_and_its_own_domain(cloud):
    answers = {"/regions": 200, "/domains/default": 200, "/projects": 403, "/users/nobody": 403, "/roles": 403}

    assert {path: cloud.request("identity", "GET", path)[0] for path in answers} == answers
