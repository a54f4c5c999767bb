"""Shared code of the tools that post a review, an issue or a work item."""

import hashlib
from collections.abc import Sequence
from typing import Annotated

from pydantic import BaseModel, ConfigDict, PositiveInt, WithJsonSchema

from ram.agent.tools import Context, ToolError
from ram.agent.truncation import truncate
from ram.features.code.forges import text
from ram.i18n import _

MAX_ON_CARD, MAX_BYTES = 7000, 50_000
UNCUT = 60_000  # This is more than `approve` accepts, so nothing that is posted was cut.
MAX_TITLE = 250


class InlineComment(BaseModel):
    model_config = ConfigDict(extra="forbid")

    path: str
    line: PositiveInt
    text: str


_FIELDS = {"path": {"type": "string"}, "line": {"type": "integer"}, "text": {"type": "string"}}
# The schema is written out, because some providers refuse `$ref`.
InlineComments = Annotated[
    Sequence[InlineComment],
    WithJsonSchema({"type": "array", "items": {"type": "object", "properties": _FIELDS}}),
]


def postable(markdown: str) -> str:
    """Returns the text as the host will get it, so that the asker approves exactly that."""
    if not markdown.strip():
        raise ToolError("A text is empty. Write it, and call again.")
    return text.public(markdown.strip(), UNCUT)


def postable_title(title: str) -> str:
    if not 0 < len(title := text.title(title, UNCUT)) <= MAX_TITLE:
        raise ToolError(f"A title must have 1 to {MAX_TITLE} characters. Write it again.")
    return title


def postable_comments(comments: Sequence[InlineComment]) -> list[InlineComment]:
    return [InlineComment(path=c.path.lstrip("/"), line=c.line, text=postable(c.text)) for c in comments]


def review_text(summary: str, comments: Sequence[InlineComment]) -> str:
    return text.page(summary, *(f"{each.path}:{each.line}\n{each.text}" for each in comments))


async def approve(ctx: Context, question: str, shown: str) -> None:
    """Returns once the asker approves the text. One that is too long for a card is shown as a file."""
    content = shown.encode(errors="replace")
    if len(content) > MAX_BYTES:
        raise ToolError(f"This is too long to post (over {MAX_BYTES:,} bytes). Shorten it.")
    if len(content) > MAX_ON_CARD:
        name = f"{reference(ctx, shown)}.md"
        if all(asked.step_id != ctx.step_id for asked in await ctx.approvals()):  # The call runs again later.
            await ctx.send_file(name, content)
        shown = _(
            "{start}\n\nThe whole text is in the file {name}, above.", start=truncate(shown, 500), name=name
        )
    await ctx.approve(question, shown, by="asker")


def reference(ctx: Context, *content: object) -> str:
    """Identifies a post. It goes into the post, so that Ram can find it after a crash or a lost reply."""
    identity = repr((ctx.run.place.channel, ctx.run.place.conversation_id, content))
    return f"ram-{hashlib.sha256(identity.encode()).hexdigest()[:12]}"


def marked(markdown: str, reference: str) -> str:
    """Adds the reference as a link definition, which Markdown hides."""
    return f"{markdown}\n\n[//]: # ({reference})"
