import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import metacost_nb as mc
from metacost_nb.common.arrays import replaced
from metacost_nb.experiments import methods

compare = partial(mc.compare, folds=3, repeats=1, n_jobs=1)
QUICK = ["rules", "weighted_tree", "undersample", "oversample"]
C = {"rare": 6}


def problem(n=90, signal=1.5, seed=0):
    random = np.random.default_rng(seed)
    is_rare = np.arange(n) % 3 == 0
    X = {"x": random.normal(size=n) + signal * is_rare, "kind": random.choice(["p", "q"], n)}
    return X, np.where(is_rare, "rare", "common")


class Always:
    def __init__(self, label):
        self.label = label

    def predict(self, X):
        return [self.label] * len(pd.DataFrame(X))


@pytest.mark.compiled
@pytest.mark.parametrize("per_row", [False, True])
def test_the_default_methods_all_run_and_learn(per_row):
    X, y = problem(signal=3)
    costs = np.array([[0, 6], [1, 0]]) * np.linspace(1, 2, 90)[:, None, None] if per_row else C
    report = compare(X, y, costs)
    assert list(report.mean) == list(report.stderr) == list(report.size) == list(methods.BUILT_IN)
    assert all(report.savings[name] > 0.2 for name in report.mean if name != "constant")
    assert report.size["bag"] >= 50 > report.size["metacost"] > report.size["constant"] == 0
    assert report.n_conditions["bag"] >= report.size["bag"]
    assert report.n_conditions["teacher"] is None
    assert report.seconds["metacost"] > report.seconds["bag"] > 0
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["mean"] == report.mean


def test_methods_share_folds_and_never_see_their_test_rows():
    seen = {"a": [], "b": []}

    class Spy(Always):
        def __init__(self, name, X, y):
            self.label, self.name, self.train = 0, name, set(X[:, 0])

        def predict(self, X):
            assert self.train == set(range(30)) - set(X[:, 0])
            seen[self.name].append(X[:, 0].tolist())
            return super().predict(X)

    spies = {name: partial(Spy, name) for name in seen}
    compare(np.arange(30)[:, None], np.arange(30) % 2, {}, methods=[spies], repeats=2)
    assert seen["a"] == seen["b"]
    assert np.bincount(np.concatenate(seen["a"])).tolist() == [2] * 30
    assert seen["a"][:3] != seen["a"][3:]


def test_resampling_happens_inside_a_fold():
    """Copies made before the split would let the rules learn the test rows by heart."""
    report = compare(*problem(150, signal=0), C, methods=["oversample", "undersample"])
    assert report.best == "constant"


def test_the_cost_sensitive_methods_lean_to_the_costly_class():
    report = compare(*problem(120, 0.5), {"rare": 30}, methods=QUICK)
    assert all(report.mean[name] < 0.7 * report.mean["rules"] for name in QUICK[1:])


def test_the_bag_predicts_by_each_test_rows_own_costs():
    X, y = problem(30, signal=0)
    costs = np.zeros((30, 2, 2))
    costs[np.arange(30), np.arange(30) % 2] = 1  # one prediction is free, whatever the truth
    report = compare(X, y, costs, methods=["bag"])
    assert report.mean["bag"] == 0 < report.mean["constant"]


@pytest.mark.compiled
def test_nothing_beats_the_constant_prediction_on_noise():
    X = np.random.default_rng(0).normal(size=(200, 4))
    report = compare(X, np.arange(200) < 10, {True: 19}, folds=5)
    assert report.beats_constant == ()
    assert "No method is cheaper than the constant prediction" in str(report)


def test_a_real_gain_is_found_and_its_statistics_are_right():
    own = {"worse": lambda X, y: Always("common")}
    report = compare(*problem(200, 3), C, methods=["undersample", own], folds=5, repeats=2)
    assert report.beats_constant == ("undersample",)
    assert "tried: undersample." in str(report)
    ours, theirs = (np.array(report.fold_costs[name]) for name in ("undersample", "constant"))
    test = report.test("undersample")
    assert (test.wins, test.losses, test.sign_p, test.wilcoxon_p) == (10, 0, 2 / 1024, 2 / 1024)
    assert report.to_dict()["tests"]["undersample"] == test._asdict()
    widening = np.sqrt(1 + 10 / 4)
    assert report.stderr["undersample"] == pytest.approx(stats.sem(ours) * widening)
    t = stats.ttest_rel(ours, theirs).statistic / widening
    assert test.corrected_p == pytest.approx(2 * stats.t.cdf(t, 9))
    assert report.test("constant", "undersample").difference == -test.difference > 0


def test_trying_more_methods_raises_the_bar():
    report = compare(*problem(), C, methods=[])

    def among(n_others):
        costs = {"constant": (1, 1, 1), "lucky": (0.4, 0.5, 0.6)}
        costs |= {str(k): (0.9, 1, 1.1) for k in range(n_others)}
        return replaced(report, fold_costs=costs, mean={k: np.mean(v) for k, v in costs.items()})

    assert among(0).beats_constant == ("lucky",)
    assert among(3).beats_constant == ()


def test_rounding_wins_no_fold():
    costs = {"constant": (0.1 + 0.2,) * 9, "same": (0.3,) * 9}
    report = compare(*problem(), C, methods=[])
    report = replaced(report, fold_costs=costs, mean={k: v[0] for k, v in costs.items()})
    assert (report.test("same").wins, report.beats_constant) == (0, ())


def test_weights_count_in_training_and_in_scoring():
    X, y = problem()
    weights = np.where(y == "rare", 1, 10) * (np.arange(90) % 7)
    own = {
        "weighted": mc.fit_rules,
        "copied": lambda X, y: mc.fit_rules(X, y),
        "common": lambda X, y: Always("common"),
    }
    report = compare(X, y, C, methods=["rules", own], sample_weight=weights)
    expected = mc.mean_cost(y, ["common"] * 90, C, sample_weight=weights)
    assert report.mean["constant"] == report.mean["common"] == pytest.approx(expected)
    assert report.mean["weighted"] == report.mean["copied"] == report.mean["rules"]
    assert report.size["common"] is None
    with pytest.raises(ValueError, match="fractions, but the 'copied' method"):
        compare(X, y, C, methods=[own], sample_weight=weights / 4)


def test_every_learner_is_given_the_weights_and_the_categories():
    """Without the light rows, which say the opposite, one test on the category is never wrong."""
    codes, is_heavy = np.arange(90) % 3, np.arange(90) < 36
    y, weights = (codes == 1) == is_heavy, np.where(is_heavy, 1, 1e-6)
    options = {"sample_weight": weights, "categorical_features": [0]}
    report = compare(codes[:, None], y, {}, methods=[*QUICK, "metacost"], **options)
    assert all(report.mean[name] < 1e-3 for name in [*QUICK, "metacost"])


def test_each_fold_shares_one_table_one_bag_and_one_teacher(monkeypatch):
    X, y = problem()
    sizes = pd.Categorical(np.array(["S", "M", "L"])[np.arange(90) % 3], ["S", "M", "L"], True)
    frame, calls = pd.DataFrame({"x": X["x"], "code": np.arange(90) % 2, "size": sizes}), []

    def spy(name, **options):
        def fit(training, *arguments, **keywords):
            calls.append((name, training))
            return getattr(mc, name)(training, *arguments, **keywords, **options)

        monkeypatch.setattr(methods, name, fit)

    spy("bag", m=2), spy("fit_teacher"), spy("distill")
    chosen = {"methods": ["metacost", "bag", "distill"], "sizes": [1], "folds": 2}
    compare(
        frame,
        y,
        C,
        categorical_features="code",
        sample_weight=[0.5] * 90,
        groups=np.arange(90),
        **chosen,
    )
    assert [name for name, _ in calls] == ["bag", "fit_teacher", "distill", "distill"] * 2
    assert calls[1][1] is calls[2][1] is calls[3][1]
    for _, training in calls:
        assert training.sample.weights.tolist() == [0.5] * 45
        assert len(set(training.groups)) == 45
        assert training.schema.categories[1] == (0, 1)
        assert training.schema.orders[2] == (2, 1, 0)


def test_the_seed_alone_decides_the_result():
    run, calls = partial(compare, *problem(), C, methods=QUICK[2:]), []
    first = run(progress=lambda *call: calls.append(call)).fold_costs
    with ThreadPoolExecutor(2) as pool:
        assert run(executor=pool).fold_costs == run(n_jobs=2).fold_costs == first
    assert run(random_state=1).fold_costs != first
    assert calls == [(done, 3) for done in range(1, 4)]


def test_own_methods_get_the_users_kind_of_input(monkeypatch):
    monkeypatch.setattr(
        "metacost_nb.experiments.comparison.BUILT_IN", {"constant": methods.constant}
    )
    X, y = problem()
    frame, got = pd.DataFrame({"x": X["x"], "code": np.arange(90) % 2}), []

    def record(X, y, C, categorical_features=None):
        got.append((type(X), set(y), type(C), categorical_features))
        return Always("rare")

    tree = DecisionTreeClassifier(max_depth=1)
    own = {"record": record, "tree": tree, "ours": partial(mc.fit, m=2, n_jobs=1)}
    own["depth"] = lambda X, y, depth=1: mc.fit_tree(X, y, max_depth=depth)
    own["wrapped"] = lambda *arguments: mc.fit(*arguments, m=1)
    for costs in (C, np.array([[0, 6], [1, 0]]), mc.cost_matrix([[0, 1], [6, 0]], rows="true")):
        report = compare(frame, y, costs, methods=own, categorical_features="code")
        assert got[-1] == (pd.DataFrame, {"rare", "common"}, type(costs), [False, True])
        assert list(report.mean)[:6] == ["constant", *own]
    assert not hasattr(tree, "tree_")


def test_rare_classes_and_columns_that_a_fold_lacks():
    X, y = problem(30)
    y[1], X["note"] = "lone", ["seen"] + [None] * 29
    own = {"ours": partial(mc.fit, m=2, n_jobs=1)}
    report = compare(X, y, np.triu(np.ones((3, 3)), 1) + 1 - np.eye(3), methods=[*QUICK, own])
    assert np.isfinite(list(report.mean.values())).all()
    assert "barely tested: 'lone'" in str(report)
    report = compare(X, np.arange(30) == 4, {True: 3}, methods=[*QUICK, own])
    assert min(report.mean.values()) == pytest.approx(0.1)


def test_a_class_that_is_free_to_miss_gives_the_constant_prediction():
    with pytest.warns(UserWarning, match="only one answer") as caught:
        report = compare(*problem(), {"common": 0}, methods=QUICK)
    assert report.mean["weighted_tree"] == 0
    assert len(caught) == 1


def test_a_method_that_cannot_take_the_costs_is_left_out_aloud():
    with pytest.warns(UserWarning, match="left out oversample"):
        report = compare(*problem(), {"rare": 1e12}, methods=["oversample", "rules"])
    assert list(report.mean) == ["constant", "rules"]
    assert "Left out oversample: oversampling would give" in str(report)


@pytest.mark.compiled
def test_sizes_give_cost_against_conditions_under_the_constraints():
    X = np.random.default_rng(0).random((300, 2))
    y = np.where((X > 0.5).all(axis=1), "rare", "common")
    report = compare(X, y, C, methods=[], sizes=[4, 1])
    assert list(report.mean) == ["constant", "distill_1", "distill_4", "teacher"]
    assert report.n_conditions["distill_1"] == 1 < report.n_conditions["distill_4"] <= 4
    assert report.mean["constant"] > report.mean["distill_1"] > report.mean["distill_4"]
    table = str(report).split("Cost against conditions:")[1].split("\n\n")[1].splitlines()
    assert [line.split()[:2] for line in table[1:]] == [
        ["constant", "0"], ["distill_1", "1"], ["distill_4", "4"], ["teacher", "-"]
    ]  # fmt: skip
    options = {
        "methods": ["distill"],
        "sizes": [4],
        "distill_options": {"first": "if x0 < 9 then common"},
    }
    report = compare(X, y, C, **options)
    always = mc.mean_cost(y, ["common"] * 300, C)
    assert (report.mean["distill"], report.mean["distill_4"]) == pytest.approx((always, always))
    assert "Only the distilled models are held to first." in str(report)
    with pytest.raises(ValueError, match="x7"):
        compare(X, y, C, methods=["distill"], distill_options={"monotone": {"rare": {"x7": 1}}})


@pytest.mark.parametrize("shares", [{"c": 0.01}, {"a": 0.2, "b": 0.79, "c": 0.01}])
def test_class_shares_may_name_a_class_that_a_fold_lacks(shares):
    X, y = np.arange(41.0)[:, None], np.array(["a"] * 20 + ["b"] * 20 + ["c"])
    seen = []

    def own(X, y, C, class_shares):
        seen.append(class_shares)
        return mc.fit_tree(X, y)

    methods, C = ["metacost", "distill", {"own": own}], {"a": 1, "b": 2, "c": 3}
    report = compare(X, y, C, methods=methods, class_shares=shares, folds=2, repeats=1)
    assert list(report.mean) == ["constant", "metacost", "distill", "own"]
    a = shares.get("a", 0.495) / 0.99
    assert sorted(seen, key=lambda each: "c" in each) == [
        pytest.approx({"a": a, "b": 1 - a}),
        shares,
    ]


def nearest_neighbour(X, y):
    from sklearn.neighbors import KNeighborsClassifier

    return KNeighborsClassifier(1).fit(X, y)


def test_memorising_copies_customers_or_neighbouring_days_earns_nothing():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(100, 3)).repeat(4, axis=0), (random.random(100) < 0.5).repeat(4)
    alike = X + random.normal(size=X.shape) / 1000

    def error(X, **options):
        return compare(X, y, {}, methods=[{"nn": nearest_neighbour}], **options).mean["nn"]

    assert error(alike) < 0.1
    assert min(error(X), error(alike, groups=np.arange(400) // 4)) > 0.35
    assert error(alike, time=np.arange(400)) > 0.35
    report = compare(alike, y, {}, methods=[], time=np.arange(400), repeats=2)
    assert (report.repeats, len(report.fold_costs["constant"])) == (1, 3)
    assert "3 periods, each tested after training on the rows before it" in str(report)


@pytest.mark.parametrize("as_weights", [False, True])
def test_a_table_of_counts_still_learns(as_weights):
    rows = np.arange(8) if as_weights else np.arange(8).repeat(40)
    X = rows[:, None] >> np.arange(3) & 1
    y, weights = X[:, 0] & X[:, 1] | X[:, 2], np.full(len(rows), 320 / len(rows))
    assert compare(X, y, {}, methods=["rules"], sample_weight=weights).mean["rules"] == 0


def test_a_cost_blind_classifier_is_named_and_also_scored_by_least_risk():
    X, y = problem(150, signal=0.5)
    X, fits = X["x"][:, None], []

    def logistic(X, y):
        fits.append(LogisticRegression().fit(X, y))
        return fits[-1]

    class LeastRisk:
        def __init__(self, X, y, C):
            self.model = LogisticRegression().fit(X, y)

        def predict(self, X):
            return np.where(self.model.predict_proba(X)[:, 1] > 1 / 7, "rare", "common")

    broken = Always("rare")
    broken.predict_proba = lambda X: np.ones((len(X), 2))
    own = {"logistic": logistic, "by hand": lambda X, y, C: LeastRisk(X, y, C)}
    own |= {"plain": lambda X, y: Always("rare"), "broken": lambda X, y: broken}
    with pytest.warns(UserWarning, match=r"left out broken \(least risk\).*sum to 1"):
        report = compare(X, y, C, methods=[own])
    assert list(report.mean) == ["constant", *own, "logistic (least risk)"]
    assert report.mean["logistic (least risk)"] == report.mean["by hand"] < report.mean["logistic"]
    assert (report.cost_blind, len(fits)) == (("logistic", "plain", "broken"), 3)
    assert "cost-blind unless they hold their own: logistic, plain, broken." in str(report)


def test_class_shares_move_the_decisions_and_the_costs():
    X, y = problem(120, signal=0.7)
    own = {"ours": partial(mc.fit, m=2, n_jobs=1), "tree": lambda X, y: mc.fit_tree(X, y)}
    own["rare"] = lambda X, y: Always("rare")
    report = compare(X, y, C, methods=["bag", own], class_shares={"rare": 0.001})
    assert (report.mean["constant"], report.mean["rare"]) == pytest.approx((0.006, 0.999))
    assert max(report.mean["bag"], report.mean["tree (least risk)"]) < 0.02 < report.mean["tree"]


@pytest.mark.compiled
def test_under_max_share_the_constant_keeps_the_limit_too():
    X, y = problem(signal=3)
    report = compare(X, y, C, methods=["distill"], distill_options={"max_share": {"rare": 0.2}})
    assert report.mean["constant"] == pytest.approx(0.2 * 2 / 3 + 0.8 * 2)
    assert report.best == "distill"


@pytest.mark.compiled
def test_the_form_and_the_excluded_columns_hold_in_every_fold():
    X = np.random.default_rng(0).normal(size=(600, 6))
    y = np.where(X.sum(axis=1) > 1, "rare", "common")

    def cost(**options):
        return compare(X, y, C, methods=[], sizes=[6], folds=2, **options).mean["distill_6"]

    card = cost(form="scorecard")
    assert card < 0.7 * cost(form="rules")
    assert card < 0.7 * cost(form="scorecard", distill_options={"exclude": ["x0", "x1", "x2"]})


def test_each_fold_passes_its_groups_to_the_method():
    seen = []

    def own(X, y, groups=None):
        seen.append((X[:, 0] // 3, groups))
        return Always(0)

    compare(
        np.arange(30)[:, None],
        np.arange(30) % 2,
        {},
        methods=[{"own": own}],
        groups=np.arange(30) // 3,
    )
    assert len(seen) == 3
    for customers, groups in seen:
        assert np.array_equal(customers[:, None] == customers, groups[:, None] == groups)


def test_formulas_cost_what_their_matrices_do():
    X, y = problem()
    X["amount"] = np.arange(90.0)
    matrices = np.zeros((90, 2, 2))
    matrices[:, 0, 1], matrices[:, 1, 0] = X["amount"] / 4, 1
    reports = [compare(X, y, each, methods=QUICK) for each in ({"rare": "amount / 4"}, matrices)]
    assert reports[0].fold_costs == reports[1].fold_costs


def test_method_names_stay_text():
    own = {"<b>x\n": lambda X, y: Always("rare")}
    report = compare(*problem(), C, methods=[own])
    assert "<b>" not in report._repr_html_()
    assert "'<b>x\\n'" in str(report)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"folds": 1}, ValueError, "folds must be at least 2"),
        ({"folds": 91}, ValueError, "only 90 rows"),
        ({"repeats": 10**6}, ValueError, "repeats must be at most"),
        ({"sizes": 4}, TypeError, "sizes must be a list"),
        ({"sizes": [0]}, ValueError, "each of sizes must be at least 1"),
        ({"sizes": [2], "methods": {"teacher": mc.fit}}, ValueError, "rename yours"),
        ({"distill_options": {"m": 3}}, ValueError, "has 'm', but takes"),
        ({"distill_options": {"max_size": 3}, "methods": []}, ValueError, "not among the methods"),
        (
            {"form": "rules", "distill_options": {"form": "auto"}},
            ValueError,
            "form is 'rules', but",
        ),
        ({"methods": "rules"}, TypeError, "list of names"),
        ({"methods": ["rulez"]}, ValueError, "'rules'"),
        ({"methods": {"constant": mc.fit}}, ValueError, "two named 'constant'"),
        ({"methods": [{"rules": mc.fit}, "rules"]}, ValueError, "two named 'rules'"),
        ({"methods": {1: mc.fit}}, TypeError, "must be text"),
        ({"methods": {"m": 3}}, TypeError, "must be a function"),
        ({"methods": {"m": DecisionTreeClassifier}}, TypeError, "instance"),
        ({"methods": [{"m": lambda X, y: 3}]}, TypeError, "no predict"),
        ({"methods": [{"m": lambda X, y: Always(0)}]}, ValueError, "'m' method's predict has 0"),
    ],
)
def test_bad_options_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        compare(*problem(), C, **options)
