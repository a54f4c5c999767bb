"""The attributes that hold text. Spans carry them only if the operator asks for that."""

import orjson

from ram.agent.messages import Json, Message
from ram.features.tracing.queries import Run
from ram.secrets import clean, clean_json
from ram.store.database import Connection
from ram.store.reports import steps


def of_run(run: Run) -> Json:
    found = {"gen_ai.input.messages": _dump([{"role": "user", "parts": _text(run.question)}])}
    return found | _output(_text(run.answer), "stop")


def of_model_call(conn: Connection, run_id: int, call_id: int) -> Json:
    [body] = steps.bodies(conn, run_id, "model", call_id)
    assert isinstance(body, steps.ModelCall)
    calls = [{"type": "tool_call", **call.model_dump()} for call in body.calls or ()]
    found = _output([*_text(body.reply), *calls], body.finish)
    # A coding CLI's request is in its provider's own format, so only its reply is given.
    if isinstance(sent := steps.sent(conn, run_id, call_id), steps.Sent):
        found["gen_ai.system_instructions"] = _dump(_text(sent.request.system))
        found["gen_ai.input.messages"] = _dump([_message(each) for each in sent.request.messages])
    return found


def of_tool_call(conn: Connection, run_id: int, call_id: int) -> Json:
    [body] = steps.bodies(conn, run_id, "tool", call_id)
    assert isinstance(body, steps.ToolCall)
    return {
        "gen_ai.tool.call.arguments": clean(body.arguments),
        "gen_ai.tool.call.result": clean(body.preview or body.result),  # This is what the model read.
    }


def _message(message: Message) -> Json:
    if message.role == "tool":
        result = {"type": "tool_call_response", "id": message.call_id, "response": message.text}
        return {"role": "tool", "parts": [result]}
    calls = [
        {"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments}
        for call in message.calls
    ]
    role = "assistant" if message.role == "assistant" else "user"
    return {"role": role, "parts": [*_text(message.text), *calls]}


def _output(parts: list[Json], finish: str) -> Json:
    message = {"role": "assistant", "parts": parts, "finish_reason": finish}
    return {"gen_ai.output.messages": _dump([message])} if parts else {}


def _text(text: str) -> list[Json]:
    return [{"type": "text", "content": text}] if text else []


def _dump(value: list[Json]) -> str:
    return orjson.dumps(clean_json(value)).decode()
