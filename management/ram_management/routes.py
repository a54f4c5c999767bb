"""The API. Every route is a GET."""

from collections.abc import Iterator
from datetime import timedelta, timezone
from functools import cache
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel
from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from ram.i18n import N_, _
from ram.store.damage import is_damage
from ram.store.reports import (
    conversations,
    directory,
    evaluations,
    feedback,
    lists,
    outcomes,
    overview,
    runs,
    steps,
)
from ram.store.reports.messages import Delivery, Event, image
from ram.store.reports.reading import MAX_ID, NotFound, Page, snapshot
from ram.store.reports.summaries import RunSummary
from ram.wording import DAMAGED
from ram_management import export, health, metrics, prompts, setup, why

DATABASE_FAILED = N_("The database cannot be read. Ram's log has the reason, and `ram doctor` names the fix.")


class Problem(BaseModel):
    detail: str


class Markdown(Response):
    media_type = "text/markdown"


class Binary(Response):
    media_type = "application/octet-stream"


def database_problem(error: Exception) -> str:
    return _(DAMAGED if is_damage(error) else DATABASE_FAILED)


def _connection(request: Request) -> Iterator[Connection]:
    with snapshot(request.app.state.engine) as conn:
        yield conn


Conn = Annotated[Connection, Depends(_connection, scope="function")]
Id = Annotated[int, Path(ge=0, le=MAX_ID)]
Filters = Annotated[lists.Filters, Query()]
Paging = Annotated[lists.Paging, Query()]

_zones = cache(available_timezones)
_PROBLEM = {"content": {"application/json": {"schema": Problem.model_json_schema()}}}
router = APIRouter(responses=dict.fromkeys((400, 401, 404, 503), _PROBLEM))


@router.get("/api/health", responses={503: {"model": health.Health}})
def get_health(request: Request, response: Response) -> health.Health:
    """503 unless the database answers and a live process is connected to Slack. Needs no token."""
    try:
        with snapshot(request.app.state.engine) as conn:
            found = health.health(conn)
    except SQLAlchemyError as error:
        found = health.Health(ok=False, problem=database_problem(error))
    response.status_code = 200 if found.ok else 503
    return found


@router.get("/api/status")
def get_status(conn: Conn) -> health.Status:
    return health.status(conn)


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(conn: Conn) -> Response:
    return Response(metrics.render(conn), media_type=metrics.CONTENT_TYPE)


@router.get("/api/directory")
def get_directory(conn: Conn) -> directory.Directory:
    return directory.directory(conn)


@router.get("/api/overview")
def get_overview(
    conn: Conn,
    period: overview.Period = "7d",
    zone: lists.Text = "",
    utc_offset_hours: Annotated[float, Query(ge=-12, le=14)] = 0,
) -> overview.Overview:
    """The time zone, such as Asia/Kolkata, says where a day begins. An unknown zone uses the offset."""
    offset = timezone(timedelta(minutes=round(utc_offset_hours * 60)))
    return overview.overview(conn, period, ZoneInfo(zone) if zone in _zones() else offset)


@router.get("/api/conversations")
def list_conversations(conn: Conn, filters: Filters) -> Page[lists.ConversationMatch]:
    """The conversations that have a run which matches the filters."""
    return lists.find_conversations(conn, filters)


@router.get("/api/conversations/{id}")
def get_conversation(conn: Conn, id: Id, paging: Paging) -> conversations.Thread:
    """The offset counts messages back from the newest."""
    return conversations.thread(conn, id, paging.offset, paging.limit)


@router.get("/api/conversations/{id}/export.md", response_class=Markdown)
def export_conversation(conn: Conn, id: Id, content: export.Content = "trace") -> Response:
    return _download(f"conversation-{id}.md", export.conversation(conn, id, content))


@router.get("/api/runs")
def list_runs(conn: Conn, filters: Filters) -> Page[RunSummary]:
    return lists.find_runs(conn, filters)


@router.get("/api/runs/{id}")
def get_run(conn: Conn, id: Id) -> runs.Trace:
    return runs.trace(conn, id)


@router.get("/api/runs/{id}/export.md", response_class=Markdown)
def export_run(conn: Conn, id: Id, content: export.Content = "trace") -> Response:
    return _download(f"run-{id}.md", export.run(conn, id, content))


@router.get("/api/runs/{id}/steps/{kind}/{step_id}")
def get_step(conn: Conn, id: Id, kind: runs.StepKind, step_id: Id) -> steps.Body:
    if found := steps.bodies(conn, id, kind, step_id):
        return found[0]
    raise NotFound("step", f"{kind}-{step_id}")


@router.get("/api/runs/{id}/prompts")
def list_compositions(conn: Conn, id: Id, paging: Paging) -> Page[prompts.Composition]:
    """What filled the prompt of each model call, oldest first."""
    calls = runs.model_calls(conn, id, paging.offset, paging.limit)
    items = [
        prompts.Composition(step_id=call, parts=prompts.readable(steps.sent(conn, id, call)).parts)
        for call in calls.items
    ]
    return Page(items=items, more=calls.more)


@router.get("/api/runs/{id}/prompts/{step_id}")
def get_prompt(conn: Conn, id: Id, step_id: Id) -> prompts.Prompt:
    """A model call's request, as messages to read."""
    return prompts.readable(steps.sent(conn, id, step_id))


@router.get("/api/runs/{id}/requests/{step_id}")
def get_request(conn: Conn, id: Id, step_id: Id) -> dict[str, object]:
    """A model call's request as the provider got it, without the data of images."""
    return prompts.exact(steps.sent(conn, id, step_id))


@router.get("/api/images/{sha}", response_class=Binary)
def get_image(conn: Conn, sha: Annotated[str, Path(pattern="^[0-9a-f]{64}$")]) -> Response:
    """An image of a message, as the model got it."""
    return Binary(image(conn, sha))


@router.get("/api/feedback")
def list_feedback(
    conn: Conn, filters: Annotated[feedback.FeedbackFilters, Query()]
) -> Page[feedback.RatedRun]:
    return feedback.find_feedback(conn, filters)


@router.get("/api/evaluations")
def list_evaluations(conn: Conn, paging: Paging) -> Page[evaluations.Evaluation]:
    return evaluations.find_evaluations(conn, paging)


@router.get("/api/evaluations/{id}")
def get_evaluation(conn: Conn, id: Id) -> evaluations.Totals:
    """The totals of both sides, and shares with their 95% intervals. Verdicts are model-labelled."""
    return evaluations.totals(conn, id)


@router.get("/api/evaluations/{id}/replays")
def list_replays(
    conn: Conn, id: Id, filters: Annotated[evaluations.PairFilters, Query()]
) -> Page[evaluations.Pair]:
    return evaluations.find_pairs(conn, id, filters)


@router.get("/api/evaluations/{id}/replays/{run_id}")
def get_replay(conn: Conn, id: Id, run_id: Id) -> evaluations.Pair:
    if found := evaluations.pairs(conn, id, run_id):
        return found[0]
    raise NotFound("replay", run_id)


@router.get("/api/why")
def get_why(conn: Conn, link: Annotated[lists.Text, Query(examples=[why.EXAMPLE])]) -> why.Explanation:
    """What Ram did with the Slack message that a link points to."""
    if not (message := why.parse_link(link)):
        raise HTTPException(
            400, _("That is no link to a Slack message. In the message's menu, choose Copy link.")
        )
    return why.explain(outcomes.of_message(conn, *message), health.status(conn))


@router.get("/api/refusals")
def list_refusals(conn: Conn, paging: Paging) -> Page[Event]:
    return outcomes.refusals(conn, paging)


@router.get("/api/failed-deliveries")
def list_failed_deliveries(conn: Conn, paging: Paging) -> Page[Delivery]:
    return outcomes.failed_deliveries(conn, paging)


@router.get("/api/setup")
def list_setup_pages() -> list[setup.Topic]:
    return [setup.topic(page) for page in setup.PAGES]


@router.get("/api/setup/{page}")
def get_setup_page(request: Request, conn: Conn, page: str) -> setup.Table:
    return setup.table(page, request.app.state.settings, conn)


def _download(name: str, text: str) -> Response:
    return Markdown(text, headers={"content-disposition": f'attachment; filename="{name}"'})
