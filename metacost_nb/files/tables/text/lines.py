"""A file as chunks of whole lines: unpacked, decoded, and with one kind of line end."""

from __future__ import annotations

import contextlib
import gzip
import io
import itertools
import json
import os
import sys
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from metacost_nb.common.checks import shown
from metacost_nb.files.tables.notes import Notes, option

MAX_LINE = 16 * 2**20  # characters: room for the most columns, at 160 each
# A gzip file may unpack to this many bytes, or to so many times its own size if that is more.
MAX_UNPACKED, MAX_PACKING = 128 * 2**20, 200

_START_SIZE = 2**19  # more than a gzip bomb needs to pass MAX_UNPACKED, at about 1,000 to 1
_READ_SIZE = 2**17  # so that a chunk's cells stay in the processor's cache
FEWEST_ROWS = 100  # in a block, so that a wide table is not converted a few cells at a time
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
    with open_bytes(source) as (path, content, notes):
        yield as_text(path, content, encoding, notes)


@contextlib.contextmanager
def open_bytes(source: Any) -> Iterator[tuple[str | None, io.BufferedReader[_Stream], Notes]]:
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
        try:
            yield path, unpacked(file), Notes(name)
        except EOFError:
            raise ValueError(f"{name}: the gzip file is cut short") from None
        except (gzip.BadGzipFile, zlib.error):
            raise ValueError(f"{name}: the gzip file is damaged; copy or pack it again") from None
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None


class _Stream(io.RawIOBase):
    """The bytes of anything with `read`, counted. Closing this leaves the user's file open."""

    def __init__(self, file: Any, packed: _Stream | None = None) -> None:
        self._file, self._packed, self.n_read = file, packed, 0
        self.is_text = isinstance(file.read(0), str)  # then it is given as UTF-8

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self.is_text:  # a character takes up to 4 bytes
            data = self._file.read(len(buffer) // 4).encode("utf-8", "surrogateescape")
        else:
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self.n_read += len(data)
        if self._packed:
            check_packing(self.n_read, self._packed.n_read)
        return len(data)


def unpacked(file: Any) -> io.BufferedReader[_Stream]:
    content = io.BufferedReader(packed := _Stream(file), _START_SIZE)
    if not content.peek().startswith(b"\x1f\x8b"):
        return content
    # Unpacking is far quicker than parsing, so a trial on the start refuses a bomb at once.
    with contextlib.suppress(EOFError):
        trial = gzip.GzipFile(fileobj=io.BytesIO(content.peek()))
        check_packing(trial.seek(MAX_UNPACKED + 1), _START_SIZE)
    return io.BufferedReader(_Stream(gzip.GzipFile(fileobj=content), packed), _START_SIZE)


def check_packing(size: int, packed_size: int) -> None:
    if size > max(MAX_UNPACKED, MAX_PACKING * packed_size):
        raise ValueError(
            f"it unpacks to over {MAX_UNPACKED >> 20} MiB and over {MAX_PACKING} times its "
            "size, which is the limit; if it is sound, unpack it first"
        )


def as_text(
    path: str | None, content: io.BufferedReader[_Stream], encoding: str | None, notes: Notes
) -> Text:
    for magic, kind in _NOT_TEXT.items():
        if content.peek().startswith(magic):
            raise ValueError(f"it is {kind}, not text; save the table as CSV")
    if content.peek()[257:263] in (b"ustar\0", b"ustar "):
        raise ValueError("it is a tar archive; unpack it first")
    encoding = None if content.raw.is_text else encoding
    file = io.TextIOWrapper(
        content, encoding or json.detect_encoding(content.peek()), "surrogateescape"
    )
    chunks = _decoded(file, encoding is None and file.encoding == "utf-8", notes)
    head = next(chunks, "")
    if not head or head.isspace():
        raise ValueError("the file is empty")
    if sum(map(head[:4000].count, _CONTROLS)) > 2 + len(head[:4000]) / 50:
        raise ValueError("it is not a text file; save the table as CSV")
    return Text(path, head, itertools.chain([head], chunks), notes)


def _decoded(file: io.TextIOWrapper, may_be_windows: bool, notes: Notes) -> Iterator[str]:
    """`file` gives each byte that it cannot decode as a lone surrogate, which UTF-8 refuses."""
    line, is_windows = 1, False
    hint = f"name its encoding, as in {option('encoding', 'cp1251')}"
    encoding = file.encoding.upper().removesuffix("-SIG")
    fault = f"is not {encoding} text; save the file as UTF-8, or {hint}"
    try:
        for chunk in _whole_lines(file):
            try:
                (chunk if not is_windows else "").encode()
            except UnicodeEncodeError as error:
                at, is_windows = error.start, True
                line += chunk.count("\n", 0, at)
                if not (may_be_windows and chunk[:at].isascii()):
                    raise ValueError(f"line {line:,} {fault}") from None
                word = _as_windows(chunk[max(0, at - 8) : at + 12])
                notes.warn(
                    f"it is not UTF-8, so it was read as Windows-1252 (line {line:,} has "
                    f"{word!r}); if that looks wrong, {hint}"
                )
            may_be_windows, line = may_be_windows and chunk.isascii(), line + chunk.count("\n")
            # Fixed-width exports leave NULs, and joined files have a byte-order mark each.
            chunk = _as_windows(chunk) if is_windows else chunk
            yield chunk.replace("\0", "").replace("\ufeff", "")
    except UnicodeError:
        raise ValueError(f"it {fault}") from None


def _as_windows(text: str) -> str:
    return text.encode("utf-8", "surrogateescape").decode("cp1252", "backslashreplace")


def _whole_lines(file: io.TextIOWrapper) -> Iterator[str]:
    while chunk := file.read(_READ_SIZE):
        for _ in range(max(1, FEWEST_ROWS - chunk.count("\n"))):
            chunk += file.readline(MAX_LINE + 1)
            if len(chunk) - chunk.rfind("\n", 0, -1) > MAX_LINE + 2:
                raise ValueError(
                    f"it has a line of over {MAX_LINE:,} characters, which is the limit"
                )
            if len(chunk) > MAX_LINE:
                break
        if chunk := chunk.rstrip("\x1a"):  # MS-DOS's end-of-file mark
            yield chunk if chunk.endswith("\n") else chunk + "\n"
