"""Types that other packages add."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def group(stoker, **properties):
    resource = {"type": "Example::AddressGroup", "properties": {"addresses": ["10.1.0.0/16"], **properties}}
    stoker.template(resources={"it": resource}, outputs={"cidrs": {"value": {"get_attr": ["it", "addresses"]}}})


def test_the_manuals_plug_in_is_installed_and_its_type_is_whole(stoker, tmp_path):
    options = ["--quiet", "--no-index", "--no-build-isolation", "--target", tmp_path / "site"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, ROOT / "examples/plugin"], check=True)
    group(stoker)
    assert "unknown type 'Example::AddressGroup'" in stoker("validate", "-t", "t.yaml", status=2).stderr
    installed = {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), str(ROOT / "src")])}

    stoker("apply", "s", "-t", "t.yaml", "--yes", env=installed)
    stoker("sandbox", "delete", "--stack", "s", "it", env=installed)
    assert stoker.json("heal", "s", "--yes", env=installed)["outputs"] == {"cidrs": ["10.1.0.0/16"]}
    group(stoker, name="other")
    assert [it["action"] for it in stoker.json("plan", "s", "-t", "t.yaml", env=installed)["changes"]] == ["update"]

    assert "Example::AddressGroup is not installed" in stoker("destroy", "s", "--yes", status=2).stderr
    stoker("destroy", "s", "--yes", env=installed)
    assert "address_group" not in stoker("sandbox", "list").stdout
    page = (ROOT / "docs/reference/resource-types.md").read_text()

    assert (ROOT / "examples/plugin/address_groups.py").read_text() in page


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import nothing_of_the_kind", "No module named 'nothing_of_the_kind'"),
        ("class It: pass", "it is not a subclass of ResourceType"),
        ("from stoker.plugin import *\nclass It(ResourceType): name = 'Other'", "its name is 'Other'"),
    ],
)
def test_a_broken_plug_in_is_named_and_spoils_no_other_type(stoker, tmp_path, code, cause):
    (tmp_path / "broken.py").write_text(code)
    (info := tmp_path / "broken-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[stoker.resources]\nExample::AddressGroup = broken:It\n")
    group(stoker)

    said = stoker("validate", "-t", "t.yaml", status=2).stderr

    assert "the plug-in broken:It, for the type Example::AddressGroup, cannot be used" in said
    assert cause in said
    assert "OS::Nova::Server" in stoker("types").stdout
