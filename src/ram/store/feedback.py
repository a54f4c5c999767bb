"""People's thumbs, and their explanations. Each person has one vote on a run."""

import time
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, select, update

from ram.agent.excerpts import without_words
from ram.store.dialects import replacing
from ram.store.tables import agent_run, feedback

_put = replacing(feedback)


class Explanation(NamedTuple):
    comment: str = ""  # what was wrong
    correction: str = ""  # what the answer should have been


def rate(conn: Connection, run_id: int, user_id: str, score: int) -> bool:
    """Store a vote, unless the run has been deleted. A second thumbs down keeps the first one's texts."""
    if not conn.scalar(select(agent_run.c.id).where(agent_run.c.id == run_id)):
        return False
    texts = explanation(conn, run_id, user_id) if score < 0 else Explanation()
    vote = {"run_id": run_id, "user_id": user_id, "score": score, "created_at": time.time()}
    _put(conn, vote | texts._asdict())
    return True


def explanation(conn: Connection, run_id: int, user_id: str) -> Explanation:
    row = conn.execute(select(*feedback.c[Explanation._fields]).where(_dislike(run_id, user_id))).first()
    return Explanation(*row or ())


def explain(conn: Connection, run_id: int, user_id: str, texts: Explanation) -> bool:
    """Add the texts to this person's thumbs down. Return False if there is none."""
    return bool(conn.execute(update(feedback).where(_dislike(run_id, user_id)), texts._asdict()).rowcount)


def remove_words(conn: Connection, conversation_id: int, words: Collection[str]) -> None:
    """Take the words of a deleted message out of the explanations in its thread."""
    votes = select(feedback).join(agent_run).where(agent_run.c.conversation_id == conversation_id)
    for vote in conn.execute(votes).all():
        texts = Explanation(without_words(vote.comment, words), without_words(vote.correction, words))
        explain(conn, vote.run_id, vote.user_id, texts)


def _dislike(run_id: int, user_id: str) -> ColumnElement[bool]:
    return (feedback.c.run_id == run_id) & (feedback.c.user_id == user_id) & (feedback.c.score < 0)
