"""Polls each repository, and acts on every issue that may need something."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count
from math import inf

from ram import clock
from ram.agent.messages import Json
from ram.agent.run import ChannelKind
from ram.agent.tools import ToolError
from ram.features.code.forges import ForgeError
from ram.features.code.forges.forge import Unavailable
from ram.features.code.projects.storage import ProjectStorage
from ram.features.code.triage import queries as triage
from ram.features.code.triage.actions import IssueActions, draft_of
from ram.features.code.triage.config import TriageRules, triage_rules
from ram.features.code.triage.queries import WatchedRepo
from ram.features.code.triage.routing import decide
from ram.features.code.triage.tracker import IssueTracker, tracker_for
from ram.host import Refusal
from ram.i18n import _, speaking
from ram.logs import log
from ram.store import conversations, inbox, outbox, state
from ram.store.database import Connection
from ram.store.wakes import wake

TICK_SECONDS = 2
WEBHOOK_GAP_SECONDS = 0.5  # Webhooks come in bursts, and one poll serves a whole burst.
PAGE_SIZE = 30
OVERLAP = timedelta(minutes=2)  # GitHub may list a change later than a newer one.
GONE, REFUSED = (404, 410), (403, 422)


def stamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


class IssuePoller:
    """Polls at each repository's interval, or at once when a webhook sets `delivered`."""

    def __init__(self, storage: ProjectStorage, delivered: asyncio.Event) -> None:
        self._storage = storage
        self._db = storage.host.db
        self._config = storage.host.config
        self._delivered = delivered
        self._polled: dict[str, float] = {}
        self._newest: dict[
            str, list[Json]
        ] = {}  # This is the first page that was last stored, by repository.
        # The issues whose reporter has answered. Until one changes, only the budget holds it back.
        self._answered: dict[tuple[str, int], triage.TrackedIssue] = {}

    async def run(self) -> None:
        while True:
            repos = await self._repositories()
            entries = [rules for rules in triage_rules(self._config) if rules.repo in repos]
            for rules in entries:
                await self._poll(rules, repos[rules.repo])
            with suppress(TimeoutError):
                async with asyncio.timeout(min([TICK_SECONDS, *(rules.poll_seconds for rules in entries)])):
                    await self._delivered.wait()
                await asyncio.sleep(WEBHOOK_GAP_SECONDS)
                self._delivered.clear()
                self._polled.clear()

    async def _repositories(self) -> dict[str, WatchedRepo]:
        def wanted() -> set[str]:
            return {rules.repo for rules in triage_rules(self._config)}

        stored = await self._db.read(triage.watched)
        if stored.keys() == wanted():
            return stored
        if stored.keys() - wanted():
            await asyncio.sleep(TICK_SECONDS)  # The file may be empty only because it is being saved.
        await self._db.write(
            triage.watch_only, sorted(wanted()), stamp(datetime.fromtimestamp(clock.now(), UTC))
        )
        return await self._db.read(triage.watched)

    async def _poll(self, rules: TriageRules, repo: WatchedRepo) -> None:
        """Polls if it is time to. Otherwise it only hands over stalled issues, which the database shows."""
        polling = time.monotonic() >= self._polled.get(rules.repo, -inf) + rules.poll_seconds
        if repo.problem and not polling:
            return
        problem, lasting = "", False
        try:
            tracker = tracker_for(self._storage, rules.repo)
            if polling:
                self._polled[rules.repo] = time.monotonic()
                await self._read_changes(tracker, repo)
            issues = await self._db.read(triage.due if polling else triage.stalled, rules.repo)
            await self._handle_all(tracker, issues)
        except (ToolError, Refusal) as error:
            problem, lasting = str(error), not isinstance(error, Unavailable)
        if problem != repo.problem:
            await self._db.write(triage.set_repo, rules.repo, problem=problem)
            if problem:
                log.warning("triage is held up", repo=rules.repo, reason=problem)
            if lasting:
                kind = await self._storage.host.team.channel_kind(rules.channel)
                await self._db.write(_report_problem, rules, kind, problem)

    async def _read_changes(self, tracker: IssueTracker, repo: WatchedRepo) -> None:
        """Stores what has changed. The URL has no `since`, because an ETag is valid for only one URL."""
        github, horizon = tracker.github, stamp(datetime.fromisoformat(repo.cursor) - OVERLAP)
        order = {"state": "all", "sort": "updated", "direction": "desc"}
        changed: list[Json] = []
        for page in count(1):
            items, more = await github.api.page(f"{github.path}/issues", page, PAGE_SIZE, **order)
            changed += (_brief(item) for item in items if item["updated_at"] >= horizon)
            if not changed or changed == self._newest.get(repo.repo):
                return
            if not more or items[-1]["updated_at"] < horizon:
                break
        await self._db.write(_store_changes, repo, changed)
        self._newest[repo.repo] = changed[:PAGE_SIZE]

    async def _handle_all(self, tracker: IssueTracker, issues: list[triage.TrackedIssue]) -> None:
        """New issues come last. Those that wait for tomorrow's budget cost no request until they change."""
        budget = tracker.rules.daily_budget
        for tracked in sorted(issues, key=lambda tracked: tracked.stage == "new"):
            needs_budget = (
                tracked.stage == "new" or self._answered.get((tracked.repo, tracked.number)) == tracked
            )
            if not needs_budget or await self._db.read(triage.has_budget, tracked.repo, budget):
                with speaking(await self._db.read(conversations.language_of, tracked.conversation_id or 0)):
                    await self._handle(tracker, tracked)
            elif tracked.stage == "new":
                return

    async def _handle(self, tracker: IssueTracker, tracked: triage.TrackedIssue) -> None:
        self._answered.pop((tracked.repo, tracked.number), None)
        actions = IssueActions(self._storage, tracker, tracked)
        try:
            snapshot = await tracker.snapshot(tracked)
        except ForgeError as error:
            if tracked.stage in (*triage.WORKING, *triage.IN_REVIEW) and error.status in (*GONE, *REFUSED):
                await actions.hand_over(error.for_people)
            elif error.status in GONE:
                await actions.settle(_("I can no longer find this issue on GitHub."), stage="done")
            else:
                raise
        else:
            snapshot = replace(snapshot, draft=await self._db.read(draft_of, tracked))
            chosen = decide(tracked, snapshot, tracker.rules)
            await actions.take(chosen, snapshot)
            if chosen.action == "follow_up":
                self._answered[tracked.repo, tracked.number] = tracked


def _brief(item: Json) -> Json:
    """The fields that show a change. `updated_at` alone misses a second change in the same second."""
    names = "number", "title", "html_url", "state", "comments", "created_at", "updated_at"
    return {name: item[name] for name in names} | {"text": hash(item["body"]), "pull": "pull_request" in item}


def _store_changes(conn: Connection, repo: WatchedRepo, changed: list[Json]) -> None:
    triage.set_repo(conn, repo.repo, cursor=max(repo.cursor, changed[0]["updated_at"]))
    for item in changed:
        if not item["pull"] and item["created_at"] >= repo.since:
            triage.add(conn, repo.repo, item["number"], item["title"], item["html_url"])
    triage.note_changes(conn, repo.repo, [item["number"] for item in changed])


def _report_problem(conn: Connection, rules: TriageRules, kind: ChannelKind, problem: str) -> None:
    """Posts the problem at most once a day, however often it occurs and however many replicas see it."""
    thread = inbox.Thread(f"triage-problem:{rules.repo}:{datetime.now(UTC).date()}", rules.channel, kind)
    target = inbox.open_conversation(conn, thread, "", f"Triage of {rules.repo} is held up")
    wake(conn, target)  # This locks the conversation against other replicas.
    if not state.get(conn, state.conversation(target), "told"):
        state.put(conn, state.conversation(target), "told", True)
        outbox.say(
            conn,
            target,
            _(
                "Triage of {repo} is held up, and will catch up later. {problem}",
                repo=rules.repo,
                problem=problem,
            ),
        )
