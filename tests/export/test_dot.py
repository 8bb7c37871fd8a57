"""The drawings are read back from Graphviz itself."""

import json
import subprocess

import pytest

import metacost_nb as mc
from metacost_nb.common.wording import name_text
from tests.export.consumers import holds, needs
from tests.export.models import CARD, CARD_BY_CLASS, FEATURES, ORDERED, TEXTS, Maker, loans, probes

pytestmark = needs("dot")


def drawn(model):
    """Each box's lines of text, and the (text, head) of its arrows."""
    ran = subprocess.run(["dot", "-Tjson"], input=mc.to_dot(model).encode(), capture_output=True)
    assert (ran.returncode, ran.stderr) == (0, b"")
    graph = json.loads(ran.stdout)

    def lines(item):
        return [step["text"].strip() for step in item["_ldraw_"] if step["op"] == "T"]

    boxes = {item["_gvid"]: (lines(item), []) for item in graph["objects"] if "shape" in item}
    for edge in graph.get("edges", []):
        boxes[edge["tail"]][1].append((" ".join(lines(edge)), edge["head"]))
    [root] = boxes.keys() - {edge["head"] for edge in graph.get("edges", [])}
    return boxes, root


def followed(boxes, at, values, model):
    while (box := boxes[at])[1]:
        text, arrows = " ".join(box[0]), box[1]
        if " if " in text:
            is_met = all(
                holds(test, values, model) for test in text.split(" if ")[1].split(" and ")
            )
            at = dict(arrows)["yes" if is_met else "no"]
        else:
            [at] = [head for test, head in arrows if holds(f"{text} {test}", values, model)]
    return box[0][0]


@pytest.mark.parametrize("kind", ["tree", "rules"])
@pytest.mark.parametrize("seed", range(3))
def test_following_the_arrows_gives_the_predict(kind, seed):
    features = {name: ORDERED[name] for name in FEATURES}
    model = Maker(seed, features, ["a", "b", "c"], [0.1, 1 / 3, -2.0], version=3).model(kind)
    boxes, root = drawn(model)
    rows = [dict(zip(FEATURES, row, strict=True)) for row in probes(model, count=30)]
    if kind == "tree":
        rows = [row for row in rows if not {None, "unseen", 77} & set(row.values())]
    assert [followed(boxes, root, row, model) for row in rows] == model.predict(rows).tolist()


@pytest.mark.parametrize("text", [CARD, CARD_BY_CLASS])
def test_a_scorecard_is_drawn_above_the_rules_that_read_it(text):
    model, _ = loans(text)
    boxes, root = drawn(model)
    lines, [(_, first_rule)] = boxes[root]
    printed = [line.strip() for line in str(model).splitlines()]
    assert len(lines) > 4
    assert set(lines) <= set(printed)
    assert boxes[first_rule][0][0].startswith("1. if ")


def test_awkward_text_is_drawn_as_it_is_printed():
    model = mc.fit_tree({TEXTS[4]: TEXTS * 2}, TEXTS * 2, prune=False)
    boxes, root = drawn(model)
    assert boxes[root][0] == [name_text(TEXTS[4])]
    arrows = {text: boxes[head][0][0] for text, head in boxes[root][1]}
    assert arrows == {f"= {text!r}": name_text(text) for text in TEXTS}


def test_a_label_too_long_for_graphviz_is_cut_and_says_so():
    boxes, root = drawn(mc.fit_tree({"x" * 20_000: [0, 0, 1, 1]}, [0, 0, 1, 1]))
    assert boxes[root][0][-1] == "... and 257 more lines"


@pytest.mark.parametrize("kind", ["prototypes", "ensemble"])
def test_other_kinds_are_refused(kind):
    with pytest.raises(ValueError, match=f"cannot export a model of the kind '{kind}'"):
        mc.to_dot(Maker(0, FEATURES, [0, 1]).model(kind))
