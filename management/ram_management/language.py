"""The language of a request, and the one that the dashboard opens in."""

import re
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from ram import i18n
from ram.config import ConfigError
from ram.config.settings import Settings
from ram.feature_list import watch_config


class RequestLanguage:
    """Words each response in the first language of `Accept-Language` that Ram speaks."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        header = Headers(scope=scope).get("accept-language", "") if scope["type"] == "http" else ""
        asked = re.findall(r"(?:^|,)\s*([a-z]+)", header.lower())
        spoken = (language for language in asked if language in (i18n.ENGLISH, *i18n.TRANSLATED))
        with i18n.speaking(next(spoken, i18n.ENGLISH)):
            await self._app(scope, receive, send)


def default_language(settings: Settings) -> str:
    """The `language` of config.json, or with `auto` that of the request."""
    with suppress(ConfigError):  # The dashboard must open when the file is broken, too.
        if (configured := watch_config(settings.ram_home).get().language) != "auto":
            return configured
    return i18n.current()
