import json
import os
import pickle
import threading

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

import metacost_nb as mc
from metacost_nb.files.model import document as model_file
from tests.export.models import FEATURES, KINDS, TEXTS, Maker, document_of

X = {"u": [0.1, 0.2, 0.3, 0.7, 0.8, 0.9] * 3, "é\n": ["a", "b", None] * 6}
IS_HIGH = [0, 0, 0, 1, 1, 1] * 3


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture(scope="module")
def model():
    return mc.fit(X, IS_HIGH, [[0.5, 0.1 + 0.2], [7, -1]], m=3, learner="tree", n_jobs=1)


def reloaded(model, path):
    mc.save(model, path)
    return mc.load(str(path))


@pytest.mark.parametrize(
    "labels",
    [
        *(np.array([3, 100], kind) for kind in ("i1", "u2", "i8", "f2", "f4", "f8", "g", ">i4")),
        *(np.array(pair) for pair in ([False, True], ["1", "1.0"], TEXTS[:2], [1e22, 1e300])),
        *(np.array(pair, object) for pair in (["a", "a\0"], [-1, 2**70], ["\ud800", "\uffff"])),
        np.array([0, 2**64 - 1], np.uint64),
    ],
    ids=repr,
)
def test_labels_keep_their_type(labels, path):
    model = mc.fit_tree(X, labels[IS_HIGH])
    again = reloaded(model, path)
    assert again.classes.dtype == model.classes.dtype.newbyteorder("=")
    assert again.predict(X).tolist() == labels[IS_HIGH].tolist()


def test_everything_public_survives(model, path):
    again = reloaded(model, path)
    assert (again.costs, repr(again), str(again)) == (model.costs, repr(model), str(model))
    assert (again.feature_names, again.categories) == (model.feature_names, model.categories)
    assert np.array_equal(mc.expected_costs(again, X), mc.expected_costs(model, X))
    assert str(pickle.loads(pickle.dumps(again))) == str(model)
    assert not hasattr(again, "weights")


def test_categories_keep_their_type(path):
    columns = [[True, False] * 9, [0.5, 2**60 + 1, "x"] * 6, [None] * 18, X["u"]]
    model = mc.fit_tree(dict(enumerate(columns)), IS_HIGH, categorical_features=[1, 2])
    assert repr(reloaded(model, path).categories) == repr(model.categories)


def test_made_up_names_still_go_by_position(path):
    again = reloaded(mc.fit_tree(np.c_[X["u"]], IS_HIGH), path)
    assert again.predict({"anything": X["u"]}).tolist() == IS_HIGH


@pytest.mark.parametrize("kind", KINDS)
def test_saving_what_was_loaded_gives_the_same_bytes(kind, path):
    again = reloaded(Maker(1, FEATURES, TEXTS[7:9][::-1]).model(kind), path)
    first = path.read_bytes()
    mc.save(again, path)
    assert path.read_bytes() == first
    assert TEXTS[7] in first.decode()  # for a person to read, and not escaped


def test_an_ensemble_keeps_its_weights(path):
    model = Maker(0, FEATURES, [0, 1]).model("ensemble")
    weights = reloaded(model, path).weights.tolist()
    assert weights == document_of(model)["model"]["weights"]
    assert (len(weights), weights.count(0)) == (5, 1)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: json.dumps(json.loads(text), indent=8, sort_keys=True).encode(),
        lambda text: json.dumps(json.loads(text, parse_int=float)).encode(),
    ],
)
def test_an_editor_or_a_json_tool_may_save_it_again(resave, model, path):
    mc.save(model, path)
    path.write_bytes(resave(path.read_text(encoding="utf-8")))
    assert str(mc.load(path)) == str(model)


def test_an_edit_is_noticed_unless_the_checksum_is_removed(model, path):
    edited = document_of(model)
    edited["model"]["nodes"][0]["at_most"] = 0.75
    path.write_text(json.dumps(edited))
    with pytest.raises(ValueError, match=r"cannot load .*model\.json: it was edited"):
        mc.load(path)
    del edited["checksum"]
    path.write_text(json.dumps(edited))
    assert "u <= 0.75" in str(mc.load(path))


def test_a_cut_off_file_is_refused(model, path):
    mc.save(model, path)
    whole = path.read_bytes().rstrip()
    for length in [*range(0, len(whole), 7), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="cut off" if length else "empty"):
            mc.load(path)


OURS = b'{"format": "metacost_nb model", "version": '


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (OURS + b'4, "checksum": "", "new": 1}', "version 4, which is newer"),
        (OURS + b'"1"}', "version must be a whole number"),
        (OURS + b'1, "version": 1}', "one entry twice"),
        (OURS + b"NaN}", "must be finite"),
        (OURS + b"1}", "classes is missing"),
        (OURS + b'1, "checksum": "", "x": ' + b"[" * 50 + b"]" * 50 + b"}", "nested too deeply"),
        (b"[" * 200_000, "nested too deeply"),
        (b"[1, 2]", "not a model file"),
        (b"a,b\n1,2\n", "not JSON"),
        (pickle.dumps({"a": 1}), "not a model file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused(content, message, path):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=message):
        mc.load(path)


def test_an_oversized_file_is_neither_read_nor_written(model, path, monkeypatch):
    with path.open("wb") as file:
        file.truncate(model_file.MAX_BYTES + 1)
    with pytest.raises(ValueError, match="too large"):
        mc.load(path)
    monkeypatch.setattr(model_file, "MAX_BYTES", 100)
    with pytest.raises(ValueError, match="may have at most 100"):
        mc.save(model, path)


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_whole(error, model, path, monkeypatch):
    def fail(descriptor):
        raise error

    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(error)):
        mc.save(model, path)
    assert (path.read_text(), list(path.parent.iterdir())) == ("old", [path])


@pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")
def test_links_modes_and_pipes_are_kept(model, path):
    link, pipe = path.with_name("link"), path.with_name("pipe")
    path.touch(0o600)
    link.symlink_to(path)
    mc.save(model, link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777) == (True, 0o600)
    os.mkfifo(pipe)
    threading.Thread(target=mc.save, args=(model, pipe), daemon=True).start()
    assert str(mc.load(pipe)) == str(mc.load(path))


def test_wrong_arguments_are_named(model, path):
    with pytest.raises(FileNotFoundError, match=r"model\.json"):
        mc.load(path)
    with pytest.raises(FileNotFoundError, match="inner"):
        mc.save(model, path / "inner")
    with pytest.raises(TypeError, match="path must be"):
        mc.load(0)
    with pytest.raises(TypeError, match="must be a metacost_nb Model"):
        mc.save(path, model)


def test_a_black_box_is_refused_with_the_reason(path):
    model = mc.fit(np.c_[X["u"]], IS_HIGH, {1: 2}, m=2, learner=DecisionTreeClassifier())
    for action in (lambda m: mc.save(m, path), mc.to_c, mc.to_python, mc.to_sql, mc.to_dot):
        with pytest.raises(ValueError, match=r"black-box model cannot be \w+, since"):
            action(model)
    assert not path.exists()
