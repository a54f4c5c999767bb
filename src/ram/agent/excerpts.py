"""Where a history quotes Slack messages, so that it can follow their edits and deletions."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from ram.agent.messages import Excerpt, Image, Message
from ram.agent.truncation import truncate_middle

DELETED = "[This message was deleted.]"
FILES_DELETED = "[The attached files were deleted.]"
REMOVED = "[removed]"
EDITED_CHARACTERS = 20_000  # an edited text may grow to this length, or to twice its old length
MAX_ECHOES = 500
_WORD = re.compile(r"[A-Za-z0-9_@#$%^&*+!./~-]{6,200}")
_UNUSUAL = re.compile(r"[0-9@#$%^&*+!]|-.*-")


@dataclass(frozen=True, slots=True)
class Change:
    """What a Slack message has become."""

    ts: str
    thread_ts: str  # the first message of its thread, which may be this one
    text: str | None = None  # None if it was deleted
    edited: str = ""  # when it was last edited; an older change never replaces a newer one
    files: Sequence[str] = ()  # the ids of the files that it still has
    untrusted: bool = False
    was_answer: bool = False  # it was Ram's answer, which other threads quote under the first message

    def text_for(self, excerpt: Excerpt, old: str) -> str:
        if excerpt.part == "answer" and self.was_answer and excerpt.thread_ts == self.thread_ts:
            return DELETED
        if excerpt.ts != self.ts:
            return old
        if excerpt.part == "files":
            return old if set(excerpt.files) <= set(self.files) else FILES_DELETED
        if self.text is None:
            return DELETED
        if excerpt.part == "answer" or self.edited < excerpt.edited:
            return old
        return truncate_middle(self.text, max(EDITED_CHARACTERS, 2 * len(old)))


def joined(parts: Iterable[Message | str], separator: str = "\n") -> Message:
    """One user message that holds all the parts, with their excerpts, images and marks."""
    texts: list[str] = []
    excerpts: list[Excerpt] = []
    images: list[Image] = []
    offset, untrusted, composed = 0, False, False
    for part in parts:
        if isinstance(part, Message):
            excerpts += [replace(e, start=e.start + offset, end=e.end + offset) for e in part.excerpts]
            images += part.images
            untrusted, composed, part = untrusted or part.untrusted, composed or part.composed, part.text
        texts.append(part)
        offset += len(part) + len(separator)
    return Message(
        "user",
        separator.join(texts),
        images=tuple(images),
        untrusted=untrusted,
        composed=composed,
        excerpts=tuple(excerpts),
    )


def sliced(message: Message, start: int, end: int) -> Message:
    """`text[start:end]`, with what it holds of each excerpt."""
    excerpts = (
        replace(e, start=max(e.start, start) - start, end=min(e.end, end) - start)
        for e in message.excerpts
        if e.start < end and e.end > start
    )
    return Message(message.role, message.text[start:end], excerpts=tuple(excerpts))


def revised(message: Message, change: Change) -> Message:
    pieces, excerpts, position, growth = [], [], 0, 0
    images, untrusted = list(message.images), message.untrusted
    for excerpt in message.excerpts:
        old = message.text[excerpt.start : excerpt.end]
        new = change.text_for(excerpt, old)
        pieces += [message.text[position : excerpt.start], new]
        position, start = excerpt.end, excerpt.start + growth
        growth += len(new) - len(old)
        if new != old:
            images = [image for image in images if image.sha not in excerpt.images]
            untrusted |= change.untrusted
        if excerpt.ts == change.ts:
            excerpt = replace(excerpt, edited=max(excerpt.edited, change.edited))
        if new not in (DELETED, FILES_DELETED):
            excerpts.append(replace(excerpt, start=start, end=start + len(new)))
    text = "".join((*pieces, message.text[position:]))
    return replace(message, text=text, excerpts=tuple(excerpts), images=tuple(images), untrusted=untrusted)


def unusual_words(old: str, kept: str) -> list[str]:
    """The words that look like a password, key or address and are now gone, the longest first."""
    words = (word.strip(".!*~_") for word in dict.fromkeys(_WORD.findall(old)))
    unusual = [word for word in words if len(word) >= 6 and _UNUSUAL.search(word)][: 10 * MAX_ECHOES]
    return sorted([word for word in unusual if word not in kept][:MAX_ECHOES], key=len, reverse=True)


def without_words(text: str, words: Collection[str]) -> str:
    for word in words:
        text = text.replace(word, REMOVED)
    return text


def without_echoes(message: Message, words: Collection[str]) -> Message:
    """The model may have repeated removed text in its reasoning, its calls or its answer."""

    def scrub_json(text: str) -> str:
        if (scrubbed := without_words(text, words)) != text:
            try:
                json.loads(scrubbed)
            except ValueError:
                return "{}"
        return scrubbed

    calls = tuple(replace(call, arguments=scrub_json(call.arguments)) for call in message.calls)
    return replace(message, text=without_words(message.text, words), calls=calls, vendor={})
