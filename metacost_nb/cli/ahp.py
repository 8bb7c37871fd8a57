"""`metacost-nb ahp`: judgements, read from files or asked for one by one, and their cost file."""

from __future__ import annotations

import itertools
import sys
from argparse import Namespace
from typing import Any

from metacost_nb.cli.main import Console
from metacost_nb.cli.outputs import as_csv, check_output, opened
from metacost_nb.common.checks import listed, muted
from metacost_nb.common.wording import name_text
from metacost_nb.files.costs.class_table import check_distinct
from metacost_nb.files.costs.judgement_file import read_judgements_file
from metacost_nb.files.tables.options import checked_options
from metacost_nb.files.tables.spelling import parse
from metacost_nb.judgements.priorities import Priorities, ahp, on_scale
from metacost_nb.judgements.reading import merge_judgements
from metacost_nb.table.tables import repeated

_SCALE = """\
To miss a class is to predict another class for a case of it. For each pair, say how
many times as bad the first miss is: 1 if they are alike, 3 if somewhat worse, 5 if much
worse, 9 if extremely so. If it is the milder one, give a fraction, such as 1/5.
"""


def run_ahp(args: Namespace, console: Console) -> None:
    if bool(args.files) == (args.classes is not None):
        raise ValueError(
            "give either a FILE of judgements, or --classes A,B,C to be asked for them"
        )
    check_output(args.output, args)
    result = _from_files(args) if args.files else _interview(args.classes, console)
    if args.output is not None and not result.consistent:
        raise ValueError(f"no costs were written, since {result._verdict()}")
    if args.output is not None:
        with opened(args.output) as file:
            file.write(_cost_file(result))
    if args.output != "-":
        console.result(result)
    if args.output not in (None, "-"):
        console.result(f"Saved the costs to {args.output}.")


def _quietly(judgements: Any) -> Priorities:
    """The printed result gives the verdict, so a warning would say it twice."""
    with muted(UserWarning):
        return ahp(judgements)


def _from_files(args: Namespace) -> Priorities:
    encoding = checked_options(encoding=args.encoding).encoding
    judges = [read_judgements_file(path, encoding) for path in args.files]
    check_distinct(name for judge in judges for pair in judge for name in pair)
    return _quietly(merge_judgements(judges) if judges[1:] else judges[0])


def _cost_file(result: Priorities) -> bytes:
    ratios = result.ratios
    rows = [
        [true, said, f"{ratios[true]:.12g}"] for true, said in itertools.permutations(ratios, 2)
    ]
    return as_csv(zip(["true", "predicted", "cost"], *rows, strict=True))


def _interview(classes: list[str], console: Console) -> Priorities:
    if len(classes) < 2 or repeated(classes):
        raise ValueError(
            f"--classes needs two or more different classes, not {listed(classes) or 'none'}"
        )
    console.say(_SCALE)
    pairs, answers = list(itertools.combinations(classes, 2)), {}
    for number, pair in enumerate(pairs, 1):
        while not (answer := _ratio(_ask(f"[{number}/{len(pairs)}] {_question(pair)} ", console))):
            console.say("Give a number from 1 to 9, or a fraction from 1/9 to 1.")
        answers[pair] = answer
    while (result := _quietly(answers)).suggestion is not None:
        (first, second), was, value, _ = result.suggestion
        if (first, second) not in answers:
            first, second, was, value = second, first, 1 / was, 1 / value
        console.say(
            f"\nThese answers contradict each other (consistency ratio {result.cr:.2f}; it must be "
            f"below 0.1).\nThe one that fits worst is {on_scale(was)} for {name_text(first)} "
            f"against {name_text(second)}; the others suggest {on_scale(value)}."
        )
        if not (revised := _revision((first, second), value, console)):
            break
        answers[first, second] = revised
    console.say("")
    return result


def _revision(pair: tuple[str, str], suggested: float, console: Console) -> float | None:
    prompt = f"{_question(pair)} (Enter for {on_scale(suggested)}, or 'keep') "
    while (reply := _ask(prompt, console, "keep").lower()) not in ("keep", "k", "no", "n"):
        if answer := suggested if reply in ("", "y", "yes") else _ratio(reply):
            return answer
        console.say("Give a number from 1/9 to 9, press Enter, or type keep.")
    return None


def _question(pair: tuple[str, str]) -> str:
    return f"Missing {name_text(pair[0])} is how many times as bad as missing {name_text(pair[1])}?"


def _ask(prompt: str, console: Console, at_end: str | None = None) -> str:
    console.say(prompt, end="")
    line = sys.stdin.readline()
    if not (line and sys.stdin.isatty()):
        console.say(line.strip())  # a terminal has echoed it already
    if line:
        return line.strip()
    if at_end is None:
        raise ValueError("the input ended before every question was answered")
    return at_end


def _ratio(text: str) -> float | None:
    top, slash, bottom = text.replace(",", ".").partition("/")
    over, under = parse(top.strip(), "."), parse(bottom.strip() if slash else "1", ".")
    if not over or not under or over[1] or under[1] or min(over[0], under[0]) <= 0:
        return None
    return ratio if 1e-6 <= (ratio := over[0] / under[0]) <= 1e6 else None
