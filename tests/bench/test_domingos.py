import json

import numpy as np
import pytest

import metacost_nb as mc
from bench import data, protocol, reference
from bench.domingos.__main__ import main
from bench.domingos.runs import measure
from bench.domingos.summary import Summary


def test_one_bag_a_split_gives_what_fit_gives():
    labor = data.load("labor")
    results = measure({"labor": labor}, ["metacost-m10"], runs=2, jobs=1)
    for run, (train, test, C) in enumerate(protocol.trials(labor.y, "r5", runs=2)):
        options = {"categorical_features": labor.nominal, "random_state": run, "n_jobs": 1}
        model = mc.fit(labor.X[train], labor.y[train], C, m=10, smoothing=0, **options)
        cost = mc.mean_cost(labor.y[test], model.predict(labor.X[test]), C)
        assert results["labor", "r5", "metacost-m10"][run] == pytest.approx(cost)


def test_the_summary_divides_our_cost_by_the_others(capsys):
    peers, results = reference.peer_costs(), {}
    for name, factor in (("labor", 2), ("sonar", 8)):
        results[name, "r5", "metacost"] = [factor * peers[name, "r5", "c45rules_metacost"]] * 2
        results[name, "r5", "cost-blind"] = [1.0, 1.0]
    summary = Summary(results, comparable=["labor", "sonar"])
    summary.print_against_others()
    summary.print_claim(["cost-blind"])
    Summary(results, comparable=["labor"]).print_against_others()
    text = capsys.readouterr().out
    assert "| c45rules_metacost | 4.000 |" in text
    assert "| cost-blind | 0-2; 0.5, 0.5 |" in text
    assert "| c45rules_metacost | 2.000 on 1 of 2 sets |" in text


@pytest.mark.compiled
def test_every_table_runs_on_another_folder(tmp_path, capsys):
    random, catalog = np.random.default_rng(0), {}
    for name, n_classes in (("iris", 3), ("two", 2), ("shuttle-train", 3), ("shuttle-test", 3)):
        rows = [f"{row % n_classes + random.normal():.2f},{row % n_classes}" for row in range(24)]
        (tmp_path / f"{name}.csv").write_text("\n".join(["x,class", *rows]))
        catalog[name] = {"file": f"{name}.csv", "nominal": []}
    (tmp_path / "catalog.json").write_text(json.dumps(catalog))
    options, picture = ["--data", str(tmp_path), "--runs", "2", "--jobs", "1"], tmp_path / "1.png"
    main(["2", "3", "4", "learners", "--sets", "iris", "two", "--figure", str(picture), *options])
    main(["5", *options])
    text = capsys.readouterr().out
    for row in ("| prior | iris |", "| r10 | two |", "| metacost-m20 |", "| m=50, n=s |"):
        assert row in text
    assert "| the paper's metacost" not in text
    assert picture.stat().st_size > 10_000
