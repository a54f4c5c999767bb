"""Reads a Chat Completions reply."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ram.agent.messages import Json, ToolCall
from ram.agent.model import ErrorKind
from ram.agent.tools import parse_arguments
from ram.i18n import _
from ram.llm import usage
from ram.llm.errors import AttemptError, from_event
from ram.llm.markup import MarkupFilter
from ram.llm.reader import ReplyReader, as_text

# Only fields with these prefixes are sent back to the model. Strict servers refuse the others.
REPLAYED = ("reasoning", "extra_content", "encrypted_content")
FAILED_FINISHES: dict[ErrorKind, str] = {
    "outage": r"error|insufficient_system_resource|abort|malformed_function_call",
    "overflow": r"context_window_exceeded",
    "refused": r"content_filter|sensitive|safety|prohibited_content|recitation|guardrail",
}


@dataclass
class _PartialCall:
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    vendor: Json = field(default_factory=dict)

    def whole(self) -> ToolCall:
        return ToolCall(self.id, self.name, "".join(self.pieces), self.vendor)

    def is_followed_by(self, call_id: str, name: str, arguments: str) -> bool:
        """Whether a delta starts the next call. Gemini may omit ids, and omit or repeat indexes."""
        if call_id and self.id and call_id != self.id:
            return bool(name) or self._is_complete()
        # Other servers repeat the name with every piece, the last and empty one included.
        return bool(name and self.name and (name != self.name or (arguments and self._is_complete())))

    def _is_complete(self) -> bool:
        return "}" in "".join(self.pieces[-1:]) and parse_arguments(self.whole()) is not None


class ChatReader(ReplyReader):
    """Assembles the text, tool calls and reasoning fields from deltas."""

    def __init__(self, markup: MarkupFilter, on_text: Callable[[str], None], cap: int | None) -> None:
        super().__init__(markup, on_text, cap)
        self._calls: list[_PartialCall] = []
        self._by_index: dict[int | None, _PartialCall] = {}
        self._texts: defaultdict[str, list[str]] = defaultdict(list)
        self._fields: Json = {}

    def read_event(self, event: Json) -> str:
        choices = event.get("choices")
        choice = choices[0] if choices else {}
        if event.get("usage") or "usage" in choice or "x_groq" in event:
            self.usage = usage.reported(event) or self.usage
        if event.get("error") or (choices is None and event.get("message")):
            raise from_event(event)
        if (event.get("base_resp") or {}).get("status_code"):  # MiniMax reports its errors here
            raise from_event(event["base_resp"])
        if finish := choice.get("finish_reason"):
            if choice.get("error"):
                raise from_event(choice)
            for kind, pattern in FAILED_FINISHES.items():
                if re.search(pattern, finish.lower()):
                    self.failure = AttemptError(kind, _("it stopped with the reason {reason}", reason=finish))
            self.finish = "length" if finish.lower() in ("model_length", "max_tokens") else finish
        text = ""
        for key, value in (choice.get("delta") or {}).items():
            if value:
                text += value if key == "content" and type(value) is str else self._read_field(key, value)
        return text

    def read_body(self, body: Json) -> str:
        if not body.get("choices"):
            self.usage = usage.reported(body)
            raise from_event(body)
        choice = body["choices"][0]
        for index, call in enumerate(choice["message"].get("tool_calls") or ()):
            call["index"] = index
        choice["delta"] = choice["message"]
        return self.read_event(body)

    def calls(self) -> list[ToolCall]:
        return [call.whole() for call in self._calls if call.name or call.pieces]

    def vendor(self) -> Json:
        fields = {key: "".join(pieces) for key, pieces in self._texts.items()} | self._fields
        return {key: value for key, value in (("fields", fields), ("think", self.markup.thought)) if value}

    def _read_field(self, key: str, value: Any) -> str:
        if key == "content":
            return "".join(part["text"] for part in value if part.get("type") == "text")
        if key == "refusal":
            return str(value)
        if key == "tool_calls":
            for delta in value:
                self._read_call(delta)
        elif key == "function_call":  # the form that came before `tool_calls`
            self._read_call({"function": value})
        elif key == "annotations":
            self.cite(value)
        elif key == "reasoning_details":
            for block in value:
                _add_block(self._fields.setdefault(key, []), block)
        elif key.startswith(REPLAYED):
            self.markup.expect_no_untagged()
            if isinstance(value, str):
                self._texts[key].append(value)
            else:
                self._fields[key] = value
        return ""

    def _read_call(self, delta: Json) -> None:
        function = delta.get("function") or {}
        call_id, name = str(delta.get("id") or ""), str(function.get("name") or "")
        arguments = as_text(function.get("arguments"))
        call = self._by_index.get(delta.get("index"))
        if call and name and not (call_id or call.pieces) and name != call.name:
            call.name += name  # the name came in pieces
        elif call is None or call.is_followed_by(call_id, name, arguments):
            self._calls.append(call := _PartialCall())
        self._by_index[delta.get("index")] = self._by_index[None] = call
        call.id, call.name = call.id or call_id, call.name or name
        if arguments:
            call.pieces.append(arguments)
        if delta.get("extra_content"):
            call.vendor["extra_content"] = delta["extra_content"]


def _add_block(blocks: list[Json], piece: Json) -> None:
    """Join the pieces of a reasoning block. OpenRouter sends the signature in the last piece."""
    key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece.get("type", ""))
    last = blocks[-1] if blocks else {}
    if key and not last.get("signature") and all(last.get(k) == piece.get(k) for k in ("type", "index")):
        text = (last.get(key) or "") + (piece.get(key) or "")
        last |= {name: value for name, value in piece.items() if value} | {key: text}
    else:
        blocks.append(piece)
