"""Estimates what filled a prompt. A provider reports only the total, so it is split by size."""

import json
from collections import Counter, deque
from collections.abc import Sequence
from typing import Literal, get_args

from pydantic import BaseModel

from ram.agent.window import IMAGE_TOKENS, text_tokens
from ram.i18n import N_, _
from ram.store.reports.steps import Said

Kind = Literal["system", "tools", "summary", "thread", "replies", "results", "images"]
LABELS: dict[Kind, str] = {
    "system": N_("system text"),
    "tools": N_("tool schemas"),
    "summary": N_("summary"),
    "thread": N_("thread messages"),
    "replies": N_("model's replies"),
    "results": N_("tool results"),
    "images": N_("images"),
}
KIND_OF_ROLE: dict[str, Kind] = {
    "system": "system",
    "developer": "system",
    "summary": "summary",
    "user": "thread",
    "tool": "results",
}


class Part(BaseModel):
    kind: Kind
    name: str  # For tool results, this is the tool's name.
    tokens: int  # an estimate


def parts_of(system: str, tools: object, messages: Sequence[Said]) -> list[Part]:
    """Return the parts in the order of `Kind`, with the largest results first."""
    sizes = Counter[tuple[Kind, str]]()
    sizes["system", ""] = text_tokens(system)
    sizes["tools", ""] = (
        text_tokens(json.dumps(tools, ensure_ascii=False, separators=(",", ":"))) if tools else 0
    )
    unanswered: deque[str] = deque()  # Results follow their calls, in the same order.
    for said in messages:
        kind, name = KIND_OF_ROLE.get(said.role, "replies"), ""
        if unanswered and said.role == "tool":
            name = unanswered.popleft()
        elif unanswered and said.role == "user":  # Anthropic's API has all of a turn's results in one.
            kind, name = "results", unanswered[0] if len(set(unanswered)) == 1 else ""
            unanswered.clear()
        unanswered.extend(call.name for call in said.calls)
        sizes[kind, name] += text_tokens(
            said.text + "".join(call.name + call.arguments for call in said.calls)
        )
        sizes["images", ""] += IMAGE_TOKENS * said.images
    parts = [Part(kind=kind, name=name, tokens=tokens) for (kind, name), tokens in sizes.items() if tokens]
    return sorted(parts, key=lambda part: (get_args(Kind).index(part.kind), -part.tokens))


def in_words(parts: Sequence[Part]) -> str:
    """For example: "system text 40%, results of bash 60%"."""
    total = sum(part.tokens for part in parts)
    names = [_("results of {tool}", tool=part.name) if part.name else _(LABELS[part.kind]) for part in parts]
    return ", ".join(f"{name} {part.tokens / total:.0%}" for name, part in zip(names, parts, strict=True))
