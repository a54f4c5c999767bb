"""Reads a reply of the Responses API."""

from collections.abc import Callable

from ram.agent.messages import Json, ToolCall
from ram.i18n import _
from ram.llm.errors import AttemptError, from_event
from ram.llm.markup import MarkupFilter
from ram.llm.reader import ReplyReader, as_text
from ram.llm.usage import reported

DELTAS = ("response.output_text.delta", "response.refusal.delta")
ENDS = ("response.completed", "response.incomplete", "response.failed")


class ResponsesReader(ReplyReader):
    """Collects the output items, which must go back to the model in the next request."""

    def __init__(self, markup: MarkupFilter, on_text: Callable[[str], None], cap: int | None) -> None:
        super().__init__(markup, on_text, cap)
        self._items: list[Json] = []
        self._streamed = False  # some of the current message has come as deltas
        self._starts: list[int] = []  # where each message begins in the visible text

    def read_event(self, event: Json) -> str:
        kind = event.get("type")
        if kind in DELTAS:
            text: str = event["delta"]
            return text if self._streamed else self._begin_message() + text
        if kind == "response.output_item.done":
            return self._read_item(event["item"])
        if kind in ENDS:
            if kind == "response.failed":
                self.usage = reported(event)
                raise from_event(event["response"].get("error") or "the response failed")
            return self._end(event["response"], complete=kind == "response.completed")
        if kind == "error" or event.get("error") or (kind is None and event.get("message")):
            raise from_event(event)
        return ""

    def read_body(self, body: Json) -> str:
        if body.get("error") or "output" not in body:
            raise from_event(body.get("error") or body)
        return self._end(body, complete=body.get("status") != "incomplete")

    def calls(self) -> list[ToolCall]:
        return [
            ToolCall(
                str(item.get("call_id") or ""),
                str(item.get("name")),
                as_text(item.get("arguments", item.get("input"))),
            )
            for item in self._items
            if item.get("type") in ("function_call", "custom_tool_call")  # Codex uses the second kind
        ]

    def vendor(self) -> Json:
        """The items to send back, without the text and arguments that the message holds anyway."""
        thoughts = [item for item in self._items if item["type"] == "reasoning"]
        items = list(self._items)
        if not all(item.get("encrypted_content") or item.get("content") for item in thoughts):
            # The provider would look up such reasoning by its id, but stores nothing. Drop it and all ids.
            items = [_without(item, "id") for item in items if item["type"] in ("message", "function_call")]
        if not any(item.get("encrypted_content") for item in thoughts):
            # DeepSeek refuses any item between two calls.
            items.sort(key=lambda item: item["type"] == "function_call")
        while items and items[-1]["type"] == "reasoning":  # the API refuses reasoning as the last item
            items.pop()
        spans = zip(self._starts, [*self._starts[1:], None], strict=False)
        for number, item in enumerate(items):
            if item["type"] == "message":
                items[number] = _without(item, "content") | {"span": next(spans)}
            elif item["type"] == "function_call":
                items[number] = _without(item, "call_id", "name", "arguments")
        return {"items": items} if items else {}

    def _begin_message(self) -> str:
        self._streamed = True
        self._starts.append(len(self.markup.text))
        return "\n\n" if len(self._starts) > 1 else ""

    def _read_item(self, item: Json) -> str:
        self._items.append({key: value for key, value in item.items() if value is not None})
        self.searches += item["type"] == "web_search_call"
        if item["type"] == "reasoning":
            self.markup.expect_no_untagged()
        if item["type"] != "message":
            return ""
        parts = item.get("content") or ()
        self.cite(annotation for part in parts for annotation in part.get("annotations") or ())
        text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
        unstreamed = "" if self._streamed else self._begin_message() + text
        self._streamed = False
        return unstreamed

    def _end(self, response: Json, *, complete: bool) -> str:
        self.done, self.finish = True, "stop"
        self.usage = usage if isinstance(usage := response.get("usage"), dict) else None
        text = "" if self._items else "".join(map(self._read_item, response.get("output") or ()))
        if not complete:
            self.finish = "length"
            if (response.get("incomplete_details") or {}).get("reason") == "content_filter":
                self.failure = AttemptError("refused", _("the reply was filtered"))
            for item in self._items:
                if item["type"] == "function_call":  # no call of an unfinished response may run
                    item["arguments"] = as_text(item.get("arguments")).rstrip("} \n") or "{"
        return text


def _without(item: Json, *keys: str) -> Json:
    return {key: value for key, value in item.items() if key not in keys}
