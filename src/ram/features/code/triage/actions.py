"""Carries out a decision. Each action ends in one commit, which only one replica can make."""

import secrets
from collections.abc import Awaitable, Sequence
from dataclasses import replace
from itertools import accumulate

from ram.agent.triggers import IssueTrigger
from ram.features.code.following import queries as drafts
from ram.features.code.following.follower import DraftFollower
from ram.features.code.following.queries import FollowedDraft
from ram.features.code.forges import ForgeError, text
from ram.features.code.forges.forge import Unavailable
from ram.features.code.forges.github.repository import TITLE_LIMIT
from ram.features.code.jobs.sweep import remove_copy
from ram.features.code.projects.project import BOUND, Project, bind_conversation, bound_to
from ram.features.code.projects.storage import ProjectStorage
from ram.features.code.triage import labels
from ram.features.code.triage import queries as triage
from ram.features.code.triage.queries import ISSUE
from ram.features.code.triage.routing import Decision, IssueSnapshot, readable
from ram.features.code.triage.tracker import IssueTracker
from ram.i18n import _
from ram.store import inbox, outbox, state
from ram.store.database import Connection

# These texts go into a question or a task, which no preview shortens.
ISSUE_LIMIT = 16_000
COMMENT_LIMIT = 2000
DISCUSSION_LIMIT = 10_000


def draft_of(conn: Connection, tracked: triage.TrackedIssue) -> FollowedDraft | None:
    followed = drafts.in_thread(conn, tracked.conversation_id or 0)
    return next((draft for draft in followed if draft.number == tracked.pull), None)


def follow(conn: Connection, tracked: triage.TrackedIssue, url: str, number: int, max_rounds: int) -> None:
    """Hands the issue's draft to the follower, unless another replica has just done so."""
    if tracked.conversation_id and triage.lock(conn, tracked):
        project = state.get(conn, state.conversation(tracked.conversation_id), BOUND)
        draft = FollowedDraft(url, number, tracked.conversation_id, project, max_rounds, issue=tracked.number)
        draft = replace(draft, rounds=tracked.rounds, handled=tracked.handled)
        is_clean = tracked.stage == "clean"
        drafts.start(conn, replace(draft, stage="green" if is_clean else "open"))
        triage.advance(conn, tracked, stage="clean" if is_clean else "review")


class IssueActions:
    """Moves one issue to its next stage."""

    def __init__(self, storage: ProjectStorage, tracker: IssueTracker, tracked: triage.TrackedIssue) -> None:
        self._storage = storage
        self._host = storage.host
        self._tracker = tracker
        self._rules = tracker.rules
        self._tracked = tracked

    async def take(self, decision: Decision, snapshot: IssueSnapshot) -> None:
        match decision.action:
            case "classify":
                await self.classify(snapshot, decision.handles)
            case "follow_up":
                await self.classify(snapshot, decision.handles, _("The reporter has answered."))
            case "follow_draft":
                await self._follow_draft(snapshot)
            case "hand_over":
                await self.hand_over(decision.reason)
            case "clean_up":
                await self._clean_up(decision.reason, snapshot)
            case "skip":
                await self._skip(decision.reason)

    async def classify(
        self, snapshot: IssueSnapshot, handles: Sequence[str], notice: str = "", asker: str = ""
    ) -> bool:
        """Starts a classification. With an `asker`, it needs no budget and resets the issue's count."""
        tracked = self._tracked
        question = self._host.prompts.render(
            "triage_issue",
            repo=tracked.repo,
            number=tracked.number,
            author=snapshot.author,
            title=snapshot.title,
            body=text.excerpt(snapshot.body, ISSUE_LIMIT) or "(no description)",
            comments=text.discussion("Comments", _latest(comments := readable(snapshot)), len(comments)),
        )
        key = f"triage:{tracked.repo}#{tracked.number}:{tracked.version}"
        return await self._commit(
            notice,
            inbox.Event.of(IssueTrigger(untrusted=True), key, "", question),
            budgeted=not asker,
            stage="classifying",
            title=snapshot.title,
            note="",
            handled=[*tracked.handled, *handles],
            classifications=1 if asker else tracked.classifications + 1,
            rounds=0,
        )

    async def settle(self, notice: str, **columns: object) -> None:
        """Updates the issue. The notice is posted only if the issue already has a Slack thread."""
        await self._commit(notice if self._tracked.conversation_id else "", None, budgeted=False, **columns)

    async def _follow_draft(self, snapshot: IssueSnapshot) -> None:
        """Has the follower poll the draft, and shows its stage in the issue's stage and labels."""
        tracked, db = self._tracked, self._host.db
        assert snapshot.pull
        if not (draft := snapshot.draft):  # The draft was published before this table existed.
            await db.write(follow, tracked, snapshot.pull.url, tracked.pull, self._rules.max_review_rounds)
            return
        if not await db.read(drafts.is_idle, draft):
            return
        limited = replace(draft, max_rounds=self._rules.max_review_rounds)
        await DraftFollower(self._storage).poll(limited, self._rules.own_accounts)
        draft = await db.read(drafts.get, draft.url)
        stage = "clean" if draft.stage == "green" else "review"
        rounds = tracked.rounds if draft.stage == "working" else draft.rounds
        if draft.stage == "ended" or (stage, rounds) == (tracked.stage, tracked.rounds):
            return  # The next poll finds out why it ended.
        label = labels.REVIEW_CLEAN if stage == "clean" else labels.REVIEW_LOOP
        notice = _("No review comment or failed check is left. The draft is yours to review and merge.")
        trouble = await _try_update(self._label_pull(label))
        await self.settle(f"{notice * (stage == 'clean')} {trouble}".strip(), stage=stage, rounds=rounds)

    async def hand_over(self, reason: str) -> None:
        """Labels the issue for a person, and says why in its thread."""
        trouble = await _try_update(self._relabel(labels.FOR_HUMAN))
        outcome = trouble or _("I labelled it `{label}`.", label=labels.FOR_HUMAN)
        notice = _(
            "This issue needs a person. {reason}\n\n{outcome} To have me try again: `/ram triage {repo}"
            " {number}`",
            reason=reason,
            outcome=outcome,
            repo=self._tracked.repo,
            number=self._tracked.number,
        )
        await self.settle(notice, stage="human", note=reason)

    async def _clean_up(self, reason: str, snapshot: IssueSnapshot) -> None:
        tracked, merged = self._tracked, snapshot.pull and snapshot.pull.state == "merged"
        unsolved = snapshot.is_open and not merged
        outcome = (
            _("I labelled the issue `{label}`.", label=labels.FOR_HUMAN)
            if unsolved
            else _("Nothing is left to do.")
        )
        trouble = await _try_update(self._relabel(*[labels.FOR_HUMAN] * unsolved))
        if snapshot.is_open and merged:  # GitHub closes it only after a merge into the default branch.
            closing = self._tracker.set_state(tracked.number, "closed", "completed")
            trouble = await _try_update(closing) or trouble
        if tracked.conversation_id:
            await remove_copy(self._storage, tracked.conversation_id)
        # Forget the pull request. Otherwise its merge would close the issue again if someone reopens it.
        stage = "human" if unsolved else "done"
        await self.settle(f"{reason} {trouble or outcome}", stage=stage, note=reason, pull=0)

    async def _skip(self, reason: str) -> None:
        if self._tracked.stage == "new":
            await self.settle("", stage="skipped", note=reason)
        if self._tracked.changes > self._tracked.changes_seen:
            await self._host.db.write(triage.mark_seen, self._tracked)

    async def _relabel(self, *names: str) -> None:
        """Gives the issue these labels, and takes the status labels off its pull request."""
        await self._tracker.set_labels(self._tracked.number, *names)
        await self._label_pull()

    async def _label_pull(self, *names: str) -> None:
        if self._tracked.pull:
            await self._tracker.set_labels(self._tracked.pull, *names)

    async def _commit(
        self, notice: str, event: inbox.Event | None = None, *, budgeted: bool = False, **columns: object
    ) -> bool:
        """Updates the issue, and queues the notice and the event. False if it changed or has no budget."""
        tracked, rules = self._tracked, self._rules
        thread = await self._thread() if event and not tracked.conversation_id else None

        def commit(conn: Connection) -> bool:
            if not triage.lock(conn, tracked):
                return False
            if budgeted:
                if not triage.has_budget(conn, tracked.repo, rules.daily_budget):
                    return False
                triage.spend(conn, tracked.repo)
            target = self._open(conn, thread) if thread else tracked.conversation_id
            triage.advance(conn, tracked, conversation_id=target, **columns)
            if target and columns.get("stage") in ("classifying", "human", "done"):
                drafts.end(conn, "The issue has moved on.", target)
            if target and notice:
                outbox.say(conn, target, notice.strip())
            if target and event:
                inbox.submit(conn, target, event)
            return True

        return await self._host.db.write(commit)

    async def _thread(self) -> inbox.Thread:
        kind = await self._host.team.channel_kind(self._rules.channel)
        key = f"github:{self._tracked.repo}#{self._tracked.number}"
        return inbox.Thread(key, self._rules.channel, kind, source="github")

    def _open(self, conn: Connection, thread: inbox.Thread) -> int:
        tracked, name = self._tracked, f"{self._tracked.repo}#{self._tracked.number}"
        target = inbox.open_conversation(conn, thread, "", f"{name} {tracked.title}")
        mark = secrets.token_hex(4)
        state.put(conn, state.conversation(target), ISSUE, [tracked.repo, tracked.number, mark])
        self._choose_project(conn, target)
        # Anyone can write a title, so it goes where it can be neither a link nor a mention.
        title = text.title(tracked.title.replace("`", "'"), TITLE_LIMIT)
        outbox.say(conn, target, f"**[{name}]({tracked.url})** `{title}`")
        return target

    def _choose_project(self, conn: Connection, target: int) -> None:
        """Uses the settings of the channel's project, but only if that project is the same repository.

        Its checkout is never used, because replies are public and it may hold work that is not pushed.
        """
        github, bound = self._tracker.github, bound_to(conn, self._rules.channel)
        forge = self._storage.forges.for_remote(bound.remote) if bound else None
        same = bound if forge and forge.git_url.lower() == github.git_url.lower() else None
        project = replace(same or Project(github.name), remote=github.git_url, path="", submodules=False)
        bind_conversation(conn, target, project)


async def _try_update(change: Awaitable[None]) -> str:
    """Returns GitHub's refusal as text. Raising it would block the issue, as every poll would repeat it."""
    try:
        await change
    except Unavailable:
        raise
    except ForgeError as error:
        return _("I could not update GitHub. {error}", error=error.for_people)
    return ""


def _latest(comments: Sequence[object]) -> list[str]:
    """The last comments that fit."""
    entries = [text.excerpt(str(comment), COMMENT_LIMIT) for comment in comments]
    count = sum(size <= DISCUSSION_LIMIT for size in accumulate(map(len, reversed(entries))))
    return entries[len(entries) - count :]
