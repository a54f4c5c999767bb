"""Serves the demo model's replies as a Chat Completions API."""

import asyncio
import contextlib
import json
import re
import uuid
from collections.abc import Callable
from functools import partial

from aiohttp import web

from ram.playground import demo
from ram.playground.loopback import Json, LoopbackServer

WORD = re.compile(r"\s*[!-~]+|\s*[^!-~\s]{1,3}")
WORD_SECONDS = 0.012
BYTES_PER_TOKEN = 4


class DemoModel(LoopbackServer):
    def __init__(self, locale: Callable[[], str] = str) -> None:
        """`locale` gives the language for a question that shows none."""
        super().__init__()
        self.app.router.add_post("/v1/chat/completions", partial(_complete, locale))


async def _complete(locale: Callable[[], str], request: web.Request) -> web.StreamResponse:
    body = await request.json()
    reply = demo.respond(body, locale())
    if isinstance(reply, str):
        message: Json = {"content": reply}
        deltas, finish = [{"content": word} for word in WORD.findall(reply)], "stop"
    else:
        function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
        call = {"index": 0, "id": f"call_{uuid.uuid4().hex[:12]}", "type": "function", "function": function}
        message = {"tool_calls": [call]}
        deltas, finish = [message], "tool_calls"
    usage = {
        "prompt_tokens": len(await request.read()) // BYTES_PER_TOKEN,
        "completion_tokens": len(message.get("content", "")) // BYTES_PER_TOKEN + 1,
    }
    if not body.get("stream"):
        choice = {"index": 0, "message": message | {"role": "assistant"}, "finish_reason": finish}
        return web.json_response({"model": demo.NAME, "choices": [choice], "usage": usage})
    chunks: list[Json] = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage})
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    with contextlib.suppress(ConnectionError):  # Ram hangs up when a run is stopped
        await response.prepare(request)
        for chunk in chunks:
            await response.write(f"data: {json.dumps(chunk | {'model': demo.NAME})}\n\n".encode())
            await asyncio.sleep(WORD_SECONDS)
        await response.write_eof(b"data: [DONE]\n\n")
    return response
