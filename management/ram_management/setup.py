"""The pages that show what Ram is set up with. Each is a table of flat rows without secrets."""

from fastapi import HTTPException
from pydantic import BaseModel
from sqlalchemy import Connection

from ram.config import Config
from ram.config.core import ContextPolicy
from ram.config.settings import Settings
from ram.feature import Rows, SetupPage
from ram.feature_list import FEATURES, watch_config
from ram.i18n import N_, _
from ram.llm import catalog
from ram.secrets import clean_json
from ram.store.reports import conversations

SUMMARIES = 200  # The page's text has this number too.


class Topic(BaseModel):
    id: str
    title: str
    about: str
    when_empty: str


class Table(Topic):
    rows: Rows


def _models(settings: Settings, _config: Config, _conn: Connection) -> Rows:
    if not catalog.is_configured(settings):
        return []
    found = catalog.load(settings, keys=False)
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
        | {"meaning": field.description and _(field.description)}
        for name, field in ContextPolicy.model_fields.items()
    ]


def _summaries(_settings: Settings, _config: Config, conn: Connection) -> Rows:
    return [dict(summary) for summary in conversations.summaries(conn, SUMMARIES)]


PAGES = [
    SetupPage(
        "models",
        N_("Models"),
        _models,
        about=N_(
            "The models that Ram can call. Prices are US dollars for a million tokens or a thousand searches."
        ),
        when_empty=N_("Run `ram init`, or set LLM_ENDPOINT, LLM_API_KEY and LLM_MODEL."),
    ),
    *(page for feature in FEATURES for page in feature.setup_pages()),
    SetupPage(
        "context",
        N_("Context policy"),
        _context,
        about=N_("How much of Slack a run gets to read, from config.json. An agent may have its own policy."),
    ),
    SetupPage(
        "summaries",
        N_("Summaries"),
        _summaries,
        about=N_(
            "What stands for the early turns of long threads."
            " These are the openings of the newest 200; a conversation's page has the whole text."
        ),
        when_empty=N_("Ram writes one when a thread outgrows the model's window."),
    ),
]


def topic(page: SetupPage) -> Topic:
    when_empty = page.when_empty and _(page.when_empty)
    return Topic(id=page.id, title=_(page.title), about=_(page.about), when_empty=when_empty)


def table(page_id: str, settings: Settings, conn: Connection) -> Table:
    for page in PAGES:
        if page.id == page_id:
            rows = page.rows(settings, watch_config(settings.ram_home).get(), conn)
            return Table(rows=clean_json(rows), **dict(topic(page)))
    raise HTTPException(404)
