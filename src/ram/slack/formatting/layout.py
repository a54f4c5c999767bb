"""Splits a text into a few posts. If they cannot hold it all, the whole text follows as a file."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from ram.agent.dialogs import OpenDialog
from ram.i18n import _
from ram.slack.formatting import blocks, markdown, pings
from ram.slack.formatting.blocks import MessageDraft
from ram.slack.formatting.modals import dialog_button
from ram.store.outbox import Outgoing


class FileUpload(NamedTuple):
    name: str
    content: bytes


def first_parts(text: str, posts: int, people: Mapping[str, str] | None = None) -> tuple[list[str], bool]:
    """Return the Markdown of the first `posts` messages, and whether some of the text is left over.

    Only mentions of `people` notify anyone. See `pings.with_pings`.
    """
    head = text[: (posts + 1) * markdown.MAX_BYTES]  # splitting a huge text would block the event loop
    parts = markdown.split(pings.with_pings(markdown.for_slack(head), people or {}))
    return parts[:posts], len(parts) > posts or len(head) < len(text)


def lay_out(
    message: Outgoing, people: Mapping[str, str] | None = None
) -> tuple[MessageDraft, list[MessageDraft | FileUpload]]:
    """Return the first post, and what follows it. The last post has the footer and the buttons."""
    text = message.text.strip() or _("(no text)")
    # A person who stops a run wants no more posts, so an unfinished run's text gets only one post.
    parts, is_cut = first_parts(text, 1 if message.kind == "failure" else markdown.MAX_POSTS, people)
    drafts = [
        MessageDraft(f"{message.marker}.{n}", part, f"{n + 1}/{len(parts)}", run_id=message.run_id)
        for n, part in enumerate(parts)
    ]
    files = [FileUpload(f"answer-{message.marker[:6]}.md", text.encode())] if is_cut else []
    footer = [
        *(_("The whole text follows as {name}", name=file.name) for file in files),
        blocks.footer(message),
    ]
    buttons = [blocks.thumbs(message.run_id)] if message.kind == "answer" and message.run_id else []
    if message.data.get("retry"):
        buttons.append(blocks.retry_button(message))
    if dialog := message.data.get("dialog"):
        buttons.append({"type": "actions", "elements": [dialog_button(OpenDialog(**dialog))]})
    drafts[-1] = replace(drafts[-1], footer=" · ".join(filter(None, footer)), last=buttons)
    return drafts[0], [*drafts[1:], *files]
