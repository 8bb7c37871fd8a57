"""The parser. Each command's module describes the command, adds its options and runs it.

Those modules import the library only inside `run`, so that `--help` does not wait for NumPy.
"""

from __future__ import annotations

import argparse
import os
import re
import textwrap
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NoReturn

from metacost_nb import __version__
from metacost_nb.cli import ahp, compare, drift, evaluate, export, fit, predict, rules, show

_COMMANDS = (fit, predict, evaluate, compare, show, rules, drift, export, ahp)
# Each of these may be followed by several NAME=VALUE words.
_LISTING_FLAGS = ("--miss", "--class-shares", "--max-share", "--monotone")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def parsers() -> tuple[argparse.ArgumentParser, dict[str, Any]]:
    """The top parser, and each command's."""
    parser = _Parser(
        prog="metacost-nb",
        description="Fit small, readable classifiers that minimise the cost of their mistakes.",
        epilog="example:\n  metacost-nb fit loans.csv --miss bad=5 --holdout 0.3 -o model.json\n\n"
        "Each command has its own --help. A file named - is standard input.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"metacost-nb {__version__}")
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")
    for module in _COMMANDS:
        _add_command(commands, module)
    return parser, commands.choices


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser, commands = parsers()
    if not argv:
        parser.exit(2, parser.format_help())
    args, unknown = parser.parse_known_args(_with_lists_joined(argv))
    if unknown or args.command is None:
        fault = f"unrecognized arguments: {' '.join(unknown)}" if unknown else "name a command"
        commands.get(args.command, parser).error(fault)
    return args


def _with_lists_joined(argv: Sequence[str]) -> list[str]:
    """`--miss a=5 -1=2 data.csv`: to argparse, -1=2 is an option and the file is a cost."""
    joined: list[str] = []
    flag = None
    for word in argv:
        if flag and _is_assignment(word):
            if joined[-1] == flag:
                joined.pop()
            word = f"{flag}={word}"
        joined.append(word)
        flag = name if (name := word.partition("=")[0]) in _LISTING_FLAGS else None
    return joined


def _is_assignment(word: str) -> bool:
    """Whether it gives a name a number or a formula, and is no option or file such as x=1.csv."""
    if not re.fullmatch(r"(?!--\w|-[mno]=).+=[^=]+", word, re.S):
        return False
    is_number = re.search(r"=[^=a-df-zA-DF-Z]+$", word)
    return bool(is_number) or not (re.search(r"\.[A-Za-z]\w*$", word) or os.path.exists(word))


def _add_command(commands: Any, module: ModuleType) -> None:
    name, summary, examples = module.__name__.rpartition(".")[2], module.SUMMARY, module.EXAMPLES
    title = "examples" if examples[1:] else "example"
    parser = commands.add_parser(
        name,
        help=summary,
        usage=f"%(prog)s {module.USAGE}",
        description=textwrap.fill(f"{summary[0].upper()}{summary[1:]}.", 78),
        epilog="\n  ".join([f"{title}:", *(f"metacost-nb {name} {text}" for text in examples)]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # or each new option could break someone's abbreviation
    )
    parser.set_defaults(run=module.run)
    module.add_options(parser)
