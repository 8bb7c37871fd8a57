"""The parser and each command's options. `--help` need not wait for NumPy, so none imports it."""

from __future__ import annotations

import argparse
import os
import re
import textwrap
from argparse import ArgumentParser
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

from metacost_nb import __version__
from metacost_nb.cli import options
from metacost_nb.cli.options import add, count

# Each of these may be followed by several NAME=VALUE words.
_LISTING_FLAGS = ("--miss", "--class-shares", "--max-share", "--monotone")


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def parsers() -> tuple[ArgumentParser, dict[str, Any]]:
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
    first = _fit, _predict, _evaluate, _compare, _show, _rules
    for add_command in (*first, _diff, _report, _drift, _export, _ahp):
        add_command(commands)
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


def _command(commands: Any, place: str, summary: str, usage: str, *examples: str) -> Any:
    """A new command's parser. At the `place` "fitting.fit", `run_fit` of `fitting` runs `fit`."""
    module, _, name = place.partition(".")
    title = "examples" if examples[1:] else "example"
    parser = commands.add_parser(
        name,
        help=summary,
        usage=f"%(prog)s {usage}",
        description=textwrap.fill(f"{summary[0].upper()}{summary[1:]}.", 78),
        epilog="\n  ".join([f"{title}:", *(f"metacost-nb {name} {text}" for text in examples)]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # or each new option could break someone's abbreviation
    )
    parser.set_defaults(module=f"metacost_nb.cli.{module}")
    return parser


def _fit(commands: Any) -> None:
    parser = _command(
        commands,
        "fitting.fit",
        "fit a model of low cost to a table, and print it",
        "DATA (--costs FILE | --miss CLASS=COST ...) [options]",
        "loans.csv --miss bad=5 --holdout 0.3",
        "loans.csv --miss 'bad=0.6*amount' good=100 --method distill --max-conditions 16",
        "loans.csv --miss bad=5 --method distill --monotone bad:income=-1 --max-share bad=0.2",
        "loans.csv --target status --costs costs.csv -o model.json",
        "new.csv --method distill --start model.json --max-changed 3% -o next.json",
    )
    options.add_data(parser)
    add(parser, "-o --output MODEL", "save the model to this JSON file")
    group = parser.add_argument_group("testing on held-out rows")
    add(
        group,
        "--holdout SHARE",
        "keep back this share of the rows, such as 0.3, and report the model's cost on them",
        options.share,
    )
    options.add_splitting(group)
    options.add_class_shares(options.add_costs(parser, "needed, unless --start has its own"))
    group = parser.add_argument_group("the method")
    add(
        group,
        "--method",
        "(metacost)",
        choices=["metacost", "distill", "ensemble"],
        default="metacost",
    )
    add(group, "-m N", "metacost: how many models vote (50)", count)
    add(group, "-n N", "metacost: the rows drawn for each (as many as there are)", count)
    add(group, "--learner NAME", "metacost: the kind of model, such as tree (rules)")
    add(
        group,
        "--smoothing SHARE",
        "metacost: 0 gives the paper's raw votes (chosen by the out-of-bag rows)",
        float,
    )
    add(group, "--start MODEL", "distill: begin from this model, and edit it only where that pays")
    may_change = "distill: with --start, the most rows whose decision may change, such as 3%%"
    add(group, "--max-changed SHARE", may_change, partial(options.share, least=0))
    add(group, "--members N", "ensemble: how many members (10)", count)
    options.add_running(group)
    options.add_constraints(parser)
    options.add_reading(parser, is_typed=False)


def _predict(commands: Any) -> None:
    parser = _command(
        commands,
        "predict.predict",
        "write a model's prediction for each row, as CSV",
        "MODEL DATA [options]",
        "model.json new.csv -o predictions.csv",
        "model.json new.csv --keep customer --explain",
        "model.json new.csv --explain --wanted good --code 'income=Income too low'",
    )
    options.add_model(parser)
    options.add_data(parser, "the class column, if DATA has one and no header")
    add(parser, "-o --output FILE", "write here, not to standard output")
    add(parser, "--explain", "add the reason for each prediction")
    options.add_reasons(parser, "with --explain, add four ranked reasons for not getting this")
    add(parser, "--points", "add a scorecard's total, or each class's")
    add(parser, "--probabilities", "add each class's estimated probability")
    add(parser, "--rule-number", "add the deciding rule's number, 0 for the default")
    options.add_columns(parser, "--keep", "copy these columns of DATA, such as an ID")
    options.add_reading(parser, is_typed=True, has_labels=False)


def _evaluate(commands: Any) -> None:
    parser = _command(
        commands,
        "reporting.evaluate",
        "report what a model costs on labelled rows",
        "MODEL DATA [options]",
        "model.json test.csv",
        "model.json test.csv --baseline-column decision",
        "model.json test.csv --miss bad=10 --json",
        "model.json test.csv --by region --time month --capacity 200",
    )
    options.add_report(parser)
    options.add_evaluation(parser)


def _compare(commands: Any) -> None:
    parser = _command(
        commands,
        "fitting.compare",
        "cross-validate the methods on a table, and rank them by cost",
        "DATA (--costs FILE | --miss CLASS=COST ...) [options]",
        "loans.csv --miss bad=5",
        "loans.csv --miss bad=5 --methods distill --sizes 4,8,16,32 --groups customer",
        "loans.csv --costs costs.csv --methods rules,metacost --plot costs.png",
    )
    options.add_data(parser)
    options.add_report(parser)
    options.add_class_shares(options.add_costs(parser))
    group = parser.add_argument_group("the comparison")
    add(group, "--methods A,B", "only these (all)", options.names, action="extend")
    add(
        group,
        "--sizes N,N",
        "add the teacher, and a distilled list for each of these limits on its conditions",
        options.counts,
    )
    add(group, "--folds N", "(5)", count)
    add(group, "--repeats N", "(2)", count)
    options.add_splitting(group)
    options.add_running(group)
    options.add_constraints(parser)
    options.add_reading(parser, is_typed=False)


def _show(commands: Any) -> None:
    parser = _command(
        commands,
        "reporting.show",
        "print a saved model, its costs and the columns that it needs",
        "MODEL [--plain]",
        "model.json",
        "model.json --plain > rules.txt",
    )
    options.add_model(parser)
    add(parser, "--plain", "leave out the columns, as the rules command needs")


def _rules(commands: Any) -> None:
    parser = _command(
        commands,
        "fitting.rules",
        "make a model from rules that you wrote or edited",
        "RULES DATA [options]",
        "rules.txt loans.csv --miss bad=5 -o model.json",
        "edited.txt loans.csv --like model.json -o edited.json",
    )
    parser.add_argument(
        "rules",
        metavar="RULES",
        help="a text file from show --plain, or of lines such as 'if income > 100 then good' and "
        "then 'otherwise bad'; each rule's support is counted on DATA",
    )
    options.add_data(parser)
    add(parser, "-o --output MODEL", "save the model to this JSON file")
    add(parser, "--like MODEL", "keep this model's costs, classes, columns and constraints")
    options.add_class_shares(
        options.add_costs(parser, "--like's; those printed in RULES are not read")
    )
    options.add_reading(parser, is_typed=False)


def _diff(commands: Any) -> None:
    parser = _command(
        commands,
        "reporting.diff",
        "list the edits from one model to another, and the rows that they move",
        "OLD NEW DATA [options]",
        "model.json next.json loans.csv",
    )
    parser.add_argument("baseline", metavar="OLD", help="a saved model")
    parser.add_argument("model", metavar="NEW", help="another")
    options.add_data(parser, "the class column, if DATA has one")
    options.add_json(parser)
    options.add_class_shares(options.add_costs(parser, "the models' own"))
    options.add_reading(parser, is_typed=True)


def _report(commands: Any) -> None:
    parser = _command(
        commands,
        "reporting.report",
        "write one HTML document on which to sign a model off",
        "MODEL DATA [options]",
        "next.json test.csv --baseline model.json --by region --time month -o report.html",
    )
    add(parser, "-o --output FILE", "write here, not to standard output")
    add(parser, "--title TEXT", "the document's heading")
    options.add_evaluation(parser)


def _drift(commands: Any) -> None:
    parser = _command(
        commands,
        "reporting.drift",
        "check whether new rows still look like a model's training rows",
        "MODEL DATA [options]",
        "model.json this-month.csv",
        "model.json this-month.csv --json --exit-code",
    )
    options.add_model(parser)
    options.add_data(parser, "the class column, if DATA has one and no header")
    options.add_json(parser)
    add(parser, "--exit-code", "exit with status 1 if something has shifted")
    options.add_reading(parser, is_typed=True, has_labels=False)


def _export(commands: Any) -> None:
    parser = _command(
        commands,
        "export.export",
        "write a saved model as C, Python, SQL, PMML or a Graphviz graph",
        "MODEL --to c|python|sql|pmml|dot [options]",
        "model.json --to c --name loans -o loans.c",
        "model.json --to c --dtype int16 --scale volts=1000 -o model.c --header model.h",
        "model.json --to sql --dialect postgresql --table bank.loans",
        "model.json --to dot | dot -Tsvg > model.svg",
    )
    options.add_model(parser)
    add(
        parser, "--to", "the language", required=True, choices=["c", "python", "sql", "pmml", "dot"]
    )
    add(parser, "-o --output FILE", "write here, not to standard output")
    group = parser.add_argument_group("C")
    add(group, "--name NAME", "the prefix of each name (model)")
    add(group, "--dtype", "the inputs (float64)", choices=["float64", "float32", "int16", "int32"])
    add(group, "--no-missing", "leave out the code for missing values")
    add(
        group,
        "--scale COLUMN=FACTOR",
        "an integer input is the column's value times this; repeat it, or give auto (1)",
        options.scale,
        action="append",
    )
    add(group, "--header FILE", "write a header too, with enums for the names")
    add(group, "--test-rows DATA", "build these rows in, for a self-test on the device")
    add(group, "--encoding NAME", "that of --test-rows, such as cp1252 (UTF-8)")
    group = parser.add_argument_group("SQL")
    dialects = "postgresql, duckdb, sqlite, spark, mysql, bigquery, snowflake or tsql"
    add(group, "--dialect NAME", dialects)
    add(group, "--table TABLE", "the alias, table or schema.table that qualifies each column")
    add(group, "--rule-number", "give the deciding rule's number, not the class")
    add(group, "--probability-of CLASS", "give this class's probability, not the class")
    add(group, "--points", "give a scorecard's total")
    add(group, "--points-of CLASS", "give this class's total, where each has its own")
    add(group, "--reason N", "give the Nth reason, from 1 to 4, for not getting --wanted", count)
    group = parser.add_argument_group("reasons, in SQL and PMML")
    options.add_reasons(group, "the decision that a case would like")


def _ahp(commands: Any) -> None:
    parser = _command(
        commands,
        "ahp.ahp",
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
    add(parser, "--classes A,B,C", "ask about each pair of these", options.names)
    add(parser, "-o --output COSTS", "write a cost file for --costs")
    add(parser, "--encoding NAME", "such as cp1252 (UTF-8)")
