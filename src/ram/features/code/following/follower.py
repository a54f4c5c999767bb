"""Polls Ram's drafts, and starts a round when a check fails or a reviewer asks for a change."""

import asyncio
import time
from collections.abc import Collection, Sequence
from dataclasses import replace

from ram.agent.tools import ToolError
from ram.agent.triggers import DraftTrigger, PlannedCall
from ram.features.code.following import queries as drafts
from ram.features.code.following.queries import FollowedDraft
from ram.features.code.following.routing import Decision, decide, is_request
from ram.features.code.forges import Forge, text
from ram.features.code.forges.feedback import Post
from ram.features.code.forges.forge import Feedback, Unavailable
from ram.features.code.projects.project import Project
from ram.features.code.projects.storage import ProjectStorage
from ram.i18n import N_, _, speaking
from ram.logs import log
from ram.store import conversations, inbox, outbox
from ram.store.database import Connection
from ram.store.spending import DAY

TICK_SECONDS = 5
SLOWEST = 15  # An idle draft is polled this many times less often.
# What a round is for, by whether it has comments and failed checks. The commit's title uses the English.
CAUSES = {
    (True, False): N_("review comments"),
    (False, True): N_("failed checks"),
    (True, True): N_("review comments and failed checks"),
}

GREEN = N_(
    "Pull request {number} is green: its checks pass, and no review comment is left. It is yours to"
    " review and merge: {url}"
)
NO_CHECKS = N_(
    "Pull request {number} has no checks, and no review comment is left. It is yours to review and merge:"
    " {url}"
)


class DraftFollower:
    """Triage calls `poll` for its own drafts, and `serve` polls all the others."""

    def __init__(self, storage: ProjectStorage) -> None:
        self._storage, self._db = storage, storage.host.db

    async def serve(self) -> None:
        while True:
            for draft in await self._db.read(drafts.due):
                with speaking(await self._db.read(conversations.language_of, draft.conversation_id)):
                    await self._poll_if_unclaimed(draft)
            await asyncio.sleep(min(TICK_SECONDS, self._storage.config.coding.poll_seconds))

    async def stop(self, conversation_id: int, owners: Sequence[str] | None) -> bool:
        def commit(conn: Connection) -> bool:
            numbers = drafts.end(conn, _("Someone said stop."), conversation_id, owners)
            for number in numbers:
                outbox.say(
                    conn, conversation_id, _("I no longer follow pull request {number}.", number=number)
                )
            return bool(numbers)

        return await self._db.write(commit)

    async def poll(self, draft: FollowedDraft, ignored: Collection[str] = ()) -> None:
        """Call this only while the draft's thread is idle. Raises Unavailable if the host is down."""
        try:
            if draft.stage == "working":
                raise ToolError(_("The round was stopped or did not finish."))
            await self._poll(draft, ignored)
        except Unavailable:
            raise
        except ToolError as error:
            await self._db.write(give_up, draft, error.for_people)

    async def _poll_if_unclaimed(self, draft: FollowedDraft) -> None:
        coding, idle = self._storage.config.coding, time.time() - draft.changed_at
        if not await self._db.write(drafts.claim_poll, draft, poll_interval(idle, coding.poll_seconds)):
            return
        try:
            await self.poll(draft)
        except Unavailable as error:
            log.warning("draft not polled", url=draft.url, reason=error)
        if idle > coding.keep_days * DAY:
            await self._db.write(
                give_up, draft, _("Nothing has happened for {days:g} days.", days=coding.keep_days)
            )

    async def _poll(self, draft: FollowedDraft, ignored: Collection[str]) -> None:
        forge = forge_of(self._storage, draft)
        if (pull := await forge.pull(draft.number)).state != "open":
            note = pull.describe_end()
            await self._db.write(drafts.move, draft, "ended", f"{note} {draft.url}", note)
            return
        reviews, others = await _new_posts(forge.feedback, draft, ignored)
        if others:  # Mark them as handled, so that their authors' rights are not read at every poll.
            handled = [*draft.handled, *(post.key for post in others)]
            if not await self._db.write(drafts.advance, draft, handled=handled):
                return
            draft = replace(draft, handled=handled, version=draft.version + 1)
        checks = await forge.feedback.checks(pull)
        decision = decide(draft, pull.head, reviews, checks, time.time())
        match decision.action:
            case "round":
                await self._start_round(draft, forge.feedback, pull.head, decision)
            case "cancelled":
                await self._db.write(_report_cancelled, draft, decision.handles)
            case "give_up":
                raise ToolError(
                    _("The pull request needs more than {rounds} rounds.", rounds=draft.max_rounds)
                )
            case "green":
                notice = _(GREEN if checks else NO_CHECKS, number=draft.number, url=draft.url)
                await self._db.write(drafts.move, draft, "green", notice)

    async def _start_round(
        self, draft: FollowedDraft, feedback: Feedback, head: str, decision: Decision
    ) -> None:
        budget = self._storage.config.coding.daily_rounds
        if await self._db.read(drafts.rounds_today) >= budget:
            if draft.stage != "deferred":
                await self._db.write(_defer, draft, budget)
            return
        failures = await feedback.explain(decision.failed) if decision.failed else ""
        evidence = text.page(text.section("Review comments", map(str, decision.posts)), failures)
        task = self._storage.host.prompts.render("code_round", pull=draft.number, feedback=evidence)
        trigger = DraftTrigger(untrusted=True, calls=(PlannedCall(name="draft_round"),))
        key = f"draft:{draft.conversation_id}:{draft.url}:{draft.version}"
        changes = {"rounds": draft.rounds + 1, "head": head, "handled": [*draft.handled, *decision.handles]}
        causes = CAUSES[bool(decision.posts), bool(decision.failed)]

        def commit(conn: Connection) -> None:
            drafts.lock_budget(conn)
            has_budget = drafts.rounds_today(conn) < budget
            if has_budget and drafts.advance(conn, draft, stage="working", note=causes, **changes):
                drafts.spend_round(conn)
                inbox.submit(conn, draft.conversation_id, inbox.Event.of(trigger, key, draft.user_id, task))

        await self._db.write(commit)


def poll_interval(idle_seconds: float, usual: float) -> float:
    """The longer a draft has been idle, the less often it is polled."""
    return min(max(usual, idle_seconds / 10), usual * SLOWEST)


def forge_of(storage: ProjectStorage, draft: FollowedDraft) -> Forge:
    if forge := storage.mirror(Project(**draft.project)).forge:
        return forge
    raise ToolError(_("Ram has no token for the project's host any more."))


def give_up(conn: Connection, draft: FollowedDraft, reason: str) -> None:
    notice = _(
        "Pull request {number} needs a person: {url}\n\n{reason} I no longer follow it. If you publish"
        " another change from this thread, I will again.",
        number=draft.number,
        url=draft.url,
        reason=reason,
    )
    drafts.move(conn, draft, "ended", notice, reason)


def _report_cancelled(conn: Connection, draft: FollowedDraft, handles: Sequence[str]) -> None:
    if drafts.advance(conn, draft, handled=[*draft.handled, *handles]):
        notice = _(
            "A check of pull request {number} was cancelled, so it cannot turn green. Run it again, and I"
            " will go on: {url}",
            number=draft.number,
            url=draft.url,
        )
        outbox.say(conn, draft.conversation_id, notice)


def _defer(conn: Connection, draft: FollowedDraft, budget: int) -> None:
    if drafts.advance(conn, draft, stage="deferred"):
        notice = _(
            "Pull request {number} has new feedback. Today's {budget} rounds are used up"
            " (`coding.daily_rounds`), so I will work on it tomorrow.",
            number=draft.number,
            budget=budget,
        )
        outbox.say(conn, draft.conversation_id, notice)


async def _new_posts(
    feedback: Feedback, draft: FollowedDraft, ignored: Collection[str]
) -> tuple[list[Post], list[Post]]:
    """The new posts that could matter: those of reviewers, and all others."""
    reviews: list[Post] = []
    others: list[Post] = []
    is_reviewer: dict[str, bool] = {}
    handled = set(draft.handled)
    for post in await feedback.posts(draft.number):
        may_settle = post.about == "APPROVED" and draft.stage != "green"
        if post.key in handled or not (is_request(post) or may_settle):
            continue
        if (author := post.author_id or post.author) not in is_reviewer:
            is_reviewer[author] = author not in ignored and await feedback.is_from_reviewer(
                draft.number, post
            )
        (reviews if is_reviewer[author] else others).append(post)
    return reviews, others
