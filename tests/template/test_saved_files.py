"""A file as people really save it gives the same result as a clean one, or a message that names the cause."""

import json

import pytest
import yaml

from stoker import InputError, Source

CLEAN = {
    "top.yaml": """heat_template_version: wallaby
parameters:
  имя: {type: string}
  given: {type: string}
conditions:
resources:
outputs:
  it:
    value:
    - {get_param: имя}
    - {get_param: given}
    - {get_file: café.sh}
    - |
      一
      🔥
""",
    "env.yaml": "parameters:\n  имя: Zoë\n",
    "given.txt": "José",
    "café.sh": "#!/bin/sh\necho é\n",
}
DOCUMENTS = ["top.yaml", "env.yaml"]
RESULT = ["Zoë", "José", CLEAN["café.sh"], "一\n🔥\n"]


def as_json(text, **options):
    return json.dumps(yaml.safe_load(text), indent="\t", **options)


SAVES = {
    "a byte-order mark": lambda text: text.encode("utf-8-sig"),
    "Windows line ends": lambda text: text.replace("\n", "\r\n").encode(),
    "old Mac line ends": lambda text: text.replace("\n", "\r").encode(),
    "JSON with tabs and escapes": lambda text: as_json(text).encode(),
    "JSON from Windows": lambda text: as_json(text, ensure_ascii=False).replace("\n", "\r\n").encode("utf-8-sig"),
}


@pytest.fixture
def plan(stoker, tmp_path):
    def plan(name, content):
        for each, text in CLEAN.items():
            (tmp_path / each).write_bytes(content if each == name else text.encode())
        source = Source(tmp_path / "top.yaml", [tmp_path / "env.yaml"], parameter_files={"given": "given.txt"})
        return stoker.plan("it", source)

    return plan


@pytest.mark.parametrize(
    ("name", "way"), [*((name, way) for name in DOCUMENTS for way in SAVES), ("given.txt", "a byte-order mark")]
)
def test_the_result_is_that_of_a_clean_file(plan, stoker, name, way):
    assert stoker.apply(plan(name, SAVES[way](CLEAN[name]))).outputs == {"it": RESULT}


@pytest.mark.parametrize("name", [*DOCUMENTS, "given.txt"])
@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named(plan, name, encoding):
    with pytest.raises(InputError, match=f"{name}: it is not UTF-8 text. Save it as UTF-8"):
        plan(name, CLEAN[name].encode(encoding, "replace"))


@pytest.mark.parametrize(
    ("text", "cause"), [("parameters:\n", "'parameters' is empty"), ("```yaml\nparameters: {}\n```", "Markdown fence")]
)
def test_a_slip_is_named(plan, text, cause):
    with pytest.raises(InputError, match=f"env.yaml:1: .*{cause}"):
        plan("env.yaml", text.encode())


@pytest.mark.parametrize("way", ["a byte-order mark", "Windows line ends"])
def test_a_script_that_no_guest_could_run_is_passed_on_with_a_warning(plan, stoker, way):
    content = SAVES[way](CLEAN["café.sh"])

    planned = plan("café.sh", content)

    [warning] = planned.warnings
    assert way in warning.message
    assert stoker.apply(planned).outputs["it"][2] == content.decode()
