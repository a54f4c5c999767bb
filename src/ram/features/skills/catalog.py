"""How skills reach the model: a short list in the prompt, and the rest on demand."""

import asyncio
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

from ram.agent.tools import Context, Result, Tool, ToolError, tool
from ram.agent.truncation import truncate_middle
from ram.features.skills.directory import Skill
from ram.features.skills.format import SkillError, parse, slug
from ram.features.skills.mounting import MOUNTED_AT
from ram.features.skills.needs import unmet_needs
from ram.i18n import in_english
from ram.keyword_search import MAX_QUERY, keywords, ranked, stems
from ram.prompts import Prompts

LIST_BYTES = 4000  # if the descriptions fit in this, the prompt has all of them
NAMES_BYTES = 1500
MAX_MATCHES = 5
SUMMARY = 300
FILES_LISTED = 100
LOCATION = (
    "bash sees them read-only in {}, where the skill's relative paths start."
    " Run a script by its full path, and keep its output with the thread's files."
)
NO_SHELL = "Read them with load_skill. There is no bash here to run a script."
LACKING = "The sandbox lacks, and cannot install: {}. Where a step needs these, find another way or say so."


class SkillCatalog:
    """The prompt text and the `load_skill` tool for one set of skills.

    Runs with the same skills share a catalog, so each part is built once.
    """

    def __init__(self, skills: Sequence[Skill], has_shell: bool) -> None:
        self._has_shell = has_shell
        self._skills = {skill.name: skill for skill in skills}
        self._list = "\n".join(f"- {skill.name}: {skill.description}" for skill in skills)
        self._is_long = len(self._list.encode()) > LIST_BYTES

    def instruction(self, prompts: Prompts) -> str:
        if not self._is_long:
            return prompts.render("skills", skills=self._list)
        return prompts.render("skills_many", count=len(self._skills), names=self._first_names)

    def notes(self, prompts: Prompts, question: str) -> list[str]:
        matches = self._matches(question) if self._is_long else ""
        return [prompts.render("skills_matching", skills=matches)] if matches else []

    @cached_property
    def tool(self) -> Tool:
        @tool(read_only=True)
        async def load_skill(ctx: Context, name: str, file: str = "") -> Result:
            """Read a skill's instructions, or one of its files."""
            if not (skill := self._skills.get(slug(name))):
                others = (self._matches(name) if self._is_long else self._list) or "None. Try other words."
                return Result(
                    f"No skill here has that name. The closest:\n{others}", failed=True, untrusted=False
                )
            try:
                with in_english():  # People are shown the same errors, but here the model reads them.
                    text = await asyncio.to_thread(_load, skill, file, self._has_shell)
            except (SkillError, OSError) as error:
                raise ToolError(f"It cannot be loaded: {error}.") from None
            details = {"skill": skill.name, "origin": skill.origin} | ({"file": file} if file else {})
            if not file and any(message.pinned and text in message.text for message in ctx.history):
                return Result("It is loaded already, above.", details, untrusted=False)
            return Result(text, details, untrusted=False, pinned=not file)

        return load_skill

    @cached_property
    def _first_names(self) -> str:
        sizes = accumulate(len(name.encode()) + 2 for name in self._skills)
        fitting = sum(size <= NAMES_BYTES for size in sizes)
        return ", ".join([*self._skills][:fitting] + ["…"] * (fitting < len(self._skills)))

    @cached_property
    def _by_keyword(self) -> dict[str, list[Skill]]:
        by_keyword: dict[str, list[Skill]] = {}
        for skill in self._skills.values():
            for keyword in skill.keywords:
                by_keyword.setdefault(keyword, []).append(skill)
        return by_keyword

    def _matches(self, text: str) -> str:
        hits = (
            self._by_keyword.get(keyword, ()) for keyword in keywords(stems(truncate_middle(text, MAX_QUERY)))
        )
        best = ranked(hits, len(self._skills))[:MAX_MATCHES]
        return "\n".join(f"- {skill.name}: {skill.description[:SUMMARY]}" for skill in best)


def _load(skill: Skill, file: str, has_shell: bool) -> str:
    if file:
        return skill.read(file) or "The file is empty."
    parts = [f"# Skill: {skill.name}", parse(skill.text()).body]
    if files := skill.files(FILES_LISTED):
        parts += [f"Its files: {', '.join(files)}", _location(skill) if has_shell else NO_SHELL]
    if has_shell and (lacking := unmet_needs(skill)):
        parts.append(LACKING.format(lacking))
    return "\n\n".join(parts)


def _location(skill: Skill) -> str:
    try:
        skill.contents()
    except SkillError as error:
        return f"They are not in the sandbox, so only load_skill can read them. {error}"
    return LOCATION.format(f"{MOUNTED_AT}/{skill.name}")
