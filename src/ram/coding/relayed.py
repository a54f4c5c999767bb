"""What the relay lets through to the provider, and what it reads in the reply."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson

from ram.agent.messages import Json
from ram.llm import usage
from ram.llm.catalog import Spec
from ram.llm.config import Api
from ram.secrets import clean_json

# Anything in the sandbox can call the relay. Other keys and tool types could have the provider
# reach the web for it, choose another model, or read what the account has stored.
KEYS = {"messages", "input", "instructions", "tools", "tool_choice", "parallel_tool_calls", "stream", "stop"}
KEYS |= {"temperature", "top_p", "max_tokens", "max_completion_tokens", "max_output_tokens", "text"}
KEYS |= {"reasoning", "reasoning_effort", "thinking", "response_format", "include", "prompt_cache_key"}
LOCAL_TOOLS = ("function", "custom", "namespace", "local_shell", "apply_patch", "tool_search")
LINKS = ("image_url", "video_url", "audio_url", "file_url", "file_data", "file_id", "server_url")


def outgoing(raw: bytes, spec: Spec, api: Api) -> tuple[bytes, list[bytes]]:
    """The body to send, and its parts for the trace. Raises ValueError for one that is not relayed."""
    asked = orjson.loads(raw)
    history = "input" if api == "responses" else "messages"
    if not isinstance(asked, dict) or not isinstance(messages := asked.get(history), list):
        raise ValueError(f"The request must be a JSON object with a list under {history!r}.")
    if any(_is_link(node) for node in _objects(messages)):
        raise ValueError("Links for the provider to fetch are not relayed. Send the content itself.")
    body = {key: value for key, value in asked.items() if key in KEYS}
    for holder in (body, *(message for message in messages if isinstance(message, dict))):
        if tools := holder.pop("tools", None):
            holder["tools"] = [t for t in tools if isinstance(t, dict) and t.get("type") in LOCAL_TOOLS]
    if api == "responses":
        body["store"] = False
    elif body.get("stream"):
        body["stream_options"] = {"include_usage": True}
    # Each OpenCode line uses one name for the cap, whatever the provider takes.
    if cap := body.pop("max_tokens", None) or body.pop("max_completion_tokens", None):
        usual = "max_completion_tokens" if spec.provider.is_openai else "max_tokens"
        body[spec.config.max_tokens_parameter or usual] = cap
    body |= (spec.config.options if api == spec.api else {}) | {"model": spec.id}
    rest = {key: value for key, value in body.items() if key != history}
    return orjson.dumps(body), [orjson.dumps(clean_json(part)) for part in (rest, *messages)]


def _objects(value: Any) -> Iterator[Json]:
    if isinstance(value, dict):
        yield value
        value = [child for key, child in value.items() if key != "parameters"]
    for child in value if isinstance(value, list) else ():
        yield from _objects(child)


def _is_link(node: Json) -> bool:
    targets = (node[key] for key in LINKS if node.get(key))
    return any(not str(t.get("url") if isinstance(t, dict) else t).startswith("data:") for t in targets)


class Heard:
    """Follows a reply of either API, streamed or whole."""

    def __init__(self) -> None:
        self.usage: Json | None = None
        self.first_at: float | None = None
        self.finish = ""
        self.error = ""
        self._pieces: list[str] = []
        self._rest = b""

    @property
    def text(self) -> str:
        return "".join(self._pieces).strip()

    def feed(self, chunk: bytes) -> None:
        self.first_at = self.first_at or time.time()
        *lines, self._rest = (self._rest + chunk).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                self.take(line[5:])

    def take(self, data: bytes) -> None:
        with suppress(ValueError, TypeError, AttributeError):  # "[DONE]", or a shape that is not known
            event = orjson.loads(data)
            self.usage = usage.reported(event) or self.usage
            self._read(event)

    def _read(self, event: Json) -> None:
        match event:
            case {"choices": [dict(choice), *_]}:
                message = choice.get("delta") or choice.get("message") or {}
                self._pieces.append(str(message.get("content") or ""))
                for call in message.get("tool_calls") or ():
                    self._call(call.get("function") or {})
                self.finish = str(choice.get("finish_reason") or self.finish)
            case {"type": "response.output_item.done", "item": {"type": "message", "content": list(parts)}}:
                self._pieces += [str(part.get("text", "")) for part in parts]
            case {"type": "response.output_item.done", "item": {"name": str()} as item}:
                self._call(item)
            case {"type": "response.completed" | "response.incomplete" as kind}:
                self.finish = "stop" if kind == "response.completed" else "length"
            case {"error": {"message": str(said)}} | {"response": {"error": {"message": str(said)}}}:
                self.error = said

    def _call(self, call: Json) -> None:
        name = f"\n{call['name']} " if call.get("name") else ""
        self._pieces.append(f"{name}{call.get('arguments') or call.get('input') or ''}")
