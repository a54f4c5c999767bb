"""Reads the words of a shell script, and quotes each again, so that bash reads it as Ram did."""

import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

from ram.i18n import _
from ram.sandbox import HOME

NAME = r"[A-Za-z_][A-Za-z0-9_]*"
PARAMETER = rf"(?:{NAME}|[0-9?#@*$!])"
# These forms of ${...} never evaluate a variable's value. Offsets and indexes that are not numbers do.
PLAIN_EXPANSION = (
    rf"\$\{{#?{NAME}(?:\[(?:[0-9]+|[@*])\])?"
    rf"(?::[0-9]+(?::-?[0-9]+)?|(?::?[-+]|[#%/^,])(?:[^'\"\\$`{{}}()<>\n]|\${NAME})*+)?\}}"
)
ARITHMETIC = rf"[0-9]+(?!\w)|\$?(?P<name>{NAME})|[<>=!]=|(?!\+\+|--)[-+*/%<>?:!&| ]|[()]"
END = r"(?![^ \t\n;&|<>()])"  # A word ends here.
IN_BRACKETS = r"""[^\[\]'"\\$`{ \t\n;&|<>()]"""
# Only a closed pair of brackets is a wildcard, because bash would read past the word to close an open one.
WILDCARD = rf"[*?]|\[(?:{IN_BRACKETS}|\[:[a-z]+:\]){{1,80}}\]"
BRACES = r"\{(?:-?[0-9]+(?:\.\.-?[0-9]+){1,2}|[\w./*-]*(?:,[\w./*-]*)+)\}"


class UnsupportedSyntax(Exception):
    """The script has syntax that the parser does not support. The message names it."""


@dataclass(frozen=True, slots=True)
class Word:
    text: str  # This is the word without its quotes.
    source: str  # This is the word as bash gets it. Only its wildcards and expansions are not quoted.
    expands: bool = False  # Its value is known only when it runs.
    splits: bool = False  # It may become several words, or none.


def literal(text: str) -> Word:
    return Word(text, shlex.quote(text))


def joined(pieces: Iterable[Word]) -> Word:
    pieces = list(pieces)
    text, source = "".join(piece.text for piece in pieces), "".join(piece.source for piece in pieces)
    expands, splits = any(piece.expands for piece in pieces), any(piece.splits for piece in pieces)
    return Word(text, source, expands, splits) if expands or splits else literal(text)


class WordReader(ABC):
    """Reads from left to right, in linear time. A subclass reads the commands inside a word."""

    def __init__(self, text: str) -> None:
        self._text, self._position = text, 0

    @abstractmethod
    def _substitution(self, script: str | None = None) -> str:
        """Rebuild `script`, or else the commands from here to the closing parenthesis."""

    @abstractmethod
    def _evaluates(self, what: str) -> None:
        """Note syntax that can run text as code. A script that has any is never run as rebuilt."""

    def _peek(self, pattern: str) -> re.Match[str] | None:
        return re.compile(pattern, re.DOTALL).match(self._text, self._position)

    def _take(self, pattern: str) -> re.Match[str] | None:
        if match := self._peek(pattern):
            self._position = match.end()
        return match

    def _expect(self, pattern: str) -> re.Match[str]:
        if match := self._take(pattern):
            return match
        raise UnsupportedSyntax(_("its syntax"))

    def _word(self) -> Word:
        pieces = [literal(HOME)] if self._take(f"~(?:(?=/)|{END})") else []
        if self._peek("~"):
            self._evaluates(_("another user's home"))
        while not pieces or self._peek(r"[^ \t\n;&|<>()]|[<>]\("):
            pieces.append(self._piece())
        return joined(pieces)

    def _piece(self) -> Word:
        if match := self._take(r"""([^ \t\n'"\\$`*?\[{;&|<>()]+|\{[\w@-]*\})|'([^']*)'|\\\n|\\(.)|(\\)"""):
            return literal("".join(match.groups("")))
        if self._take('"'):
            word = self._quoted('"')
            self._expect('"')
            return word
        if match := self._take(WILDCARD):
            return Word(match[0], match[0], splits=True)
        if self._take(rf"\[(?=\]|{IN_BRACKETS}{{0,80}}{END})"):
            return literal("[")
        if match := self._take(BRACES):
            return Word(match[0], match[0], expands=True, splits=True)
        if match := self._take(r"\$'(?:[^'\\]|\\[abd-z0-9\\])*+'"):
            return Word(match[0], match[0], expands=True)
        if match := self._take(r"""[{\[]|\$'(?:[^'\\]|\\.)*+'|\$(?=")"""):
            self._evaluates(_("these brackets or quotes"))
            return Word(match[0], match[0], expands=True)
        if match := self._take(r"[<>]\("):
            return Word("/dev/fd/", f"{match[0]} {self._substitution()} )", expands=True)
        if source := self._expansion():
            return Word("$", source, expands=True, splits=True)
        return literal(self._expect(r"\$")[0])

    def _quoted(self, end: str) -> Word:
        """Read the inside of double quotes, or with no `end`, a here-document that has expansions."""
        pieces = []
        while self._position < len(self._text) and self._text[self._position] != end:
            if match := self._take(rf"([^\\$`{end}]+)|\\([\\$`{end}])|\\\n"):
                pieces.append(literal("".join(match.groups(""))))
            elif source := self._expansion():
                pieces.append(Word("$", f'"{source}"', expands=True, splits="@" in source))
            else:
                pieces.append(literal(self._expect(".")[0]))
        return joined(pieces)

    def _expansion(self) -> str | None:
        if match := self._take(rf"\$({PARAMETER})"):
            return f"${{{match[1]}}}"
        if match := self._take(PLAIN_EXPANSION):
            return match[0]
        if self._take(r"\$\(\("):
            return f"$(({self._arithmetic()}))"
        if self._take(r"\$\("):
            return f"$( {self._substitution()} )"
        if self._take("`"):
            script = re.sub(r"\\([$`\\])", r"\1", self._expect(r"((?:[^`\\]|\\.)*+)`")[1])
            return f"$( {self._substitution(script)} )"
        if match := self._take(r"\$[{\[]"):
            self._evaluates(_("this expansion"))
            while not self._take(r"\}" if match[0] == "${" else r"\]"):
                if not (self._expansion() or self._take(r"""[^"'\\]""")):
                    self._piece()
            return match[0]
        return None

    def _arithmetic(self) -> str:
        """Read to the closing `))`. Bash would evaluate a variable's value, so only its digits are kept."""
        parts, depth = [], 0
        while depth or not self._take(r"\)\)"):
            if match := self._take(ARITHMETIC):
                depth += {"(": 1, ")": -1}.get(match[0], 0)
                parts.append(f"(${{{match['name']}//[^0-9 -]/.}}+0)" if match["name"] else match[0])
            else:
                self._evaluates(_("this arithmetic"))
                if not self._expansion():
                    self._expect(".")
            if depth < 0:
                raise UnsupportedSyntax(_("its parentheses"))
        return "".join(parts)
