"""Float64 sums and products in C, computed on their bits with integers alone (software floats).

A tree's blend and an ensemble's vote must round as `predict` does, or a tie could tip. A target's
own `double` may have 32 bits (AVR), round twice (x87), fuse operations, or take kilobytes of
library code. These give IEEE 754's result everywhere, for finite values that do not overflow.
"""

from __future__ import annotations

from metacost_nb.export.c_source import PROBABILITY_PARTS, CSource

SIGN_BIT = "0x8000000000000000u"

_UNPACK = """
/* The magnitude of an IEEE 754 binary64 is significand * 2^(exponent - 1075). */
static uint64_t $self(uint64_t bits, int *exponent)
{
    *exponent = (int)(bits >> 52) & 0x7FF;
    bits &= 0xFFFFFFFFFFFFFu;
    if (*exponent) return bits | 0x10000000000000u;
    *exponent = 1;
    return bits;
}
"""

_ROUND = """
/* The binary64 nearest to m * 2^(exponent - 1085), ties to even. Bit 0 of m is sticky. */
static uint64_t $self(uint64_t m, int exponent)
{
    if (!m) return 0;
    while (!(m >> 62)) m += m, exponent--;
    while (m >> 63 || exponent < 1) m = m >> 1 | (m & 1), exponent++;
    return ((uint64_t)(exponent - 1) << 52) + ((m + 0x1FF + (m >> 10 & 1)) >> 10);
}
"""

_ADD = f"""
static uint64_t $self(uint64_t a, uint64_t b)
{{
    const uint64_t large = a + a < b + b ? b : a, small = a ^ b ^ large;
    int exponent, other;
    uint64_t m = $unpack(large, &exponent) << 10, n = $unpack(small, &other) << 10;
    if (exponent - other > 54) return large; /* small is below half of large's last bit */
    for (; other < exponent; other++) n = n >> 1 | (n & 1);
    m = (a ^ b) >> 63 ? m - n : m + n;
    return m ? (large & {SIGN_BIT}) | $round(m, exponent) : 0;
}}
"""

_MULTIPLY = """
/* Both are from 0 to 1. The significands are multiplied in halves, which 64 bits can hold. */
static uint64_t $self(uint64_t a, uint64_t b)
{
    int e, f;
    const uint64_t m = $unpack(a, &e), n = $unpack(b, &f), half = 0x3FFFFFF;
    const uint64_t low = (m & half) * (n & half);
    const uint64_t middle = (m >> 26) * (n & half) + (m & half) * (n >> 26) + (low >> 26);
    const uint64_t high = ((m >> 26) * (n >> 26) << 10) + (middle >> 16);
    return $round(high | (((middle & 0xFFFF) | (low & half)) != 0), e + f - 1023);
}
"""


def adder(out: CSource) -> str:
    """The name of `add(a, b)`. The top bit of `add(a, b ^ SIGN_BIT)` is set exactly if a < b."""
    return out.define("add", _ADD, 0, **_helpers(out))


def multiplier(out: CSource) -> str:
    return out.define("multiply", _MULTIPLY, 0, **_helpers(out))


def as_probability(out: CSource, bits: str) -> str:
    """A value from 0 to 1 in the export's own form. Adding 2 leaves it in 51 fixed bits."""
    fixed = f"({adder(out)}({bits}, 0x4000000000000000u) & 0xFFFFFFFFFFFFFu)"
    if out.inputs.is_integer:
        return f"(int)((({fixed} >> 11) * {PROBABILITY_PARTS} + {2**39}u) >> 40)"
    return f"({out.probability_type}){fixed} / ({out.probability_type}){2**51}u"


def _helpers(out: CSource) -> dict[str, str]:
    return {"unpack": out.define("unpack", _UNPACK), "round": out.define("round", _ROUND)}
