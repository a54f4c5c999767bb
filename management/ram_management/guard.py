"""Who may read the management service, and what its pages may do in a browser."""

import re
from hmac import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ram.config.settings import Settings
from ram_management.listener import is_loopback

DATA = ("/api/", "/metrics", "/openapi.json")  # the other paths serve the app's own code
HEALTH = "/api/health"  # says only whether Ram works, so a probe needs no token
HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
        " base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._local = is_loopback(settings.ram_management_host)
        self._token = settings.ram_management_token.get_secret_value().encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        refusal = self._refusal(scope["path"], Headers(scope=scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, path: str, headers: Headers) -> Response | None:
        # A web page can point its own name at 127.0.0.1, but it cannot change the Host header.
        if self._local and not is_loopback(re.sub(r":\d+$", "", headers.get("host", "")).strip("[]")):
            detail = "This service answers only as localhost or 127.0.0.1. Open it under one of those names."
            return JSONResponse({"detail": detail}, 403)
        if self._token and path.startswith(DATA) and path != HEALTH and not self._has_token(headers):
            detail = "Send RAM_MANAGEMENT_TOKEN in the header `Authorization: Bearer <token>`."
            return JSONResponse({"detail": detail}, 401, {"www-authenticate": "Bearer"})
        return None

    def _has_token(self, headers: Headers) -> bool:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and compare_digest(token.strip().encode("latin-1"), self._token)
