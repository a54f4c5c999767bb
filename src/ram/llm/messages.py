"""Reads a reply of Anthropic's Messages API."""

from collections.abc import Callable

from ram.agent.messages import Json, ToolCall
from ram.agent.model import ErrorKind
from ram.i18n import _
from ram.llm.errors import AttemptError, from_event
from ram.llm.markup import MarkupFilter
from ram.llm.reader import ReplyReader, as_text
from ram.llm.usage import from_anthropic

THINKING = ("thinking", "redacted_thinking")
# Each kind of delta adds a piece to the block's field of this name.
DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}
FAILED_STOPS: dict[str, ErrorKind] = {
    "refusal": "refused",
    "model_context_window_exceeded": "overflow",
    "schema_enforcement_failed": "outage",
    "pause_turn": "outage",  # the reply is unfinished
}
CHARACTERS_PER_TOKEN = 4


class MessagesReader(ReplyReader):
    """Assembles the content blocks. Thinking blocks must go back to the model unchanged and in order."""

    def __init__(self, markup: MarkupFilter, on_text: Callable[[str], None], cap: int | None) -> None:
        super().__init__(markup, on_text, cap)
        self._started: dict[int, Json] = {}  # each block as it began, by index
        self._pieces: dict[int, dict[str, list[str]]] = {}  # its deltas, by field
        self._reported: Json = {}
        markup.expect_no_untagged()

    def read_event(self, event: Json) -> str:
        match event.get("type"):
            case "content_block_delta":
                return self._read_delta(event["index"], event["delta"])
            case "content_block_start":
                return self._start_block(event["index"], event["content_block"])
            case "message_start":
                self._read_usage(event["message"])
            case "message_delta":
                self._read_usage(event)
                self._read_stop(event["delta"])
            case "message_stop":
                self.done = True
            case "error" | None:
                raise from_event(event)
        return ""

    def read_body(self, body: Json) -> str:
        if "content" not in body:
            raise from_event(body)
        self._read_usage(body)
        self._read_stop(body)
        return "".join(self._start_block(index, block) for index, block in enumerate(body["content"]))

    def calls(self) -> list[ToolCall]:
        return [
            ToolCall(
                str(block.get("id") or ""),
                str(block.get("name")),
                block.get("partial_json") or as_text(block.get("input")),
            )
            for block in self._blocks()
            if block["type"] == "tool_use"
        ]

    def vendor(self) -> Json:
        """The thinking blocks in their places. A call is a placeholder, which the message fills."""
        blocks = [
            {"type": "tool_use"} if block["type"] == "tool_use" else block
            for block in self._blocks()
            if block["type"] in (*THINKING, "tool_use") or block.get("text", "").strip()
        ]
        last = max((index for index, block in enumerate(blocks) if block["type"] in THINKING), default=-1)
        # The message holds the text too. It is stored here only if thinking follows it and so depends on it.
        if not any(block["type"] == "text" for block in blocks[: last + 1]):
            blocks = blocks[: last + 1]
        return {"blocks": blocks} if blocks else {}

    def _blocks(self) -> list[Json]:
        return [
            block | {key: block.get(key, "") + "".join(pieces) for key, pieces in self._pieces[index].items()}
            for index, block in self._started.items()
        ]

    def _start_block(self, index: int, block: Json) -> str:
        is_text = block["type"] == "text"
        follows_text = is_text and any(earlier["type"] == "text" for earlier in self._started.values())
        self._started[index] = {key: value for key, value in block.items() if value is not None}
        self._pieces[index] = {}
        return ("\n\n" if follows_text else "") + (block.get("text") or "") if is_text else ""

    def _read_delta(self, index: int, delta: Json) -> str:
        if not (key := DELTA_FIELDS.get(delta["type"])):
            return ""
        piece = str(delta[key])
        self._pieces[index].setdefault(key, []).append(piece)
        if self.usage:  # the real count comes at the end, so a reply that breaks off keeps this estimate
            self.usage["output_tokens"] += len(piece) / CHARACTERS_PER_TOKEN
        return piece if key == "text" else ""

    def _read_usage(self, holder: Json) -> None:
        """The start reports the input and the end reports the output. Both are totals."""
        self._reported |= {key: value for key, value in (holder.get("usage") or {}).items() if value}
        self.usage = from_anthropic(self._reported) if self._reported else None

    def _read_stop(self, ending: Json) -> None:
        reason = ending.get("stop_reason") or ""
        self.finish = "length" if reason == "max_tokens" else reason
        if kind := FAILED_STOPS.get(reason):
            why = (ending.get("stop_details") or {}).get("explanation")
            self.failure = AttemptError(kind, why or _("it stopped with the reason {reason}", reason=reason))
