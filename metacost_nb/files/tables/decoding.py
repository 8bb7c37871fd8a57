"""A file as lines of text: unpacked, decoded, and with one kind of line end."""

from __future__ import annotations

import codecs
import contextlib
import gzip
import io
import itertools
import json
import os
import re
import sys
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from metacost_nb.common.checks import shown
from metacost_nb.files.tables.options import Notes, option

MAX_LINE = 16 * 2**20  # characters: room for the most columns, at 160 each
# A gzip file may unpack to this many bytes, or to so many times its own size if that is more.
MAX_UNPACKED, MAX_PACKING = 128 * 2**20, 200

_READ_SIZE = 2**19  # more than a gzip bomb needs to pass MAX_UNPACKED, at about 1,000 to 1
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
    """An open file. `head` is its first lines, which `content` gives again, one at a time."""

    path: str | None
    head: str
    content: Iterator[str]
    notes: Notes

    def lines(self) -> Iterator[tuple[int, str]]:
        return enumerate((line.removesuffix("\n") for line in self.content), 1)

    def suffix(self) -> str:
        return os.path.splitext((self.path or "").lower().removesuffix(".gz"))[1]


@contextlib.contextmanager
def open_text(source: Any, encoding: str | None = None) -> Iterator[Text]:
    with open_bytes(source) as (path, content, notes):
        yield as_text(path, content, encoding, notes)


@contextlib.contextmanager
def open_bytes(source: Any) -> Iterator[tuple[str | None, io.BufferedReader[_Stream], Notes]]:
    """Open a path, `-` or a file object."""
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
        with naming_file(name) as notes:
            yield path, _unpacked(file), notes


@contextlib.contextmanager
def naming_file(name: str) -> Iterator[Notes]:
    """A ValueError raised meanwhile gains the file's name."""
    notes = Notes(name)
    try:
        yield notes
    except EOFError:
        raise ValueError(f"{name}: the gzip file is cut short") from None
    except (gzip.BadGzipFile, zlib.error):
        raise ValueError(f"{name}: the gzip file is damaged; copy or pack it again") from None
    except ValueError as error:
        raise ValueError(f"{notes.file_name}: {error}") from None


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


def _unpacked(file: Any) -> io.BufferedReader[_Stream]:
    content = io.BufferedReader(packed := _Stream(file), _READ_SIZE)
    if not content.peek().startswith(b"\x1f\x8b"):
        return content
    # Unpacking is far quicker than parsing, so a trial on the start refuses a bomb at once.
    with contextlib.suppress(EOFError):
        trial = gzip.GzipFile(fileobj=io.BytesIO(content.peek()))
        check_packing(trial.seek(MAX_UNPACKED + 1), _READ_SIZE)
    return io.BufferedReader(_Stream(gzip.GzipFile(fileobj=content), packed), _READ_SIZE)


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
    named = None if content.raw.is_text else encoding
    chunks = _chunks(content, named or json.detect_encoding(content.peek()))
    head = next(chunks, "")
    if not head or head.isspace():
        raise ValueError("the file is empty")
    if sum(map(head[:4000].count, _CONTROLS)) > 2 + len(head[:4000]) / 50:
        raise ValueError("it is not a text file; save the table as CSV")
    lines = itertools.chain.from_iterable(map(io.StringIO, itertools.chain([head], chunks)))
    return Text(path, head, lines, notes)


def _chunks(content: io.BufferedReader[_Stream], encoding: str) -> Iterator[str]:
    """The text as runs of whole lines."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), True)
    line, rest = 1, ""
    try:
        while data := content.read(_READ_SIZE):
            text = rest + decoder.decode(data, final=not content.peek(1))
            # Fixed-width exports leave NULs, and joined files have a byte-order mark each.
            lines, end, rest = text.replace("\0", "").replace("\ufeff", "").rpartition("\n")
            if len(rest) > MAX_LINE or lines.find("\n") > MAX_LINE:
                raise ValueError(f"it has a line of over {MAX_LINE:,} characters, the limit")
            if end:
                line += lines.count("\n") + 1
                yield lines + end
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            before = error.object[: error.start].decode(error.encoding, "replace")
            line += len(re.findall(r"\r\n?|\n", before))
        raise ValueError(
            f"line {line:,} is not {encoding.upper().removesuffix('-SIG')} text; save the file as "
            f"UTF-8, or name its encoding, as in {option('encoding', 'cp1252')}"
        ) from None
    if rest := rest.rstrip("\x1a"):  # MS-DOS's end-of-file mark
        yield rest + "\n"
