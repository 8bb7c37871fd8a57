import os
import pickle
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import metacost_nb as mc
from metacost_nb.common.arrays import replaced
from tests.rules.forms import FORMS, hand_built, table

HOSTILE = "<script>document.title='ran'</script>\"é"
LIST = "if debt > 70 then bad\nif pay < 10 and job = chef then bad\notherwise good"
CARD = """points: 20 to start
  +1 for each 10 of debt, from 0 to 100
  -3 if pay > 50
if points > 26 then bad
otherwise good"""


def loans(seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.integers(0, 100, (400, 2)), columns=["debt", "pay"])
    X["job"], X["month"] = random.choice(["chef", HOSTILE], 400), random.integers(1, 7, 400)
    return X, np.where(X["debt"] - X["pay"] / 3 + random.normal(0, 20, 400) > 55, "bad", "good")


X, Y = loans(1)


def fitted(text=LIST):
    return mc.parse_rules(text, *loans(0), {"bad": 3})


class Page(HTMLParser):
    """The tags, attributes and words of a page, whose tags must all close in order."""

    def __init__(self, html):
        super().__init__()
        self.open, self.tags, self.attributes, self.text = [], set(), set(), ""
        self.feed(str(html))
        assert self.open == []

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)
        self.open += [tag] * (tag not in ("meta", "br"))

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.text += f" {data}" * ("style" not in self.open)


def full_report(text=LIST):
    old = fitted("if debt > 60 then bad\notherwise good")
    return mc.validation_report(
        fitted(text), X, Y, baseline=old, by="job", time="month", title=HOSTILE
    )


@pytest.mark.parametrize(("policy", "words"), [(LIST, "debt > 70"), (CARD, "for each 10 of debt")])
def test_the_page_has_every_part_and_needs_nothing_else(policy, words):
    report, model = full_report(policy), fitted(policy)
    page, figures = Page(report), mc.evaluate(model, X, Y)
    assert len(re.findall("<h2>", str(report))) == 13
    for part in (
        words,
        f"It saves {figures.saved:.4g} a row",
        f"bad {figures.auc:.3f}",
        model.record.data_hash,
    ):
        assert part in page.text
    assert "svg" in page.tags
    assert not page.tags & {"script", "link", "img"}
    assert not page.attributes & {"src", "href"}
    assert page.text.count(HOSTILE) >= 5
    assert not re.search(r" (nan|None)\b", page.text)
    assert str(report).isascii()
    assert Page(report._repr_html_()).tags & {"html", "article"} == {"article"}
    assert str(pickle.loads(pickle.dumps(report))) == str(report)


def test_the_effect_of_a_blank_is_that_of_predict():
    model = fitted()
    said = model.predict(X.assign(debt=np.nan))
    changed, cost = np.mean(said != model.predict(X)), mc.mean_cost(Y, said, model.costs)
    assert (
        f"debt bad to good 0.0% {changed:.1%} {cost:.4g}"
        in Page(mc.validation_report(model, X, Y)).text
    )


def test_what_is_wrong_is_said_first():
    def findings(model, X, y):
        return Page(mc.validation_report(model, X, y)).text.split("2. The policy")[0]

    model = fitted()
    assert not re.search("training rows|hold up|Not kept", findings(model, X, Y))
    assert "own training rows" in findings(model, *loans(0))
    with_more = loans(0)[0].assign(branch=1), loans(0)[1]
    assert "own training rows" in findings(model, *with_more)
    assert "drifted" in findings(model, X.assign(debt=2 * X["debt"]), Y)
    assert "Did not hold up on these rows: rule 1" in findings(model, X, Y[::-1])
    false = model.constraints._replace(monotone={"bad": {"debt": -1}}, max_share={"bad": 0.1})
    assert findings(replaced(model, constraints=false), X, Y).count("Not kept") == 3


def test_figures_are_signed_with_the_terms_that_they_rest_on():
    page = Page(mc.validation_report(fitted(), X, Y, {"bad": 7}, by=X["debt"] > 70)).text
    assert "Predicting good when the truth is bad costs 7." in page
    assert 'as the best-treated, "False"' in page
    assert "limit on reviews" not in page
    limited = mc.validation_report(fitted(), X, Y, baseline=Y, time="month", capacity=5)
    assert str(limited).count("leaves out the limit on reviews") == 3


def test_rows_sampled_by_class_are_not_taken_for_drift():
    is_kept = (Y == "bad") | (X.index % 5 == 0)
    sampled, shares = (fitted(), X[is_kept], Y[is_kept]), {"bad": np.mean(Y == "bad")}
    assert "Drift found" in str(mc.validation_report(*sampled))
    assert "No drift found" in str(mc.validation_report(*sampled, class_shares=shares))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gets_a_page_and_differs_from_itself_in_nothing(form):
    model, (rows, y) = hand_built(form), table()
    page = Page(mc.validation_report(model, rows, y, 1 - np.eye(3), baseline=hand_built("rules")))
    assert "No drift found" in page.text
    assert mc.diff(model, model, rows).edits == ()
    assert form == "rules" or mc.diff(hand_built("rules"), model, rows).edits


def test_other_kinds_of_model_and_baseline():
    from sklearn.tree import DecisionTreeClassifier

    numbers, y = X[["debt", "pay"]], np.digitize(X["debt"], [20, 40, 60, 80])
    tree, bag = mc.fit_tree(numbers, y), mc.bag(numbers, y, m=2, n_jobs=1)
    assert "pre" in Page(mc.validation_report(tree, numbers, y, {}, baseline=bag)).tags
    box = mc.fit(numbers, y, {}, m=2, learner=DecisionTreeClassifier(max_depth=2), n_jobs=1)
    assert "black box" in Page(mc.validation_report(box, numbers, y, baseline=y)).text
    assert "uses no column" in Page(mc.validation_report(fitted("otherwise good"), X, Y)).text
    with pytest.raises(TypeError, match="must be a metacost_nb Model"):
        mc.validation_report(bag, numbers, y, {})


@pytest.mark.slow_engine
def test_a_browser_shows_and_prints_the_page(tmp_path):
    if (browser := shutil.which("chromium")) is None:
        pytest.skip("needs chromium")
    (page := tmp_path / "report.html").write_text(str(full_report(CARD)))
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        browser,
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={tmp_path}/user",
    ]

    def run(action):
        done = subprocess.run(
            [*command, action, page.as_uri()], capture_output=True, timeout=120, check=True
        )
        return done.stdout.decode()

    shown = Page(run("--dump-dom"))
    assert shown.text.split() == Page(page.read_text()).text.split()
    assert ("svg" in shown.tags, "script" in shown.tags) == (True, False)
    run(f"--print-to-pdf={tmp_path}/report.pdf")
    assert 3 <= len(re.findall(rb"/Type /Page\b", (tmp_path / "report.pdf").read_bytes())) <= 8
