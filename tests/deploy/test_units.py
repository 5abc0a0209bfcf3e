"""The sample units and the sample configuration."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

DEPLOY = Path(__file__).parents[2] / "deploy"
UNITS = sorted(DEPLOY.glob("*.service"))


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_finds_no_fault_in_the_units(tmp_path):
    for unit in UNITS:
        (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/stoker/bin/stoker", sys.executable))
    (tmp_path / "all.target").write_text("[Unit]\nRequires=stoker.service stoker-worker@10.0.0.5:9104.service")

    done = subprocess.run(["systemd-analyze", "verify", *tmp_path.iterdir()], capture_output=True, text=True)

    assert (done.returncode, "stoker" in done.stderr) == (0, False), done.stderr


@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.name)
def test_a_units_command_takes_every_key_of_the_sample(unit, tmp_path):
    (tmp_path / "stoker.yaml").write_text(re.sub(r"(?m)^# (?!state)(?=\w+:)", "", (DEPLOY / "stoker.yaml").read_text()))
    command = re.search("ExecStart=(.*)", unit.read_text())[1].replace("/etc/stoker", str(tmp_path))
    words = shlex.split(command.replace("%i", "127.0.0.1:0"))[1:]

    done = subprocess.run([sys.executable, "-m", "stoker", *words], capture_output=True, text=True, timeout=60)

    past_the_options = (
        f"{tmp_path}/tls/fullchain.pem: cannot read" if "serve" in words else "this state is a SQLite file"
    )
    assert past_the_options in done.stderr
