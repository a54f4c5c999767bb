"""A model call's request, rebuilt from the trace: exactly, or as messages to read."""

import json

from pydantic import BaseModel

from ram.agent.messages import Json
from ram.llm.wire import request_body
from ram.store.reports.steps import Call, Relayed, Said, Sent, said


class Prompt(BaseModel):
    system: str
    tools: list[str]
    messages: list[Said]


def exact(sent: Sent | Relayed) -> Json:
    if isinstance(sent, Relayed):
        return sent.body | {"input" if sent.api == "responses" else "messages": sent.messages}
    return request_body(sent.attempt, sent.request)


def readable(sent: Sent | Relayed) -> Prompt:
    if isinstance(sent, Relayed):
        tools = [tool.get("function", tool) for tool in sent.body.get("tools") or ()]
        return Prompt(
            system=_text(sent.body.get("instructions")),
            tools=[str(tool.get("name") or tool.get("type")) for tool in tools],
            messages=[_relayed_message(message) for message in sent.messages],
        )
    return Prompt(
        system=sent.request.system,
        tools=[tool["name"] for tool in sent.request.tools],
        messages=[said(message) for message in sent.request.messages],
    )


def _relayed_message(item: Json) -> Said:
    """A message of Chat Completions, or an item of Responses."""
    if item.get("type") == "function_call":
        return Said(role="assistant", calls=[_call(item)])
    if "role" not in item:
        return Said(role="tool", text=_text(item["output"])) if "output" in item else _other(item)
    calls = [_call(call.get("function", call)) for call in item.get("tool_calls") or ()]
    return Said(role=str(item["role"]), text=_text(item.get("content")), calls=calls)


def _other(item: Json) -> Said:
    return Said(role=str(item.get("type", "item")), text=_text(item))


def _call(function: Json) -> Call:
    return Call(name=_text(function.get("name")), arguments=_text(function.get("arguments")))


def _text(content: object) -> str:
    match content:
        case None:
            return ""
        case str(text) | {"text": str(text)}:
            return text
        case list():
            return "\n".join(map(_text, content))
    return json.dumps(content, ensure_ascii=False)
