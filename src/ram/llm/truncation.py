"""Notices that a server dropped a part of a long prompt without an error, as Ollama does."""

import orjson

from ram.agent.messages import Json
from ram.agent.model import Request
from ram.i18n import N_, _
from ram.llm import usage
from ram.llm.errors import AttemptError

SMALLEST_CUT = 1024  # Ollama keeps at least half of its window, and the window has at least 2,048 tokens
MARGIN = 500
# This table turns each byte of UTF-8 into "w" (a part of a word), "c" (a CJK character's start) or a space.
BYTE_CLASSES = bytes(
    ord("c" if 0xE3 <= byte <= 0xED else "w" if bytes([byte]).isalnum() or 0xC0 <= byte <= 0xE1 else " ")
    for byte in range(256)
)
CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
FIX = N_("An admin should raise the server's context length (OLLAMA_CONTEXT_LENGTH for Ollama).")


def check(request: Request, reported: Json) -> None:
    """Raise an overflow if the server counted clearly fewer tokens than the request must have."""
    read = usage.count(reported).input
    if read < SMALLEST_CUT:
        return
    # A count just above a multiple of 1,024 is what Ollama reports for its window or half of it.
    margin = 0 if read % SMALLEST_CUT < 8 else read // 10 + MARGIN
    if _fewest_tokens(request) > read + usage.outside_input(reported) + margin:
        raise AttemptError(
            "overflow", _("it read only {read:,} tokens and dropped the rest", read=read), fix=FIX
        )


def _fewest_tokens(request: Request) -> int:
    """A token holds at most one word, about twelve letters, or about two CJK characters."""
    texts = [request.system, orjson.dumps(request.tools).decode()]
    texts += [message.text for message in request.messages]
    texts += [call.arguments for message in request.messages for call in message.calls]
    classes = " ".join(texts).encode(errors="replace").translate(BYTE_CLASSES, CONTINUATION_BYTES)
    return max(classes.count(b" w"), classes.count(b"w") // 12) + classes.count(b"c") // 2
