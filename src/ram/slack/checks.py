"""Tries the Slack settings, for `ram doctor` and `ram init`."""

from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from ram.agent.messages import Json
from ram.config import ConfigError
from ram.config.settings import Settings
from ram.operations.findings import Finding, Findings
from ram.slack.api import Api
from ram.slack.manifest import required_scopes

QUIET: Json = {"unfurl_links": False, "unfurl_media": False}
TEXT = "A test by `ram doctor`."
ADD_SCOPES = "Add them on the app's OAuth & Permissions page, and reinstall the app."
FIXES = {
    "not_in_channel": "Invite Ram there: /invite @ram",
    "channel_not_found": "Give the channel's id, from the foot of its details, and invite Ram there.",
    "is_archived": "Choose a channel that is not archived.",
    "missing_scope": f"The app lacks scopes. {ADD_SCOPES}",
}
WITHOUT_AGENT = "Ram edits an ordinary message instead. For this, make the app from `ram manifest --agent`."


async def check(settings: Settings) -> Findings:
    async with _client(settings) as client:
        try:
            bot = await client.auth_test()
        except SlackApiError as error:
            raise ConfigError(
                f"Slack refused SLACK_BOT_TOKEN ({_code(error)}). Install the app in the workspace, and copy"
                " the Bot User OAuth Token from its OAuth & Permissions page."
            ) from None
        yield Finding("ok", f"Signed in as @{bot['user']} in {bot['team']}")
        yield _scopes({name.lower(): value for name, value in bot.headers.items()}.get("x-oauth-scopes"))
        yield await _transport(client, settings)


async def live(settings: Settings, channel: str) -> Findings:
    """Leaves one thread in the channel, to look at."""
    async with _client(settings) as client:
        try:
            bot = await client.auth_test()
            root = await client.chat_postMessage(channel=channel.lstrip("#"), text=TEXT, **QUIET)
        except SlackApiError as error:
            fix = FIXES.get(_code(error), "Run `ram doctor slack`.")
            raise ConfigError(f"Ram cannot post in {channel} ({_code(error)}). {fix}") from None
        yield Finding("ok", "Posting works")
        channel, ts = root["channel"], root["ts"]
        markdown = [{"type": "markdown", "text": f"{TEXT} This message was **edited**."}]
        yield await _attempt(
            "Editing", client.chat_update(channel=channel, ts=ts, text=TEXT, blocks=markdown)
        )
        yield await _attempt("Reading a thread", client.conversations_replies(channel=channel, ts=ts))
        upload = client.files_upload_v2(channel=channel, thread_ts=ts, filename="doctor.txt", content=TEXT)
        yield await _attempt("Uploading a file", upload)
        yield await _attempt("The agent status", _status(client, channel, ts), WITHOUT_AGENT)
        stream = _stream(client, channel, ts, bot["user_id"], bot["team_id"])
        yield await _attempt("Native streaming", stream, WITHOUT_AGENT)


@asynccontextmanager
async def _client(settings: Settings) -> AsyncIterator[AsyncWebClient]:
    if not (token := settings.slack_bot_token.get_secret_value()):
        raise ConfigError("SLACK_BOT_TOKEN is not set. Run `ram init`.")
    api = Api(settings.slack_api_url, token)
    try:
        yield api.client
    except (aiohttp.ClientError, TimeoutError) as error:
        raise _unreachable(str(error) or "no answer") from None
    finally:
        await api.close()


def _unreachable(reason: str) -> ConfigError:
    return ConfigError(
        f"Slack cannot be reached ({reason}). Check the network, and"
        " SLACK_API_URL, HTTPS_PROXY and SSL_CERT_FILE if you use them."
    )


def _code(error: SlackApiError) -> str:
    """Raises ConfigError for a reply that is no verdict of Slack's, such as a proxy's page."""
    data = getattr(error.response, "data", None)
    if not isinstance(data, dict) or not data.get("error"):
        raise _unreachable("what came back is no reply of its API") from None
    return str(data["error"])


def _scopes(header: str | None) -> Finding:
    if header is None:
        return Finding("note", "Slack did not list the token's scopes. Compare them with `ram manifest`.")
    if missing := required_scopes() - set(header.replace(",", " ").split()):
        return Finding("FAIL", f"The app lacks these scopes: {', '.join(sorted(missing))}. {ADD_SCOPES}")
    return Finding("ok", "The app has every scope that Ram needs")


async def _transport(client: AsyncWebClient, settings: Settings) -> Finding:
    if token := settings.slack_app_token.get_secret_value():
        try:
            # Only asks for the address: an open socket would take events from the running Ram.
            await client.apps_connections_open(app_token=token)
        except SlackApiError as error:
            return Finding(
                "FAIL",
                f"Slack refused SLACK_APP_TOKEN ({_code(error)}). Switch Socket Mode on, and generate a token"
                " with the scope connections:write on the app's Basic Information page.",
            )
        return Finding("ok", "Events come over Socket Mode")
    if settings.slack_signing_secret:
        return Finding(
            "note", "Events come over HTTP. To test the secret, verify the app's Request URL while Ram runs."
        )
    return Finding("FAIL", "No event can reach Ram. Set SLACK_APP_TOKEN, or SLACK_SIGNING_SECRET for HTTP.")


async def _attempt(feature: str, call: Awaitable[object], without_it: str = "") -> Finding:
    try:
        await call
    except SlackApiError as error:
        if without_it:
            return Finding("off", f"{feature} is not available ({_code(error)}). {without_it}")
        fix = FIXES.get(_code(error), "Ask the workspace's admin whether the app is restricted.")
        return Finding("FAIL", f"{feature} failed ({_code(error)}). {fix}")
    return Finding("ok", f"{feature} works")


async def _status(client: AsyncWebClient, channel: str, ts: str) -> None:
    for status in ("processing", "active"):
        await client.agents_sessions_setStatus(channel_id=channel, thread_ts=ts, status=status)


async def _stream(client: AsyncWebClient, channel: str, ts: str, user: str, team: str) -> None:
    first, second = ([{"type": "markdown_text", "text": text}] for text in ("This message ", "was streamed."))
    stream = await client.chat_startStream(
        channel=channel, thread_ts=ts, recipient_user_id=user, recipient_team_id=team, chunks=first
    )
    try:
        await client.chat_appendStream(channel=channel, ts=stream["ts"], chunks=second)
    finally:
        await client.chat_stopStream(channel=channel, ts=stream["ts"])
