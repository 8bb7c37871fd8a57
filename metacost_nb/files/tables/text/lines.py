"""A file as chunks of whole lines: unpacked, decoded, and with one kind of line end."""

from __future__ import annotations

import codecs
import contextlib
import gzip
import io
import itertools
import os
import sys
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from metacost_nb.common.checks import shown
from metacost_nb.files.tables.notes import Notes, option

MAX_LINE = 16 * 2**20
# A gzip file may unpack to this many bytes, or to so many times its own size if that is more.
MAX_UNPACKED, MAX_PACKING = 128 * 2**20, 200

_READ_SIZE = 2**17  # so that a chunk's cells stay in the processor's cache
_FEWEST_LINES = 100  # so that a wide table is not converted a few cells at a time
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "an Excel workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an old Excel workbook",
    b"PAR1\x15": "a Parquet file",
    b"%PDF-": "a PDF file",
    b"\xfd7zXZ": "packed with xz",
    b"BZh91AY": "packed with bzip2",
}
_CONTROLS = [chr(code) for code in (*range(1, 9), *range(14, 26))]


class Text(NamedTuple):
    """An open file. `head` is its first chunk, which `chunks` gives again."""

    path: str | None
    head: str
    chunks: Iterator[str]
    notes: Notes

    def lines(self) -> Iterator[tuple[int, str]]:
        each = (line for chunk in self.chunks for line in chunk[:-1].split("\n"))
        return enumerate(each, 1)

    def suffix(self) -> str:
        return os.path.splitext((self.path or "").lower().removesuffix(".gz"))[1]


@contextlib.contextmanager
def open_text(source: Any, encoding: str | None = None) -> Iterator[Text]:
    """Open a path, `-` or a file object. A ValueError raised meanwhile gains the file's name."""
    with contextlib.ExitStack() as stack:
        path = None
        if isinstance(source, str) and source == "-":
            name, file = "standard input", sys.stdin.buffer
        elif isinstance(source, (str, os.PathLike)):
            name = path = os.fsdecode(source)
            file = stack.enter_context(open(path, "rb"))
        elif hasattr(source, "read"):
            name, file = str(getattr(source, "name", "the file")), source
        else:
            raise TypeError(f"path must be a file's path or an open file, not {shown(source)}")
        notes = Notes(name)
        try:
            is_text = isinstance(file.read(0), str)
            texts = _pieces(file) if is_text else _decoded(_unpacked(file), encoding, notes)
            chunks = _whole_lines(texts)
            head = next(chunks, "")
            _check_is_text(head)
            yield Text(path, head, itertools.chain([head], chunks), notes)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None


def _pieces(file: Any) -> Iterator[Any]:
    while piece := file.read(_READ_SIZE):
        yield piece


class _Packed:
    """The bytes of a gzip file, counted as they are read."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._piece, self.n_read = pieces, io.BytesIO(), 0

    def read(self, size: int) -> bytes:
        data = self._piece.read(size)
        if len(data) < size:
            self._piece = io.BytesIO(next(self._pieces, b""))
            data += self._piece.read(size - len(data))
        self.n_read += len(data)
        return data


def _unpacked(file: Any) -> Iterator[bytes]:
    pieces = _pieces(file)
    start = list(itertools.islice(pieces, 1))
    if not start or not start[0].startswith(b"\x1f\x8b"):
        return itertools.chain(start, pieces)
    # Unpacking is far quicker than parsing, so a trial on the start refuses a bomb at once.
    start += itertools.islice(pieces, 4)
    with contextlib.suppress(EOFError):
        for _ in _inflated(iter(start)):
            pass
    return _inflated_whole(itertools.chain(start, pieces))


def _inflated_whole(pieces: Iterator[bytes]) -> Iterator[bytes]:
    try:
        yield from _inflated(pieces)
    except EOFError:
        raise ValueError("the gzip file is cut short") from None


def _inflated(pieces: Iterator[bytes]) -> Iterator[bytes]:
    packed: Any = _Packed(pieces)
    size = 0
    try:
        for piece in _pieces(gzip.GzipFile(fileobj=packed, mode="rb")):
            size += len(piece)
            if size > max(MAX_UNPACKED, MAX_PACKING * packed.n_read):
                raise ValueError(
                    f"it unpacks to over {MAX_UNPACKED >> 20} MiB and over {MAX_PACKING} times its "
                    "size, which is the limit; if it is sound, unpack it first"
                )
            yield piece
    except (gzip.BadGzipFile, zlib.error):
        raise ValueError("the gzip file is damaged; copy or pack it again") from None


def _decoded(pieces: Iterator[bytes], encoding: str | None, notes: Notes) -> Iterator[str]:
    first = next(pieces, b"")
    for magic, kind in _NOT_TEXT.items():
        if first.startswith(magic):
            raise ValueError(f"it is {kind}, not text; save the table as CSV")
    encoding = encoding or _wide_encoding(first)
    may_be_windows = encoding is None
    decoder, line = codecs.getincrementaldecoder(encoding or "utf-8")(), 1
    for piece in itertools.chain([first], pieces, [b""]):
        try:
            text = decoder.decode(piece, not piece)
        except UnicodeDecodeError as error:
            before = error.object[: error.start]
            line += before.count(b"\n")
            if not (may_be_windows and before.isascii()):
                raise ValueError(
                    f"line {line:,} is not {encoding or 'UTF-8'} text; save the file as UTF-8, "
                    f"or name its encoding, as in {option('encoding', 'cp1251')}"
                ) from None
            decoder = codecs.getincrementaldecoder("cp1252")("backslashreplace")
            text = decoder.decode(error.object)
            word = text[max(0, error.start - 8) : error.start + 12]
            notes.warn(
                f"it is not UTF-8, so it was read as Windows-1252 (line {line:,} has {word!r}); "
                f"if that looks wrong, name its encoding, as in {option('encoding', 'cp1251')}"
            )
        may_be_windows = may_be_windows and text.isascii()
        line += text.count("\n")
        yield text


def _wide_encoding(start: bytes) -> str | None:
    """UTF-16 or UTF-32, told by its byte-order mark or else by where its zero bytes fall."""
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    even, odd = start[0:2000:2].count(0), start[1:2000:2].count(0)
    if max(even, odd) > max(len(start[:2000]) / 8, 8 * min(even, odd)):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _whole_lines(texts: Iterator[str]) -> Iterator[str]:
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    pieces: list[str] = []
    n_lines = size = last_line = 0
    for text in map(line_ends.decode, texts):
        end = text.rfind("\n") + 1
        last_line = len(text) - end if end else last_line + len(text)
        if last_line > MAX_LINE:
            raise ValueError(f"it has a line of over {MAX_LINE:,} characters, which is the limit")
        n_lines, size = n_lines + len(text.split("\n", _FEWEST_LINES)) - 1, size + len(text)
        if end and (n_lines >= _FEWEST_LINES or size > MAX_LINE):
            yield _without_padding("".join([*pieces, text[:end]]))
            pieces, n_lines, size = [text[end:]], 0, 0
        else:
            pieces.append(text)
    if rest := "".join([*pieces, line_ends.decode("", final=True)]).rstrip("\x1a"):
        yield _without_padding(rest.removesuffix("\n") + "\n")


def _without_padding(chunk: str) -> str:
    """Fixed-width exports leave NULs, and joined files have a byte-order mark each."""
    return chunk.replace("\0", "").replace("\ufeff", "")


def _check_is_text(head: str) -> None:
    if not head or head.isspace():
        raise ValueError("the file is empty")
    start = head[:4000]
    if sum(map(start.count, _CONTROLS)) > 2 + len(start) / 50:
        raise ValueError("it is not a text file; save the table as CSV")
