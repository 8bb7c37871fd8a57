"""`metacost-nb show`."""

from __future__ import annotations

from argparse import Namespace

from metacost_nb.cli.console import Console
from metacost_nb.cli.inputs import load_model
from metacost_nb.cli.summary import column_lines


def run(args: Namespace, console: Console) -> None:
    model = load_model(args)
    categories = model.categories
    types = {
        name: "categorical" if name in categories else "numeric" for name in model.feature_names
    }
    console.result("\n".join([str(model), "", "It reads these columns:", *column_lines(types)]))
