"""`metacost-nb export`."""

from __future__ import annotations

from argparse import Namespace

import metacost_nb
from metacost_nb.cli.console import Console
from metacost_nb.cli.inputs import given, load_model
from metacost_nb.cli.outputs import check_output, opened


def run(args: Namespace, console: Console) -> None:
    options = given(args, "name", "dtype")
    if options and args.to != "c":
        raise ValueError(f"--{next(iter(options))} is an option of --to c, not of {args.to}")
    check_output(args.output, args)
    text = getattr(metacost_nb, f"to_{args.to}")(load_model(args), **options)
    with opened(args.output) as file:
        file.write((text.removesuffix("\n") + "\n").encode())
