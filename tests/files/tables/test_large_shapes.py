"""Tables with very many columns or categories."""

from tests.files.reading import read

NAMES = [f"c{j}" for j in range(5000)]
ROWS = "".join("1," * len(NAMES) + f"{label}\n" for label in "aba")
VALUES = [f"value{j}" for j in range(20_000)]


def test_many_columns_without_a_header():
    assert read(ROWS, header=False)[0].shape == (3, len(NAMES))


def test_many_columns_listed_by_name():
    X, _, _ = read(",".join([*NAMES, "y\n"]) + ROWS, ignore=[name.upper() for name in NAMES[1:]])
    assert X.columns == ("c0",)


def test_many_declared_categories():
    header = f"@relation r\n@attribute v {{{','.join(VALUES)}}}\n@attribute y {{a,b}}\n@data\n"
    X, _, _ = read(header + "".join(f"{value},a\n" for value in VALUES))
    assert X["v"].tolist() == VALUES


def test_many_categories_declared_a_line_each(tmp_path):
    (tmp_path / "t.names").write_text("a, b.\nv:\n" + ",\n".join(VALUES) + ".\n")
    (tmp_path / "t.data").write_text("value0,a\nvalue19999,b\n")
    assert read(tmp_path / "t.data")[0]["v"].tolist() == ["value0", "value19999"]
