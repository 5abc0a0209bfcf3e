import pytest

pytestmark = pytest.mark.both_ways


def test_files_that_are_missing_are_reported_once_each_with_the_other_errors(stoker):
    resources = {
        "script": {"type": "OS::Heat::Value", "properties": {"value": {"get_file": "lost.sh"}}},
        "unit": {"type": "lost.yaml"},
        "group": {"type": "OS::Heat::ResourceGroup", "properties": {"resource_def": {"type": "member.yaml"}}},
        "mapped": {"type": "My::Unit"},
        "typo": {"type": "OS::Heat::RandomString", "properties": {"lenght": 8}},
    }
    stoker.template(resources=resources, outputs={"o": {"value": {"get_attr": ["unit", "address"]}}})
    (stoker.folder / "env.yaml").write_text("resource_registry: {My::Unit: mapped.yaml}")
    errors = stoker.json("apply", "s", "-t", "t.yaml", "-e", "env.yaml", "--yes", status=2)["errors"]
    causes = ["mapped.yaml: No such", "lost.sh: No such", "lost.yaml: No such", "member.yaml: No such", "'lenght'"]
    assert len(errors) == len(causes), errors
    assert all(cause in error["message"] for cause, error in zip(causes, errors, strict=True))
    assert stoker.json("list") == {"stacks": []}


def test_a_missing_file_refuses_the_input_even_if_nothing_uses_it(stoker):
    stoker.template(resources={"unit": {"type": "lost.yaml", "condition": False}})
    assert "lost.yaml: No such file" in stoker("apply", "s", "-t", "t.yaml", "--yes", status=2).stderr


def test_an_output_past_a_limit_is_refused(stoker):
    loops = {name: ["z"] * 200 for name in "abcd"}
    stoker.template(outputs={"o": {"value": {"repeat": {"for_each": loops, "template": "abcd"}}}})
    assert "max_expanded_nodes" in stoker("apply", "s", "-t", "t.yaml", "--yes", status=2).stderr
