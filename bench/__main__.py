"""Runs the benchmarks of RESULTS.md, and writes their tables into it.

    python -m bench            # lists them, with the time that each last took
    python -m bench NAME ...   # or `all`

In that page, a benchmark is its command, followed by `<!-- NAME: PATTERN -->` and its results, up
to `<!-- end -->`. Only the paragraphs of output whose first line matches the pattern are kept.
"""

from __future__ import annotations

import argparse
import os
import platform
import re
import shlex
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

from bench.checkouts import ROOT
from bench.timing import print_table

RESULTS = ROOT / "bench" / "RESULTS.md"
_BENCHMARK = re.compile(
    r"^```sh\npython (?P<arguments>[^\n]+)\n```\n\n"
    r"<!-- (?P<name>[\w-]+): (?P<pattern>[^\n]*) -->\n(?P<results>.*?)<!-- end -->",
    re.M | re.S,
)


def benchmarks() -> dict[str, re.Match[str]]:
    found = _BENCHMARK.finditer(RESULTS.read_text(encoding="utf-8"))
    return {benchmark["name"]: benchmark for benchmark in found}


def hardware() -> str:
    """It needs Linux, as some of the benchmarks do."""
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{processor[0] if processor else platform.machine()} with {os.cpu_count()} cores, Linux, "
        f"Python {platform.python_version()}, NumPy {version('numpy')}, Numba {version('numba')}"
    )


def measure(arguments: str, pattern: str) -> str | None:
    """The results as Markdown, or None if the benchmark gave none."""
    words = [os.path.expandvars(word) for word in shlex.split(arguments)]
    if unset := [word for word in words if word.startswith("$")]:
        print(f"Skipped, as {unset[0]} is not set.")
        return None
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *words], cwd=ROOT, stdout=subprocess.PIPE, text=True)
    seconds = time.perf_counter() - start
    print(done.stdout, flush=True)
    paragraphs = [each.strip() for each in done.stdout.split("\n\n") if each.strip()]
    kept = [each for each in paragraphs if re.search(pattern, each.splitlines()[0])]
    if not kept:
        return None
    note = f"Measured in {seconds:.0f} s on {hardware()}."
    if done.returncode:
        note += f" **It missed a target or failed, with exit status {done.returncode}.**"
    return "\n" + "\n\n".join([*kept, note]) + "\n\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    names, known = parser.parse_args().names, benchmarks()
    if not names:
        rows = [
            [name, each["arguments"], "".join(re.findall(r"Measured in (\d+ s)", each["results"]))]
            for name, each in known.items()
        ]
        print_table(["name", "python ...", "last took"], rows)
        return
    if unknown := set(names) - {"all", *known}:
        parser.error(f"no such benchmark: {', '.join(sorted(unknown))}")
    failed = []
    for name in list(known) if "all" in names else names:
        print(f"# {name}\n", flush=True)
        results = measure(known[name]["arguments"], known[name]["pattern"])
        if results is None:
            failed.append(name)
            continue
        place = benchmarks()[name]  # read again, as the page may have been edited meanwhile
        start, end = place.span("results")
        RESULTS.write_text(place.string[:start] + results + place.string[end:], encoding="utf-8")
    if failed:
        sys.exit(f"Left as they were: {', '.join(failed)}")


if __name__ == "__main__":
    main()
