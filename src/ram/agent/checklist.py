"""The short plan that a long run shows and ticks off.

The model writes it in tags beside its tool calls, so it needs no tool and no request of its own:

    <plan>Read the log | Find the cause | Fix it</plan>
    <plan-step>2</plan-step>

The history keeps the tags, so a resumed run finds its plan there. People never see them.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ram.agent.truncation import one_line

MIN_STEPS, MAX_STEPS = 3, 8
STEP_CHARACTERS = 80
_CODE = r"(?P<code>```.*?(?:```|\Z)|~~~.*?(?:~~~|\Z)|`[^`\n]*+`)"  # A tag in code is ordinary text.
_INSIDE = r"(?:(?!</?plan).)"
# A plan has several steps. So "<plan>pro</plan>" and XML with elements inside are ordinary text too.
_TAG = (
    rf"<plan>(?!\s*+<)(?={_INSIDE}*?[|｜\n])(?P<steps>{_INSIDE}*+)</plan>"
    rf"|<plan-step>(?P<number>{_INSIDE}*+)</plan-step>"
)
_UNFINISHED = (
    rf"<plan(?:-step)?>{_INSIDE}{{0,1000}}+(?:</plan[a-z-]{{0,5}})?\Z"
    r"|<(?:p(?:l(?:a(?:n[a-z-]{0,5})?)?)?)?\Z"
)
_CODE_OR_TAG = f"(?s){_CODE}|{_TAG}"
_NUMBERING = re.compile(r"\A\s*(?:[-*] |\d{1,2}(?:[.)] |、))")


@dataclass(frozen=True, slots=True)
class Checklist:
    steps: tuple[str, ...]
    current: int = 0  # The steps before this index are done.


def checklist_in(texts: Iterable[str]) -> Checklist | None:
    """The latest plan in a run's replies, and how far it has come."""
    steps: tuple[str, ...] = ()
    current = 0
    for tag in (tag for text in texts if "<plan" in text for tag in re.finditer(_CODE_OR_TAG, text)):
        if tag["steps"]:
            new = tuple(one_line(title, STEP_CHARACTERS) for title in _titles(tag["steps"]))
            steps, current = new, current if new == steps else 0
        elif number := re.match(r"\s*\d{1,3}", tag["number"] or ""):
            current = max(int(number[0]) - 1, 0)
    if len(steps) < MIN_STEPS:
        return None
    current = min(current, len(steps) - 1)
    first = max(current + 2 - MAX_STEPS, 0)  # A long plan scrolls.
    return Checklist(steps[first : first + MAX_STEPS], current - first)


def without_checklist(text: str, *, is_growing: bool = False) -> str:
    """The text that people read. A growing text also loses the start of a tag at its end."""
    if "<" not in text:
        return text
    pattern = f"{_CODE_OR_TAG}|{_UNFINISHED}" if is_growing else _CODE_OR_TAG
    rest = re.sub(pattern, r"\g<code>", text)
    return rest if rest == text else rest.strip()


def as_answer(text: str, progress_texts: Sequence[str]) -> str:
    """The final text. `progress_texts` are those that the model wrote beside its calls.

    A plan that first comes with the answer is a part of it, as when someone has asked for a plan.
    """

    def opened(tag: re.Match[str]) -> str:
        if not (steps := tag["steps"]) or any(tag[0] in earlier for earlier in progress_texts):
            return tag[0]
        if "\n" not in steps.strip():
            steps = "\n".join(f"{number}. {title}" for number, title in enumerate(_titles(steps), 1))
        return f"\n{steps.strip()}\n\n"

    return without_checklist(re.sub(_CODE_OR_TAG, opened, text)).strip() if "<plan" in text else text


def _titles(steps: str) -> list[str]:
    titles = (_NUMBERING.sub("", part).strip() for part in re.split(r"[|｜\n]", steps))
    return list(filter(None, titles))
