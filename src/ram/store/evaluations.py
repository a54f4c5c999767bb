"""Choosing runs for `ram eval`, its named sets, and writing its results. `reports.evaluations` reads them."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, Connection, delete, exists, func, insert, select, update

from ram.agent.excerpts import DELETED
from ram.agent.messages import Json
from ram.store import sources, state
from ram.store.tables import agent_run, conversation, evaluation, feedback, llm_call, replay, set_member
from ram.store.tables import state as state_table

_is_replayable = (
    agent_run.c.status.in_(["answered", "failed"])
    & (agent_run.c.question != DELETED)
    & (agent_run.c.answer != DELETED)
    & agent_run.c.edited_at.is_(None)  # A replay might answer another question than the run did.
    & exists().where(llm_call.c.run_id == agent_run.c.id, llm_call.c.purpose == "step")
)


@dataclass(frozen=True)
class Filters:
    """`runs` and `sets` add up, and each other filter narrows the choice."""

    runs: Sequence[int] = ()
    sets: Sequence[str] = ()
    channels: Sequence[str] = ()  # by id or name
    agents: Sequence[str] = ()
    feedback: str | None = None  # liked, disliked or corrected
    since: float | None = None
    until: float | None = None


@dataclass
class Choice:
    runs: dict[int, bool] = field(default_factory=dict)  # whether each one is private, newest first
    private: int = 0  # This many private runs matched, but were not named.
    has_more: bool = False  # Older runs matched too.


@dataclass(frozen=True)
class Setup:
    """What an evaluation changes, and who judges it."""

    model: str
    judge: str
    prompts: dict[str, str]


@dataclass(frozen=True)
class Caps:
    """The limits that the operator gave. None stands for the default."""

    max_cost: float | None = None
    max_tokens: int | None = None

    def or_else(self, earlier: "Caps") -> "Caps":
        max_cost = earlier.max_cost if self.max_cost is None else self.max_cost
        return Caps(max_cost, self.max_tokens or earlier.max_tokens)


def choose(conn: Connection, filters: Filters, limit: int) -> Choice:
    """The newest runs that match. A private one must be named: by its id, a set, or its private channels."""
    names = state.in_scope(conn, state.NAMES)
    wanted = {name.removeprefix("#") for name in filters.channels}
    channels = wanted | {key for key, name in names.items() if name.removeprefix("#") in wanted}
    saved = select(set_member.c.run_id).where(set_member.c.name.in_(filters.sets), set_member.c.is_private)
    named, privacy, choice = {*filters.runs, *conn.scalars(saved)}, _Privacy(conn), Choice()
    query = select(*agent_run.c["id", "conversation_id", "channel"]).where(*_conditions(filters, channels))
    with conn.execute(query.order_by(agent_run.c.id.desc())) as rows:
        for run_id, conversation_id, channel in rows:
            private = privacy.private_channels(conversation_id, channel)
            if run_id not in named and not private <= channels:
                choice.private += 1
            elif len(choice.runs) < limit:
                choice.runs[run_id] = bool(private)
            else:
                choice.has_more = True
                break
    return choice


def _conditions(filters: Filters, channels: set[str]) -> Iterator[ColumnElement[bool]]:
    run = agent_run.c
    yield _is_replayable
    if filters.runs or filters.sets:
        members = select(set_member.c.run_id).where(set_member.c.name.in_(filters.sets))
        yield run.id.in_(filters.runs) | run.id.in_(members)
    if channels:
        yield run.channel.in_(channels)
    if filters.agents:
        yield run.agent.in_(filters.agents)
    if filters.feedback:
        score = feedback.c.score
        votes = {"liked": score == 1, "disliked": score == -1, "corrected": feedback.c.correction != ""}
        yield run.id.in_(select(feedback.c.run_id).where(votes[filters.feedback]))
    if filters.since is not None:
        yield run.started_at >= filters.since
    if filters.until is not None:
        yield run.started_at < filters.until


class _Privacy:
    """Knows from the stored threads which channels are private. One that ever was counts as private."""

    def __init__(self, conn: Connection) -> None:
        kinds = conn.execute(select(*conversation.c["channel", "channel_kind"]).distinct()).all()
        self._dms = {channel for channel, kind in kinds if kind == "im"}
        self._private = {channel for channel, kind in kinds if kind != "channel"}
        self._public = {channel for channel, _ in kinds} - self._private
        self._read: defaultdict[str, set[str]] = defaultdict(set)
        entries = select(*state_table.c["scope", "name"]).where(state_table.c.name.startswith(sources.PREFIX))
        for scope, name in conn.execute(entries):
            self._read[scope].add(name.removeprefix(sources.PREFIX))

    def private_channels(self, conversation_id: int, channel: str) -> set[str]:
        """The private channels whose text the thread holds."""
        read = {channel, *self._read.get(state.conversation(conversation_id), ())}
        # Only a DM can read another private channel, so elsewhere an unknown channel was a public one.
        return read - self._public if channel in self._dms else read & self._private


def unusable(conn: Connection, run_ids: Sequence[int]) -> list[int]:
    """Those of the ids that name no run that can be replayed."""
    usable = conn.scalars(select(agent_run.c.id).where(agent_run.c.id.in_(run_ids), _is_replayable))
    return sorted(set(run_ids).difference(usable))


def sets(conn: Connection) -> dict[str, int]:
    """The size of each named set."""
    query = select(set_member.c.name, func.count()).group_by(set_member.c.name).order_by(set_member.c.name)
    return dict(conn.execute(query).all())


def save_set(conn: Connection, name: str, runs: Mapping[int, bool]) -> None:
    """Make these runs the set's only members. A set without members does not exist."""
    conn.execute(delete(set_member).where(set_member.c.name == name))
    if rows := [{"name": name, "run_id": run, "is_private": private} for run, private in runs.items()]:
        conn.execute(insert(set_member), rows)


def create(conn: Connection, setup: Setup, run_ids: Sequence[int]) -> int:
    new = insert(evaluation).values(**vars(setup), created_at=time.time()).returning(evaluation.c.id)
    evaluation_id: int = conn.execute(new).scalar_one()
    rows = [{"evaluation_id": evaluation_id, "run_id": run, "status": "pending"} for run in run_ids]
    conn.execute(insert(replay), rows)
    return evaluation_id


def setup_of(conn: Connection, evaluation_id: int) -> Setup:
    columns = evaluation.c["model", "judge", "prompts"]
    return Setup(*conn.execute(select(*columns).where(evaluation.c.id == evaluation_id)).one())


def caps_of(conn: Connection, evaluation_id: int) -> Caps:
    columns = evaluation.c["max_cost", "max_tokens"]
    return Caps(*conn.execute(select(*columns).where(evaluation.c.id == evaluation_id)).one())


def set_caps(conn: Connection, evaluation_id: int, caps: Caps) -> None:
    conn.execute(update(evaluation).where(evaluation.c.id == evaluation_id).values(vars(caps)))


def work_left(conn: Connection, evaluation_id: int) -> dict[int, bool]:
    """The runs that are not done, each with whether it needs a replay, and not only a verdict."""
    unjudged = (
        replay.c.status.in_(["answered", "failed"]) & (replay.c.verdict == "") & (evaluation.c.judge != "")
    )
    query = select(replay.c.run_id, replay.c.status == "pending").join(evaluation).order_by(replay.c.run_id)
    left = query.where(evaluation.c.id == evaluation_id, (replay.c.status == "pending") | unjudged)
    return dict(conn.execute(left).all())


def interrupted(conn: Connection, setup: Setup, run_ids: Sequence[int]) -> int | None:
    """The latest unfinished evaluation of the same runs with the same set-up."""
    alike = select(evaluation.c.id).where(
        evaluation.c.model == setup.model, evaluation.c.judge == setup.judge
    )
    for found in conn.scalars(alike.order_by(evaluation.c.id.desc())).all():
        if work_left(conn, found) and setup_of(conn, found) == setup:
            usable = (
                select(replay.c.run_id).join(agent_run).where(replay.c.evaluation_id == found, _is_replayable)
            )
            if set(conn.scalars(usable)) == set(run_ids):
                return int(found)
    return None


def record_spending(conn: Connection, evaluation_id: int, tokens: int, cost: float | None) -> None:
    this = update(evaluation).where(evaluation.c.id == evaluation_id)
    spent_cost = (
        func.coalesce(evaluation.c.spent_cost, 0) + cost if cost is not None else evaluation.c.spent_cost
    )
    conn.execute(this.values(spent_tokens=evaluation.c.spent_tokens + tokens, spent_cost=spent_cost))


def is_wanted(conn: Connection, evaluation_id: int, run_id: int) -> bool:
    """False once an edit, a deletion or retention has taken the run out of the evaluation."""
    return conn.scalar(select(replay.c.run_id).where(_wanted(evaluation_id, run_id))) is not None


def record(conn: Connection, evaluation_id: int, run_id: int, columns: Json) -> None:
    conn.execute(update(replay).where(_wanted(evaluation_id, run_id)).values(columns))


def _wanted(evaluation_id: int, run_id: int) -> ColumnElement[bool]:
    return (
        (replay.c.evaluation_id == evaluation_id)
        & (replay.c.run_id == run_id)
        & (replay.c.status != "removed")
    )
