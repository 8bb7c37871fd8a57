"""The registry of learners: what the `learner` and `learner_options` arguments mean."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from metacost_nb.c45.learners import RulesLearner, TreeLearner
from metacost_nb.c45.options import Options
from metacost_nb.common.checks import listed, one_of, shown
from metacost_nb.learners.adapter import BlackBoxLearner
from metacost_nb.lvq.learner import LvqLearner
from metacost_nb.lvq.online import LvqOptions
from metacost_nb.model.predictor import Learner

# Each name's learner, and the named tuple of its options. A new learner needs only a line here.
_BUILT_IN: dict[str, tuple[Callable[[Any], Learner], Any]] = {
    "rules": (RulesLearner, Options),
    "tree": (TreeLearner, Options),
    "lvq": (LvqLearner, LvqOptions),
}
LEARNER_NAMES = tuple(_BUILT_IN)


def as_learner(learner: Any, options: Any) -> Learner:
    if options is not None and not isinstance(options, Mapping):
        raise TypeError(f"learner_options must be a dict, not {shown(options)}")
    options = dict(options or {})
    if not isinstance(learner, str):
        return BlackBoxLearner(learner, options)
    make, known = _BUILT_IN[one_of(learner, "learner", LEARNER_NAMES)]
    if unknown := [name for name in options if name not in known._fields]:
        raise ValueError(
            f"learner_options has {listed(unknown)}, but {learner!r} takes {listed(known._fields)}"
        )
    return make(known(**options))
