"""The FastAPI app. Its lifespan builds the shared services once, starts them, and stops them in reverse."""

import asyncio
import contextlib
import uuid
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack
from functools import partial
from importlib.metadata import version
from pathlib import Path
from types import ModuleType

from fastapi import FastAPI

from ram import i18n, operations, server
from ram.config import ConfigError
from ram.config.settings import Settings
from ram.feature_list import FEATURES, watch_config
from ram.file_store import FileStore
from ram.health import Health
from ram.host import Host, Service
from ram.llm.registry import Registry
from ram.logs import log
from ram.operations import trial
from ram.prompts import Prompts
from ram.runs import dispatch
from ram.runs.basic_commands import BasicCommands
from ram.runs.engine import Engine
from ram.runs.help import Help
from ram.slack.client.api import SlackClient
from ram.slack.connection import SlackConnection
from ram.slack.workspace import Workspace, connect_workspace
from ram.store.database import Database
from ram.store.images import ImageLoader
from ram.store.opening import opened
from ram_management import launcher

RESTART_SECONDS = 5

Parts = Collection[ModuleType]  # A part that can be left out is triage or the dashboard's launcher.


def create_app(settings: Settings, *, data_folder: Path | None = None, without: Parts = ()) -> FastAPI:
    """The playground has its own `data_folder`, and runs `without` the parts that reach real services."""

    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            host, slack = await _build_services(settings, data_folder or settings.ram_home, stack)
            connection = SlackConnection(host, slack)
            host.left_out = without
            for feature in FEATURES:
                await feature.install(host)
            await operations.install(host)
            # The features' services wait until an upgrade is accepted. The dashboard does not, because
            # the upgrade is judged by its health check.
            feature_services, host.services = host.services, []
            if launcher not in without:
                await launcher.install(host)
            engine = Engine(host, slack)
            health = Health(host, slack.api, connection.is_listening, lambda: engine.slots.active)
            for router in (connection.router(), *(build() for build in host.routers), health.router()):
                app.include_router(router)
            app.state.host, app.state.health, app.state.workspace = host, health, slack

            # These stop from the last to the first: intake, background work, runs, and the heartbeat.
            stack.push_async_callback(health.leave)
            await health.join()
            await stack.enter_async_context(
                _in_background(health.keep_beating, health.keep_probing, health.keep_checking)
            )
            stack.push_async_callback(engine.close)
            work = partial(_work, host, engine, feature_services)
            await stack.enter_async_context(_in_background(work, *host.services))
            await stack.enter_async_context(connection.listening())
            yield

    summary = "Ram's health check, and the routes that Slack and GitHub call"
    return FastAPI(title="Ram", version=version("ram-agent"), summary=summary, lifespan=lifespan)


@contextlib.asynccontextmanager
async def running(
    settings: Settings, *, data_folder: Path | None = None, without: Parts = ()
) -> AsyncIterator[Host]:
    """Run the app and serve it on its port for as long as the block lasts."""
    app = create_app(settings, data_folder=data_folder, without=without)
    # The lifespan is entered here. uvicorn would print a ConfigError as a traceback, and would ignore
    # Ctrl-C while Ram waits for Slack.
    async with app.router.lifespan_context(app):
        host: Host = app.state.host
        with server.listen(settings, has_webhooks=bool(host.routers)) as listener:
            await app.state.health.beat()  # the first heartbeat was written before Slack was connected
            log.info(
                "ready",
                model=host.models.get().name,
                workspace=app.state.workspace.url,
                port=settings.ram_port,
                dashboard_port=settings.ram_management_port,
            )
            async with server.serving(app, listener):
                yield host


async def _work(host: Host, engine: Engine, services: list[Service]) -> None:
    """Dispatch runs and run the features' services, until cancelled."""
    await trial.wait_until_accepted(host.settings.ram_home)
    async with _in_background(*dispatch.connect(host, engine), *services):
        await asyncio.Future()


async def _build_services(
    settings: Settings, data_folder: Path, stack: AsyncExitStack
) -> tuple[Host, Workspace]:
    """Build all that the features share. `stack` closes it."""
    if not (settings.slack_bot_token and (settings.slack_app_token or settings.slack_signing_secret)):
        raise ConfigError(
            "Set SLACK_BOT_TOKEN, and SLACK_APP_TOKEN (Socket Mode) or SLACK_SIGNING_SECRET (HTTP), in the"
            " environment or in .env. `ram init` does it for you; `ram try` needs no Slack."
        )
    try:
        settings.ram_home.mkdir(parents=True, exist_ok=True)
        settings.ram_home.chmod(0o700)
    except OSError as error:
        raise ConfigError(
            f"RAM_HOME {settings.ram_home} cannot be used ({error.strerror}). Choose a folder of your own."
        ) from None
    config = watch_config(settings.ram_home)
    stack.enter_context(i18n.configured_by(lambda: config.last_read.language))
    models = Registry(settings)
    stack.push_async_callback(models.close)
    stack.enter_context(opened(settings.database_url))
    db = Database(settings.database_url)
    stack.push_async_callback(db.aclose)
    api = SlackClient(settings.slack_api_url, settings.slack_bot_token.get_secret_value())
    stack.push_async_callback(api.close)
    files = FileStore(data_folder)
    slack = await connect_workspace(api, db, settings, config, files)
    # The features' resources close before the database does.
    cleanup = await stack.enter_async_context(AsyncExitStack())
    host = Host(
        settings,
        config,
        Prompts(settings.ram_home),
        db,
        models,
        slack.team,
        data_folder,
        files,
        ImageLoader(db),
        uuid.uuid4().hex,
        cleanup,
    )
    host.commands += Help(host).commands()
    host.commands += BasicCommands(host, slack.recent.forget).all()
    return host, slack


@contextlib.asynccontextmanager
async def _in_background(*services: Service) -> AsyncIterator[None]:
    tasks = [asyncio.create_task(_keep_running(service)) for service in services]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _keep_running(service: Service) -> None:
    """Start a service again whenever it fails."""
    while True:
        try:
            return await service()
        except Exception:
            if (task := asyncio.current_task()) and task.cancelling():
                return None  # the service was cancelled, and then failed in its clean-up
            log.exception("a background service failed, and starts again")
            await asyncio.sleep(RESTART_SECONDS)
