"""The integer exports, in both of their forms, and what firmware needs around a C export."""

import re
import subprocess
import warnings

import numpy as np
import pytest

import metacost_nb as mc
from metacost_nb.costs.formulas import OPERATIONS
from metacost_nb.export.c.binary64 import Binary64
from metacost_nb.export.c.inputs import C_TYPES, Inputs
from metacost_nb.export.c.source import CSource
from metacost_nb.export.c.steps import Program
from tests.export.consumers import STRICT, check_all_functions, coded, integer_rows, needs, run_c
from tests.export.models import KINDS, ORDERED, TEXTS, Maker, document, loaded, probes, tree_of

pytestmark = [needs("gcc"), pytest.mark.filterwarnings("ignore:no input lies between")]
CLASSES = ["a", "b", "c"]
NUMBERS = (0.0, 1.0, -2.0, 0.1, 2.45, -0.3, 1 / 3, 4.35, 0.29, 0.57, 327.66, -327.66)


@pytest.mark.parametrize("is_table", [False, True], ids=["comparisons", "table"])
@pytest.mark.parametrize("dtype", C_TYPES)
def test_both_forms_agree_with_predict(dtype, is_table, monkeypatch):
    monkeypatch.setattr(Program, "_is_table_smaller", lambda _: is_table)
    jobs = []
    for seed in range(8):
        maker = Maker(seed, ORDERED, CLASSES, NUMBERS, version=3 - (seed % 3 == 0))
        for model in maker.model("tree", depth=3), maker.model("rules", most=12):
            options = {"dtype": dtype, "missing": seed % 2 == 0}
            if dtype.startswith("int"):
                options["scale"] = [None, 100, {"u": 10}, 0.5][seed // 2]
                jobs.append((model, options, *integer_rows(model, **options)))
            else:
                rows = probes(model, dtype=dtype, count=60)
                jobs.append((model, options, coded(model, rows, dtype), rows))
    check_all_functions(jobs)


def test_prototypes_and_ensembles_give_probabilities():
    models = [Maker(seed, ORDERED, CLASSES).model(kind) for seed in (0, 1) for kind in KINDS[2:]]
    cases = [(model, probes(model, count=30)) for model in models]
    check_all_functions([(model, {}, coded(model, rows), rows) for model, rows in cases])


def stump(threshold, below=(2.0, 0.0), above=(0.0, 1.0)):
    nested = {"feature": "income", "at_most": threshold}, [list(below), list(above)]
    return loaded(document({"income": None}, [0, 1], tree_of(nested, [0, 1])))


@pytest.mark.parametrize("missing", [False, True])
def test_every_int16_gets_the_prediction_of_its_value(missing):
    maker, options = Maker(1, {"u": None}, CLASSES, NUMBERS, version=2), {"dtype": "int16"}
    inputs = np.arange(-(2**15), 2**15, dtype=np.int16)[:, None]
    rows = [[None if missing and n == -(2**15) else n / 100] for (n,) in inputs.tolist()]
    options |= {"missing": missing, "scale": 100}
    models = [maker.model("rules", most=30), maker.model("tree")]
    assert min(model.size for model in models) > 3
    check_all_functions([(model, options, inputs, rows) for model in models])


def test_an_integer_export_has_no_floating_point(tmp_path):
    for kind in KINDS[:2]:
        model = Maker(1, ORDERED, CLASSES, NUMBERS).model(kind)
        source = mc.to_c(model, dtype="int16", test_rows=integer_rows(model, "int16")[1][:5])
        assert not re.search(r"float|double|\d\.\d", source.split("category_texts")[0])


def test_software_floats_have_the_bits_of_the_hardware():
    random = np.random.default_rng(0)
    exponents = [0, 0, 0, -1, -2, -30, -52, -53, -54, -55, -56, -540, -1040, 510, 1023]
    exponents = random.choice(exponents, (2, 60_000))
    digits = 2.0 ** random.choice([2, 27, 53], exponents.shape)  # few digits make ties
    a, b = np.ldexp(np.rint(random.uniform(-1, 1, exponents.shape) * digits) / digits, exponents)
    out = CSource("m", Inputs(stump(0), "int16"))
    calls = [Binary64(out).apply(sign, "v[0]", "v[1]") for sign in OPERATIONS]
    main = f"""
    int main(void)
    {{
        uint64_t v[2];
        while (fread(v, sizeof v, 1, stdin)) {{
            const uint64_t results[] = {{{", ".join(calls)}}};
            fwrite(results, sizeof results, 1, stdout);
        }}
    }}
    """
    source = "#include <stdint.h>\n#include <stdio.h>\n" + "".join(out.parts) + main
    found = np.frombuffer(run_c(source, np.column_stack([a, b]).tobytes()))
    with np.errstate(all="ignore"):
        expected = np.column_stack([operation(a, b) for operation in OPERATIONS.values()]).ravel()
        assert np.array_equal(found + 0 * found, expected + 0 * expected, equal_nan=True)


@pytest.mark.parametrize(
    ("threshold", "options", "is_refused"),
    [
        (32766.9, {}, False),
        (32767, {}, True),
        (-32768, {"missing": False}, False),
        (-32768, {}, True),
        (400, {"scale": 100}, True),
        (50_000, {"scale": {"income": 0.01}}, False),
        (50_000, {"dtype": "int32"}, False),
        (1e300, {"dtype": "int32"}, True),
    ],
)
def test_a_threshold_needs_an_input_on_each_side(threshold, options, is_refused):
    options = {"dtype": "int16"} | options
    if is_refused:
        with pytest.raises(ValueError, match=r"holds column 'income' from .* its threshold"):
            mc.to_c(stump(threshold), **options)
    model = stump(threshold, above=(3.0, 1.0)) if is_refused else stump(threshold)
    check_all_functions([(model, options, *integer_rows(model, **options))])


def test_thresholds_that_fall_together_ask_for_a_scale():
    model = mc.fit_tree({"pH": [7.1, 7.1, 7.4, 7.4, 7.8, 7.8]}, list("aabbcc"))
    with pytest.warns(UserWarning, match="of column 'pH'; .* give it a larger scale"):
        mc.to_c(model, dtype="int16")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        mc.to_c(model, dtype="int16", scale=10)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("prototypes", {"dtype": "int16"}, "dtype='int16' cannot export .* 'prototypes'"),
        ("ensemble", {"missing": False}, "missing=False cannot export .* 'ensemble'"),
        ("rules", {"scale": 10}, "scale is for fixed-point inputs"),
        ("rules", {"dtype": "int16", "scale": "best"}, "scale must be one of 'auto'"),
        ("rules", {"dtype": "int16", "scale": {"wood": 2}}, "numeric columns are 'u', 'v'"),
        ("rules", {"dtype": "int16", "scale": {"u": 0}}, "the scale of 'u' must be from"),
    ],
)
def test_a_wrong_option_is_named(kind, options, message):
    for export in mc.to_c, mc.to_c_header:
        with pytest.raises(ValueError, match=message):
            export(Maker(0, ORDERED, CLASSES).model(kind), **options)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([[1.0], [None]], {"missing": False}, "row 1 of test_rows .* 'income', but missing is"),
        ([[1.0], [4e4]], {"dtype": "int16"}, "column 'income' .* no room for row 1 of test_rows"),
        ([[1e40]], {"dtype": "float32"}, "too large for float32"),
        (np.empty((0, 1)), {}, "has no rows"),
        ([[1.0], [5.4]], {"dtype": "int16"}, "rounding 'income' to int16 .* 1 of the 2 .* row 1;"),
        ([[5 + 1e-9]], {"dtype": "float32"}, "rounding 'income' to float32 .* a wider dtype"),
    ],
)
def test_a_test_row_that_the_device_cannot_be_given_is_refused(rows, options, message):
    with pytest.raises(ValueError, match=message):
        mc.to_c(stump(5), test_rows=rows, **options)


def measurements():
    """Columns that need a large scale, a small one, and one at which the tail does not fit."""
    random = np.random.default_rng(0)
    X = {
        "pH": random.uniform(6, 8, 400).round(2),
        "trace": random.uniform(0, 4e-4, 400).round(7),
        "price": random.integers(900, size=400) * 1000,
        "fee": np.minimum(random.pareto(0.5, 400), 1e6).round(2),
        "age": random.integers(18, 90, 400),
    }
    text = """
        if pH > 7.5 and age < 40 then a
        if trace <= 0.0001 and price >= 450000 then b
        if fee > 2 then c
        otherwise a
    """
    return mc.parse_rules(text, X, random.choice(CLASSES, 400)), X


def test_only_the_columns_whose_rounding_matters_are_named():
    model, X = measurements()
    with pytest.raises(ValueError, match=r"rounding 'pH', 'fee' to int32 .* scale='auto'"):
        mc.to_c(model, dtype="int32", scale={"trace": 1e6}, test_rows=X | {"trace": X["trace"] / 9})


@pytest.mark.parametrize("dtype", ["int16", "int32"])
@pytest.mark.parametrize("has_rows", [False, True])
def test_auto_scales_keep_every_prediction(dtype, has_rows):
    model, X = measurements()
    options = {"dtype": dtype, "scale": "auto", "test_rows": X if has_rows else None}
    scales = dict(re.findall(r"MODEL_SCALE_(\w+) (.*)", mc.to_c_header(model, **options)))
    exact = np.column_stack([np.rint(X[name] * float(scales[name.upper()])) for name in X])
    inputs = exact.clip(-np.iinfo(dtype).max, np.iinfo(dtype).max).astype(dtype)
    assert {name for name, cut in zip(X, (inputs != exact).any(axis=0), strict=True) if cut} <= {
        "fee"
    }
    check_all_functions([(model, options, inputs, np.column_stack([*X.values()]).tolist())])


@pytest.mark.parametrize("dtype", C_TYPES)
def test_the_self_test_counts_the_rows_that_a_fault_changes(dtype):
    rows = [[1], [5], [4.6], [6], [7], [None]]
    source = mc.to_c(stump(5), dtype=dtype, test_rows=rows)
    main = '#include <stdio.h>\nint main(void) { printf("%d", model_self_test()); }\n'
    faulty = source.replace("<= operand", "< operand")
    assert (run_c(source + main), run_c(faulty + main)) == (b"0", b"2" if "int" in dtype else b"1")


@needs("g++")
@pytest.mark.parametrize("dtype", ["int16", "float64"])
def test_a_cpp_program_uses_the_header_and_links_with_the_c_file(dtype, tmp_path):
    X = {"Wind speed": [1, 1, 9, 9] * 8, "sky": ["sunny"] * 16 + ["storm-cloud"] * 16}
    y = ["<=50K", "<=50K", ">50K", ">50K"] * 4 + ["<=50K"] * 16
    model, scale = mc.fit_rules(X, y), {"Wind speed": 10} if dtype == "int16" else None
    options = {"name": "kite", "dtype": dtype, "scale": scale, "test_rows": X}
    (tmp_path / "kite.c").write_text(mc.to_c(model, **options))
    (tmp_path / "kite.h").write_text(mc.to_c_header(model, **options))
    (tmp_path / "main.cpp").write_text(f"""
    #include "kite.h"
    #include "kite.h"
    int main()
    {{
        {C_TYPES[dtype]} x[kite_n_features];
        x[KITE_FEATURE_WIND_SPEED] = 9 * {"KITE_SCALE_WIND_SPEED" if scale else 1};
        x[KITE_FEATURE_SKY] = KITE_SKY_SUNNY;
        if (kite_predict(x) != KITE_CLASS_GT_50K) return 1;
        x[KITE_FEATURE_SKY] = KITE_SKY_STORM_CLOUD;
        return kite_predict(x) != KITE_CLASS_LE_50K || kite_self_test();
    }}
    """)
    subprocess.run(["gcc", *STRICT, "-c", "kite.c"], cwd=tmp_path, check=True)
    link = ["g++", "-std=c++11", *STRICT[1:], "main.cpp", "kite.o", "-o", "main"]
    subprocess.run(link, cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "main"], check=True)


@needs("g++")
@pytest.mark.compiled
@pytest.mark.parametrize(
    "compiler", [["gcc", "-xc"], ["g++", "-xc++", "-std=c++11"]], ids=["c", "c++"]
)
def test_awkward_names_give_no_warning_in_either_language(compiler, tmp_path):
    texts = [*TEXTS, "a b", "a_b", "A-B", "", "long" * 1100]
    features = {"missing": None, "feature": ["missing", "name"], "n": [-1, 1]}
    maker = Maker(1, features | dict.fromkeys(TEXTS[:3], texts), sorted(texts[:-1]), NUMBERS, 2)
    parts = []
    for kind in KINDS:
        model = maker.model(kind)
        for dtype in list(C_TYPES)[: 4 if kind in KINDS[:2] else 2]:
            options = {"name": f"{kind}_{dtype}", "dtype": dtype}
            options["test_rows"] = [[None] * len(model.feature_names)]
            parts += [mc.to_c_header(model, **options), mc.to_c(model, **options)]
    flags = STRICT if compiler[0] == "gcc" else STRICT[1:]
    command = [*compiler, *flags, "-Wshadow", "-c", "-", "-o", tmp_path / "all.o"]
    built = subprocess.run(command, input="".join(parts).encode("ascii"), capture_output=True)
    assert built.stderr.decode()[:3000] == ""
