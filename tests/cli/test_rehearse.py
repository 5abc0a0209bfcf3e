"""The commands that try a change first."""

from xml.etree import ElementTree

import pytest

from tests.cli.test_examples import CLUSTER, EXAMPLES

pytestmark = pytest.mark.both_ways


def test_a_rehearsal_and_the_impact_are_printed_and_reported(stoker):
    stoker(*CLUSTER)
    words = "rehearse", "s", "--parameter", "image=heat_cirros_image", "--faults"

    document, text = stoker.json(*words, "--html", "r.html"), stoker(*words, "--markdown", "-").stdout

    assert (document["completes"], document["failures"], len(document["interrupted"])) == (True, [], 3)
    assert [(it["path"], len(it["lost"])) for it in document["faults"]] == [("nodes/2/server", 3)]
    assert "The point of no return is nodes/0/server." in text
    assert "Rehearsal: it completes." in (stoker.folder / "r.html").read_text()
    assert "If size is raised, that is safe" in stoker("impact", "s").stdout
    assert stoker.json("impact", "s")["parameters"][2]["disruption"] == "restart"
    assert "A heal takes no --check" in stoker("rehearse", "s", "--heal", "--check", status=2).stderr


def test_an_option_whose_value_is_zero_is_not_taken_as_left_out(stoker):
    stoker(*CLUSTER)
    words = "rehearse", "s", "--parameter", "image=heat_cirros_image"

    assert "--keep-old cannot keep" in str(stoker.json(*words, "--keep-old", "0s")["warnings"])
    assert "A heal takes no --keep-old" in stoker("rehearse", "s", "--heal", "--keep-old", "0s", status=2).stderr


@pytest.mark.both_ways(False)
def test_a_failed_test_exits_1_and_is_in_the_junit_report(stoker):
    steps = "[{apply: {size: 1}, expect: {changes: {}}}]"
    text = f'template: {EXAMPLES}/cluster/cluster.yaml\ntests:\n  "a <\\e>": {steps}\n  b: [apply: {{}}]\n'
    (stoker.folder / "a.test.yaml").write_text(text)

    tests = stoker.json("test", "--junit", "out.xml", status=1, env={"STOKER_CLOUD": ""})["tests"]

    assert [(it["file"], it["passed"]) for it in tests] == [("a.test.yaml", False), ("a.test.yaml", True)]
    report = ElementTree.parse(stoker.folder / "out.xml").getroot()
    assert (report.get("failures"), report.find(".//testcase").get("name")) == ("1", r"a <\x1b>")
    assert not (stoker.folder / "state.db").exists()
    assert "no test file" in stoker("test", str(EXAMPLES / "plugin"), status=2).stderr


def test_guests_are_played_on_the_sandbox(stoker):
    words = "apply", "s", "-t", str(EXAMPLES / "configured.yaml"), "--parameter", "image=cirros", "--yes"

    assert stoker.json(*words, "--play-guests")["outputs"]["checksum"] == "done"


def test_the_projects_objects_become_a_stack(stoker):
    made = stoker.json("generate", "--all", "--out", "out", "--adopt-as", "site")

    assert {"path": "router1", "type": "OS::Neutron::Router"}.items() <= made["resources"][-3].items()
    stoker("plan", "site", "-t", made["template"], "--exit-code")
    assert [it["verb"] for it in stoker.json("history", "site")["operations"]] == ["ADOPT"]
    assert "this folder is not empty" in stoker("generate", "--all", "--out", "out", status=2).stderr
    assert "no object that is in no stack" in stoker("generate", "--all", "--out", "new", status=2).stderr
