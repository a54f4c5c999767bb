"""Checks that every command of a shell script is on the allowlist."""

import re
import shlex
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from ram.features.shell import git_guard
from ram.features.shell.config import READ_ONLY_COMMANDS
from ram.features.shell.parser import rebuild
from ram.features.shell.words import UnsupportedSyntax, Word
from ram.i18n import _

# These options make a reading program write files or start programs. Long options may be abbreviated.
# Python and bash both match these patterns.
RISKY_OPTIONS = {
    "diff": r"-[a-zA-Z]*l|--pa",
    "find": r"-(exec|ok|delete|fprint|fls)",
    "git": r"--(out|ext-|textc|help|show-sig)",
    "rg": r"--(pre($|=)|hostname-bin|search-zip)|-[a-zA-Z.0]*z",
    "sed": r"-[a-zA-Z]*i|--i",
    "sort": r"-[a-zA-Z]*o|--(o|co)",
}
UNIQ_OPTION_WITH_VALUE = r"-[a-z]*[fsw]|--(skip-fields|skip-chars|check-chars)"
# Use the programs `printf` and `test`, because bash's built-ins can run code that is hidden in a name.
PRELUDE = "enable -n printf test; "
# An argument that comes from a variable can be checked only as the script runs.
OPTION_GUARD = (
    'without_options() { local word; for word in "${@:2}"; do if [[ $word =~ ^($1) ]]; then'
    ' echo "Not run: $word needs approval. Write it in the command itself." >&2; return 126; fi; done;'
    ' "${@:2}"; }; '
)
PLAIN_WORD = re.compile(r"[\w./+-]{0,39}[\w+]", re.ASCII)


class NeedsApproval(Exception):
    """The allowlist does not cover the script. The message says why."""

    def __init__(self, reason: str, missing: Sequence[str] = ()) -> None:
        super().__init__(reason)
        self.missing = missing  # These entries would cover it. It is empty if no list of programs would.


def runs_any_code(allowlist: Sequence[str]) -> bool:
    return "*" in allowlist or "eval" in allowlist


def allowed_line(line: str, allowlist: Sequence[str]) -> str:
    """Return the script to run in place of `line`, or raise NeedsApproval.

    The script is rebuilt from the checked parts, so no command can hide where bash and the parser would
    disagree. With `eval` on the list that would protect nothing, so it runs as it was written.
    """
    check = _Check([_words(entry) for entry in allowlist])
    if ("*",) in check.entries:
        return line
    try:
        checked = rebuild(line, check)
    except UnsupportedSyntax as error:
        raise NeedsApproval(_("the allowlist cannot check {what}", what=error)) from None
    if check.missing:
        can_be_granted = all(map(_can_be_granted, check.missing))
        raise NeedsApproval(
            next(iter(check.missing.values())), sorted(check.missing) if can_be_granted else ()
        )
    return line if check.has("eval") else PRELUDE + "".join(check.functions) + checked


@lru_cache(1024)
def _words(entry: str) -> tuple[str, ...]:
    return tuple(shlex.split(entry))


def _can_be_granted(entry: str) -> bool:
    """An approval shows the entries that it grants, so they must be short and plain."""
    words = shlex.split(entry.removesuffix(" *"))
    return entry == ">" or (words[0] != "eval" and all(map(PLAIN_WORD.fullmatch, words)))


class _Check:
    """The parser's `Policy`. It collects what the list lacks."""

    def __init__(self, entries: list[tuple[str, ...]]) -> None:
        self.entries = entries
        self.missing: dict[str, str] = {}  # This maps each missing entry to the reason why it is needed.
        self.functions: set[str] = set()  # The rebuilt script calls these.

    def has(self, entry: str) -> bool:
        return (entry,) in self.entries or (entry, "*") in self.entries

    def require(self, entry: str, reason: str) -> None:
        if not self.has(entry):
            self.missing.setdefault(entry, reason)

    def command(self, words: Sequence[Word]) -> str:
        program = words[0].text
        own = [entry for entry in self.entries if entry[0] == program]
        matching = [entry for entry in own if _starts_with(words, entry)]
        has_all_options = any(entry[-1] == "*" for entry in matching)
        if not (matching or any(_is_in_folder(program, entry) for entry in self.entries)):
            self._lacks(words, own)
        elif program in RISKY_OPTIONS and not has_all_options:
            return self._reading_command(words, matching)
        elif program == "uniq" and not has_all_options and _uniq_writes(words):
            self.require(">", _("it writes to a file"))
        return " ".join(word.source for word in words)

    def _lacks(self, words: Sequence[Word], own: list[tuple[str, ...]], risky_option: str = "") -> None:
        """Note the missing entry. If the list names subcommands of the program, that is a subcommand too."""
        program, *rest = words
        rest = _after_git_options(rest) if program.text == "git" else rest
        by_subcommand = any(len(entry) > 1 and entry[1][:1].isalpha() for entry in own)
        name = [program.text, *(word.text for word in rest[:by_subcommand])]
        if risky_option:
            reason = _("{command} can write or start other programs", command=_for_title(*name, risky_option))
        else:
            reason = _("{command} is not on the allowlist", command=_for_title(*name))
        self.missing.setdefault(f"{shlex.join(name)} *", reason)

    def _reading_command(self, words: Sequence[Word], matching: list[tuple[str, ...]]) -> str:
        program, *arguments = (word.text for word in words)
        expands = any(word.expands for word in words)
        for argument in arguments:
            is_named = not expands and any(argument in entry for entry in matching)
            if re.match(RISKY_OPTIONS[program], argument) and not is_named:
                self._lacks(words, matching, risky_option=argument)
        hardened = _hardened(words)
        if program == "git" and all(" ".join(entry[:2]) in READ_ONLY_COMMANDS for entry in matching):
            self.functions.add(git_guard.FUNCTION)
            hardened[0] = f"reading_git {len(arguments) - len(_after_git_options(words[1:]))}"
        if expands:
            self.functions.add(OPTION_GUARD)
            hardened.insert(0, f"without_options {shlex.quote(RISKY_OPTIONS[program])}")
        return " ".join(hardened)


def _uniq_writes(words: Sequence[Word]) -> bool:
    """Whether `uniq` is given a second file, to which it writes."""
    files = [
        word
        for before, word in pairwise(word.text for word in words)
        if not re.match("-.", word) and not re.fullmatch(UNIQ_OPTION_WITH_VALUE, before)
    ]
    return len(files) > 1 and files[1] != "-"


def _is_in_folder(program: str, entry: tuple[str, ...]) -> bool:
    """An entry that ends with a slash allows the programs below that folder."""
    if not (len(entry) == 1 and entry[0].endswith("/") and "/" in program) or ".." in program.split("/"):
        return False
    return (program if program.startswith("/") else f"./{program}").startswith(entry[0])


def _after_git_options(words: Sequence[Word]) -> list[Word]:
    """Skip the two options that only say how git prints and where it works."""
    rest = list(words)
    while len(rest) > 1 and rest[0].source in ("--no-pager", "-C") and not rest[1].splits:
        rest = rest[2:] if rest[0].text == "-C" else rest[1:]
    return rest


def _starts_with(words: Sequence[Word], entry: tuple[str, ...]) -> bool:
    wanted = [shlex.quote(word) for word in entry if word != "*"]
    program, *rest = words
    if program.text == "git" and not any(word.startswith("-") for word in wanted[1:2]):
        rest = _after_git_options(rest)
    return [word.source for word in (program, *rest)][: len(wanted)] == wanted


def _hardened(words: Sequence[Word]) -> list[str]:
    """Rewrite a command so that no file name expands to an option, and sed cannot write or run."""
    program, *arguments = words
    hardened = [program.source, "--sandbox"] if program.text == "sed" else [program.source]
    in_expression = False  # find matches the patterns in its expression itself
    for word in arguments:
        in_expression |= program.text == "find" and word.text.startswith("-")
        if word.expands:
            hardened.append(word.source)
        elif in_expression or word.text.startswith("-"):
            hardened.append(shlex.quote(word.text))
        else:
            hardened.append(f"./{word.source}" if word.splits and word.text[0] in "*?[" else word.source)
    return hardened


def _for_title(*words: str) -> str:
    """Quote words for the title of an approval.

    They are cut and filtered, so that the model cannot put a message in the title.
    """
    return "`" + " ".join(re.sub(r"[^\w./=+-]", "?", word[:24]) for word in words) + "`"
