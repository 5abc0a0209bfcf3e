"""No command but `output` shows a planted secret, and the mask keeps one."""

import json

import pytest

from tests.planted import ENVIRONMENT, FILES, HIDDEN, PARAMETERS, SECRET, TOP
from tests.support import hot, outputs, param, server

pytestmark = pytest.mark.both_ways

ONE = hot({"host": server(user_data=param("word"))}, parameters={"word": HIDDEN}, outputs=outputs(word=param("word")))


def test_no_plan_report_or_listing_shows_a_secret(stoker):
    def write(turn):
        for name, content in {**FILES, "t.yaml": TOP, "e.yaml": ENVIRONMENT}.items():
            text = content if isinstance(content, str) else json.dumps(content)
            for folder in (stoker.folder, stoker.folder / "files"):  # A chain's types are found only there.
                folder.mkdir(exist_ok=True)
                (folder / name).write_text(text.replace(SECRET, f"{SECRET}{turn}"))

    given = "s", "-t", "t.yaml", "-e", "e.yaml", "--files", "files", "--parameter", f"first={PARAMETERS['first']}"
    shown = {}
    for turn in ("create", "update"):
        write(turn)
        shown[turn, "text"] = stoker("plan", *given, "--html", "html", "--markdown", "md", "--out", "saved").stdout
        shown[turn, "json"] = stoker("plan", *given, "--json").stdout
        shown |= {(turn, name): (stoker.folder / name).read_text() for name in ("html", "md")}
        # Three letters turn up by chance in so much base64, so the sealed part is left out.
        shown[turn, "saved"] = json.dumps(json.loads((stoker.folder / "saved").read_text()) | {"sealed": None})
        applied = stoker("apply", "s", "--plan", "saved", "--yes")
        shown[turn, "apply"] = applied.stdout + applied.stderr
    shown |= {verb: stoker(verb, "s").stdout for verb in ("show", "events")}
    shown["destroy"] = stoker("destroy", "s", "--yes").stdout

    assert [name for name, text in shown.items() if SECRET in text] == []
    assert "visible" in shown["create", "text"]


def test_the_command_refuses_the_mask_in_a_create_and_keeps_the_secret_in_an_update(stoker):
    stoker.template(**ONE)
    (stoker.folder / "e.yaml").write_text("parameters:\n  word: '******'\n")

    refused = stoker("apply", "s", "-t", "t.yaml", "-e", "e.yaml", "--yes", status=2).stderr
    stoker("apply", "s", "-t", "t.yaml", "--parameter", "word=real", "--yes")

    assert "e.yaml:2" in refused
    assert not stoker.json("plan", "s", "-t", "t.yaml", "-e", "e.yaml")["changed"]
    assert not stoker.json("plan", "s", "--parameter", "word=******")["changed"]
    (stoker.folder / "word.txt").write_text("******\n")
    assert not stoker.json("plan", "s", "--parameter-file", "word=word.txt")["changed"]
    stoker("plan", "new", "-t", "t.yaml", "--parameter-file", "word=word.txt", status=2)
