"""Units and spellings that differ within a file, or between training and prediction."""

import io
import tarfile

import pandas as pd
import pytest

import metacost_nb as mc
from metacost_nb.files.tables.options import ReadingOptions
from metacost_nb.files.tables.table_file import stream_table
from tests.files.reading import COLUMNS, LOANS, cells, column_file, file_of, read

pytestmark = pytest.mark.filterwarnings("error")


def amounts(form):
    return "v,class\n" + "".join(f"{form.format(n)},{'ab'[n > 20]}\n" for n in range(40))


def ways_to_predict(model, content):
    yield lambda: model.predict(mc.read_table(file_of(content), like=model)[0])
    yield lambda: model.predict(mc.read_table(file_of(content))[0][:30])
    yield lambda: list(stream_table(file_of(content), model, ReadingOptions(), ()))


def saved_model(form, folder):
    mc.save(mc.fit_tree(*read(amounts(form))[:2]), folder / "model.json")
    return mc.load(folder / "model.json")


@pytest.mark.parametrize(
    ("trained", "asked", "message"),
    [("{} kg", "{} lb", "'lb', but the model was trained on 'kg'"), ("${}", "€{}", r"'€'.*'\$'")],
)
def test_another_unit_than_in_training_is_refused(trained, asked, message, tmp_path):
    for predict in ways_to_predict(saved_model(trained, tmp_path), amounts(asked)):
        with pytest.raises(ValueError, match=message):
            predict()


@pytest.mark.parametrize(
    ("trained", "asked", "message"),
    [("{}%", "0.{}", "has no '%', which it had in training"), ("0.{:02}", "{}%", "knows no unit")],
)
def test_a_unit_on_one_side_only_gets_one_warning(trained, asked, message, tmp_path):
    for predict in ways_to_predict(saved_model(trained, tmp_path), amounts(asked)):
        with pytest.warns(UserWarning, match=message) as caught:
            predict()
        assert len(caught) == 1


@pytest.mark.parametrize(
    ("trained", "asked"), [("{} kg", "{}kg"), ("${}", "{}"), ("{}", "{} €"), ("EUR {}", "€{}")]
)
def test_the_same_unit_and_a_lost_currency_sign_pass(trained, asked, tmp_path):
    model = saved_model(trained, tmp_path)
    for predict in ways_to_predict(model, amounts(asked)):
        predict()
    assert model.predict([[3], [30]]).tolist() == ["a", "b"]


@pytest.mark.parametrize("separator", "\t;,|")
def test_a_point_before_three_digits_of_euros_is_in_doubt(separator):
    content = column_file(["1.500 €", "840 €"], separator)
    assert "'1.500 €' in column 'v' was read with the point as the decimal mark" in read(content)[2]
    assert cells(read(content, decimal=",")[0])["v"] == [1500, 840]
    assert read(column_file(["1.500 €", "8.4 €"], separator))[2] == ""


@pytest.mark.parametrize(
    ("forms", "units"),
    [(["${}", "€{}", "£{}"], "'$', '€', '£'"), (["0.{}", "{}%"], "'%', and some without")],
)
@pytest.mark.parametrize(("n_values", "fate"), [(60, "left out"), (18, "read as categories")])
def test_mixed_units_are_named(forms, units, n_values, fate):
    _, _, warned = read(
        column_file([forms[n % len(forms)].format(n % n_values) for n in range(60)])
    )
    assert warned.endswith(f"mixed units ({units}), so it was {fate}; convert them to one unit")


@pytest.mark.parametrize(("zero", "other"), [(" $-   ", "($3.50)"), ("-   €", "-3.50 €")])
def test_the_accounting_zero(zero, other):
    X, _, warned = read(column_file([other, zero, other]))
    assert (cells(X)["v"], warned) == ([-3.5, 0, -3.5], "")


def test_a_units_row_of_dashes_is_skipped_unless_a_dash_is_a_category():
    header, _, rows = LOANS.partition("\n")
    X, _, warned = read(f"{header}\n,-,-,\n{rows}")
    assert (cells(X), "skipped line 2" in warned) == (COLUMNS, True)
    assert read("v,class\n-,-\n1,+\n2,-\n3,+\n")[1] == ["-", "+", "-", "+"]


@pytest.mark.parametrize("mode", ["w", "w:gz"])
@pytest.mark.parametrize("format", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_tar_archive_is_refused(mode, format):
    packed, member = io.BytesIO(), tarfile.TarInfo("loans.csv")
    member.size = len(LOANS)
    with tarfile.open(fileobj=packed, mode=mode, format=format) as archive:
        archive.addfile(member, file_of(LOANS))
    with pytest.raises(ValueError, match="it is a tar archive"):
        read(packed.getvalue())


def by_pandas(content):
    frame = pd.read_csv(file_of(content))
    return frame.drop(columns="y"), frame["y"]


def by_us(content):
    return read(content)[:2]


@pytest.mark.parametrize(
    ("word", "keeps", "loses"), [("None", by_us, by_pandas), ("?", by_pandas, by_us)]
)
def test_a_category_that_another_reader_takes_for_missing(word, keeps, loses, tmp_path):
    content = "cover,y\n" + f"basic,0\nfull,0\n{word},1\n" * 10
    mc.save(mc.fit_tree(*keeps(content)), tmp_path / "model.json")
    model = mc.load(tmp_path / "model.json")
    with pytest.warns(UserWarning, match="missing values") as caught:
        model.predict(loses(content)[0])
    assert any(f"no {word!r}, which was a category in training" in str(w.message) for w in caught)
    X, y = mc.read_table(file_of(content), like=model)
    assert (model.predict(X) == y).all()


@pytest.mark.parametrize("trained", ["False True", "0 1", "FALSE TRUE"])
@pytest.mark.parametrize("asked", ["False True", "0 1"])
@pytest.mark.parametrize("reader", [by_us, by_pandas])
def test_true_and_1_give_the_same_predictions(trained, asked, reader):
    first, second = ("flag,y\n" + "{},0\n{},1\n".format(*p.split()) * 4 for p in (trained, asked))
    model = mc.fit_tree(*reader(first))
    for X in by_pandas(second)[0], mc.read_table(file_of(second), like=model)[0]:
        assert list(map(int, model.predict(X))) == [0, 1] * 4
