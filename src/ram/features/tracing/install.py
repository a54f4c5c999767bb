"""The background service that sends what has finished."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from ram.config import ConfigError
from ram.features.tracing import queries, spans, variables
from ram.features.tracing.config import TracingConfig
from ram.features.tracing.connecting import connect
from ram.host import Host
from ram.logs import log

if TYPE_CHECKING:
    from ram.features.tracing.collector import Collector

BATCH = 200
BATCH_WITH_TEXT = 10  # The span of each model call then holds its whole prompt.
MAX_RETRY_SECONDS = 60


async def install(host: Host) -> None:
    try:
        collector = connect()
    except ConfigError as error:  # The variables may be meant for another program, so Ram still starts.
        log.error("no spans are sent", reason=str(error))
        return
    if collector:
        host.cleanup.callback(collector.close)
        await host.db.write(queries.begin)
        host.services.append(partial(_keep_sending, host, collector))


async def _keep_sending(host: Host, collector: "Collector") -> None:
    delay = seconds = variables.delay_seconds()
    last_problem = None
    while True:
        await asyncio.sleep(seconds)
        problem = await _send_all(host, collector)
        if problem and problem != last_problem:
            log.warning("spans wait for the OpenTelemetry collector", reason=problem)
        elif last_problem and not problem:
            log.info("spans reach the OpenTelemetry collector again")
        seconds = min(seconds * 2, MAX_RETRY_SECONDS) if problem else delay
        last_problem = problem


async def _send_all(host: Host, collector: "Collector") -> str | None:
    """Send batches until none is left. Return the problem if the collector did not take one."""
    with_text = variables.captures_text()
    with_private_text = host.config.get().section(TracingConfig).otel_private_text
    limit = BATCH_WITH_TEXT if with_text else BATCH

    def shows_text(run: queries.Run) -> bool:
        return with_text and (not run.is_private or with_private_text)

    while rows := await host.db.read_in_thread(queries.unsent, host.node_id, limit):
        if problem := await collector.send(await host.db.read_in_thread(spans.build, rows, shows_text)):
            return problem
        await host.db.write(queries.mark_sent, rows)
        if len(rows) < limit:
            break
    return None
