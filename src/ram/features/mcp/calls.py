"""Sends one round of a call. A round ends with the result, or with the server's questions.

Since protocol version 2026-07-28, a server returns its questions, and is called again with the answers. An
older server asks while the call stays open. This module makes both look like the newer form.
"""

import asyncio
from collections.abc import Coroutine
from dataclasses import dataclass, field
from uuid import uuid4

from mcp import Client, ClientSession, MCPError, types
from mcp.client.context import ClientRequestContext

from ram.agent.messages import Json
from ram.features.mcp import resources

OPEN_SECONDS = 3600  # how long an older server's call stays open for an answer
OPEN = "open-call:"  # A `requestState` with this prefix names one of `_open_calls`.
GONE = (
    "The call was no longer open when the person answered, so the server did not get the answer."
    " The outcome of this call is unknown."
)
AMBIGUOUS = (
    "Several calls are running, so the client cannot tell whom to ask. Call this tool again by itself."
)


@dataclass
class _OpenCall:
    session: ClientSession
    task: asyncio.Task[Json]
    question: asyncio.Future[Json] = field(default_factory=asyncio.Future)
    answer: asyncio.Future[Json] = field(default_factory=asyncio.Future)


_open_calls: dict[str, _OpenCall] = {}


async def send(client: Client, name: str, arguments: Json, answers: Json, state: str | None) -> Json:
    """Return the protocol's `CallToolResult` or `InputRequiredResult`."""
    if not (state and state.startswith(OPEN)):
        return await _result_or_question(_start(client, _request(client, name, arguments, answers, state)))
    if not (call := _open_calls.get(state)) or call.session is not client.session:
        return _text(GONE) | {"isError": True}
    if not call.answer.done():
        call.answer.set_result(answers["question"])
    call.question, call.answer = asyncio.Future(), asyncio.Future()
    return await _result_or_question(state)


async def on_question(
    context: ClientRequestContext, params: types.ElicitRequestParams
) -> types.ElicitResult | types.ErrorData:
    """Receive an older server's question. It names no call, so refuse it if several could have asked."""
    running = [c for c in _open_calls.values() if c.session is context.session and not c.task.done()]
    # A call that still waits for an answer cannot be asking again, unless the server stopped waiting.
    possible = [call for call in running if not call.question.done() or call.answer.done()]
    if len(possible) != 1 or possible[0].question.done():
        return types.ErrorData(code=types.INVALID_REQUEST, message=AMBIGUOUS)
    call = possible[0]
    call.question.set_result(_dump(params))
    try:
        return types.ElicitResult.model_validate(await asyncio.wait_for(call.answer, OPEN_SECONDS))
    except TimeoutError:
        return types.ElicitResult(action="cancel")


def _start(client: Client, request: Coroutine[None, None, Json]) -> str:
    state = OPEN + uuid4().hex
    _open_calls[state] = _OpenCall(client.session, task := asyncio.create_task(request))
    # A call can fail while it waits for an answer that never comes. asyncio would log that as a fault.
    task.add_done_callback(lambda _: task.cancelled() or task.exception())
    return state


async def _result_or_question(state: str) -> Json:
    call = _open_calls[state]
    either: list[asyncio.Future[Json]] = [call.task, call.question]
    try:
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    except asyncio.CancelledError:
        _drop(state)
        raise
    if call.task.done():
        _drop(state)
        return call.task.result()
    asyncio.get_running_loop().call_later(OPEN_SECONDS, _drop, state)
    return _questions({"question": call.question.result()}) | {"requestState": state}


def _drop(state: str) -> None:
    if call := _open_calls.pop(state, None):
        call.task.cancel()


async def _request(client: Client, name: str, arguments: Json, answers: Json, state: str | None) -> Json:
    responses = {key: types.ElicitResult.model_validate(answer) for key, answer in answers.items()}
    further: Json = {"input_responses": responses or None, "request_state": state}
    try:
        if name == resources.LIST:
            return _text(await resources.list_page(client, str(arguments.get("cursor") or "") or None))
        if name == resources.READ:
            uri = str(arguments.get("uri", ""))
            reply = _dump(await client.session.read_resource(uri, allow_input_required=True, **further))
            return reply | {
                "content": [{"type": "resource", "resource": r} for r in reply.pop("contents", ())]
            }
        return _dump(await client.session.call_tool(name, arguments, allow_input_required=True, **further))
    except MCPError as error:
        pages = error.data.get("elicitations") if isinstance(error.data, dict) else None
        if error.code != types.URL_ELICITATION_REQUIRED or not pages:
            raise
        # An older server refuses the call until the person has visited these pages.
        return _questions({str(n): page for n, page in enumerate(pages)})


def _questions(by_key: Json) -> Json:
    requests = {key: {"method": "elicitation/create", "params": params} for key, params in by_key.items()}
    return {"resultType": "input_required", "inputRequests": requests}


def _text(text: str) -> Json:
    return {"content": [{"type": "text", "text": text}]}


def _dump(model: types.Result | types.RequestParams) -> Json:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)
