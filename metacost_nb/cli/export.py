"""`metacost-nb export`."""

from __future__ import annotations

from argparse import Namespace

import metacost_nb
from metacost_nb.cli.console import Console
from metacost_nb.cli.inputs import given, load_model
from metacost_nb.cli.outputs import check_output, opened

_LANGUAGE_OF = {"name": "c", "dtype": "c", "table": "sql"}


def run(args: Namespace, console: Console) -> None:
    options = given(args, *_LANGUAGE_OF)
    for name in options:
        if (language := _LANGUAGE_OF[name]) != args.to:
            raise ValueError(f"--{name} is an option of --to {language}, not of {args.to}")
    check_output(args.output, args)
    text = getattr(metacost_nb, f"to_{args.to}")(load_model(args), **options)
    with opened(args.output) as file:
        file.write((text.removesuffix("\n") + "\n").encode())
