"""Polls each repository, and gives every issue that may need something to the router."""

import asyncio
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import Any

from sqlalchemy import Connection, Row

from ram.agent.messages import Json
from ram.agent.tools import ToolError
from ram.config.triage import TriageRules
from ram.forges import ForgeError
from ram.forges.forge import Unavailable
from ram.host import Refusal
from ram.logs import log
from ram.store import triage
from ram.triage.actions import Actions
from ram.triage.desk import Desk
from ram.triage.routing import route
from ram.triage.tracker import Tracker

TICK_SECONDS = 2
NEWS_GAP_SECONDS = 0.5  # webhooks come in bursts
PAGE_SIZE = 30
OVERLAP = timedelta(minutes=2)  # a change can show in the list later than a newer one
GONE = (404, 410)


def stamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


class Watcher:
    def __init__(self, desk: Desk, news: asyncio.Event) -> None:
        self._desk = desk
        self._db = desk.host.db
        self._news = news
        self._polled: dict[str, float] = {}
        self._read: dict[str, list[Json]] = {}  # the changes that the last poll stored

    async def run(self) -> None:
        while True:
            entries = self._desk.host.config.get().triage
            repos = await self._db.read(triage.watched)
            if repos.keys() != {rules.repo for rules in entries}:
                await self._db.write(triage.watch_only, [r.repo for r in entries], stamp(datetime.now(UTC)))
                continue
            for rules in entries:
                await self._tend(rules, repos[rules.repo])
            with suppress(TimeoutError):
                pause = min([TICK_SECONDS, *(rules.poll_seconds for rules in entries)])
                async with asyncio.timeout(pause):
                    await self._news.wait()
                await asyncio.sleep(NEWS_GAP_SECONDS)
                self._news.clear()
                self._polled.clear()

    async def _tend(self, rules: TriageRules, repo: Row[Any]) -> None:
        """Between polls it only hands over what has stalled, which takes no request to find."""
        polling = time.monotonic() >= self._polled.get(rules.repo, -rules.poll_seconds) + rules.poll_seconds
        if repo.problem and not polling:
            return
        try:
            tracker = self._desk.tracker(rules.repo)
            if polling:
                self._polled[rules.repo] = time.monotonic()
                await self._read_changes(tracker, repo)
            cases = await self._db.read(triage.due if polling else triage.stalled, rules.repo)
            problems = [await self._look(tracker, case) for case in cases]
            problem = next(filter(None, problems), "")
        except ToolError as error:
            problem = str(error)
        if problem != repo.problem:
            if problem:
                log.warning("triage is held up", repo=rules.repo, reason=problem)
            await self._db.write(triage.set_repo, rules.repo, problem=problem)

    async def _read_changes(self, tracker: Tracker, repo: Row[Any]) -> None:
        """The address has no `since`, because an ETag holds only for the same address."""
        github, horizon = tracker.github, stamp(datetime.fromisoformat(repo.cursor) - OVERLAP)
        order = {"state": "all", "sort": "updated", "direction": "desc"}
        changed: list[Json] = []
        for page in count(1):
            items, more = await github.api.page(f"{github.path}/issues", page, PAGE_SIZE, **order)
            changed += (_brief(item) for item in items if item["updated_at"] >= horizon)
            if not more or items[-1]["updated_at"] < horizon:
                break
        if changed and changed != self._read.get(repo.repo):
            await self._db.write(_store_changes, repo, changed)
            self._read[repo.repo] = changed

    async def _look(self, tracker: Tracker, case: triage.Case) -> str:
        """Returns this issue's problem, if it has one, so that it does not hold up the others."""
        actions = Actions(self._desk, tracker, case)
        budget = tracker.rules.daily_budget
        if case.stage == "new" and not await self._db.read(triage.has_budget, case.repo, budget):
            return ""
        try:
            facts = await tracker.facts(case)
            await actions.take(route(case, facts, tracker.rules, time.time()), facts)
        except Unavailable:
            raise
        except (ToolError, Refusal) as error:
            if not isinstance(error, ForgeError) or error.status not in GONE:
                return f"#{case.number}: {error}"
            await actions.settle("The issue is no longer on GitHub.", stage="done")
        return ""


def _brief(item: Json) -> Json:
    """Times count in seconds, so a second change within one shows only in the other fields."""
    names = "number", "title", "html_url", "state", "comments", "created_at", "updated_at"
    return {name: item[name] for name in names} | {"text": hash(item["body"]), "pull": "pull_request" in item}


def _store_changes(conn: Connection, repo: Row[Any], changed: list[Json]) -> None:
    triage.set_repo(conn, repo.repo, cursor=max(repo.cursor, changed[0]["updated_at"]))
    for item in changed:
        if not item["pull"] and item["created_at"] >= repo.since:
            triage.add(conn, repo.repo, item["number"], item["title"], item["html_url"])
    triage.note_changes(conn, repo.repo, [item["number"] for item in changed])
