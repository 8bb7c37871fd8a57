"""A command's results: what was read, in words, and files, each written whole or not at all."""

from __future__ import annotations

import contextlib
import errno
import json
import os
import re
import sys
import textwrap
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.util import find_spec
from typing import Any, BinaryIO

import metacost_nb as mc
from metacost_nb.cli.inputs import INPUT_FILES
from metacost_nb.cli.main import Console
from metacost_nb.common.arrays import Array
from metacost_nb.common.atomic import atomic_file
from metacost_nb.common.wording import name_text
from metacost_nb.files.model.document import save
from metacost_nb.files.tables.spelling import defused
from metacost_nb.model.model import Model
from metacost_nb.table.frame import Frame

_MOST_NAMED = 24  # about three lines of names
_WIDTH = 100


def check_output(path: str | None, args: Namespace) -> None:
    """Refuse now what would fail, or destroy an input, after the work is done."""
    if path is None or path == "-":
        return
    if os.path.isdir(path):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), path)
    if not path or not os.path.isdir(os.path.dirname(path) or "."):
        raise OSError(errno.ENOENT, "its folder does not exist", path or "''")
    given = vars(args)
    for source in (*map(given.get, INPUT_FILES), *given.get("files", ())):
        if (
            source
            and os.path.isfile(source)
            and os.path.isfile(path)
            and os.path.samefile(source, path)
        ):
            raise ValueError(f"{path} is also an input; write to another file")


def check_model_output(args: Namespace) -> None:
    if args.output == "-":
        raise ValueError("-o needs a file name, since standard output has the printed model")
    check_output(args.output, args)


def give_model(model: Model, parts: list[str], args: Namespace, console: Console) -> None:
    """Save it before printing, so that `| head` cannot lose it."""
    if args.output is not None:
        save(model, args.output)
        parts = [*parts, "", f"Saved the model to {args.output}."]
    console.result("\n".join(parts))


@contextlib.contextmanager
def opened(path: str | None) -> Iterator[BinaryIO]:
    if path is None or path == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
    else:
        with atomic_file(path) as file:
            yield file


def as_csv(columns: Iterable[Sequence[str]]) -> bytes:
    """Rows in which no text can become a spreadsheet's formula."""
    written = []
    for column in columns:
        texts = list(column)
        quoted = {text: _quoted(defused(text)) for text in set(texts)}
        written.append(map(quoted.__getitem__, texts))
    lines = "".join(",".join(row) + "\n" for row in zip(*written, strict=True))
    return lines.encode("utf-8", "backslashreplace")


def _quoted(text: str) -> str:
    """The csv module leaves a CR, tab or semicolon bare, where a spreadsheet may start a cell."""
    is_plain = text and not re.search(r'[,;"\t\r\n]', text)
    return text if is_plain else '"' + text.replace('"', '""') + '"'


def check_plot(args: Namespace) -> None:
    if args.plot is None:
        return
    check_output(args.plot, args)
    if os.path.splitext(args.plot)[1].lower() not in (".png", ".svg", ".pdf"):
        raise ValueError(
            f"--plot needs a file name ending in .png, .svg or .pdf, not {args.plot!r}"
        )
    if find_spec("matplotlib") is None:
        raise ImportError("--plot needs Matplotlib; install it with: pip install matplotlib")


def give_report(report: Any, args: Namespace, console: Console) -> None:
    if vars(args).get("plot") is not None:
        console.begin("Drawing")
        _draw(report, args.plot)
    console.result(json.dumps(report.to_dict(), indent=2) if args.json else report)


def _draw(report: Any, path: str) -> None:
    import matplotlib

    matplotlib.use("agg")  # no window, so no display is needed
    with atomic_file(path) as file:
        mc.plot(report).savefig(file, format=path.rpartition(".")[2].lower())


def table_summary(X: Frame, y: Array) -> str:
    counts = [f"{name_text(label)} {n:,}" for label, n in Counter(y.tolist()).most_common()]
    lines = [
        f"Read {len(X):,} rows.",
        _listing(f"class column {name_text(X.target)}", counts),
        *column_lines(X.types),
        *(f"  {note}" for note in X.notes if note not in X._warned),
    ]
    return "\n".join(lines)


def column_lines(types: Mapping[str, str]) -> list[str]:
    groups = {
        kind: [name_text(name) for name in types if types[name] == kind]
        for kind in ("numeric", "categorical")
    }
    return [_listing(f"{len(names):,} {kind}", names) for kind, names in groups.items() if names]


def _listing(title: str, items: Sequence[str]) -> str:
    more = f" and {len(items) - _MOST_NAMED:,} more" if len(items) > _MOST_NAMED else ""
    return textwrap.fill(
        f"{title}: {', '.join(items[:_MOST_NAMED])}{more}",
        _WIDTH,
        initial_indent="  ",
        subsequent_indent="    ",
        break_long_words=False,
        break_on_hyphens=False,
    )
