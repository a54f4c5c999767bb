"""A call's arguments, which arrive as JSON, as a form or in the query."""

import json
from collections.abc import Callable
from typing import Any

from aiohttp import web

from ram.playground.loopback import Json

Method = Callable[[Json], Json]


async def read(request: web.Request) -> Json:
    is_json = request.content_type == "application/json" and await request.read()
    return {**request.query, **(await request.json() if is_json else await request.post())}


def bearer(request: web.Request) -> str:
    return request.headers.get("Authorization", "").removeprefix("Bearer ")


def structured(value: Any) -> Any:
    """Forms and queries carry lists and objects as JSON text."""
    return json.loads(value) if value and isinstance(value, str) else value


def flag(value: object) -> bool:
    return str(value).lower() in ("1", "true")
