"""Deletes unused attachments, and old traces if `retention_days` asks for it."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import TypeVar

from ram import disk
from ram.host import Host
from ram.logs import log
from ram.store import retention

T = TypeVar("T")
HOUR, DAY = 3600, 86400
FIRST_SWEEP_SECONDS = 60  # the sweep must not slow the first answers after a start
BATCH = 20  # small, as each mention's commit waits behind it
PAUSE_SECONDS = 0.02
REDELIVERY_SECONDS = 2 * DAY  # Slack retries an event for a day


async def keep_sweeping(host: Host) -> None:
    await asyncio.sleep(FIRST_SWEEP_SECONDS)
    while True:
        await sweep(host)
        await asyncio.sleep(HOUR)


async def sweep(host: Host) -> None:
    await _delete_old_traces(host)
    await asyncio.to_thread(host.files.sweep)


async def _delete_old_traces(host: Host) -> None:
    config, db = host.config.get(), host.db
    if config.retention_days is None:
        return
    # Keep each event while Slack may deliver its message again, or Ram would answer it twice.
    cutoff = time.time() - max(config.retention_days * DAY, config.catch_up_hours * HOUR + REDELIVERY_SECONDS)
    deleted = 0
    async for ids in _batches(await db.read_in_thread(retention.idle_conversations, cutoff)):
        for conversation_id in await db.write(
            retention.delete_conversations, ids, cutoff, host.retention_holds
        ):
            await asyncio.to_thread(_remove, host.workspace(conversation_id))
            await asyncio.to_thread(host.files.forget, conversation_id)
            deleted += 1
    async for ids in _batches(await db.read_in_thread(retention.loose_events, cutoff)):
        await db.write(retention.delete_events, ids)
    async for shas in _batches(await db.read_in_thread(retention.unused_blobs, cutoff)):
        await db.write(retention.delete_blobs, shas, cutoff)
    await db.write(retention.delete_empty_evaluations)
    if deleted:
        log.info("deleted old conversations", conversations=deleted)


def _remove(workspace: Path) -> None:
    try:
        disk.remove_tree(workspace)
    except OSError as error:
        log.warning("workspace not removed", folder=workspace, reason=error)


async def _batches(items: Sequence[T]) -> AsyncIterator[Sequence[T]]:
    for start in range(0, len(items), BATCH):
        yield items[start : start + BATCH]
        await asyncio.sleep(PAUSE_SECONDS)
