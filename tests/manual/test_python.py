"""The Python example in the manual runs."""

import re
import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]


def test_the_python_example_applies_a_stack_and_prints_its_addresses(tmp_path):
    (program,) = re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs/reference/python.md").read_text(), re.DOTALL)
    (tmp_path / "examples").symlink_to(REPOSITORY / "examples")

    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)

    assert "CREATE_COMPLETE nodes/1/server" in printed
    assert printed.count("10.42.0.") == 2
