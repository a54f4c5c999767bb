"""Runs the real Ram, with the operator's settings, against the fake Slack."""

import asyncio
import secrets
import socket
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import tzlocal
from pydantic import SecretStr

from ram.app import running
from ram.config import ConfigError
from ram.config.core import Access
from ram.config.settings import NO_SECRET, Settings
from ram.feature_list import watch_config
from ram.features.code import triage
from ram.host import Host
from ram.llm.catalog import is_configured
from ram.playground import demo
from ram.playground.demo.server import DemoModel
from ram.playground.loopback import HOST, Json, require_key
from ram.playground.slack.delivery import PayloadSender
from ram.playground.slack.directory import ADMIN, CHANNEL, GUEST, MEMBER
from ram.playground.slack.people import FakeSlack
from ram.playground.slack.socket_mode import SocketModeServer
from ram.playground.slack.workspace import FakeWorkspace
from ram.sign_in import TOKEN_FILE, ensure_token
from ram.slack.manifest import AGENT_SCOPE
from ram.store.opening import exclusively
from ram.store.playground import unfinished_threads

STOP_SECONDS = 5
ALERTS_CHANNEL = "C0ALERTS"


@dataclass(frozen=True)
class PlaygroundSession:
    slack: FakeSlack
    host: Host
    demo: bool
    channel: str
    alerts: str  # a second channel, in which an app posts
    people: list[str]  # an admin, a member and a guest

    @property
    def model(self) -> str:
        return self.host.models.get().name

    @property
    def dashboard_url(self) -> str:
        return f"http://{HOST}:{self.host.settings.ram_management_port}"

    def move_to(self, zone: str) -> None:
        """Put everyone in this time zone, so that 9:00 means what the person at the page means."""
        for user in map(self.slack.workspace.user, self.people):
            if user.timezone != zone:
                user.timezone = zone
                self.host.team.forget(user.id)

    def speak(self, language: str) -> None:
        """Set everyone's Slack to this language, which Ram follows where a message shows none."""
        locale = "zh-CN" if language == "zh" else "en-US"
        for user in map(self.slack.workspace.user, self.people):
            if user.locale != locale:
                user.locale = locale
                self.host.team.forget(user.id)


@asynccontextmanager
async def open_session(settings: Settings, *, management_port: int = 0) -> AsyncIterator[PlaygroundSession]:
    folder = settings.ram_home / "playground"
    async with AsyncExitStack() as stack:
        socket_mode = SocketModeServer()
        slack = await stack.enter_async_context(
            FakeSlack(FakeWorkspace(), socket_mode, PayloadSender(socket_mode))
        )
        slack.workspace.agent_features = True
        slack.scopes.add(AGENT_SCOPE)
        channel, alerts, people = _admit(slack, watch_config(settings.ram_home).get().access)
        changes = _apart(slack, folder) | {"ram_management_port": management_port}
        if is_demo := not is_configured(settings):
            model, key = DemoModel(lambda: slack.workspace.user(ADMIN).locale[:2]), secrets.token_hex(16)
            model.app.middlewares.append(require_key(key))
            await stack.enter_async_context(model)
            changes |= {"llm_endpoint": f"{model.url}/v1", "llm_model": demo.NAME, "llm_deep_model": ""}
            changes |= {"llm_api_mode": "chat_completions", "llm_api_key": SecretStr(key)}
        settings = settings.model_copy(update=changes)
        (folder / TOKEN_FILE).unlink(missing_ok=True)  # this signs out the browsers of earlier starts
        ensure_token(settings, folder)
        # Triage would comment on the operator's real issues, beside their real Ram.
        host = await stack.enter_async_context(running(settings, data_folder=folder, without=[triage]))
        stack.push_async_callback(_stop_runs, slack, host)
        yield PlaygroundSession(slack, host, is_demo, channel, alerts, people)


def port_or_any(port: int) -> int:
    """Return the port if it is free, or else 0. A real Ram on this machine may be using it."""
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return 0
    return port


def _apart(slack: FakeSlack, folder: Path) -> Json:
    """Return a replacement for each setting that would connect the playground to a real workspace."""
    return {
        "slack_api_url": slack.api_url,
        "slack_bot_token": SecretStr(slack.bot_token),
        "slack_app_token": SecretStr(slack.app_token),
        "slack_signing_secret": NO_SECRET,
        "github_webhook_secret": NO_SECRET,
        "ram_database_url": SecretStr(_own_database(folder)),
        "ram_admins": ADMIN,
        "ram_host": HOST,
        "ram_port": 0,
        "ram_management_host": HOST,
    }


def _admit(slack: FakeSlack, access: Access) -> tuple[str, str, list[str]]:
    """Create the people and the channels. They take the first ids on the operator's allow lists."""
    people = [ADMIN, slack.workspace.add_user(next(iter(access.allow_users), MEMBER), "member"), GUEST]
    for user in people:
        slack.workspace.open_dm(user)
        slack.workspace.users[user].timezone = _local_zone()
    general, alerts, *_ = dict.fromkeys([*(access.allow_channels or [CHANNEL]), ALERTS_CHANNEL, CHANNEL])
    add = slack.workspace.add_channel
    return add(general, "general"), add(alerts, "alerts"), people


def _local_zone() -> str:
    try:
        return tzlocal.get_localzone_name() or "UTC"
    except (LookupError, ValueError):  # the machine's settings name no zone, or disagree
        return "UTC"


async def _stop_runs(slack: FakeSlack, host: Host) -> None:
    """Stop all runs. Their threads end with the playground, so they must not resume later."""
    for channel, thread_ts in await host.db.read(unfinished_threads):
        slack.stop_session(channel, thread_ts, user=ADMIN)
    deadline = time.monotonic() + STOP_SECONDS
    while await host.db.read(unfinished_threads) and time.monotonic() < deadline:  # noqa: ASYNC110
        await asyncio.sleep(0.05)


def _own_database(folder: Path) -> str:
    url = f"sqlite:///{folder / 'ram.db'}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with exclusively(url):  # Ram's own refusal would advise Postgres
            return url
    except OSError as error:
        raise ConfigError(f"{folder} cannot be written ({error.strerror}). Check RAM_HOME.") from None
    except ConfigError:
        raise ConfigError(f"Another `ram try` is using {folder}. Use that one, or stop it.") from None
