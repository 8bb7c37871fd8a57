"""Float64 arithmetic in C, computed on the bits with integers alone (software floats).

A blend, a vote or a formula must round as `predict` does, or a tie could tip. A target's own
`double` may have 32 bits (AVR), round twice (x87), fuse operations, or take kilobytes of library
code. These give IEEE 754's result everywhere.
"""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from string import Template

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.common.checks import shown
from metacost_nb.export.c.source import PROBABILITY_PARTS, CSource, c_literal

SIGN_BIT, _INFINITY = "0x8000000000000000u", "0x7FF0000000000000u"


def bits(value: float) -> str:
    return c_literal(np.float64(value).view(np.uint64))


# Each may call those before it.
_FUNCTIONS = {
    "unpack": """
/* The magnitude of an IEEE 754 binary64 is significand * 2^(exponent - 1075). */
static uint64_t $self(uint64_t bits, int *exponent)
{
    *exponent = (int)(bits >> 52) & 0x7FF;
    bits &= 0xFFFFFFFFFFFFFu;
    if (*exponent) return bits | 0x10000000000000u;
    for (*exponent = 1; bits && !(bits >> 52); --*exponent) bits += bits;
    return bits;
}""",
    "round": f"""
/* The binary64 nearest to m * 2^(exponent - 1085), ties to even. Bit 0 of m is sticky. */
static uint64_t $self(uint64_t m, int exponent)
{{
    if (!m) return 0;
    while (!(m >> 62)) m += m, exponent--;
    while (m >> 63 || exponent < 1) m = m >> 1 | (m & 1), exponent++;
    if (exponent > 2046) return {_INFINITY};
    return ((uint64_t)(exponent - 1) << 52) + ((m + 0x1FF + (m >> 10 & 1)) >> 10);
}}""",
    "add": f"""
static uint64_t $self(uint64_t a, uint64_t b)
{{
    const uint64_t larger = a + a < b + b ? b : a, smaller = a ^ b ^ larger;
    int exponent, other;
    uint64_t m = $unpack(larger, &exponent) << 10, n = $unpack(smaller, &other) << 10;
    if (exponent - other > 54) return larger; /* the other is below half of its last bit */
    for (; other < exponent; other++) n = n >> 1 | (n & 1);
    m = (a ^ b) >> 63 ? m - n : m + n;
    return m ? (larger & {SIGN_BIT}) | $round(m, exponent) : 0;
}}""",
    "multiply": """
/* The product's magnitude. The significands are multiplied in halves, which 64 bits can hold. */
static uint64_t $self(uint64_t a, uint64_t b)
{
    int e, f;
    const uint64_t m = $unpack(a, &e), n = $unpack(b, &f), half = 0x3FFFFFF;
    const uint64_t low = (m & half) * (n & half);
    const uint64_t middle = (m >> 26) * (n & half) + (m & half) * (n >> 26) + (low >> 26);
    const uint64_t high = ((m >> 26) * (n >> 26) << 10) + (middle >> 16);
    return $round(high | (((middle & 0xFFFF) | (low & half)) != 0), e + f - 1023);
}""",
    "quotient": f"""
/* The quotient's magnitude, by shifting and subtracting. */
static uint64_t $self(uint64_t a, uint64_t b)
{{
    int e, f, bit;
    uint64_t m = $unpack(a, &e), n = $unpack(b, &f), q = 0;
    for (bit = 0; bit < 63; bit++, m += m) {{
        q += q;
        if (m >= n) m -= n, q++;
    }}
    return n ? $round(q | (m != 0), e - f + 1023) : {_INFINITY};
}}""",
    "rank": f"""
/* An integer in the same order as the binary64s. What is not finite is missing, and the least. */
static inline int64_t $self(uint64_t a)
{{
    const int64_t magnitude = (int64_t)(a & ~{SIGN_BIT});
    return a + a >= {_INFINITY} << 1 ? -0x7FFFFFFFFFFFFFFF : a >> 63 ? -magnitude : magnitude;
}}""",
    "whole": f"""
static uint64_t $self(int64_t n)
{{
    return n < 0 ? {SIGN_BIT} | $round((uint64_t)-n, 1085) : $round((uint64_t)n, 1085);
}}""",
    "exponential": f"""
/* For a from -200 to 0: Taylor's series of the 4096th part, squared twelve times. */
static uint64_t $self(uint64_t a)
{{
    uint64_t e = 0;
    int n;
    for (n = 8; n > 0; n--)
        e = $add({bits(1)}, {SIGN_BIT} | $multiply(e, $quotient(a, $whole((int64_t)n << 12))));
    for (n = 0; n < 12; n++) e = $multiply(e, e);
    return e;
}}""",
    "stored": """
static uint64_t $self($input value)
{
    union { $input value; $unsigned bits; } both;
    both.value = value;
    return both.bits;
}""",
    "decimal": f"""
/* A float stands for its shortest decimal, which has one of two numbers of places. */
static uint64_t $self(uint64_t single)
{{
    const int e = (int)(single >> 23) & 0xFF;
    const uint64_t v = $round((single & 0x7FFFFF) | (e ? 0x800000 : 0), (e ? e : 1) + 935);
    uint64_t d = 0, gap = ~(uint64_t)0;
    int places = (int)(((150L - e) * 1233 + 40L * 4096) >> 12) - 40, tries;
    for (tries = 0; tries < 2 && gap > 0x10000000 - (single & 1); tries++, places++) {{
        const uint64_t up = $tens(places > 0 ? places : 0), down = $tens(places < 0 ? -places : 0);
        d = $add($add($quotient($multiply(v, up), down), {bits(2**52)}), {bits(-(2**52))});
        d = $quotient($multiply(d, down), up);
        gap = d > v ? d - v : v - d;
    }}
    return e == 0xFF ? {_INFINITY} : single >> 31 << 63 | d;
}}""",
}
MISSING_RANK = "-0x7FFFFFFFFFFFFFFF"

_OPERATION = f"""
static uint64_t $self(uint64_t a, uint64_t b)
{{
    if (a + a >= {_INFINITY} << 1 || b + b >= {_INFINITY} << 1) return {_INFINITY};
    return $result;
}}"""
_OPERATIONS = {
    "+": ("plus", "$add(a, b)"),
    "-": ("minus", f"$add(a, b ^ {SIGN_BIT})"),
    "*": ("times", f"((a ^ b) & {SIGN_BIT}) | $multiply(a, b)"),
    "/": ("over", f"((a ^ b) & {SIGN_BIT}) | $quotient(a, b)"),
    "min": ("least", "$rank(a) < $rank(b) ? a : b"),
    "max": ("greatest", "$rank(a) > $rank(b) ? a : b"),
}


def function(out: CSource, name: str, template: str = "") -> str:
    """Define one of _FUNCTIONS and those that it calls, and give its name.

    The top bit of `add(a, b ^ SIGN_BIT)` is set exactly if a < b.
    """
    template = template or _FUNCTIONS[name]
    values = {other: function(out, other) for other in _FUNCTIONS if f"${other}(" in template}
    if "$tens(" in template:
        values["tens"] = out.binary64s("tens", [float(10**power) for power in range(47)])
    unsigned = "uint32_t" if out.inputs.dtype == "float32" else "uint64_t"
    return out.define(name, template, unsigned=unsigned, **values)


def as_probability(out: CSource, value: str) -> str:
    """A value from 0 to 1 in the export's own form. Adding 2 leaves it in 51 fixed bits."""
    fixed = f"({function(out, 'add')}({value}, {bits(2)}) & 0xFFFFFFFFFFFFFu)"
    if out.inputs.is_integer:
        return f"(int)((({fixed} >> 11) * {PROBABILITY_PARTS} + {2**39}u) >> 40)"
    return f"({out.probability_type}){fixed} / ({out.probability_type}){2**51}u"


class Binary64:
    """The `Arithmetic` of one C function, whose first statements are `lines`."""

    def __init__(self, out: CSource) -> None:
        self._out = out
        self.lines: list[str] = []

    def number(self, value: float) -> str:
        return bits(value)

    def apply(self, sign: str, left: str, right: str) -> str:
        name, result = _OPERATIONS[sign]
        template = Template(_OPERATION).safe_substitute(result=result)
        return f"{function(self._out, name, template)}({left}, {right})"

    def exp(self, value: str) -> str:
        return f"{function(self._out, 'exponential')}({value})"

    def pick(self, position: str, values: Floats) -> str:
        return f"{self._out.binary64s('by_rule', values)}((int){position})"

    def named(self, values: Sequence[str]) -> list[str]:
        names = list(values)
        for at, value in enumerate(values):
            if not value.isidentifier():
                names[at] = f"v{len(self.lines)}"
                self.lines.append(f"const uint64_t {names[at]} = {value};")
        return names

    def whole(self, value: str) -> str:
        return f"{function(self._out, 'whole')}({value})"

    def input(self, feature: int) -> str:
        """What `x[feature]` stands for; not finite if it is missing."""
        out, inputs, value = self._out, self._out.inputs, f"x[{feature}]"
        if not inputs.is_integer:
            value = f"{function(out, 'stored')}({value})"
            return value if inputs.dtype == "float64" else f"{function(out, 'decimal')}({value})"
        up, down = Fraction(repr(inputs.scales.get(feature, 1))).as_integer_ratio()
        if float(up) != up or float(down) != down or (up > 1 and down > 2**22):  # rounded twice
            name = shown(out.schema.names[feature])
            raise ValueError(f"a formula uses column {name}, so its scale needs fewer digits")
        meaning = self.whole(value)
        for sign, factor in ("*", down), ("/", up):
            meaning = meaning if factor == 1 else self.apply(sign, meaning, bits(factor))
        return f"({out.is_missing(value)} ? {_INFINITY} : {meaning})" if inputs.missing else meaning
