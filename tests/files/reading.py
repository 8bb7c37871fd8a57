"""What the tests of the file readers share."""

import io
import warnings

import metacost_nb as mc

LOANS = """\
region,amount,rate,class
north,1200,1.5,good
south,-35,2.25,bad
north,2500000,0.125,good
None,48,,bad
south,7,3.5,good
north,7,4.75,bad
"""
COLUMNS = {
    "region": ["north", "south", "north", "None", "south", "north"],
    "amount": [1200, -35, 2500000, 48, 7, 7],
    "rate": [1.5, 2.25, 0.125, None, 3.5, 4.75],
}
LABELS = ["good", "bad"] * 3


def file_of(content):
    return io.BytesIO(content.encode() if isinstance(content, str) else content)


def read(content, **options):
    """The table, its labels, and the warnings as one text."""
    source = file_of(content) if isinstance(content, (str, bytes)) else content
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        X, y = mc.read_table(source, **options)
    return X, y.tolist(), "\n".join(str(warning.message) for warning in caught)


def cells(X):
    return {
        name: [None if value != value else value for value in column.tolist()]
        for name, column in X.to_dict().items()
    }


def column_file(values, separator=";"):
    rows = (f"{value}{separator}{'ab'[at % 2]}\n" for at, value in enumerate(values))
    return f"v{separator}class\n{''.join(rows)}"
