"""Figures over time, and by model, tool, person and channel."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import BigInteger, ColumnElement, Connection, cast, func, select

from ram.store.reports.tables import latency, total
from ram.store.reports.totals import COUNTS, DAY, EVER, HOUR, Kind, Tally, Work, floor, unfolded
from ram.store.tables import feedback

Period = Literal["24h", "7d", "30d", "90d"]
BARS: dict[Period, tuple[int, int]] = {  # how many, and the seconds in each
    "24h": (24, HOUR),
    "7d": (28, 6 * HOUR),
    "30d": (30, DAY),
    "90d": (90, DAY),
}
TOP = 50
_SUMS = [cast(func.sum(total.c[name]), BigInteger) for name in COUNTS]


class Figures(BaseModel):
    count: int
    failed: int
    mean_seconds: float | None
    input_tokens: int
    output_tokens: int
    cost: float | None


class Share(Figures):
    name: str


class Interval(Figures):
    """The percentiles are of the working time of answered runs, in seconds."""

    start: int
    p50: float | None
    p95: float | None
    p99: float | None


class Overview(BaseModel):
    total: Interval
    step: int
    series: list[Interval]
    models: list[Share]
    tools: list[Share]
    people: list[Share]
    channels: list[Share]
    liked: int
    disliked: int


def overview(conn: Connection, period: Period, utc_offset_hours: int) -> Overview:
    bars, step = BARS[period]
    offset = utc_offset_hours * HOUR
    since = floor(time.time() + offset, step) - offset - (bars - 1) * step
    recent = unfolded(conn)
    tallies, millis = _tallies_by_bar(conn, recent, since, step), _millis_by_bar(conn, recent, since, step)
    series = [_interval(since + bar * step, tallies[bar], millis[bar]) for bar in range(bars)]
    scores = select(feedback.c.score, func.count()).where(feedback.c.created_at >= since)
    votes = dict(conn.execute(scores.group_by(feedback.c.score)).all())
    return Overview(
        total=_interval(since, _sum(tallies.values()), list(chain(*millis.values()))),
        step=step,
        series=series,
        models=_top(by_name(conn, recent, "model", since)),
        tools=_top(by_name(conn, recent, "tool", since)),
        people=_top(by_name(conn, recent, "person", since)),
        channels=_top(by_name(conn, recent, "channel", since)),
        liked=votes.get(1, 0),
        disliked=votes.get(-1, 0),
    )


def by_name(conn: Connection, recent: Work, kind: Kind, since: int = 0) -> dict[str, Tally]:
    """From a full hour until now. Without `since`, of all time, deleted conversations included."""
    midnight = math.ceil(since / DAY) * DAY
    hours = (total.c.span == HOUR) & (total.c.start >= since) & (total.c.start < midnight)
    days = (total.c.span == DAY) & (total.c.start >= midnight)
    found: defaultdict[str, Tally] = defaultdict(Tally)
    for rows in (hours, days) if since else (total.c.span == EVER,):
        query = select(total.c.name, *_SUMS).where(rows, total.c.kind == kind).group_by(total.c.name)
        for name, *sums in conn.execute(query):
            found[name].add(Tally(*sums))
    for key, tally in recent.tallies.items():
        if key.kind == kind and key.start >= since:
            found[key.name].add(tally)
    return {name: tally for name, tally in found.items() if tally != Tally()}


def _tallies_by_bar(conn: Connection, recent: Work, since: int, step: int) -> defaultdict[int, Tally]:
    bar: ColumnElement[int] = ((total.c.start - since) // step).label("bar")
    query = select(bar, *_SUMS).where(total.c.span == HOUR, total.c.kind == "all", total.c.start >= since)
    found = defaultdict(Tally, {index: Tally(*sums) for index, *sums in conn.execute(query.group_by("bar"))})
    for key, tally in recent.tallies.items():
        if key.kind == "all" and key.start >= since:
            found[(key.start - since) // step].add(tally)
    return found


def _millis_by_bar(conn: Connection, recent: Work, since: int, step: int) -> defaultdict[int, list[int]]:
    stored = conn.execute(select(latency.c.hour, latency.c.millis).where(latency.c.hour >= since))
    found: defaultdict[int, list[int]] = defaultdict(list)
    for hour, millis in chain(stored, recent.latencies.items()):
        if hour >= since:
            found[(hour - since) // step] += millis
    return found


def _sum(tallies: Iterable[Tally]) -> Tally:
    result = Tally()
    for tally in tallies:
        result.add(tally)
    return result


def _figures(tally: Tally) -> Figures:
    return Figures(
        count=tally.number,
        failed=tally.failed,
        mean_seconds=tally.millis / tally.number / 1000 if tally.number else None,
        input_tokens=tally.input_tokens,
        output_tokens=tally.output_tokens,
        cost=tally.nanodollars / 1e9 if tally.priced else None,
    )


def _interval(start: int, tally: Tally, millis: list[int]) -> Interval:
    millis.sort()  # in place: sorted bars make the sort of the whole period a merge
    p50, p95, p99 = (
        millis[math.ceil(len(millis) * percent / 100) - 1] / 1000 if millis else None
        for percent in (50, 95, 99)
    )
    return Interval(start=start, p50=p50, p95=p95, p99=p99, **dict(_figures(tally)))


def _top(tallies: dict[str, Tally]) -> list[Share]:
    names = sorted(tallies, key=lambda name: (-tallies[name].number, name))[:TOP]
    return [Share(name=name, **dict(_figures(tallies[name]))) for name in names]
