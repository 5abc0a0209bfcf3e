"""`make test-horizon`: unmodified heat-dashboard, in Chromium, on `stoker serve`."""

import json
import os
import uuid

import openstack
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.relayed import stoker_behind_the_relay  # noqa: F401
from tests.support import attr, hot, outputs, param, res
from tools.browser import launch

pytestmark = pytest.mark.usefixtures("stoker_behind_the_relay")

_PATIENCE = 120_000  # Horizon compiles its style sheets at the first request.
TEMPLATE = hot(
    {"net": res("OS::Neutron::Net", name=param("label"))},
    parameters={"label": {"type": "string", "default": "unset", "constraints": [{"length": {"min": 3}}]}},
    outputs=outputs(called=attr("net", "name")),
)


@pytest.fixture
def user(request):
    with openstack.connect(request.config.getoption("--cloud")) as connection:
        yield connection


@pytest.fixture
def page(user):
    """Signed in, and on the list of stacks."""
    login = user.config.get_auth_args()
    with sync_playwright() as playwright:
        page = launch(playwright).new_page(base_url=os.environ["LAB_HORIZON_URL"])
        page.set_default_timeout(_PATIENCE)
        expect.set_options(timeout=_PATIENCE)
        page.goto("/auth/login/?next=/project/stacks/")
        page.fill("#id_username", login["username"])
        page.fill("#id_password", login["password"])
        page.click("#loginBtn")
        yield page


def fill_in(page, button, name):
    page.get_by_role("link", name=button).click()
    page.select_option("#id_template_source", "raw", force=True)
    page.fill("#id_template_data", json.dumps(TEMPLATE))
    page.get_by_role("button", name="Next").click()
    page.fill("#id_stack_name", name)


def test_a_stack_is_previewed_launched_listed_and_deleted(page, user):
    name = f"h{uuid.uuid4().hex[:8]}"
    row = page.locator("#stacks tbody tr", has_text=name)

    fill_in(page, "Preview Stack", name)
    page.get_by_role("button", name="Preview").click()
    expect(page.locator(".modal-body", has_text="OS::Neutron::Net")).to_be_visible()
    assert user.network.find_network("unset") is None

    page.goto("/project/stacks/")
    fill_in(page, "Launch Stack", name)
    page.fill("#id___param_label", f"{name}-net")  # Horizon's form for a preview has no parameters.
    page.get_by_role("button", name="Launch").click()
    expect(row).to_contain_text("Create Complete")
    network = user.network.find_network(f"{name}-net")

    row.get_by_role("link", name=name).click()
    for tab, text in (("Overview", f"{name}-net"), ("Resources", network.id), ("Events", "Create Complete")):
        page.locator(".nav-tabs").get_by_role("link", name=tab).click()
        expect(page.locator(".tab-pane.active")).to_contain_text(text)

    page.goto("/project/stacks/")
    row.locator(".dropdown-toggle").click()
    row.get_by_role("button", name="Delete Stack").click()
    page.locator(".modal-footer").get_by_text("Delete Stack").click()
    expect(row).to_have_count(0)
    assert user.network.find_network(network.id) is None
