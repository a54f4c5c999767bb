"""The management app: the API, the metrics and the dashboard's files, on a read-only connection."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from fastapi import APIRouter, FastAPI, Request
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from fastapi.staticfiles import StaticFiles
from sqlalchemy.exc import DBAPIError
from starlette.middleware.gzip import GZipMiddleware

from ram.config import ConfigError
from ram.config.settings import Settings
from ram.i18n import N_, _
from ram.logs import log
from ram.secrets import redact
from ram.sign_in import SignIn, bearer
from ram.store.database import connect
from ram.store.reports.reading import NotFound
from ram.wording import not_found
from ram_management import routes
from ram_management.guard import DATA, Guard
from ram_management.language import RequestLanguage, default_language
from ram_management.listener import is_loopback

STATIC = Path(__file__).parent / "static"
PAGES: tuple[str, ...] = (
    "/",
    "/conversations",
    "/conversations/{id}",
    "/runs",
    "/runs/{id}",
    "/why",
    "/setup/{page}",
)
PAGES += ("/feedback", "/evaluations", "/evaluations/{id}", "/evaluations/{id}/replays/{run_id}")
LINK_IS_SPENT = N_("This link was used already, has expired, or is for another Ram. Get a new one.")
NOT_BUILT = N_(
    "Ram and its API (see /openapi.json) are running, but the dashboard has not been built.\n\n"
    "Install Node.js 20 or later, with npm. Then run ./run.sh again, or install ram-agent again.\n"
)


def create_app(settings: Settings, static: Path = STATIC, start: str = "") -> FastAPI:
    """`start` is a random id for this start of Ram. On loopback, browser sessions end when it changes."""
    engine = connect(settings.database_url, read_only=True)
    # On another address, replicas may share a host name, so each must accept the others' sessions.
    sign_in = SignIn(settings, start if is_loopback(settings.ram_management_host) else "")

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        yield
        engine.dispose()

    # FastAPI's documentation pages are off, because they load scripts from other hosts.
    app = FastAPI(title="Ram management API", docs_url=None, redoc_url=None, lifespan=lifespan)
    app.state.settings, app.state.engine = settings, engine
    app.include_router(routes.router)
    app.include_router(_pages(static, sign_in))
    if (assets := static / "assets").exists():
        app.mount("/assets", StaticFiles(directory=assets))
    app.add_middleware(GZipMiddleware, compresslevel=1)  # most people read it through a tunnel
    app.add_middleware(Guard, settings=settings, sign_in=sign_in)
    app.add_middleware(RequestLanguage)
    app.add_exception_handler(404, partial(_no_such_path, static))
    app.add_exception_handler(
        NotFound, lambda _request, error: _problem(404, not_found(error.kind, error.key))
    )
    app.add_exception_handler(ConfigError, lambda _request, error: _problem(503, redact(str(error))))
    app.add_exception_handler(DBAPIError, _database_failed)
    return app


def _pages(static: Path, sign_in: SignIn) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    def page(request: Request) -> Response:
        return _page(static, request)

    for path in PAGES:
        router.add_api_route(path, page)

    @router.post("/sign-in")
    def redeem(request: Request) -> Response:
        offered = bearer(request.headers.get("authorization", ""))
        try:
            session = sign_in.session() if sign_in.is_token(offered) else sign_in.redeem(offered)
        except OSError as error:
            return _problem(
                503, _("RAM_HOME cannot be written ({error}). Enter the token instead.", error=error.strerror)
            )
        return JSONResponse({"session": session}) if session else _problem(401, _(LINK_IS_SPENT))

    return router


def _page(static: Path, request: Request, status: int = 200) -> Response:
    index = static / "index.html"
    if not index.exists():
        return PlainTextResponse(_(NOT_BUILT), status)
    opening = f'<html lang="{default_language(request.app.state.settings)}">'
    return HTMLResponse(index.read_text(encoding="utf-8").replace('<html lang="en">', opening), status)


def _no_such_path(static: Path, request: Request, _error: Exception) -> Response:
    """Answer 404. A browser gets the dashboard, which shows the error, and a program gets JSON."""
    is_for_programs = request.url.path.startswith((*DATA, "/assets/"))
    return _problem(404, _("There is no such route.")) if is_for_programs else _page(static, request, 404)


def _problem(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail}, status)


def _database_failed(_request: Request, error: Exception) -> Response:
    log.error("the management service cannot read the database", reason=error)
    return _problem(503, routes.database_problem(error))
