"""Every example in the manual runs and prints what is shown, and every link leads somewhere.

`python -m tests.test_docs [PAGE ...]` runs the examples and writes their output into the pages.

A page's `python` and `sh` blocks run in order, in one folder. Words after the language say more:

    sh not-run                   is left out, as it installs something or needs a person
    python slow_engine           runs alone, with the other tests of that marker
    text output from=A until=B   is what the example before it prints: the lines from the first
                                 that matches the pattern A to just before the next that matches B
"""

import contextlib
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", *MANUAL]
OTHER_PAGES = [ROOT / "CHANGELOG.md", ROOT / "bench" / "RESULTS.md", ROOT / "datasets/README.md"]
BLOCK = re.compile(r"^```(?P<kind>[^\n]+)\n(?P<body>.*?)^```$", re.M | re.S)


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks_of(page, *kinds):
    return [block["body"] for block in BLOCK.finditer(text_of(page)) if block["kind"] in kinds]


def lay_out_like_a_clone(folder):
    """With the data sets, and both ways to run the command line, but nothing to install."""
    (folder / "datasets").symlink_to(ROOT / "datasets")
    (folder / "scripts").mkdir()
    for name in "run", "metacost-nb":
        program = folder / "scripts" / name
        program.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m metacost_nb "$@"\n')
        program.chmod(0o755)


def shell_output(commands):
    path = os.pathsep.join([str(Path("scripts").resolve()), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        ["sh", "-ec", commands], env=environment, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, f"{commands}\n{done.stderr}"
    return done.stdout


def python_output(code, names):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(code, names)
    return output.getvalue()


def excerpt(output, options):
    lines = output.splitlines(keepends=True)
    patterns = dict(option.split("=", 1) for option in options)

    def first_match(pattern, start):
        found = [at for at in range(start, len(lines)) if re.search(pattern, lines[at])]
        assert found, f"no line matches {pattern!r} in:\n{output}"
        return found[0]

    start = first_match(patterns.get("from", ""), 0)
    end = first_match(patterns["until"], start + 1) if "until" in patterns else len(lines)
    return "".join(lines[start:end]).rstrip() + "\n"


def with_fresh_output(page):
    """The page's text, after running its examples in the current folder."""
    names, printed = {"__name__": "__main__"}, ""

    def run(block):
        nonlocal printed
        kind, body = block["kind"], block["body"]
        if kind == "python":
            printed = python_output(compile(body, page.name, "exec"), names)
        elif kind == "sh":
            printed = shell_output(body)
        elif kind.startswith("text output"):
            body = excerpt(printed, shlex.split(kind)[2:])
        return f"```{kind}\n{body}```"

    return BLOCK.sub(run, text_of(page))


@pytest.fixture
def in_a_clone(tmp_path, monkeypatch):
    lay_out_like_a_clone(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")


def pages_with(*kinds):
    return [pytest.param(page, id=page.name) for page in PAGES if blocks_of(page, *kinds)]


@pytest.mark.compiled
@pytest.mark.skipif(shutil.which("sh") is None, reason="needs a POSIX shell")
@pytest.mark.usefixtures("in_a_clone")
@pytest.mark.parametrize("page", pages_with("python", "sh"))
def test_the_examples_run_and_print_what_is_shown(page):
    hint = "if the change is meant, run: python -m tests.test_docs"
    assert with_fresh_output(page) == text_of(page), hint


@pytest.mark.slow_engine
@pytest.mark.usefixtures("in_a_clone")
@pytest.mark.parametrize("page", pages_with("python slow_engine"))
def test_the_examples_for_spark_run(page):
    pytest.importorskip("pyspark")
    python_output("".join(blocks_of(page, "python slow_engine")), {"__name__": "__main__"})


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", text_of(page)), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES + OTHER_PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)


def test_the_readme_lists_every_page():
    readme = text_of(ROOT / "README.md")
    assert [page.name for page in MANUAL if f"(docs/{page.name})" not in readme] == []


def test_the_architecture_names_only_files_that_exist():
    named = re.findall(r"`([\w/]+(?:\.py|/))`", text_of(ROOT / "docs" / "architecture.md"))
    folders = [ROOT / name for name in ("metacost_nb", "tests", "bench")]
    paths = folders + [path for folder in folders for path in folder.rglob("*")]
    assert named
    assert [name for name in named if not any(path.match(name) for path in paths)] == []


def refresh(page):
    os.environ["MPLBACKEND"] = "Agg"
    with tempfile.TemporaryDirectory() as folder:
        lay_out_like_a_clone(Path(folder))
        os.chdir(folder)
        page.write_text(with_fresh_output(page), encoding="utf-8")
        os.chdir(ROOT)


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        refresh(page)
