"""The commands of the README and the tutorial run, and print what the pages say."""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import requests

ROOT = Path(__file__).parents[2]
SET_UP = ("make ", "pip ", "python3 ")
"""CI runs the first, and `test_install.py` does as the others do."""


def steps(page):
    """Each block of commands, with the text that follows it."""
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    for (kind, script), (next_kind, text) in zip(blocks, [*blocks[1:], ("", "")], strict=True):
        if kind == "sh" and not script.startswith(SET_UP):
            yield script, text if next_kind == "text" else ""


def serves_the_console(exports, folder, variables):
    with closing(socket.create_server(("127.0.0.1", 0))) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = ["bash", "-c", f"{exports}\nexec stoker serve --listen {address}"]
    with subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert f"http://{address}/console/" in server.stdout.readline() + server.stdout.readline()
            return requests.get(f"http://{address}/stoker/v1/summaries", headers={"X-Stoker-Console": "1"}).json()
        finally:
            server.send_signal(signal.SIGINT)


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/tutorial/first-stack.md",
        *(f"docs/how-to/{it}.md" for it in ("going-back", "rehearsing", "generating")),
    ],
)
def test_the_commands_of_a_page_do_what_it_says(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    variables, exports = {**os.environ, "PATH": path, "XDG_DATA_HOME": str(tmp_path)}, ""

    for script, text in steps(page):
        exports += "".join(re.findall(r"^export .*\n", script, re.MULTILINE))
        script, serves = re.subn(r"^stoker serve\b.*", "", script, flags=re.MULTILINE)
        script = re.sub(
            r"^(.*?) +# .*exit status (\d).*", r"status=0; \1 || status=$?; test $status = \2", script, flags=re.M
        )
        run = subprocess.run(
            ["bash", "-ec", exports + script], cwd=tmp_path, env=variables, capture_output=True, text=True
        )

        assert run.returncode == 0, f"{script}\n{run.stderr}"
        said = ".*".join(re.escape(part.strip()) for part in text.split("..."))
        assert re.search(said, run.stdout, re.DOTALL), run.stdout
        if serves:
            assert len(serves_the_console(exports, tmp_path, variables)) == 1


def test_every_link_between_the_pages_leads_somewhere():
    def anchors(file):
        titles = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}

    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")):
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {file}#{anchor}"


def test_every_file_that_the_architecture_names_exists():
    named = set(re.findall(r"\b\w+(?:/\w+)+\.py\b", (ROOT / "docs/architecture.md").read_text()))

    assert len(named) > 30
    assert [name for name in named if not (ROOT / "src/stoker" / name).exists()] == []


def test_the_index_lists_every_page():
    listed = set(re.findall(r"^\| \[.*?\]\((.*?)\)", (ROOT / "docs/README.md").read_text(), re.MULTILINE))

    assert {f"{page.parent.name}/{page.name}" for page in ROOT.glob("docs/*/*.md")} <= listed
