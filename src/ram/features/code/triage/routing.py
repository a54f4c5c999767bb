"""Decides what an issue needs next, from its stage and from how it stands on GitHub.

It uses state and not events, so a missed or repeated poll or webhook changes nothing.
"""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from ram.features.code.following.queries import FollowedDraft
from ram.features.code.forges import PullRequest
from ram.features.code.forges.feedback import Post
from ram.features.code.triage.config import TriageRules
from ram.features.code.triage.labels import FOR_HUMAN
from ram.features.code.triage.queries import IN_REVIEW, WORKING, TrackedIssue
from ram.features.code.triage.spam import is_spam
from ram.i18n import N_, _

MAX_CLASSIFICATIONS = 4  # This is for one issue, so that a reporter cannot keep Ram busy for ever.
STALLED = {
    "classifying": N_("The classification was stopped, failed or gave no usable result."),
    "fixing": N_("The fix was stopped or did not finish."),
}

Action = Literal["skip", "classify", "follow_up", "follow_draft", "hand_over", "clean_up"]


@dataclass(frozen=True, slots=True)
class IssueSnapshot:
    """An issue and its pull request as they are on GitHub now. Logins are in lower case."""

    title: str
    body: str
    author: str
    is_open: bool = True
    labels: Collection[str] = ()  # of the issue and of its pull request
    comments: Sequence[Post] = ()
    pull: PullRequest | None = None
    draft: FollowedDraft | None = None
    writers: Collection[str] = ()
    own: Collection[str] = ()


@dataclass(frozen=True, slots=True)
class Decision:
    """What to do next with an issue, and why."""

    action: Action
    reason: str = ""
    handles: Sequence[str] = ()  # These keys are marked as handled, so that they start no work again.


def decide(tracked: TrackedIssue, snapshot: IssueSnapshot, rules: TriageRules) -> Decision:
    if tracked.stage in ("new", "skipped"):
        return _new(snapshot)
    if snapshot.pull and snapshot.pull.state != "open":
        return Decision("clean_up", snapshot.pull.describe_end())
    if not snapshot.is_open and not (
        tracked.closed_by_ram and tracked.stage in ("waiting", "classifying", "human")
    ):
        return Decision("clean_up", _("The issue was closed."))
    if tracked.stage in WORKING:
        return Decision("hand_over", tracked.note or _(STALLED[tracked.stage]))
    if tracked.stage in IN_REVIEW and snapshot.draft and snapshot.draft.stage == "ended":
        return Decision("hand_over", snapshot.draft.note)
    if FOR_HUMAN in snapshot.labels:
        return Decision("skip", N_("A person has it."))
    if tracked.stage == "waiting":
        return _waiting(tracked, snapshot)
    if tracked.stage in IN_REVIEW and snapshot.pull and rules.mode == "full":
        return Decision("follow_draft")
    return Decision("skip", "Nothing is left for Ram.")


def is_own(login: str, own: Collection[str]) -> bool:
    """Whether Ram ignores this account. Bots are ignored, as answering one can start an endless exchange."""
    return login in own or login.endswith("[bot]")


def from_reporter(snapshot: IssueSnapshot) -> list[str]:
    """A key for each of the reporter's comments, and one for the issue's text, which an edit changes."""
    text = hashlib.sha256(f"{snapshot.title}\n{snapshot.body}".encode()).hexdigest()[:16]
    comments = () if is_own(snapshot.author, snapshot.own) else snapshot.comments
    return [f"text:{text}", *(post.key for post in comments if post.author == snapshot.author)]


def readable(snapshot: IssueSnapshot) -> list[Post]:
    """The comments that the model may see. A stranger's comment could steer a fix that needs no approval."""
    return [
        post
        for post in snapshot.comments
        if post.author in {snapshot.author, *snapshot.writers, *snapshot.own}
    ]


def _new(snapshot: IssueSnapshot) -> Decision:
    """The reasons to skip an issue are stored in English. Only the dashboard shows and translates them."""
    if not snapshot.is_open:
        return Decision("skip", N_("It is closed."))
    if FOR_HUMAN in snapshot.labels:
        return Decision("skip", N_("A person has it."))
    if is_own(snapshot.author, snapshot.own):
        return Decision("skip", N_("It comes from a bot or from one of Ram's own accounts."))
    if snapshot.author not in snapshot.writers and is_spam(snapshot.title, snapshot.body):
        return Decision("skip", N_("It looks like spam."))
    return Decision("classify", handles=from_reporter(snapshot))


def _waiting(tracked: TrackedIssue, snapshot: IssueSnapshot) -> Decision:
    if not (answers := [key for key in from_reporter(snapshot) if key not in tracked.handled]):
        return Decision("skip", "The reporter has not answered.")
    if tracked.classifications >= MAX_CLASSIFICATIONS:
        return Decision(
            "hand_over",
            _("The reporter wrote again after {count} replies of mine.", count=tracked.classifications),
        )
    return Decision("follow_up", handles=answers)
