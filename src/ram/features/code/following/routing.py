"""Decides what a draft needs next. It uses only state, so a missed or repeated poll changes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ram.features.code.following.queries import FollowedDraft
from ram.features.code.forges.feedback import Check, Post

POSTS_A_ROUND = 20
CHECKS_START_SECONDS = 300  # A commit that has no checks after this long will get none.


@dataclass(frozen=True, slots=True)
class Decision:
    action: Literal["wait", "green", "round", "cancelled", "give_up"]
    posts: Sequence[Post] = ()
    failed: Sequence[Check] = ()
    handles: Sequence[str] = ()


def replaced(commit: str) -> str:
    """The key in `handled` for a commit that Ram has pushed over. A host may still show it for a moment."""
    return f"replaced:{commit}"


def is_request(post: Post) -> bool:
    return bool(post.body) and post.about not in ("APPROVED", "DISMISSED")


def decide(
    draft: FollowedDraft, head: str, reviews: Sequence[Post], checks: Sequence[Check], now: float
) -> Decision:
    """`reviews` are the posts of people with write access."""
    posts = [post for post in reviews if is_request(post) and post.key not in draft.handled][:POSTS_A_ROUND]
    states = {"pending"} if replaced(head) in draft.handled else {check.state for check in checks}
    # One round takes all the failures of a commit, so it waits for the last check.
    failures = f"checks:{head}"
    failing = "failed" in states and "pending" not in states and failures not in draft.handled
    if posts or failing:
        if draft.rounds >= draft.max_rounds:
            return Decision("give_up")
        failed = [check for check in checks if failing and check.state == "failed"]
        return Decision("round", posts, failed, [post.key for post in posts] + [failures] * failing)
    if states - {"passed"} == {"cancelled"} and f"cancelled:{head}" not in draft.handled:
        return Decision("cancelled", handles=[f"cancelled:{head}"])
    settled = now - draft.changed_at > CHECKS_START_SECONDS or any(p.about == "APPROVED" for p in reviews)
    if draft.stage != "green" and (states == {"passed"} or (not states and settled)):
        return Decision("green")
    return Decision("wait")
