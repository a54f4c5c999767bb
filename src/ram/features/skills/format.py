"""Parses a SKILL.md: YAML front matter, then Markdown. It is lenient, as the Agent Skills format advises."""

import json
import re
from dataclasses import dataclass

from ram.host import Refusal
from ram.i18n import _

MAX_DESCRIPTION = 1024
MAX_FRONT_MATTER = 10_000
MAX_NAME = 64
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
# A name or description that is neither quoted nor a block, with the lines that continue it.
_BARE_VALUE = re.compile(
    r"^(name|description)[ \t]*[:：][ \t]*+(?![|>][+-]?\d?[ \t]*$|(['\"])(?s:.*?)\2[ \t]*(?:#.*)?$)"
    r"(\S.*(?:\n[ \t]+\S.*)*)",
    re.MULTILINE | re.IGNORECASE,
)


class SkillError(Refusal):
    """Tells a person what is wrong with a skill or its source, and what to do."""


@dataclass(frozen=True)
class SkillFile:
    """The parsed content of a SKILL.md."""

    name: str  # empty if it has none
    description: str
    body: str
    requires: tuple[str, ...]  # Each of these patterns must match a tool of the run. "|" separates choices.


def decode(content: bytes) -> str:
    try:
        return re.sub(r"\r\n?", "\n", content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise SkillError(_("it is not UTF-8 text. Save it as UTF-8")) from None


def parse(text: str) -> SkillFile:
    if not (found := _FRONT_MATTER.match(text[:MAX_FRONT_MATTER])):
        raise SkillError(_("it must begin with a name and a description between two lines of ---"))
    fields = _fields(found[1])
    description = " ".join(_text(fields, "description").split())
    if not description:
        raise SkillError(
            _("it has no description. Add a line `description: what it does, and when to use it`")
        )
    metadata = fields.get("metadata")
    requires = _text(metadata, "requires-tools") if isinstance(metadata, dict) else ""
    return SkillFile(
        slug(_text(fields, "name")),
        description[:MAX_DESCRIPTION],
        text[found.end() :].strip(),
        tuple(requires.lower().replace(",", " ").split()),
    )


def slug(name: str) -> str:
    """Make a name safe to use as a folder's name and as one word of a command."""
    return re.sub(r"[\W_]+", "-", name.lower())[:MAX_NAME].strip("-")


def _fields(front_matter: str) -> dict[str, object]:
    import yaml

    # People write "Use when: …" and "issue #12" without quotes. YAML refuses one and cuts off the other.
    # Text that was copied from a web page may have no-break spaces.
    quoted = _BARE_VALUE.sub(_quote, re.sub("[\xa0\u3000]", " ", front_matter))
    try:
        fields = yaml.load(quoted.expandtabs(2), yaml.BaseLoader)  # builds only strings, lists and dicts
    except (yaml.YAMLError, RecursionError) as error:
        problem = getattr(error, "problem", "") or "unreadable"
        raise SkillError(
            _("its front matter is not valid YAML ({problem}). Correct it there", problem=problem)
        ) from None
    return {key.lower(): value for key, value in fields.items()} if isinstance(fields, dict) else {}


def _quote(line: re.Match[str]) -> str:
    value = line[3].partition(" #")[0] if line[1].lower() == "name" else line[3]
    return f"{line[1]}: {json.dumps(value, ensure_ascii=False)}"


def _text(fields: dict[str, object], name: str) -> str:
    if not isinstance(value := fields.get(name, ""), str):
        raise SkillError(_("its {name} must be text. Put it in quotes", name=name))
    return value
