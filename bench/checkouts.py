"""Running a benchmark on another checkout of the project, to see what a change did."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent

# The benchmarks are this checkout's, and the package is the other's.
_PROGRAM = """
import json, sys, warnings
sys.path[0] = {checkout!r}
import metacost_nb
sys.path[0] = {root!r}
from {module} import {function}
warnings.simplefilter("ignore", UserWarning)
print(json.dumps({function}()))
"""


def call_in(checkout: Path, module: str, function: str) -> Any:
    """What the function returns, by way of JSON, in a process that has that checkout's package.

    So the module may use only names that both checkouts have.
    """
    checkout = checkout.resolve()
    if not (checkout / "metacost_nb" / "__init__.py").is_file():
        raise SystemExit(f"{checkout} is not a checkout: it has no package metacost_nb")
    program = _PROGRAM.format(
        checkout=str(checkout), root=str(ROOT), module=module, function=function
    )
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    return json.loads(subprocess.check_output([sys.executable, "-c", program], env=environment))
