"""The words, symbols and quoted texts of the two small languages: cost formulas and rules."""

from __future__ import annotations

import re
from typing import NamedTuple

from metacost_nb.common.checks import shown

UNSIGNED_NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
QUOTED = "|".join(rf"{mark}(?:[^{mark}\\\r\n]|\\.)*{mark}" for mark in "'\"`")
_SYMBOL = r"[<>=!]=|['\"`].*|\S"  # a quote that is never closed takes the rest of its line
# Those that Python's repr writes. Any other backslash stands for itself.
_ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U00(?:0[0-9a-f]|10)[0-9a-f]{4}|[nrt\\'\"`])")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


class Token(NamedTuple):
    kind: str  # "word", "quoted", "symbol" or "end"
    source: str  # as it was written
    line: int
    is_spaced: bool = True  # from what comes before it

    @property
    def text(self) -> str:
        """Without its quotes and escapes."""
        return _ESCAPE.sub(_unescaped, self.source[1:-1]) if self.kind == "quoted" else self.source


class Tokens:
    """A cursor over a text. `word` and `skipped` are regular expressions without groups."""

    def __init__(self, text: str, word: str, skipped: str = r"\s") -> None:
        pattern = rf"{skipped}|(?P<quoted>{QUOTED})|(?P<word>{word})|(?P<symbol>{_SYMBOL})"
        self._tokens = [
            Token(
                match.lastgroup,
                match[0],
                number,
                not line[match.start() - 1 : match.start()].strip(),
            )
            for number, line in enumerate(text.split("\n"), 1)
            for match in re.finditer(pattern, line)
            if match.lastgroup
        ]
        self._end = Token("end", "", self._tokens[-1].line if self._tokens else 1)
        self._at = 0

    def peek(self, ahead: int = 0) -> Token:
        at = self._at + ahead
        return self._tokens[at] if at < len(self._tokens) else self._end

    def take(self) -> Token:
        token = self.peek()
        self._at += 1
        return token

    def has_next(self, phrase: str, ahead: int = 0) -> bool:
        """Whether these keywords or symbols, parted by spaces, come next in any case."""
        words = enumerate(phrase.split(), ahead)
        return all(self.peek(at).source.lower() == word for at, word in words)

    def accept(self, *phrases: str) -> str | None:
        """Take the first of these that comes next."""
        phrase = next(filter(self.has_next, phrases), None)
        self._at += len(phrase.split()) if phrase else 0
        return phrase

    def expect(self, choice: str, wanted: str | None = None) -> None:
        if not self.accept(choice):
            raise self.unexpected(wanted or shown(choice))

    def unexpected(self, wanted: str) -> ValueError:
        token = self.peek()
        found = "it ends there" if token.kind == "end" else f"found {shown(token.source)}"
        is_open = token.kind == "symbol" and token.source[0] in "'\"`"
        hint = ", a quote that is never closed" if is_open else ""
        return ValueError(f"expected {wanted}, but {found}{hint}")


def _unescaped(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code[1:], 16)) if code[1:] else _CONTROLS.get(code, code)
