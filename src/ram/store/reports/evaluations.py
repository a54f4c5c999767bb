"""Evaluations: stored runs beside their replays, with totals and confidence intervals."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, Select, exists, func, select

from ram.store.reports.feedback import Vote
from ram.store.reports.lists import Paging
from ram.store.reports.reading import NotFound, Page, Record
from ram.store.tables import agent_run, evaluation, feedback, llm_call, replay, tool_call

Status = Literal[
    "pending",  # It is not finished. `ram eval resume` does it.
    "answered",
    "failed",  # The model gave no answer, or reached a limit.
    "diverged",  # It asked for a call that a replay cannot make, so its answer is not compared.
    "removed",  # Someone edited or deleted a message that it read, so its texts are gone.
]
# A verdict is model-labelled, and is about the replay. "unclear" means that the two orders disagreed.
Verdict = Literal["", "better", "same", "worse", "unclear"]
Z = 1.96  # for a confidence of 95%
IS_OWN_CALL = tool_call.c.parent_id.is_(None)  # The others are steps of another call.


class Call(Record):
    name: str
    label: str  # its key argument
    replayed: Literal["", "recorded", "sandbox", "not made"] = ""  # where a replay's result came from


class Figures(BaseModel):
    steps: int = 0
    tool_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None  # None if the price is unknown
    seconds: float = 0  # This is the model's time alone, because a recorded tool result takes none.

    @classmethod
    def sum(cls, parts: Sequence["Figures"]) -> Self:
        values = {name: [getattr(part, name) for part in parts] for name in cls.model_fields}
        # A run that failed before it used a token has no cost, which does not make the sum unknown.
        values["cost"] = [part.cost for part in parts if part.input_tokens or part.cost is not None]
        return cls(**{name: sum(each) for name, each in values.items() if each and None not in each})


class Outcome(Figures):
    """What a run or its replay did."""

    model: str = ""
    answer: str = ""
    error: str = ""
    calls: list[Call] = []


class Pair(BaseModel):
    """A stored run beside its replay."""

    run_id: int
    channel: str
    question: str
    status: Status
    reason: str  # why it is pending, diverged or removed
    original: Outcome
    replay: Outcome | None  # None while it is pending, and once it is removed
    verdict: Verdict
    verdict_reason: str
    feedback: list[Vote]


class Share(BaseModel):
    """`count` of `total`, with Wilson's 95% interval for the true share."""

    count: int
    total: int
    low: float
    high: float

    @classmethod
    def of(cls, count: int, total: int) -> Self:
        spread = Z * math.sqrt(count * (total - count) / max(total, 1) + Z * Z / 4)
        low, high = ((count + Z * Z / 2 + sign * spread) / (total + Z * Z) for sign in (-1, 1))
        return cls(count=count, total=total, low=max(0, round(low, 6)), high=min(1, round(high, 6)))


class Evaluation(Record):
    id: int
    model: str  # empty if each run keeps its own model
    judge: str  # empty without one
    created_at: float
    spent_tokens: int
    spent_cost: float | None
    statuses: Mapping[Status, int] = Field(default_factory=dict)  # how many replays have each
    verdicts: Mapping[Verdict, int] = Field(default_factory=dict)


class Totals(BaseModel):
    evaluation: Evaluation
    # These two sum the same runs: those whose replay answered or failed.
    original: Figures
    replay: Figures
    answered: Share  # among the replays that answered or failed
    at_least_as_good: Share  # "better" or "same", among the clear verdicts
    wins: Share  # "better", among "better" and "worse". An interval that holds 0.5 shows no difference.


class Comparison(Totals):
    pairs: list[Pair]


class PairFilters(Paging):
    status: Status | None = None
    verdict: Verdict = ""


def find_evaluations(conn: Connection, paging: Paging) -> Page[Evaluation]:
    """List evaluations, newest first."""
    newest = select(evaluation.c.id).order_by(evaluation.c.id.desc())
    ids = conn.scalars(newest.offset(paging.offset).limit(paging.limit + 1)).all()
    return Page.of(_evaluations(conn, ids), paging.limit)


def one(conn: Connection, evaluation_id: int) -> Evaluation:
    if found := _evaluations(conn, [evaluation_id]):
        return found[0]
    raise NotFound("evaluation", evaluation_id)


def totals(conn: Connection, evaluation_id: int) -> Totals:
    found = one(conn, evaluation_id)
    compared = replay.c.evaluation_id == evaluation_id, replay.c.status.in_(["answered", "failed"])
    replays = [Figures(**outcome) for outcome in conn.scalars(select(replay.c.outcome).where(*compared))]
    originals = _figures(conn, select(replay.c.run_id).where(*compared))
    better, same, worse = (found.verdicts.get(verdict, 0) for verdict in ("better", "same", "worse"))
    return Totals(
        evaluation=found,
        original=Figures.sum([Figures(**figures) for figures in originals.values()]),
        replay=Figures.sum(replays),
        answered=Share.of(found.statuses.get("answered", 0), len(replays)),
        at_least_as_good=Share.of(better + same, better + same + worse),
        wins=Share.of(better, better + worse),
    )


def comparison(conn: Connection, evaluation_id: int) -> Comparison:
    return Comparison(**dict(totals(conn, evaluation_id)), pairs=pairs(conn, evaluation_id))


def pairs(conn: Connection, evaluation_id: int, run_id: int | None = None) -> list[Pair]:
    """The evaluation's runs, oldest first, or only the one with `run_id`."""
    only = [] if run_id is None else [replay.c.run_id == run_id]
    return _pairs(conn, replay.c.evaluation_id == evaluation_id, *only)


def find_pairs(conn: Connection, evaluation_id: int, filters: PairFilters) -> Page[Pair]:
    """A page of the evaluation's runs, newest first."""
    own = replay.c.evaluation_id == evaluation_id
    query = select(replay.c.run_id).where(own).order_by(replay.c.run_id.desc())
    query = query.filter_by(**filters.model_dump(include={"status", "verdict"}, exclude_defaults=True))
    ids = conn.scalars(query.offset(filters.offset).limit(filters.limit + 1)).all()
    return Page.of(_pairs(conn, own, replay.c.run_id.in_(ids))[::-1], filters.limit)


def _pairs(conn: Connection, *wanted: ColumnElement[bool]) -> list[Pair]:
    ids = select(replay.c.run_id).where(*wanted)
    originals = outcomes(conn, ids)
    votes = defaultdict(list)
    given = Vote.select(feedback).where(feedback.c.run_id.in_(ids)).order_by(feedback.c.created_at)
    for vote in Vote.all(conn, given):
        votes[vote.run_id].append(vote)
    rows = select(replay, *agent_run.c["channel", "question"]).join(agent_run).where(*wanted)
    return [
        Pair(**row, original=originals[run], replay=row["outcome"] or None, feedback=votes[run])
        for row in conn.execute(rows.order_by(replay.c.run_id)).mappings()
        if (run := row["run_id"]) in originals
    ]


def outcomes(conn: Connection, run_ids: Sequence[int] | Select[int]) -> dict[int, Outcome]:
    """What these runs did. Coding jobs and transcriptions are left out, because a replay has none."""
    # The last step names the model that answered, which may be the fallback.
    steps = select(llm_call.c.model).where(llm_call.c.run_id == agent_run.c.id, llm_call.c.purpose == "step")
    last = steps.order_by(llm_call.c.id.desc()).limit(1).scalar_subquery()
    model = func.coalesce(last, agent_run.c.model).label("model")
    texts = select(*agent_run.c["id", "answer", "error"], model).where(agent_run.c.id.in_(run_ids))
    figures = _figures(conn, run_ids)
    found = {row["id"]: Outcome(**row, **figures[row["id"]]) for row in conn.execute(texts).mappings()}
    replayed = func.coalesce(tool_call.c.details["replayed"].as_string(), "")
    made = Call.select(tool_call, replayed=replayed).add_columns(tool_call.c.run_id).order_by(tool_call.c.id)
    for row in conn.execute(made.where(tool_call.c.run_id.in_(run_ids), IS_OWN_CALL)).mappings():
        found[row["run_id"]].calls.append(Call(**row))
    return found


def _figures(conn: Connection, run_ids: Sequence[int] | Select[int]) -> dict[int, dict[str, Any]]:
    """The fields of `Figures`, by run. This reads no text, so it stays quick for many runs."""
    made = select(func.count()).where(tool_call.c.run_id == agent_run.c.id, IS_OWN_CALL).scalar_subquery()
    counts = conn.execute(select(agent_run.c.id, made).where(agent_run.c.id.in_(run_ids)))
    found = {run_id: {"tool_calls": count} for run_id, count in counts}
    call = llm_call.c
    sums: dict[str, ColumnElement[int] | ColumnElement[float]] = {
        "steps": func.count().filter(call.purpose == "step", call.status == "ok"),
        "input_tokens": func.sum(call.input_tokens).cast(call.input_tokens.type),
        "output_tokens": func.sum(call.output_tokens).cast(call.output_tokens.type),
        "cost": func.sum(call.cost),
        "seconds": func.sum(func.coalesce(call.finished_at - call.started_at, 0)).filter(
            call.status != "interrupted"
        ),
    }
    # A replay starts after the summary that came before its run's first step, so neither side counts one.
    step = llm_call.alias().c
    follows_a_step = exists().where(step.run_id == call.run_id, step.purpose == "step", step.id < call.id)
    counts_here = (call.purpose == "step") | (call.purpose == "summary") & follows_a_step
    used = select(call.run_id, *sums.values()).where(call.run_id.in_(run_ids), counts_here)
    for run_id, *values in conn.execute(used.group_by(call.run_id)):
        found[run_id] |= {name: value for name, value in zip(sums, values, strict=True) if value is not None}
    return found


def _evaluations(conn: Connection, ids: Sequence[int]) -> list[Evaluation]:
    query = Evaluation.select(evaluation).where(evaluation.c.id.in_(ids)).order_by(evaluation.c.id.desc())
    found = Evaluation.all(conn, query)
    for each in found:
        marks = select(*replay.c["status", "verdict"]).where(replay.c.evaluation_id == each.id)
        rows = conn.execute(marks).all()
        each.statuses = Counter(row.status for row in rows)
        each.verdicts = Counter(row.verdict for row in rows if row.verdict)
    return found
