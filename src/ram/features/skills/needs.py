"""Finds the programs and Python modules that a skill uses and the sandbox lacks. Nothing is run."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath

from ram import sandbox
from ram.features.skills.directory import MAX_FILES, Skill
from ram.features.skills.format import SkillError
from ram.i18n import N_, _

PROGRAMS, MODULES = N_("programs {names}"), N_("Python modules {names}")
MAX_NAMED = 20
MAX_LINE = 300  # A longer line is data. Leaving it out also bounds the time of each pattern.
INTERPRETERS = {".py": "python3", ".sh": "bash", ".js": "node", ".mjs": "node", ".rb": "ruby", ".pl": "perl"}
SHELL_WORDS = frozenset(
    "alias case cd declare do done elif else esac eval exec exit export fi for function if let local read"  # noqa: SIM905
    " return set shift shopt source then trap type ulimit umask unset until wait while".split()
)
_SHEBANG = re.compile(r"#! ?\S*/(?:env +(?:-S +)?)?([\w.-]+)")
_IMPORT = re.compile(
    r"\s*(?:from (\w+)[\w.]* import |import (\w[\w.]*(?: as \w+)?(?:, ?[\w. ]+)*)\s*(?:#|$))"
)
_SUBPROCESS = re.compile(r"""subprocess\.\w+\(\[["']([\w.-]+)["']""")
_COMMAND = re.compile(r"(?:\$ )?([a-z][\w.-]*) +(?:-m ([\w.]+))?")


def unmet_needs(skill: Skill) -> str:
    """A phrase such as "programs soffice; Python modules yaml", or nothing. This blocks."""
    files = [PurePath(file) for file in skill.files(MAX_FILES)]
    uses = set(_in_instructions(_lines(skill, skill.main.name)))
    for file in files:
        # Templates and examples for other projects are in folders such as assets/.
        if file.suffix == ".py" or file.parts[:-1][:1] in ((), ("scripts",), ("bin",)):
            uses.update(_in_script(file.suffix, _lines(skill, str(file))))
    uses -= {(PROGRAMS, file.name) for file in files}
    uses -= {(MODULES, name) for file in files for name in (*file.parts, file.stem)}
    checks = {PROGRAMS: sandbox.has_program, MODULES: sandbox.has_module}
    missing = {
        kind: sorted(name for used, name in uses if used == kind and not is_there(name))
        for kind, is_there in checks.items()
    }
    return "; ".join(_(kind, names=", ".join(names[:MAX_NAMED])) for kind, names in missing.items() if names)


def _lines(skill: Skill, file: str) -> list[str]:
    with suppress(SkillError):
        return [line for line in skill.read(file).splitlines() if len(line) <= MAX_LINE]
    return []


def _in_script(suffix: str, lines: list[str]) -> Iterator[tuple[str, str]]:
    shebang = _SHEBANG.match(lines[0]) if lines else None
    if interpreter := INTERPRETERS.get(suffix) or (shebang[1] if shebang else ""):
        yield PROGRAMS, interpreter
    for line in lines if interpreter.startswith("python") else ():
        yield from _in_python(line)


def _in_instructions(lines: list[str]) -> Iterator[tuple[str, str]]:
    """Read the code blocks of SKILL.md. In a shell block, the first word of each command counts."""
    language, is_continued = "", False
    for line in map(str.strip, lines):
        if line.startswith("```"):
            language = line.strip("` ")
        elif language in ("python", "py"):
            yield from _in_python(line)
        elif language in ("bash", "sh", "shell") and not is_continued and (found := _COMMAND.match(line)):
            if found[1] not in SHELL_WORDS:
                yield PROGRAMS, found[1]
            if found[1].startswith("python") and found[2]:
                yield MODULES, found[2].partition(".")[0]
            if "<<" in line:  # A here-document follows, and its lines are not commands.
                language = "python" if found[1].startswith("python") else ""
        is_continued = line.endswith("\\")


def _in_python(line: str) -> Iterator[tuple[str, str]]:
    if found := _IMPORT.match(line):
        for name in (found[1] or found[2]).split(","):
            yield MODULES, re.split("[. ]", name.strip())[0]
    elif found := _SUBPROCESS.search(line):
        yield PROGRAMS, found[1]
