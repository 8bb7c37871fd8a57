"""What only a real process shows."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import metacost_nb as mc

pytestmark = [pytest.mark.compiled, pytest.mark.usefixtures("folder")]

ENVIRONMENT = {**os.environ, "PYTHONPATH": str(Path(mc.__file__).parent.parent)}


def start(line, *flags, **variables):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, *flags, "-m", "metacost_nb", *line.split()]
    return subprocess.Popen(command, env=ENVIRONMENT | variables, **pipes)


@pytest.mark.parametrize(
    ("line", "module"),
    [("--help", b"numpy"), ("fit --help", b"numpy"), ("predict model.json loans.csv", b"numba")],
)
def test_light_commands_stay_light(line, module):
    process = start(line, "-X", "importtime")
    _, imports = process.communicate()
    assert process.returncode == 0
    assert b"argparse" in imports
    assert module not in imports


def test_a_closed_pipe_is_quiet():
    with start("predict model.json -") as process:
        process.stdout.close()
        process.stdin.write(b"debt,home\n1,own\n")
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_ctrl_c():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a runner may ignore it
    process = start("ahp --classes a,b -o costs.csv")
    signal.signal(signal.SIGINT, previous)
    with process:
        while process.stderr.read(1) not in (b"?", b""):
            pass
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read().strip(), process.wait()) == (b"Interrupted.", 130)
    assert not Path("costs.csv").exists()


@pytest.mark.skipif(os.name != "posix", reason="limits the size of a file")
@pytest.mark.parametrize("line", ["predict model.json loans.csv", "show model.json", "fit --help"])
def test_unbuffered_output_that_is_cut_short_fails(line):
    """A limit on a file's size cuts a write short, just as a full disk does."""
    code = (
        "import resource, sys; from metacost_nb.cli.main import main;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); sys.exit(main())"
    )
    with open("out.txt", "wb") as file:
        done = subprocess.run(
            [sys.executable, "-B", "-c", code, *line.split()],
            env=ENVIRONMENT | {"PYTHONUNBUFFERED": "1"},
            stdout=file,
            stderr=subprocess.PIPE,
        )
    assert (done.returncode, done.stderr) == (2, b"metacost-nb: error: File too large\n")


def test_an_ascii_locale_and_a_model_from_standard_input():
    mc.save(mc.fit_tree({"v": [1, 1, 2, 2]}, ["é", "é", "я", "я"]), "odd.json")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    out, _ = start("predict odd.json -", **ascii_only).communicate(b"v\n1\n2\n")
    assert out.decode() == "predicted\né\nя\n"
    out, _ = start("show -", **ascii_only).communicate(Path("odd.json").read_bytes())
    assert rb"\u044f" in out
