"""Where `plan --html` and `--markdown` write. `tests/console` looks at the reports in a browser."""

import pytest

from tests.support import dummy, group

pytestmark = pytest.mark.both_ways


@pytest.mark.parametrize("flag", ["--html", "--markdown"])
def test_a_report_overwrites_an_earlier_one_and_nothing_else(simple, flag):
    template = (simple.folder / "t.yaml").read_text()

    for value in ("first", "second"):
        told = simple(
            "plan", "s", "-t", "t.yaml", "--parameter", f"value={value}", flag, "report", "--exit-code", status=3
        )
    refusals = [simple("plan", "s", "-t", "t.yaml", flag, file, status=2).stderr for file in ("t.yaml", "no/report")]

    assert "1 to create" in told.stdout
    assert "second" in (simple.folder / "report").read_text()
    assert (simple.folder / "t.yaml").read_text() == template
    assert "is not a report" in refusals[0]
    assert "cannot write the report" in refusals[1]


def test_markdown_goes_to_standard_output_alone_and_fits_in_a_comment(stoker):
    stoker.template(resources={"all": group(2000, dummy(value="x" * 50))})

    text = stoker("plan", "s", "-t", "t.yaml", "--markdown", "-").stdout

    assert text.startswith("<!--")
    assert "**Plan: 2,001 to create" in text
    assert len(text) <= 60_000
    assert text.count("```") == 2
    assert "There is no room for 1," in text
    assert "a place of its own" in stoker("plan", "s", "--markdown", "-", "--json", status=2).stderr


def test_a_report_masks_secrets(stoker):
    stoker.template(
        parameters={"p": {"type": "string", "hidden": True}}, resources={"a": dummy(value={"get_param": "p"})}
    )

    stoker("plan", "s", "-t", "t.yaml", "--parameter", "p=private-value", "--html", "a", "--markdown", "b")

    for text in ((stoker.folder / name).read_text() for name in "ab"):
        assert "******" in text
        assert "private-value" not in text
