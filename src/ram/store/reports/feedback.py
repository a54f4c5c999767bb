"""People's thumbs, with their explanations."""

from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from ram.store.reports.lists import Moment, Paging, Text
from ram.store.reports.reading import Page, Record
from ram.store.reports.summaries import RunSummary
from ram.store.tables import agent_run, feedback


class Vote(Record):
    run_id: int
    user_id: str
    score: int  # 1 or -1
    comment: str  # what was wrong
    correction: str  # what the answer should have been
    created_at: float


class RatedRun(BaseModel):
    vote: Vote
    run: RunSummary


class FeedbackFilters(Paging):
    feedback: Literal["liked", "disliked"] | None = None
    explained: bool = Field(False, description="Only votes with a comment or a correction")
    user: Text = Field("", description="Who voted")
    channel: Text = ""
    since: Moment | None = None
    until: Moment | None = None


def of_run(conn: Connection, run_id: int) -> list[Vote]:
    """The run's votes, oldest first."""
    query = Vote.select(feedback).where(feedback.c.run_id == run_id)
    return Vote.all(conn, query.order_by(feedback.c.created_at))


def find_feedback(conn: Connection, filters: FeedbackFilters) -> Page[RatedRun]:
    """List votes, newest first."""
    vote = feedback.c
    query = Vote.select(feedback).order_by(vote.created_at.desc(), vote.run_id, vote.user_id)
    if filters.feedback:
        query = query.where(vote.score == (1 if filters.feedback == "liked" else -1))
    if filters.explained:
        query = query.where((vote.comment != "") | (vote.correction != ""))
    if filters.user:
        query = query.where(vote.user_id == filters.user)
    if filters.channel:
        query = query.join(agent_run).where(agent_run.c.channel == filters.channel)
    if filters.since is not None:
        query = query.where(vote.created_at >= filters.since)
    if filters.until is not None:
        query = query.where(vote.created_at < filters.until)
    votes = Vote.all(conn, query.offset(filters.offset).limit(filters.limit + 1))
    runs = {run.id: run for run in RunSummary.find(conn, [each.run_id for each in votes])}
    return Page.of([RatedRun(vote=each, run=runs[each.run_id]) for each in votes], filters.limit)
