"""The C exports on a simulated ATmega328P, and their size there and on a Cortex-M0."""

import re
import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import metacost_nb as mc
from bench.chips import STRICT, NotBuiltError, added_size, on_atmega, sixteen_lines
from bench.data import DATASETS
from metacost_nb.export.c.steps import Program
from tests.export.consumers import by_c, check_all_functions, coded, integer_rows, needs, scaled
from tests.export.models import (
    ORDERED,
    Maker,
    chain,
    document,
    grid_rows,
    loaded,
    probes,
    tree_of,
    with_definitions,
)

pytestmark = [
    pytest.mark.compiled,
    pytest.mark.filterwarnings("ignore:no input lies between"),
    needs("avr-gcc"),
    needs("simavr"),
]
CLASSES = ["a", "b", "c"]
NUMBERS = (0.0, 1.0, -2.0, 0.1, 2.45, -0.3, 1 / 3, 300.0, -327.0)
C99, CPP11 = [*STRICT, "-std=c99"], [*STRICT, "-xc++", "-std=c++11"]
SKETCH = Path(__file__).parents[2] / "examples" / "arduino" / "iris_sorter"


def check(model, inputs, rows, flags=C99, **options):
    options["dtype"] = inputs.dtype.name
    header = mc.to_c_header(model, **options)
    found, _ = on_atmega(mc.to_c(model, **options), inputs, *flags, header=header)
    assert model.classes[found].tolist() == model.predict(rows).tolist()


@pytest.fixture(scope="module")
def credit():
    """Numbers, categories and missing values."""
    return mc.read_table(DATASETS / "credit.csv")


@pytest.mark.parametrize(
    "fit",
    [
        lambda X, y: mc.fit_tree(X, y),
        lambda X, y: mc.fit(X, y, {y[0]: 3}, m=5, n_jobs=1),
        lambda X, y: mc.fit_lvq(X, y),
        lambda X, y: mc.fit_ensemble(X, y, {y[0]: 3}, members=3, prototypes=10, n_jobs=1),
    ],
    ids=["tree", "rules", "prototypes", "ensemble"],
)
def test_a_fitted_model_agrees_in_float32_and_is_refused_in_float64(fit, credit):
    model, rows = fit(*credit), [list(row) for row in credit[0][::6]]
    rows = [[None if v != v else v for v in row] for row in rows]
    rows += [[None if (j + at) % 4 == 0 else v for j, v in enumerate(rows[at])] for at in range(20)]
    rows = [[float(str(np.float32(v))) if isinstance(v, float) else v for v in row] for row in rows]
    check(model, coded(model, rows, "float32"), rows)
    with pytest.raises(NotBuiltError, match="needs a 64-bit double"):
        on_atmega(mc.to_c(model), coded(model, rows[:1], "float32"))


@pytest.mark.parametrize("dtype", ["int16", "int32", "float32"])
@pytest.mark.parametrize(("seed", "flags"), [(1, C99), (2, CPP11)], ids=["c", "c++"])
def test_made_up_models_agree_at_their_thresholds_and_ties(dtype, seed, flags):
    maker = Maker(seed, ORDERED, CLASSES, NUMBERS, version=1 + seed)
    models = [maker.model("tree"), maker.model("rules", most=20), maker.model("rules", most=3)]
    if dtype == "float32":
        models.append(maker.model("ensemble", members=[maker.tree(2), maker.rules(), maker.tree()]))
    for model in models:
        if dtype == "float32":
            rows = probes(model, dtype=dtype, count=40)
            check(model, coded(model, rows, dtype), rows, flags)
        else:
            check(model, *integer_rows(model, dtype, scale=100), flags, scale=100)


@pytest.mark.parametrize(("dtype", "flags"), [("int16", C99), ("float32", CPP11)])
def test_names_probabilities_and_the_self_test_work_from_flash(dtype, flags):
    model = Maker(1, ORDERED, CLASSES, NUMBERS).model("tree")
    inputs, rows = integer_rows(model, "int16", count=20)
    options = {"dtype": dtype, "test_rows": rows}
    share = (
        "model_probability_per_10000(x, 1)" if dtype == "int16" else "1e4 * model_probability(x, 1)"
    )
    is_right = 'model_category_code(2, "fir") == 2 && *model_class_name(1) == 98'
    found, _ = on_atmega(
        mc.to_c(model, **options),
        inputs if dtype == "int16" else coded(model, rows, dtype),
        *flags,
        call=f"{is_right} && !model_self_test() ? {share} : -9",
        header=mc.to_c_header(model, **options),
    )
    assert found == pytest.approx(1e4 * mc.predict_proba(model, rows)[:, 1], abs=1.01)


def test_a_model_that_would_overflow_the_stack_does_not_compile():
    model = loaded(document({"u": None, "v": None}, [0, 1], chain(200, 1, 2)))
    inputs, rows = integer_rows(model, "int16", missing=False, scale=10)
    with pytest.raises(NotBuiltError, match="more than half of the RAM"):
        on_atmega(mc.to_c(model, dtype="int16", scale=10), inputs)
    check(model, inputs, rows, missing=False, scale=10)


def test_a_table_of_36_kb_compiles_for_a_larger_avr(tmp_path):
    points = np.random.default_rng(0).random((100, 90)).round(6)
    axes = [{"feature": f"x{j}", "offset": 0, "span": 1, "if_missing": 0} for j in range(90)]
    prototypes = [
        {"class": c % 2, "counts": [1, 1], "point": p} for c, p in enumerate(points.tolist())
    ]
    entry = {"kind": "prototypes", "axes": axes, "prototypes": prototypes}
    model = loaded(document({axis["feature"]: None for axis in axes}, [0, 1], entry))
    command = ["avr-gcc", "-mmcu=atmega2560", *C99, "-Os", "-xc", "-c", "-", "-o", tmp_path / "m.o"]
    subprocess.run(command, input=mc.to_c(model, dtype="float32"), text=True, check=True)
    assert by_c([(model, points.tolist(), "float32")]) == [[0, 1] * 50]


def sixteen_conditions(seed, n_rules):
    """Wide thresholds on many columns, and from the second seed on every kind of condition."""
    features = dict.fromkeys(f"x{j}" for j in range(4 if seed else 40))
    features |= {"wood": ORDERED["wood"], "city": list(range(40))} if seed else {}
    numbers = np.random.default_rng(seed).integers(-30_000, 30_000, 50).tolist()
    maker, tests = Maker(seed, features, CLASSES, numbers, version=2), []
    while len(tests) < 16:
        test = maker.condition()
        is_one = len(test) == 2 and "equals" not in test
        if is_one and (test["feature"] != "city" or test.keys() & {"in", "not_in", "missing"}):
            tests.append({k: v[:1] if isinstance(v, list) else v for k, v in test.items()})
    rules = [
        {"if": tests[at::n_rules], "then": maker.outcome() | {"class": CLASSES[1 + at % 2]}}
        for at in range(n_rules)
    ]
    entry = {"kind": "rules", "rules": rules, "otherwise": maker.outcome() | {"class": "a"}}
    return loaded(document(features, CLASSES, entry, version=3))


def three_deep(seed):
    """A full tree, whose leaves all differ from their siblings."""
    random, leaves = np.random.default_rng(seed), iter(range(8))
    features = dict.fromkeys(f"x{j}" for j in range(6)) | {"wood": ORDERED["wood"]}

    def branch(depth):
        if depth == 0:
            return np.eye(3)[next(leaves) % 3].tolist()
        test = {"feature": f"x{random.integers(6)}", "at_most": int(random.integers(-3e4, 3e4))}
        if random.random() < seed / 4:
            test = {"feature": "wood", "in": [random.permutation(ORDERED["wood"])[:2].tolist()]}
        return test, [branch(depth - 1), branch(depth - 1)]

    return loaded(document(features, CLASSES, tree_of(branch(3), CLASSES)))


@needs("arm-none-eabi-gcc")
@pytest.mark.parametrize("seed", range(4))
def test_small_integer_models_fit_in_their_budgets(seed):
    rules = sixteen_conditions(seed, [16, 4, 8, 16][seed])
    assert rules.n_conditions == 16
    for model, budget in (rules, 256), (three_deep(seed), 160):
        source = mc.to_c(model, dtype="int16", missing=False)
        assert 0 < added_size("Cortex-M0", source, "int16", *C99).flash <= budget
        assert added_size("ATmega328P", source, "int16").static_ram == 0


@needs("arm-none-eabi-gcc")
@pytest.mark.parametrize(("seed", "missing"), [(0, True), (1, False)])
def test_a_scorecard_of_16_lines_fits_in_256_bytes_and_runs_right(seed, missing):
    model, X = sixteen_lines(seed)
    rows = [list(row) for row in zip(*(column.tolist() for column in X.values()), strict=True)]
    for at, row in enumerate(rows[:16] * missing):
        row[at] = None
    inputs, rows = scaled(model, rows, "int16", 1, missing)
    options = {"dtype": "int16", "missing": missing}
    source, header = mc.to_c(model, **options), mc.to_c_header(model, **options)
    assert 0 < added_size("Cortex-M0", source, "int16", *C99).flash <= 256
    call = "4 * model_points(x) + model_predict(x)"
    points, labels = np.divmod(on_atmega(source, inputs, *C99, call=call, header=header)[0], 4)
    assert points.tolist() == mc.points(model, rows).tolist()
    assert model.classes[labels].tolist() == model.predict(rows).tolist()


@needs("gcc")
@pytest.mark.parametrize(("dtype", "points"), [("int16", 30_000), ("int32", 15_000_000)])
def test_nothing_overflows_at_the_ends_of_the_type(dtype, points):
    """On this host under the sanitizer, and on the AVR, whose int has 16 bits."""
    most = int(np.iinfo(dtype).max)
    step = 2 * most // 3
    text = f"""
        points: 0 to start
          +{points} for each {step} of a, from {-most} to {most}
          +{points} if a * b > {most**2 // 2}
          -{points} if a - b <= {-most}
          +{points} if b > {most - 1}
        if points > {3 * points} then yes
        otherwise no
    """
    ends = [-most - 1, -most, step - most, -1, 0, 2 * step - most, most - 1, most]
    inputs = np.array([[a, b] for a in ends for b in ends], dtype)
    rows = [[None if value < -most else value for value in row] for row in inputs.tolist()]
    model = mc.parse_rules(text, rows, ["no", "yes"] * 32, feature_names=["a", "b"])
    check_all_functions([(model, {"dtype": dtype}, inputs, rows)])
    source, header = mc.to_c(model, dtype=dtype), mc.to_c_header(model, dtype=dtype)
    if points > 2**15:
        with pytest.raises(NotBuiltError, match="too large for a 16-bit int"):
            on_atmega(source, inputs, *C99)
    else:
        found, _ = on_atmega(source, inputs, *C99, call="model_points(x)", header=header)
        assert found == mc.points(model, rows).tolist()


@pytest.mark.parametrize(("dtype", "flags"), [("int16", C99), ("float32", CPP11)])
def test_formulas_points_by_class_and_their_probabilities_run_right(dtype, flags):
    model = list(with_definitions([1]))[-1]
    rows, options = grid_rows(model, count=60), {"dtype": dtype}
    inputs, share = coded(model, rows, "float32"), "(long)(1e4 * model_probability(x, 1) + 0.5)"
    if dtype == "int16":
        options["scale"], share = 1000, "(long)model_probability_per_10000(x, 1)"
        inputs, rows = scaled(model, rows, dtype, 1000, True)
    source, header = mc.to_c(model, **options), mc.to_c_header(model, **options)
    found, _ = on_atmega(
        source, inputs, *flags, call=f"4 * {share} + model_predict(x)", header=header
    )
    shares, labels = np.divmod(found, 4)
    assert model.classes[labels].tolist() == model.predict(rows).tolist()
    assert shares == pytest.approx(1e4 * mc.predict_proba(model, rows)[:, 1], abs=0.51)


@needs("arm-none-eabi-gcc")
@pytest.mark.parametrize("depth", [2, 8])
def test_the_smaller_form_is_chosen(depth, monkeypatch):
    model = mc.fit_tree(*mc.read_table(DATASETS / "shuttle-test.csv"), max_depth=depth)

    def size():
        return added_size("Cortex-M0", mc.to_c(model, dtype="int16", missing=False), "int16").flash

    chosen = size()
    monkeypatch.setattr(Program, "_is_table_smaller", lambda _: depth == 2)
    assert chosen < size()


@pytest.mark.parametrize("kind", ["tree", "prototypes", "ensemble"])
def test_no_kind_takes_static_ram(kind):
    source = mc.to_c(Maker(1, ORDERED, CLASSES, NUMBERS).model(kind), dtype="float32")
    assert added_size("ATmega328P", source, "float32").static_ram == 0


def test_the_arduino_example_is_what_its_script_writes():
    sources = runpy.run_path(str(SKETCH / "make_model.py"))["sources"]()
    assert sources == {name: (SKETCH / name).read_text() for name in sources}


@needs("arduino-builder")
def test_the_arduino_example_builds_and_runs(tmp_path):
    shutil.copytree(SKETCH, sketch := tmp_path / SKETCH.name)
    (built := tmp_path / "built").mkdir()
    command = ["arduino-builder", "-compile", "-fqbn=arduino:avr:uno", f"-build-path={built}"]
    command += ["-hardware=/usr/share/arduino/hardware", "-hardware=/usr/share/arduino-builder"]
    # Debian's Arduino core uses a macro that its avr-gcc does not define for C++.
    command += ["-tools=/usr/bin", "-prefs=compiler.cpp.extra_flags=-DDECIMAL_DIG=9"]
    subprocess.run([*command, sketch / "iris_sorter.ino"], check=True, capture_output=True)
    simulate = ["timeout", "60", "simavr", "-m", "atmega328p", "-f", "16000000"]
    firmware = built / "iris_sorter.ino.elf"
    with subprocess.Popen([*simulate, firmware], stderr=subprocess.PIPE, text=True) as chip:
        printed = chip.stderr.readline() + chip.stderr.readline()
        chip.terminate()
    assert re.search(r"(?s)self-test passed.*setosa by rule \d, with probability 100%", printed)
