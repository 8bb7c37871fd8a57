"""The manual's shell commands run, and print what it shows."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.compiled
@pytest.mark.skipif(shutil.which("bash") is None, reason="needs bash")
@pytest.mark.parametrize("name", ["lending.md", "command-line.md"])
def test_the_commands_run_and_print_what_is_shown(name, tmp_path):
    """Output that depends on the rule search's tuning is in blocks marked `text unchecked`."""
    page = (ROOT / "docs" / name).read_text(encoding="utf-8")
    commands = re.findall(r"^```sh\n(.*?)^```", page, re.M | re.S)
    shown = re.findall(r"^```text\n(?!\$ )(.*?)^```", page, re.M | re.S)
    (tmp_path / "datasets").symlink_to(ROOT / "datasets")
    script = "".join(['metacost-nb() { "$PYTHON" -m metacost_nb "$@"; }\n', *commands])
    environment = os.environ | {"PYTHON": sys.executable, "PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert commands
    assert done.returncode == 0, done.stderr
    assert set("".join(shown).splitlines()) - set(done.stdout.splitlines()) == set()
