"""The commands that learn from a table: `fit`, `rules` and `compare`."""

from __future__ import annotations

import textwrap
from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np

import metacost_nb as mc
from metacost_nb.cli import options
from metacost_nb.cli.inputs import (
    ClassOptions,
    check_one_from_input,
    encoding_of,
    load_model,
    read_data,
)
from metacost_nb.cli.main import Console
from metacost_nb.cli.outputs import (
    check_model_output,
    check_plot,
    give_model,
    give_report,
    table_summary,
)
from metacost_nb.common.arrays import Array, Bools
from metacost_nb.common.checks import muted, one_of
from metacost_nb.common.layout import TextTable, as_text, figure, percent
from metacost_nb.common.wording import counted
from metacost_nb.costs.forms import stated_costs
from metacost_nb.experiments.methods import BUILT_IN
from metacost_nb.experiments.splits import Splitter
from metacost_nb.files.tables.decoding import open_text
from metacost_nb.learners.registry import LEARNER_NAMES
from metacost_nb.model.model import Model
from metacost_nb.table.frame import Frame
from metacost_nb.table.labels import positions_in
from metacost_nb.table.training import training_set

_FUNCTIONS = {"metacost": "fit", "distill": "distill", "ensemble": "fit_ensemble"}
_OPTIONS_OF = {
    "metacost": ("m", "n", "learner", "smoothing", "class_shares"),
    "distill": (*options.CONSTRAINTS, "start", "max_changed", "class_shares"),
    "ensemble": ("members",),
}


def run_fit(args: Namespace, console: Console) -> None:
    _check_options(args)
    check_model_output(args)
    start = None if args.start is None else load_model(args, "start")
    if not (args.miss or args.costs or (start and start.costs)):
        raise ValueError("give the costs, with --miss or --costs")
    X, y, splitting = read_data(args, console, start)
    named = ClassOptions(args, X, (start.classes if start else np.unique(y)).tolist())
    C, shares = named.costs() or (start and start.costs), named.class_shares()
    keywords = options.given(args, *_OPTIONS_OF[args.method]) | named.constraints()
    keywords |= {name: own for name, own in [("class_shares", shares), ("start", start)] if own}
    split = held_out(X, y, args.holdout, args.seed, **splitting) if args.holdout else None
    summary = table_summary(X, y) + "\n"
    if console.is_terminal:  # something to read during the wait
        console.result(summary)

    console.begin("Fitting")
    training = (X, y) if split is None else (X[split.train], y[split.train])
    if "groups" in splitting and args.method != "ensemble":
        keywords["groups"] = splitting["groups"][slice(None) if split is None else split.train]
    keywords |= {"random_state": args.seed, "n_jobs": args.jobs, "progress": console.progress}
    model = getattr(mc, _FUNCTIONS[args.method])(*training, C, **keywords)
    parts = [str(model)] if console.is_terminal else [summary, str(model)]
    if split is not None:
        console.begin("Testing")
        blind = _cost_blind(args.method, X[split.train], y[split.train], keywords)
        parts += ["", _holdout_report(model, blind, X, y, split, shares)]
        if start is not None:
            parts.append(
                "If the --start model was fitted to any held-out rows, this cost looks too low."
            )
    give_model(model, parts, args, console)


def _check_options(args: Namespace) -> None:
    options.check_belong(args, "method", _OPTIONS_OF)
    if args.learner is not None:
        one_of(args.learner, "--learner", LEARNER_NAMES)
    for name in "time", "groups":
        is_for_fit = name == "groups" and args.method != "ensemble"
        if getattr(args, name) is not None and args.holdout is None and not is_for_fit:
            raise ValueError(f"--{name} says how to hold rows out, so it needs --holdout")


def run_rules(args: Namespace, console: Console) -> None:
    check_model_output(args)
    check_one_from_input(args)
    with open_text(args.rules, encoding_of(args.rules, args)) as text:
        lines = [line for _, line in text.lines()]
    like = None if args.like is None else load_model(args, "like")
    X, y, _ = read_data(args, console, like)
    named = ClassOptions(args, X, (like.classes if like else np.unique(y)).tolist())
    model = mc.parse_rules(lines, X, y, named.costs(), like=like, class_shares=named.class_shares())
    give_model(model, [table_summary(X, y), "", str(model)], args, console)


def run_compare(args: Namespace, console: Console) -> None:
    check_plot(args)
    for name in args.methods or ():
        one_of(name, "each of --methods", BUILT_IN)
    if args.time is not None and args.repeats not in (None, 1):
        raise ValueError("--repeats cannot go with --time, which allows only one set of folds")
    X, y, splitting = read_data(args, console)
    labels = np.unique(y)
    named = ClassOptions(args, X, labels.tolist())
    C, keywords = named.costs(), options.given(args, "methods", "sizes", "folds", "repeats")
    keywords |= {"class_shares": named.class_shares(), "distill_options": named.constraints()}
    if not args.json:
        costs = stated_costs(C, labels)
        truths = positions_in(np.asarray(costs.classes), labels)
        console.result(f"{table_summary(X, y)}\n\n{costs._in_words(truths)}\n")
    console.begin("Comparing")
    keywords |= {"random_state": args.seed, "n_jobs": args.jobs, "progress": console.progress}
    give_report(mc.compare(X, y, C, **keywords, **splitting), args, console)


class Holdout(NamedTuple):
    train: Bools
    test: Bools
    notes: list[str]


def held_out(
    X: Frame, y: Array, share: float, seed: int, groups: Any = None, time: Any = None
) -> Holdout:
    with muted(UserWarning):  # the fit gives them
        splitter = Splitter(training_set(X, y, None, None, None, groups), time)
    train, test = (side > 0 for side in splitter.holdout(share, np.random.default_rng(seed)))
    if not test.any():
        raise ValueError(f"--holdout {share:g} leaves none of the {len(y):,} rows to test on")
    notes = ["The held-out rows are the latest."] * splitter.is_by_time + splitter.notes
    if n_unused := int((~train & ~test).sum()):
        notes.append(f"For that, {counted(n_unused, 'row')} had to be left out of both.")
    return Holdout(train, test, notes)


def _cost_blind(method: str, X: Frame, y: Array, keywords: dict[str, Any]) -> Model:
    """Rules that take all mistakes alike. Beside `distill` they are its own, at the same limits."""
    with muted(UserWarning):  # they would not be about the user's model
        if method != "distill":
            return mc.fit_rules(X, y, random_state=keywords["random_state"])
        shared = ("max_conditions", "max_size", "exclude", "groups", "random_state", "n_jobs")
        alike = {name: keywords[name] for name in shared if name in keywords}
        return mc.distill(X, y, {}, form="rules", **alike)


def _holdout_report(
    model: Model, blind: Model, X: Frame, y: Array, split: Holdout, class_shares: Any
) -> str:
    test = X[split.test], y[split.test]
    ours = mc.evaluate(model, *test, baseline=blind, class_shares=class_shares)
    assert ours.baseline is not None
    scores = {
        "this model": (ours.mean_cost, ours.accuracy),
        "cost-blind rules": (ours.baseline.mean_cost, ours.baseline.accuracy),
        f"best constant prediction ({ours.constant_text})": (
            ours.constant_cost,
            ours.constant_accuracy,
        ),
    }
    rows = [(name, figure(cost), percent(right)) for name, (cost, right) in scores.items()]
    table = as_text(TextTable(("", "cost per row", "accuracy"), rows))
    low, high = ours.saved_interval
    return "\n".join(
        [
            f"Test cost on {split.test.sum():,} held-out rows (fitted to {split.train.sum():,}):",
            textwrap.indent(table, "  "),
            f"The model saves {figure(ours.saved)} a row over the constant prediction "
            f"(95% interval {figure(low)} to {figure(high)}).",
            *split.notes,
            *["Costs are reweighted to the given class shares."] * bool(class_shares),
        ]
    )
