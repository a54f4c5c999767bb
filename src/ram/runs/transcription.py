"""Transcribes a clip as a traced model call of the run, so that budgets count its cost."""

import time
from typing import Any

import orjson

from ram.agent.model import ModelError, Transcriber, Usage
from ram.agent.run import Place
from ram.budgets import over_budget
from ram.host import Host
from ram.i18n import english
from ram.runs.journal import Journal
from ram.store import blobs, trace
from ram.store.database import Connection


async def transcribe(
    host: Host, place: Place, model: Transcriber, journal: Journal, name: str, content: bytes, seconds: float
) -> str:
    """Raises ModelError."""
    if reason := await host.db.read(over_budget, host.config.get().budgets, place.user, place.channel):
        raise ModelError("money", f"it was not transcribed. {english(reason)}")
    started_at = time.time()

    def record(conn: Connection, /, usage: Usage, **outcome: Any) -> None:
        body = orjson.dumps({"model": model.name, "file": name, "bytes": len(content)})
        columns = {"model": model.name, "api": "transcriptions", "started_at": started_at}
        request = {"parts": [blobs.put(conn, body)]}
        call_id = trace.begin_llm_call(
            conn, journal.run_id, purpose="transcription", request=request, **columns
        )
        trace.end_llm_call(conn, journal.run_id, call_id, usage, **outcome)

    try:
        text, usage = await model.transcribe(name, content, seconds)
    except ModelError as error:
        await journal.commit(record, Usage(), error_kind=error.kind, error=str(error))
        raise
    # The transcript is kept only in the history, which it leaves if the clip is deleted.
    await journal.commit(record, usage)
    return text
