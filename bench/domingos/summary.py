"""Tables 2 to 4, set by set and in geometric mean, beside the paper's and the peers' figures."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from bench import protocol, reference
from bench.domingos.runs import Results
from bench.timing import print_table
from metacost_nb.experiments.significance import sign_test, wilcoxon_test

RIVALS = ("cost-blind", "undersample", "oversample")
_CLOSEST_PEERS = ("c45rules_metacost", "weka_metacost_j48")


class Summary:
    """Reference figures are shown only for the `comparable` sets."""

    def __init__(self, results: Results, comparable: Collection[str]) -> None:
        self.results = results
        self.ours = {key: float(np.mean(costs)) for key, costs in results.items()}
        self.paper, self.peers = (
            {key: cost for key, cost in figures.items() if key[0] in comparable}
            for figures in (reference.paper_costs(), reference.peer_costs())
        )
        self.cost_models = [c for c in protocol.COST_MODELS if self.sets(c)]

    def sets(self, cost_model: str) -> list[str]:
        return list(dict.fromkeys(key[0] for key in self.results if key[1] == cost_model))

    def print_cells(self, methods: Sequence[str], cost_models: Sequence[str]) -> None:
        print("Mean cost ± standard error, with the paper's cost in brackets.\n")
        rows = [
            [cost_model, name, *(self._cell((name, cost_model, method)) for method in methods)]
            + [_cost(self.peers.get((name, cost_model, peer))) for peer in _CLOSEST_PEERS]
            for cost_model in cost_models
            for name in self.sets(cost_model)
        ]
        print_table(["costs", "set", *methods, *_CLOSEST_PEERS], rows)

    def print_against_others(self) -> None:
        print("Our MetaCost's cost over each other method's, in geometric mean over the sets.\n")
        sources = (("our ", self.ours), ("the paper's ", self.paper), ("", self.peers))
        rows = [
            [
                whose + method,
                *(self.ratio("metacost", figures, method, c) for c in self.cost_models),
            ]
            for whose, figures in sources
            for method in dict.fromkeys(key[2] for key in figures)
            if (method == "metacost") == (figures is self.paper)
            and not (figures is self.peers and method == "constant")
        ]
        print_table(["against", *self.cost_models], rows)

    def print_variants(self, methods: Sequence[str]) -> None:
        print("Each variant's cost over MetaCost's, in geometric mean; the paper's in brackets.\n")
        rows = []
        for method in methods:
            cells = []
            for cost_model in self.cost_models:
                ours, papers = (
                    _geometric_ratio(figures, method, figures, "metacost", self._pairs(cost_model))
                    for figures in (self.ours, self.paper)
                )
                cells.append(ours if papers == "-" else f"{ours} ({papers})")
            rows.append([method, *cells])
        print_table(["variant", *self.cost_models], rows)

    def print_claim(self, rivals: Sequence[str]) -> None:
        print("MetaCost against each rival: sets won-lost, then two-sided sign and Wilcoxon p.\n")
        rows = [[rival, *(self._tested(rival, c) for c in self.cost_models)] for rival in rivals]
        print_table(["rival", *self.cost_models], rows)

    def ratio(self, method: str, figures: reference.Figures, other: str, cost_model: str) -> str:
        return _geometric_ratio(self.ours, method, figures, other, self._pairs(cost_model))

    def _pairs(self, cost_model: str) -> list[tuple[str, str]]:
        return [(name, cost_model) for name in self.sets(cost_model)]

    def _tested(self, rival: str, cost_model: str) -> str:
        pairs = self._pairs(cost_model)
        gaps = np.array([self.ours[(*p, "metacost")] - self.ours[(*p, rival)] for p in pairs])
        gaps = gaps.round(9)  # equal costs, summed in another order, are a tie
        tally = f"{(gaps < 0).sum()}-{(gaps > 0).sum()}"
        return f"{tally}; {sign_test(gaps):.2g}, {wilcoxon_test(gaps):.2g}"

    def _cell(self, key: tuple[str, str, str]) -> str:
        costs = self.results[key]
        text = f"{_cost(self.ours[key])} ± {_cost(np.std(costs, ddof=1) / len(costs) ** 0.5)}"
        return f"{text} ({self.paper[key]:.0f})" if key in self.paper else text


def _geometric_ratio(
    above: reference.Figures,
    method: str,
    below: reference.Figures,
    other: str,
    pairs: list[tuple[str, str]],
) -> str:
    """Over the sets where both have a cost above 0. It says so if those are not all."""
    both = [(above.get((*pair, method)), below.get((*pair, other))) for pair in pairs]
    ratios = [top / bottom for top, bottom in both if top and bottom]
    if not ratios:
        return "-"
    part = f" on {len(ratios)} of {len(pairs)} sets" if len(ratios) < len(pairs) else ""
    return f"{np.exp(np.log(ratios).mean()):.3f}{part}"


def _cost(value: float | None) -> str:
    return "-" if value is None else f"{value:.0f}"
