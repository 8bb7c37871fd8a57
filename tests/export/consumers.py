"""Real programs that run an export. Each takes rows of raw values and gives their labels."""

import ast
import math
import re
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import metacost_nb as mc
from metacost_nb.export.c.inputs import C_TYPES
from tests.export.models import document_of, thresholds, unseen_in

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]
SANITIZED = ["-fsanitize=undefined,bounds-strict,float-cast-overflow", "-fno-sanitize-recover=all"]
_MAIN = """
    {{
        {real} x[{name}_n_features];
        for (int row = 0; row < {n_rows}; row++) {{
            if (fread(x, sizeof x, 1, stdin) != 1) return 1;
            printf("%d ", {name}_predict(x));
        }}
        puts("");
    }}
"""


def needs(program):
    return pytest.mark.skipif(
        shutil.which(program) is None, reason=f"needs {program}: run scripts/install-test-programs"
    )


def run_c(source, given=b"", flags=SANITIZED):
    with tempfile.TemporaryDirectory() as folder:
        program = str(Path(folder, "program"))
        command = ["gcc", *STRICT, *flags, "-x", "c", "-", "-o", program]
        built = subprocess.run(command, input=source.encode("ascii"), capture_output=True)
        assert built.returncode == 0, built.stderr.decode()[:3000]
        ran = subprocess.run([program], input=given, capture_output=True)
        assert ran.returncode == 0, ran.stderr.decode()[:3000]
        return ran.stdout


def coded(model, rows, dtype="float64"):
    """As a C caller would. A missing category is in turn each kind of value that is no code."""
    matrix = np.empty((len(rows), len(model.feature_names)), dtype)
    for j, name in enumerate(model.feature_names):
        known = model.categories.get(name)
        codes = {value: code for code, value in enumerate(known or ())}
        for i, row in enumerate(rows):
            if row[j] is None:
                no_codes = math.nan, -1, len(codes) + 1, 0.5, 1e30
                matrix[i, j] = math.nan if known is None else no_codes[i % 5]
            else:
                matrix[i, j] = row[j] if known is None else codes.get(row[j], len(codes))
    return matrix


def by_c(jobs, flags=SANITIZED):
    """The labels for each (model, rows, dtype), all from one translation unit."""
    sources, calls, given = [], [], b""
    for at, (model, rows, dtype) in enumerate(jobs):
        sources.append(mc.to_c(model, name=f"m{at}", dtype=dtype))
        real = "double" if dtype == "float64" else "float"
        calls.append(_MAIN.format(real=real, name=f"m{at}", n_rows=len(rows)))
        given += coded(model, rows, dtype).tobytes()
    main = "#include <stdio.h>\nint main(void)\n{" + "".join(calls) + "return 0;\n}\n"
    lines = run_c("".join(sources) + main, given, flags).splitlines()
    return [
        job[0].classes[list(map(int, line.split()))].tolist()
        for job, line in zip(jobs, lines, strict=True)
    ]


def module_of(model):
    source, namespace = mc.to_python(model), {}
    assert source.isascii()
    exec(source, namespace)
    return namespace


def by_python(model, rows):
    return list(map(module_of(model)["predict"], rows))


def by_sqlite(model, rows, **options):
    columns = ", ".join('"' + name.replace('"', '""') + '"' for name in model.feature_names)
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE cases ({columns})")
        marks = ", ".join("?" * len(model.feature_names))
        database.executemany(f"INSERT INTO cases VALUES ({marks})", rows)
        query = f"SELECT {mc.to_sql(model, **options)} FROM cases ORDER BY rowid"
        return [label for (label,) in database.execute(query)]


def holds(text, values, model=None):
    """A printed condition, read by hand. Its names and values must be plain words and numbers."""
    if text in ("true", "no rule matches"):
        return True
    name, sign, other = re.fullmatch(
        r"(\S+) (is missing|is not missing|not in|\S+) ?(.*)", text
    ).groups()
    value, known = values[name], model and model.categories.get(name)
    is_unseen = known is not None and value is not None and value not in known
    is_missing = value is None or (is_unseen and model.predictor.unseen_is_missing)
    if is_missing or "missing" in sign:
        return is_missing == (sign == "is missing")
    other = ast.literal_eval(other)
    if sign in ("in", "not in"):
        return (value in other) == (sign == "in")
    if is_unseen:
        return False
    if known is None:
        other = other if model is None and sign == "=" else float(other)
    elif sign != "=":
        order = model.schema.orders[model.feature_names.index(name)]
        value, other = (order.index(known.index(category)) for category in (value, other))
    return ("=" if value == other else "!" if sign == "=" else "<>"[value > other]) in sign


def by_hand(model, rows):
    """The printed rules, applied as a reader would."""
    rules = re.findall(r"\d+\. if (.*)\n +then (\S+)", str(model))
    default = re.search(r"otherwise (\S+)", str(model))[1]
    labels = {str(label): label for label in model.classes.tolist()}
    predictions = []
    for row in rows:
        values = dict(zip(model.feature_names, row, strict=True))
        met = (
            then
            for tests, then in rules
            if all(holds(t, values, model) for t in tests.split(" and "))
        )
        predictions.append(labels[next(met, default)])
    return predictions


def integer_rows(model, dtype, missing=True, scale=None, count=80):
    """Inputs round each threshold and at the ends of the type, and the rows that they stand for."""
    random, limits, columns = np.random.default_rng(0), np.iinfo(dtype), []
    edges = thresholds(document_of(model))
    for name in model.feature_names:
        known = model.categories.get(name)
        factor = (scale.get(name) if isinstance(scale, dict) else scale) or 1
        near = [int(at * factor) + step for n, at in edges if n == name for step in (-1, 0, 1)]
        pool = [*range(len(known) + 1)] * 2 if known else near * 2
        pool = [n for n in (*pool, -1, 0, limits.min, limits.max) if limits.min <= n <= limits.max]
        numbers = random.choice(pool, count).tolist()
        if known is None:
            values = [None if missing and n == limits.min else n / factor for n in numbers]
        else:
            values = [dict(enumerate([*known, unseen_in(known)])).get(n) for n in numbers]
        columns.append((numbers, values))
    inputs, rows = zip(*columns, strict=True)
    return np.array(inputs, dtype).T.copy(), list(map(list, zip(*rows, strict=True)))


def scaled(model, rows, dtype, scale, missing):
    """The rows as integer inputs, and the rows that those stand for."""
    factors = [scale.get(n, 1) if isinstance(scale, dict) else scale for n in model.feature_names]
    is_number = np.array([name not in model.categories for name in model.feature_names])
    least, exact = (
        np.iinfo(dtype).min,
        np.rint(coded(model, rows) * np.where(is_number, factors, 1)),
    )
    inputs = np.where([[value is None for value in row] for row in rows], least, exact).astype(
        dtype
    )
    meanings = np.array(rows, object)
    values = np.where((inputs == least) & missing, None, inputs / factors)
    meanings[:, is_number] = values[:, is_number]
    return inputs, meanings.tolist()


_CALLS = """
    for (int row = 0; row < {n_rows}; row++) {{
        {c_type} x[{name}_n_features];
        if (fread(x, sizeof x, 1, stdin) != 1) return 1;
        printf("%d %d %.17g %ld\\n", {name}_predict(x), {rule}, {probability}, (long){points});
    }}
"""


def check_all_functions(jobs):
    """For each (model, options, inputs, rows): the class, the rule, a probability and points."""
    sources, calls = [], []
    for at, (model, options, inputs, _) in enumerate(jobs):
        name, is_rules = f"m{at}", model.predictor.kind == "rules"
        sources.append(mc.to_c(model, name=name, **options))
        unit = "_per_10000(x, 1) / 1e4" if inputs.dtype.kind == "i" else "(x, 1)"
        rule, c_type = f"{name}_rule(x)" if is_rules else "0", C_TYPES[inputs.dtype.name]
        values = {"rule": rule, "probability": f"{name}_probability{unit}", "c_type": c_type}
        card = is_rules and model.predictor.scorecard
        values["points"] = f"{name}_points(x{', 1' * card.is_by_class})" if card else "0"
        calls.append(_CALLS.format(name=name, n_rows=len(inputs), **values))
    main = "#include <stdio.h>\nint main(void)\n{" + "".join(calls) + "return 0;\n}\n"
    printed = run_c("".join(sources) + main, b"".join(job[2].tobytes() for job in jobs))
    found = np.array(printed.split(), float).reshape(-1, 4)
    for model, options, inputs, rows in jobs:
        (labels, rules, odds, points), found = found[: len(rows)].T, found[len(rows) :]
        is_given = labels >= 0
        if options.get("missing", True) or model.predictor.kind == "rules":
            assert is_given.all()
        else:
            assert is_given[[not {None, "unseen", 77} & set(row) for row in rows]].all()
        predicted = model.classes[labels.astype(int)]
        assert (predicted == model.predict(rows))[is_given].all(), (options, str(model))
        tolerance = {"float64": 1e-11, "float32": 1e-6}.get(inputs.dtype.name, 0.5001e-4)
        assert (abs(odds - mc.predict_proba(model, rows)[:, 1])[odds >= 0] <= tolerance).all()
        assert (odds >= 0)[[not {None, "unseen", 77} & set(row) for row in rows]].all()
        if model.predictor.kind == "rules":
            assert rules.tolist() == mc.deciding_rule(model, rows).tolist()
            if model.form == "scorecard":
                totals = mc.points(model, rows)
                assert np.array_equal(points, totals if totals.ndim == 1 else totals[:, 1])
