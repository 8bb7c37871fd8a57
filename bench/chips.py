"""C on two small chips: linked for a Cortex-M0 and an ATmega328P, and run on a simulated one."""

from __future__ import annotations

import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import metacost_nb as mc
from metacost_nb.export.c.inputs import C_TYPES

COMPILERS = {
    "Cortex-M0": ["arm-none-eabi-gcc", "-mcpu=cortex-m0", "-mthumb", "--specs=nosys.specs"],
    "ATmega328P": ["avr-gcc", "-mmcu=atmega328p"],
}
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
_SMALL = ["-Os", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]

# The row is the firmware's own, and the compiler cannot know its values.
_FIRMWARE = """
#include <stdint.h>
int model_predict(const {c_type} *x);
const {c_type} *volatile row;
volatile int result;
int main(void) {{ for (;;) result = {call}; }}
"""

# Prints the result for each row, and the cycles that Timer 1 counted round the call.
_SIMULATED = """
#include <avr/interrupt.h>
#include <avr/pgmspace.h>
#include <avr/sleep.h>
#include <stdlib.h>
{declarations}
static const uint8_t rows[] PROGMEM = {{{data}}};
static volatile uint16_t overflows;
ISR(TIMER1_OVF_vect) {{ overflows++; }}
static void put(char letter) {{ loop_until_bit_is_set(UCSR0A, UDRE0); UDR0 = letter; }}
static void print(long number)
{{
    char text[12];
    for (const char *at = ltoa(number, text, 10); *at; at++) put(*at);
    put(';');
}}
int main(void)
{{
    static {c_type} x[{n_columns}];
    UCSR0B = _BV(TXEN0), TIMSK1 = _BV(TOIE1);
    for (unsigned at = 0; at < sizeof rows; at += sizeof x) {{
        memcpy_P(x, rows + at, sizeof x);
        overflows = 0, TCNT1 = 0, TCCR1B = _BV(CS10);
        sei();
        const long result = {call};
        cli();
        const uint16_t count = TCNT1;
        const int is_pending = bit_is_set(TIFR1, TOV1) && count < 100;
        TCCR1B = 0, TIFR1 = _BV(TOV1);
        print(result), print(((long)(overflows + is_pending) << 16) + count), put('\\n');
    }}
    sleep_enable();
    sleep_cpu();
}}
"""


class Size(NamedTuple):
    flash: int
    static_ram: int


class NotBuiltError(Exception):
    """The compiler or the linker refused, with this message."""


def build(chip: str, folder: Path, sources: dict[str, str], *flags: str) -> Path:
    for name, text in sources.items():
        (folder / name).write_text(text)
    command = [*COMPILERS[chip], *_SMALL, *flags, *sources, "-o", "firmware.elf"]
    built = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if built.returncode:
        raise NotBuiltError(built.stderr[:3000])
    return folder / "firmware.elf"


def added_size(chip: str, source: str, dtype: str, *flags: str) -> Size:
    """What a call of `model_predict` adds to a firmware that does nothing."""

    def size(call: str, model: dict[str, str]) -> Size:
        main = _FIRMWARE.format(c_type=C_TYPES[dtype], call=call)
        with tempfile.TemporaryDirectory() as folder:
            program = build(chip, Path(folder), {"main.c": main, **model}, *flags)
            tool = COMPILERS[chip][0].replace("gcc", "size")
            report = subprocess.check_output([tool, program]).splitlines()[1]
        text, data, bss = map(int, report.split()[:3])
        return Size(text + data, data + bss)

    full, empty = size("model_predict(row)", {"model.c": source}), size("(int)row", {})
    return Size(full.flash - empty.flash, full.static_ram - empty.static_ram)


def on_atmega(
    source: str, rows: Any, *flags: str, call: str = "model_predict(x)", header: str = ""
) -> tuple[list[int], list[int]]:
    """The result of `call` for each row of an array, and the cycles that each took."""
    c_type = C_TYPES[rows.dtype.name]
    main = _SIMULATED.format(
        declarations=header or f"int model_predict(const {c_type} *x);",
        data=",".join(map(str, rows.tobytes())),
        c_type=c_type,
        n_columns=rows.shape[1],
        call=call,
    )
    with tempfile.TemporaryDirectory() as folder:
        program = build("ATmega328P", Path(folder), {"main.c": main, "model.c": source}, *flags)
        lines = re.findall(r"(-?\d+);(\d+);", simulated(program))
    return [int(result) for result, _ in lines], [int(cycles) for _, cycles in lines]


def simulated(program: Path) -> str:
    """What the firmware writes to its serial port, until it sleeps with interrupts off."""
    command = ["simavr", "-m", "atmega328p", "-f", "16000000", str(program)]
    ran = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300)
    return re.sub(r"\x1b\[\d+m", "", ran.stdout + ran.stderr)


def sixteen_lines(seed: int) -> tuple[mc.Model, dict[str, Any]]:
    """A scorecard with wide thresholds, six stepped lines and three on categories; and its rows."""
    random = np.random.default_rng(seed)
    X: dict[str, Any] = {f"x{j}": random.integers(-20_000, 20_000, 200) for j in range(13)}
    X |= {name: random.choice(list("abcde"), 200) for name in ("job", "home", "town")}
    tests = [f"if x{j} {'<=' if j % 2 else '>'} {X[f'x{j}'][0]}" for j in range(7)]
    tests += ["if job = 'b'", "if home in {'a', 'd'}", "if town != 'c'"]
    for j in range(7, 13):
        low, step, n_steps = random.integers([-15_000, 300, 2], [0, 1500, 12])
        tests.append(f"for each {step} of x{j}, from {low} to {low + step * n_steps}")
    points = random.integers(1, 13, len(tests)) * random.choice([-1, 1], len(tests))
    lines = "".join(f"{own:+} {test}\n" for own, test in zip(points, tests, strict=True))
    rules = "if points > 24 then bad\nif points > 10 then refer\notherwise good"
    y = random.choice(["bad", "good", "refer"], 200)
    return mc.parse_rules(f"points: 20 to start\n{lines}{rules}", X, y), X
