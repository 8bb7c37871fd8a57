"""The commands and their options."""

from __future__ import annotations

import argparse
import re
import textwrap
from collections.abc import Sequence
from typing import Any, NoReturn

from metacost_nb import __version__
from metacost_nb.cli import options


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
    for add in (_fit, _predict, _evaluate, _compare, _show, _export, _ahp):
        add(commands)
    return parser, commands.choices


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser, commands = parsers()
    if not argv:
        parser.exit(2, parser.format_help())
    args, unknown = parser.parse_known_args(_with_misses_joined(argv))
    if unknown or args.command is None:
        fault = f"unrecognized arguments: {' '.join(unknown)}" if unknown else "name a command"
        commands.get(args.command, parser).error(fault)
    return args


def _with_misses_joined(argv: Sequence[str]) -> list[str]:
    """`--miss a=5 -1=2 data.csv`: to argparse, -1=2 is an option and the file is a cost."""
    joined: list[str] = []
    is_listing = False
    for word in argv:
        if is_listing and re.fullmatch(r"(?!--\w|-[mno]=).+=[^=a-df-zA-DF-Z]+", word, re.S):
            if joined[-1] == "--miss":
                joined.pop()
            word = f"--miss={word}"
        joined.append(word)
        is_listing = word == "--miss" or word.startswith("--miss=")
    return joined


def _command(commands: Any, name: str, summary: str, usage: str, *examples: str) -> Any:
    title = "examples" if examples[1:] else "example"
    return commands.add_parser(
        name,
        help=summary,
        usage=f"%(prog)s {usage}",
        description=textwrap.fill(f"{summary[0].upper()}{summary[1:]}.", 78),
        epilog="\n  ".join([f"{title}:", *(f"metacost-nb {name} {text}" for text in examples)]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # or each new option could break someone's abbreviation
    )


def _fit(commands: Any) -> None:
    parser = _command(
        commands,
        "fit",
        "fit a model of low cost to a table, and print it",
        "DATA (--costs FILE | --miss CLASS=COST ...) [options]",
        "loans.csv --miss bad=5 --holdout 0.3",
        "loans.csv --target status --costs costs.csv -o model.json",
    )
    options.add_data(parser)
    options.add_output(parser, "MODEL", "save the model to this JSON file")
    parser.add_argument(
        "--holdout",
        type=options.share,
        metavar="SHARE",
        help="keep back this share of the rows, such as 0.3, and report the model's cost on them",
    )
    options.add_costs(parser, is_required=True)
    group = parser.add_argument_group("the method")
    add, count = group.add_argument, {"type": options.count, "metavar": "N"}
    add(
        "--method",
        choices=["metacost", "distill", "ensemble"],
        default="metacost",
        help="(metacost)",
    )
    add("-m", **count, help="metacost: how many models vote (50)")
    add("-n", **count, help="metacost: the rows drawn for each (as many as there are)")
    add("--learner", choices=["rules", "tree", "lvq"], help="metacost: the kind of model (rules)")
    add("--max-size", **count, help="distill: the most leaves or rules (32)")
    add("--members", **count, help="ensemble: how many members (10)")
    options.add_running(group)
    options.add_reading(parser, is_typed=False)


def _predict(commands: Any) -> None:
    parser = _command(
        commands,
        "predict",
        "write a model's answer for each row, as CSV",
        "MODEL DATA [options]",
        "model.json new.csv -o answers.csv",
        "model.json new.csv --keep customer --explain",
    )
    options.add_model(parser)
    options.add_data(parser, "the class column, if DATA has one and no header")
    options.add_output(parser, "FILE", "write here, not to standard output")
    parser.add_argument("--explain", action="store_true", help="add the reason for each answer")
    parser.add_argument(
        "--probabilities", action="store_true", help="add each class's estimated probability"
    )
    options.add_columns(parser, "--keep", "copy these columns of DATA, such as an ID")
    options.add_reading(parser, is_typed=True, has_labels=False)


def _evaluate(commands: Any) -> None:
    parser = _command(
        commands,
        "evaluate",
        "report what a model costs on labelled rows",
        "MODEL DATA [options]",
        "model.json test.csv",
        "model.json test.csv --miss bad=10 --json",
    )
    options.add_model(parser)
    options.add_data(parser, "the class column (the one that holds the model's classes)")
    options.add_report(parser)
    options.add_costs(parser, is_required=False)
    options.add_reading(parser, is_typed=True)


def _compare(commands: Any) -> None:
    parser = _command(
        commands,
        "compare",
        "cross-validate the methods on a table, and rank them by cost",
        "DATA (--costs FILE | --miss CLASS=COST ...) [options]",
        "loans.csv --miss bad=5",
        "loans.csv --costs costs.csv --methods rules,metacost --plot costs.png",
    )
    options.add_data(parser)
    options.add_report(parser)
    options.add_costs(parser, is_required=True)
    group = parser.add_argument_group("the comparison")
    group.add_argument(
        "--methods", type=options.names, action="extend", metavar="A,B", help="only these (all)"
    )
    group.add_argument("--folds", type=options.count, metavar="N", help="(5)")
    group.add_argument("--repeats", type=options.count, metavar="N", help="(2)")
    options.add_running(group)
    options.add_reading(parser, is_typed=False)


def _show(commands: Any) -> None:
    summary = "print a saved model, its costs and the columns that it needs"
    options.add_model(_command(commands, "show", summary, "MODEL", "model.json"))


def _export(commands: Any) -> None:
    parser = _command(
        commands,
        "export",
        "write a saved model as C, Python, SQL or a Graphviz graph",
        "MODEL --to c|python|sql|dot [options]",
        "model.json --to c --name loans -o loans.c",
        "model.json --to dot | dot -Tsvg > model.svg",
    )
    options.add_model(parser)
    parser.add_argument(
        "--to", required=True, choices=["c", "python", "sql", "dot"], help="the language"
    )
    options.add_output(parser, "FILE", "write here, not to standard output")
    parser.add_argument("--name", help="C: the prefix of each name (model)")
    parser.add_argument("--dtype", choices=["float64", "float32"], help="C: the inputs (float64)")
    parser.add_argument("--table", help="SQL: the table or alias that qualifies each column")


def _ahp(commands: Any) -> None:
    parser = _command(
        commands,
        "ahp",
        "work out costs from judgements of which mistake is worse",
        "(FILE ... | --classes A,B,C) [-o COSTS]",
        "--classes fire,smoke,ok -o costs.csv",
        "judgements.csv -o costs.csv",
    )
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="a file for each judge: rows like fire,ok,9 under worse,than,times (missing a fire is "
        "9 times as bad as missing an ok), or a labelled matrix",
    )
    parser.add_argument(
        "--classes", type=options.names, metavar="A,B,C", help="ask about each pair of these"
    )
    options.add_output(parser, "COSTS", "write a cost file for --costs")
    parser.add_argument("--encoding", metavar="NAME", help="such as cp1251 (guessed)")
