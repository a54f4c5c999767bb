"""Writing a run's messages, model calls and tool calls, and reading them back."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import orjson
from sqlalchemy import Connection, Double, bindparam, func, insert, select, update

from ram.agent.messages import Excerpt, Image, Json, Message, ToolCall
from ram.agent.model import Request, Usage
from ram.agent.window import Window
from ram.secrets import clean, clean_json
from ram.store import blobs
from ram.store.tables import agent_run, ask, conversation, llm_call, message, tool_call

_add_message = insert(message)
_rows = select(*message.c["role", "text", "seq", "pinned", "run_id", "rest"])
_messages = _rows.where(message.c.role != "whole")
_history = _messages.where(
    message.c.conversation_id == bindparam("target"),
    message.c.seq > bindparam("reset_seq"),
    (message.c.seq >= bindparam("first_seq")) | message.c.pinned,
).order_by(message.c.seq)
_add_llm_call = insert(llm_call).returning(llm_call.c.id)
_set_llm_call = update(llm_call).where(llm_call.c.id == bindparam("target"))
_add_tool_call = insert(tool_call).returning(tool_call.c.id)
_set_tool_call = update(tool_call).where(tool_call.c.id == bindparam("target"))
_price = bindparam("price", type_=Double)
_charge = (
    update(agent_run)
    .where(agent_run.c.id == bindparam("target"))
    .values(
        steps=agent_run.c.steps + bindparam("step"),
        input_tokens=agent_run.c.input_tokens + bindparam("input"),
        output_tokens=agent_run.c.output_tokens + bindparam("output"),
        cost=func.coalesce(agent_run.c.cost + _price, agent_run.c.cost, _price),
    )
)


@dataclass(slots=True)
class StoredToolCall:
    id: int
    asked_seq: int
    call_id: str
    name: str
    arguments: str
    status: str


def add_messages(conn: Connection, conversation_id: int, run_id: int, messages: Sequence[Message]) -> None:
    for new in messages:
        for image in new.images:
            if image.data:  # one without data is stored already
                blobs.put(conn, image.data)
    shared = {"conversation_id": conversation_id, "run_id": run_id, "created_at": time.time()}
    rows = [
        shared
        | {"seq": new.seq, "role": new.role, "text": new.text, "pinned": new.pinned, "rest": _rest(new)}
        for new in messages
    ]
    if rows:
        conn.execute(_add_message, rows)


def replace_message(conn: Connection, conversation_id: int, new: Message) -> None:
    this = update(message).where(message.c.conversation_id == conversation_id, message.c.seq == new.seq)
    conn.execute(this.values(text=new.text, rest=_rest(new)))


def _rest(new: Message) -> Json:
    rest: Json = {name: getattr(new, name) for name in ("call_id", "model", "vendor", "composed", "final")}
    rest["outside"] = new.untrusted  # The stored key keeps its first name.
    rest["calls"] = [asdict(call) for call in new.calls]
    rest["images"] = [{"sha": image.sha, "mime": image.mime} for image in new.images]
    rest["excerpts"] = [
        {name: value for name in Excerpt.__slots__ if (value := getattr(excerpt, name))}
        for excerpt in new.excerpts
    ]
    return {name: value for name, value in rest.items() if value}


def _to_message(row: Sequence[Any]) -> Message:
    role, text, seq, pinned, run_id, rest = row
    if "calls" in rest:
        rest["calls"] = tuple(ToolCall(**call) for call in rest["calls"])
    if "images" in rest:
        rest["images"] = tuple(Image(**image) for image in rest["images"])
    if "excerpts" in rest:
        rest["excerpts"] = tuple(Excerpt(**excerpt) for excerpt in rest["excerpts"])
    return Message(
        role, text, seq, pinned=pinned, run_id=run_id, untrusted=rest.pop("outside", False), **rest
    )


def history(conn: Connection, conversation_id: int, first_seq: int = 0, reset_seq: int = 0) -> list[Message]:
    bounds = {"target": conversation_id, "first_seq": first_seq, "reset_seq": reset_seq}
    return [_to_message(row) for row in conn.execute(_history, bounds)]


def all_messages(conn: Connection, conversation_id: int) -> list[Message]:
    """Every stored message, also the whole of each large result."""
    rows = conn.execute(_rows.where(message.c.conversation_id == conversation_id).order_by(message.c.seq))
    return [_to_message(row) for row in rows]


def messages_until(conn: Connection, conversation_id: int, last: int) -> list[Message]:
    """The messages and wholes up to the one at `last`."""
    wanted = message.c.conversation_id == conversation_id, message.c.seq <= last
    return [_to_message(row) for row in conn.execute(_rows.where(*wanted).order_by(message.c.seq))]


def quoting_wholes(conn: Connection, conversation_id: int, reset_seq: int) -> list[Message]:
    """The wholes of the large results that quote Slack messages."""
    quotes = message.c.role == "whole", message.c.rest["excerpts"].as_string().is_not(None)
    rows = conn.execute(
        _rows.where(message.c.conversation_id == conversation_id, message.c.seq > reset_seq, *quotes)
    )
    return [_to_message(row) for row in rows]


def whole_result(conn: Connection, conversation_id: int, seq: int) -> Message | None:
    """A tool's result with its whole text, unless `context reset` has dropped it."""
    reset_seq = select(conversation.c.reset_seq).where(conversation.c.id == conversation_id).scalar_subquery()
    wanted = message.c.conversation_id == conversation_id, message.c.seq.in_([seq - 1, seq])
    found = {
        m.seq: m for m in map(_to_message, conn.execute(_rows.where(*wanted, message.c.seq > reset_seq)))
    }
    if not (result := found.get(seq)) or result.role != "tool":
        return None
    whole = found.get(seq - 1)
    return (
        replace(result, text=whole.text, excerpts=whole.excerpts)
        if whole and whole.role == "whole"
        else result
    )


def with_images(conn: Connection, messages: Sequence[Message]) -> list[Message]:
    stored = blobs.get(conn, (image.sha for m in messages for image in m.images if not image.data))
    return [
        replace(m, images=tuple(replace(image, data=image.data or stored[image.sha]) for image in m.images))
        for m in messages
    ]


def request_of(conn: Connection, conversation_id: int, stored: Json) -> Request:
    """What a call of the loop sent, from its `request` column. Images come without their data."""
    parts = blobs.get(conn, (stored[name] for name in ("system", "tools", "prompt") if name in stored))
    if "window" in stored:
        window = Window(**stored["window"])
        seq = message.c.seq
        sent = seq.between(window.first, window.last) | seq.in_([*window.kept, window.summary])
        rows = conn.execute(_messages.where(message.c.conversation_id == conversation_id, sent).order_by(seq))
        messages = window.apply(map(_to_message, rows))
    else:
        messages = [Message("user", parts[stored["prompt"]].decode())]
    return Request(parts[stored["system"]].decode(), messages, orjson.loads(parts[stored["tools"]]))


def begin_llm_call(conn: Connection, /, run_id: int, **columns: Any) -> int:
    """Add a model call with `purpose`, `model`, `api`, `request`, `started_at` and maybe `parent_id`."""
    return int(conn.execute(_add_llm_call, {"run_id": run_id, "status": "running", **columns}).scalar_one())


def end_llm_call(
    conn: Connection, /, run_id: int, call_id: int, usage: Usage, *, step: bool = False, **columns: Any
) -> None:
    """Close a model call and charge its run, which budgets count. An `error` marks it as failed."""
    values = {
        "status": "error" if columns.get("error") else "ok",
        "finished_at": time.time(),
        "cost": usage.cost,
    }
    counts = {f"{name}_tokens": getattr(usage, name) for name in ("input", "output", "cached", "reasoning")}
    conn.execute(_set_llm_call, {"target": call_id} | values | counts | clean_json(columns))
    used = {"step": int(step), "input": usage.input, "output": usage.output, "price": usage.cost}
    conn.execute(_charge, {"target": run_id, **used})


def begin_tool_call(conn: Connection, /, run_id: int, name: str, arguments: str, **columns: Any) -> int:
    """Add a tool call. `columns` takes `label` and, for a step inside another tool, `parent_id`."""
    values = {"run_id": run_id, "name": clean(name), "arguments": clean(arguments), "status": "running"}
    row = values | {"started_at": time.time()} | clean_json(columns)
    return int(conn.execute(_add_tool_call, row).scalar_one())


def set_tool_call(conn: Connection, /, step_id: int, status: str, **columns: Any) -> None:
    """Set a tool call's status. `columns` takes `details`, and a `result` that is not in the history."""
    finished_at = None if status in ("running", "waiting") else time.time()
    values = {"target": step_id, "status": status, "finished_at": finished_at}
    conn.execute(_set_tool_call, values | clean_json(columns))


def tool_calls(conn: Connection, run_id: int) -> list[StoredToolCall]:
    """The loop's own calls, without the steps inside them."""
    columns = (tool_call.c[name] for name in StoredToolCall.__slots__)
    own = select(*columns).where(tool_call.c.run_id == run_id, tool_call.c.parent_id.is_(None))
    return [StoredToolCall(*row) for row in conn.execute(own.order_by(tool_call.c.id))]


def calls_since_doubt(conn: Connection, conversation_id: int, name: str) -> list[tuple[str, bool]]:
    """This tool's calls in the thread that may have taken effect unseen, and later ones that succeeded.

    Each is its arguments and whether it succeeded, newest first.
    """
    # A tool asks before its first side effect, so one that was cut short while it waited did nothing.
    waited = select(ask.c.id).where(
        ask.c.run_id == tool_call.c.run_id, ask.c.tool_call_id == tool_call.c.id, ask.c.status == "withdrawn"
    )
    crashed = tool_call.c.details["traceback"].as_string().is_not(None)
    in_doubt = (tool_call.c.status == "interrupted") & ~waited.exists() | crashed
    calls = (
        select(*tool_call.c["id", "arguments", "status"])
        .join(agent_run)
        .where(agent_run.c.conversation_id == conversation_id, tool_call.c.name == name)
        .where(tool_call.c.parent_id.is_(None))
        .order_by(tool_call.c.id.desc())
    )
    if not (rows := conn.execute(calls.where(in_doubt)).all()):
        return []
    later = calls.where(tool_call.c.id >= rows[-1].id, in_doubt | (tool_call.c.status == "ok"))
    return [(row.arguments, row.status == "ok") for row in conn.execute(later)]


def interrupt(conn: Connection, run_id: int, *, tools: bool) -> None:
    """Close the loop's calls that will never finish."""
    for table in (llm_call, tool_call) if tools else (llm_call,):
        unfinished = table.c.status.in_(["running", "waiting"]), table.c.parent_id.is_(None)
        closed = update(table).where(table.c.run_id == run_id, *unfinished)
        conn.execute(closed.values(status="interrupted", finished_at=time.time()))
