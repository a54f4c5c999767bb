"""Takes a shell script apart, shows each command to a policy, and rebuilds the script from what it read.

The parser only finds where commands start. Bash checks the grammar, as it runs the rebuilt script.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from ram.features.shell.words import END, NAME, UnsupportedSyntax, Word, WordReader, literal
from ram.i18n import _

BLANKS = r"(?:[ \t]|\\\n)*+(?:#[^\n]*)?"
KEYWORD = rf"(?:if|then|elif|else|fi|while|until|do|done|[!{{}}]){END}"
OPERATOR = r"(?!.\\\n[&|>;])(?:&&|\|\||\|&|\||;(?![;&])|&(?!>))"  # A split operator is not supported.
REDIRECT = r"(?![<>]\()(?:[0-9]{0,2}(?:<<<|<<-?|>>|>\||[<>]&?)|&>>?)"
BLOCK_ENDS = ("fi", "done", "esac", "}", ")", "]]")
NOT_FILES = ("/dev/null", "/dev/stdout", "/dev/stderr")
# Inside `[[`, these tests evaluate their operands.
NUMBER_TESTS = ("-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-v", "-R")
HARMLESS_SETTING = re.compile(r"(TZ|LANG|LC_ALL)=[\w/.+:-]*|IFS=.*", re.ASCII | re.DOTALL)
# Bash acts on these variables, or passes them on to programs.
SPECIAL_VARIABLE = re.compile(
    r"(BASH|COMP_|EPOCH|FUNC|GIT_|HIST|LC_|LD_|MAIL|MATPLOT|MPL|POSIX|PROMPT_|PS\d|PYTHON|SHELL|TEXTDOMAIN).*"
    r"|.*(PATH|PWD|IGNORE|RANDOM|_THREADS)|_|ENV|E?UID|HOME|LANG|LINENO|OPTIND|PPID|SECONDS|SHLVL|TMPDIR"
)


class Policy(Protocol):
    def command(self, words: Sequence[Word]) -> str:
        """Check a simple command, and return the text to run for it."""

    def require(self, entry: str, reason: str) -> None:
        """Check syntax that can do as much as this entry of the allowlist."""


@dataclass(frozen=True, slots=True)
class _HereDocument:
    """A here-document whose body has not been read yet. The body starts after the next line break."""

    parts: list[str]
    index: int  # The body goes here in `parts`.
    operator: str
    delimiter: str
    is_literal: bool


def rebuild(script: str, policy: Policy) -> str:
    try:
        return _Parser(script, policy).script()
    except RecursionError:
        raise UnsupportedSyntax(_("such deep nesting")) from None


class _Parser(WordReader):
    def __init__(self, text: str, policy: Policy) -> None:
        super().__init__(text)
        self._policy = policy
        self._documents: list[_HereDocument] = []
        self._functions: set[str] = set()

    def script(self, end: str = r"\Z") -> str:
        outer, self._documents = self._documents, []
        parts: list[str] = []
        self._commands(parts, end)
        if self._documents:
            raise UnsupportedSyntax(_("this here-document"))
        self._documents = outer
        return " ".join(parts)

    def _substitution(self, script: str | None = None) -> str:
        return self.script(r"\)") if script is None else _Parser(script, self._policy).script()

    def _evaluates(self, what: str) -> None:
        self._policy.require("eval", _("the allowlist cannot check {what}", what=what))

    def _next(self, pattern: str) -> re.Match[str] | None:
        self._take(BLANKS)
        return self._take(pattern)

    def _commands(self, parts: list[str], end: str) -> str:
        """Read commands up to `end`, and return the text that matched it."""
        while not (ending := self._next(end)):
            if self._line_break():
                parts.append("\n")
            elif match := self._take(f"{OPERATOR}|{KEYWORD}"):
                parts.append(match[0])
            elif self._take(r"(?:for[ \t]*)?\(\("):
                self._evaluates(_("this arithmetic"))
                self._arithmetic()
            elif self._take(r"\("):
                parts.append("(")
                parts.append(self._commands(parts, r"\)"))
            elif self._take(f"for{END}"):
                self._for(parts)
            elif self._take(f"case{END}"):
                self._case(parts)
            elif self._take(rf"\[\[{END}"):
                self._condition(parts)
            elif match := self._take(rf"(?:function[ \t]+)?({NAME})[ \t]*\(\)|function[ \t]+({NAME})"):
                self._evaluates(_("functions"))
                self._functions.add(match[1] or match[2])
            else:
                self._simple_command(parts)
        return ending[0]

    def _for(self, parts: list[str]) -> None:
        name = self._expect(rf"[ \t]+({NAME})[ \t]+in{END}")[1]
        self._assigns(name)
        parts.append(f"for {name} in")
        while not self._next(r"(?=[;\n])"):
            parts.append(self._word().source)

    def _case(self, parts: list[str]) -> None:
        self._take(BLANKS)
        parts.append(f"case {self._word().source} in")
        self._expect(rf"[ \t]+in{END}")
        while not self._next(f"esac{END}"):
            if self._line_break():
                continue
            self._take(r"\(?[ \t]*")
            patterns = [self._word().source]
            while self._next(r"\|[ \t]*"):
                patterns.append(self._word().source)
            self._expect(r"\)")
            parts.append(f"( {' | '.join(patterns)} )")
            parts.append(self._commands(parts, f";;&?|;&|(?=esac{END})"))
        parts.append("esac")

    def _condition(self, parts: list[str]) -> None:
        self._policy.require("test", _("`test` is not on the allowlist"))
        parts.append("[[")
        while parts[-1] != "]]":
            if match := self._next(rf"&&|\|\||(?:!=?|\]\]){END}|[()]|[<>](?!\()"):
                parts.append(match[0])
            elif self._take(rf"=~{END}"):
                self._evaluates(_("a regular expression"))
                while not self._take(rf"(?=[ \t]\]\]{END})"):
                    if not self._take(r"[ \t|()<>&;]"):
                        self._piece()
            elif not self._line_break():
                parts.append(self._word().source)
                if parts[-1] in NUMBER_TESTS:
                    self._evaluates(_("`{test}` in `[[`; use `[`", test=parts[-1]))

    def _simple_command(self, parts: list[str]) -> None:
        follows_block = bool(parts) and parts[-1] in BLOCK_ENDS
        start = len(parts)
        parts.append("")  # The words go here, and the redirections after them.
        settings: list[str] = []
        words: list[Word] = []
        while True:
            if match := self._next(REDIRECT):
                self._redirect(match[0], parts)
            elif not words and (match := self._take(rf"{NAME}\+?=")):
                settings.append(match[0] + self._value())
            elif words and self._take(rf"{NAME}=(?=\()"):  # This is an array after `declare` or `local`.
                self._value()
            elif (settings or words or parts[start + 1 :]) and self._peek(r"[\n;&|)]|\Z"):
                break
            else:
                words.append(self._word())
        for setting in settings:
            if not words:
                self._assigns(setting.partition("=")[0].rstrip("+"))
            elif not HARMLESS_SETTING.fullmatch(setting):
                self._evaluates(_("a program's environment"))
        if not (words or follows_block) and any("<" in part[:3] for part in parts[start + 1 :]):
            self._reads_a_file()
        parts[start] = " ".join([*settings, self._program(words)])

    def _program(self, words: list[Word]) -> str:
        source = " ".join(word.source for word in words)
        if (
            not words
            or words[0].text in self._functions
            or re.fullmatch(r"(break|continue)( [0-9])?", source)
        ):
            return source
        if match := re.fullmatch(rf"read(?: -r)?((?: {NAME})*)", source):
            self._reads_a_file()
            for name in match[1].split():
                self._assigns(name)
            return source
        if words[0] == literal("[") and words[-1] == literal("]"):
            return self._policy.command([literal("test"), *words[1:-1]])
        if words[0].expands or words[0].splits or "=" in words[0].text:
            self._evaluates(_("a variable or a pattern in place of a program"))
            return source
        return self._policy.command(words)

    def _reads_a_file(self) -> None:
        self._policy.require("cat", _("it reads a file, and `cat` is not on the allowlist"))

    def _assigns(self, name: str) -> None:
        if SPECIAL_VARIABLE.fullmatch(name):
            self._evaluates(_("a change of `{name}`", name=name[:24]))

    def _value(self) -> str:
        if not self._take(r"\("):
            return "" if self._peek(END) else self._word().source
        self._evaluates(_("arrays"))
        while not self._next(r"\)"):
            if not self._line_break():
                self._word()
        return ""

    def _redirect(self, operator: str, parts: list[str]) -> None:
        self._take(BLANKS)
        start, target = self._position, self._word()
        if operator.lstrip("0123456789") in ("<<", "<<-"):
            if target.expands:
                raise UnsupportedSyntax(_("this here-document"))
            is_literal = self._text[start : self._position] != target.text
            self._documents.append(_HereDocument(parts, len(parts), operator, target.text, is_literal))
        elif operator.endswith("&"):
            if not re.fullmatch("[0-9-]", target.source):
                self._evaluates(_("this redirection"))  # Bash expands the word after `>&` twice.
                self._policy.require(">", _("it writes to a file"))
        elif ">" in operator and target.source not in NOT_FILES:
            self._policy.require(">", _("it writes to a file"))
        parts.append(f"{operator} {target.source}")

    def _line_break(self) -> bool:
        if not self._take("\n"):
            return False
        while self._documents:
            document = self._documents.pop(0)
            document.parts[document.index] = self._here_string(document)
        return True

    def _here_string(self, document: _HereDocument) -> str:
        """Turn a here-document into a quoted string, which bash cannot end earlier than the parser did."""
        descriptor, strips_tabs = document.operator.rsplit("<<", 1)
        lines = []
        while match := self._take(r"(?!\Z)([^\n]*)\n?"):
            line = match[1].lstrip("\t") if strips_tabs else match[1]
            if line == document.delimiter:
                break
            lines.append(line)
        text = "\n".join(lines)
        body = literal(text) if document.is_literal else _Parser(text, self._policy)._quoted("")
        return f"{descriptor}<<< {body.source}" if lines else f"{descriptor}< /dev/null"
