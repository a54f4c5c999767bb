"""The pages that show what Ram is set up with. Each is a table of flat rows without secrets."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection

from ram.config import Config, watch_config
from ram.config.core import ContextPolicy
from ram.config.settings import Settings
from ram.llm import catalog
from ram.secrets import clean_json
from ram.store.reports import conversations
from ram.store.reports.reading import NotFound

Rows = list[dict[str, Any]]
Describe = Callable[[Settings, Config, Connection], Rows]
SUMMARIES = 200


class Topic(BaseModel):
    id: str
    title: str
    about: str
    when_empty: str = ""


class Table(Topic):
    rows: Rows


def _models(settings: Settings, _config: Config, _conn: Connection) -> Rows:
    if not catalog.is_configured(settings):
        return []
    found = catalog.load(settings)
    roles = {"default": found.default, "deep": found.deep, "fallback": found.fallback}
    return [
        {"name": spec.name, "used_as": [role for role, name in roles.items() if name == spec.name]}
        | {"model_id": spec.id, "api": spec.api, "endpoint": spec.provider.endpoint}
        | {"key_from": spec.provider.key_source}
        | spec.config.model_dump(include={"window", "max_output_tokens", "images", "price"})
        for spec in found.models.values()
    ]


def _context(_settings: Settings, config: Config, _conn: Connection) -> Rows:
    return [
        {"key": f"context.{name}", "value": getattr(config.context, name), "default": field.default}
        | {"meaning": field.description}
        for name, field in ContextPolicy.model_fields.items()
    ]


def _summaries(_settings: Settings, _config: Config, conn: Connection) -> Rows:
    return [dict(summary) for summary in conversations.summaries(conn, SUMMARIES)]


PAGES: list[tuple[Topic, Describe]] = [
    (
        Topic(
            id="models",
            title="Models",
            about="The models that Ram can call.",
            when_empty="Run `ram init`, or set LLM_ENDPOINT, LLM_API_KEY and LLM_MODEL.",
        ),
        _models,
    ),
    (
        Topic(
            id="context",
            title="Context policy",
            about="How much of Slack a run gets to read, from config.json. An agent may have its own policy.",
        ),
        _context,
    ),
    (
        Topic(
            id="summaries",
            title="Summaries",
            about=f"What stands for the early turns of long threads. The newest {SUMMARIES} are listed.",
            when_empty="Ram writes one when a thread outgrows the model's window.",
        ),
        _summaries,
    ),
]
TOPICS = [topic for topic, _ in PAGES]


def table(page: str, settings: Settings, conn: Connection) -> Table:
    for topic, describe in PAGES:
        if topic.id == page:
            rows = describe(settings, watch_config(settings.ram_home).get(), conn)
            return Table(rows=clean_json(rows), **dict(topic))
    raise NotFound("such set-up page")
