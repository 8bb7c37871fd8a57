import platform
import subprocess

import numpy as np
import pytest

import metacost_nb as mc
from metacost_nb.export.c.inputs import C_TYPES
from tests.export.consumers import STRICT, by_c, needs, run_c
from tests.export.models import (
    FEATURES,
    KINDS,
    TEXTS,
    Maker,
    document,
    loaded,
    probes,
    tree_of,
    with_definitions,
)

pytestmark = needs("gcc")


def compiled(source, folder, *flags):
    command = ["gcc", *STRICT, *flags, "-x", "c", "-c", "-", "-o", str(folder / "model.o")]
    return subprocess.run(command, input=source, capture_output=True, text=True)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_it_is_freestanding_and_writes_to_no_global(dtype, tmp_path):
    source = mc.to_c(Maker(3, FEATURES, ["a", "b", "c"]).model("ensemble"), name="m", dtype=dtype)
    flags = ["-O2", "-ffreestanding", "-fno-pic", "-fno-stack-protector", "-Wvla", "-Wshadow"]
    assert compiled(source, tmp_path, *flags).stderr == ""
    symbols = subprocess.check_output(["nm", "-P", tmp_path / "model.o"], text=True)
    kinds = dict(line.split()[:2] for line in symbols.splitlines())
    assert set(kinds.values()) <= set("Ttr")  # nothing undefined, and nothing writable
    public = {name for name, kind in kinds.items() if kind == "T"}
    assert public == {
        "m_predict",
        "m_probability",
        "m_class_name",
        "m_feature_name",
        "m_category_code",
    }


@pytest.mark.compiled
@pytest.mark.parametrize("level", ["-O2", "-Os"])
def test_an_optimiser_finds_nothing_to_warn_of_in_tiny_models(level, tmp_path):
    sources = []
    for seed, features in enumerate([{"u": None}, {"w": ["a", "b"]}, FEATURES] * 2):
        maker = Maker(seed, features, [0, 1])
        members = [tree_of(maker.branch(1), [0, 1]), maker.rules(3), maker.prototypes(3)]
        model = loaded(document(features, [0, 1], maker.ensemble(members)))
        sources.append(mc.to_c(model, name=f"m{seed}"))
    assert compiled("".join(sources), tmp_path, level).stderr == ""


@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_it_compiles_after_the_macros_of_windows_h(dtype, tmp_path):
    macros = {
        "small": "char",
        "near": "",
        "far": "",
        "pascal": "",
        "cdecl": "",
        "IN": "",
        "OUT": "",
    }
    macros |= {"interface": "struct", "hyper": "long", "min(a, b)": "?", "max(a, b)": "?"}
    maker = Maker(1, FEATURES, [0, 1], [0.5])
    models = [*map(maker.model, KINDS[: 2 if dtype == "int16" else 4]), *with_definitions([1])]
    source = "".join(f"#define {name} {text}\n" for name, text in macros.items())
    for at, model in enumerate(models):
        options = {"dtype": dtype, "scale": 1000 if dtype == "int16" else None}
        source += mc.to_c(
            model, name=f"m{at}", test_rows=[[None] * len(model.feature_names)], **options
        )
    assert compiled(source, tmp_path).stderr == ""


def test_fast_math_is_refused_since_it_would_lose_missing_values(tmp_path):
    source = mc.to_c(Maker(1, FEATURES, [0, 1]).model("rules"))
    assert "without -ffast-math" in compiled(source, tmp_path, "-ffast-math").stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs the x87 unit")
def test_prototypes_refuse_arithmetic_that_rounds_twice(tmp_path):
    source = mc.to_c(Maker(1, FEATURES, [0, 1]).model("prototypes"))
    assert "rounds twice" in compiled(source, tmp_path, "-mfpmath=387").stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs the x87 unit")
def test_trees_and_rules_are_exact_on_the_x87_unit():
    models = [Maker(seed, FEATURES, [0, 1]).model(k) for seed in range(3) for k in KINDS[:2]]
    jobs = [(m, probes(m, dtype=d, count=30), d) for m in models for d in ("float32", "float64")]
    assert by_c(jobs, ["-mfpmath=387"]) == [m.predict(rows).tolist() for m, rows, _ in jobs]


def test_float64_refuses_constants_of_32_bits(tmp_path):
    source = mc.to_c(Maker(1, FEATURES, [0, 1]).model("rules"))
    assert (
        "needs_64_bit_constants" in compiled(source, tmp_path, "-fsingle-precision-constant").stderr
    )


def test_names_and_category_codes_come_back_byte_for_byte():
    texts = sorted([*TEXTS, "", "long" * 1100, "a", "a\0b"])
    features = {"n": None, "*/": [-1, 0.5], "??/\n": texts}
    model = Maker(0, features, sorted(TEXTS)).model("rules")
    main = """
    #include <stdio.h>
    int main(void)
    {
        static char text[5000];
        int at = 0, letter;
        for (int c = -1; c <= model_n_classes; c++)
            if (model_class_name(c)) printf("%s|", model_class_name(c));
        for (int f = -1; f <= model_n_features; f++)
            if (model_feature_name(f)) printf("%s|", model_feature_name(f));
        while ((letter = getchar()) != EOF)
            if (!(text[at++] = (char)letter)) at = 0, printf("%d|", model_category_code(2, text));
        for (int f = -1; f <= 3; f++) printf("%d|", model_category_code(f, "0.5"));
        return model_category_code(2, 0) != -1;
    }
    """
    asked = [text.encode().replace(b"\0", b"\xc0\x80") for text in (*texts, "lon", "ab")]
    printed = run_c(mc.to_c(model) + main, b"\0".join(asked) + b"\0").decode().split("|")
    codes = [*range(len(texts)), -1, -1, -1, -1, 1, -1, -1]
    assert printed == [*sorted(TEXTS), *features, *map(str, codes), ""]


@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_a_new_category_has_a_code_that_meets_not_in(dtype):
    X = {"age": [30, 40, 50, 60], "job": ["fixed", "temp", "own", None]}
    text = "if job is missing then refer\nif job not in {'fixed', 'own'} then bad\notherwise good"
    model = mc.parse_rules(text, X, ["good", "bad", "good", "refer"])
    main = f"""
    #include <stdio.h>
    int main(void)
    {{
        {C_TYPES[dtype]} x[] = {{30, MODEL_JOB_UNSEEN}};
        printf("%s ", model_class_name(model_predict(x)));
        x[1] = -1;
        printf("%s ", model_class_name(model_predict(x)));
        if (model_category_code(0, "30") != -1) return 1;
        return model_category_code(1, "pilot") != MODEL_JOB_UNSEEN;
    }}
    """
    source = mc.to_c_header(model, dtype=dtype) + mc.to_c(model, dtype=dtype)
    assert run_c(source + main) == b"bad refer "


def test_prototypes_in_float32_agree_away_from_their_boundaries():
    random, names = np.random.default_rng(0), "abc"
    axes = [{"feature": n, "offset": -0.3, "span": 0.7, "if_missing": 0.1} for n in names]
    points = random.random((9, 3)).tolist()
    prototypes = [{"class": c % 3, "counts": [1] * 3, "point": p} for c, p in enumerate(points)]
    entry = {"kind": "prototypes", "axes": axes, "prototypes": prototypes}
    model = loaded(document(dict.fromkeys(names), [0, 1, 2], entry))
    rows = [*(random.random((300, 3)) - 0.4).tolist(), [None, 0.2, None]]
    assert by_c([(model, rows, "float32")]) == [model.predict(rows).tolist()]
    assert "double" not in mc.to_c(model, dtype="float32")

    axes[1]["span"] = 1e-60
    with pytest.raises(ValueError, match="column 'b' is beyond float32"):
        mc.to_c(loaded(document(dict.fromkeys(names), [0, 1, 2], entry)), dtype="float32")


@pytest.mark.parametrize("name", ["", "9lives", "a b", "x\n", "é", "_hidden", "a;int", None])
def test_a_name_must_be_an_identifier(name):
    with pytest.raises(ValueError, match="name must be a letter"):
        mc.to_c(Maker(0, FEATURES, [0, 1]).model(KINDS[0]), name=name)


def test_the_dtype_must_be_one_of_four():
    with pytest.raises(ValueError, match="dtype must be one of 'float64', 'float32'"):
        mc.to_c(Maker(0, FEATURES, [0, 1]).model(KINDS[0]), dtype="float16")
