"""Tries the Slack settings, for `ram doctor` and `ram init`."""

from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import asynccontextmanager
from uuid import uuid4

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from ram.agent.messages import Json
from ram.config import ConfigError
from ram.config.settings import Settings
from ram.findings import Finding, Findings
from ram.slack.client.api import CallRefused, OutcomeUnknown, SlackClient, SlackError, granted_scopes
from ram.slack.formatting import blocks
from ram.slack.formatting.blocks import LIVE, MessageDraft
from ram.slack.manifest import OPTIONAL_SCOPES, how_to_add, required_scopes
from ram.slack.sending.posting import QUIET, ThreadPoster
from ram.slack.sending.stream import STATUS, STOP, NativeStream
from ram.store.asks import Decision
from ram.store.outbox import Outgoing, OutgoingData

TEXT = "A test by `ram doctor`."
ADD_SCOPES = "Add them on the app's OAuth & Permissions page, and reinstall the app."
UPDATE_APP = (
    "For the Home, the shortcut “Ask Ram”, suggested prompts and Ram's introduction in a channel, paste the"
    " output of `ram manifest` (with the app's --http or --agent) into the app's App Manifest page."
)
FIXES = {
    "not_in_channel": "Invite Ram there: /invite @ram",
    "channel_not_found": "Give the channel's id, from the foot of its details, and invite Ram there.",
    "is_archived": "Choose a channel that is not archived.",
    "marker_not_returned": "After a crash, Ram may post an answer twice. Please report this.",
    "missing_scope": f"The app lacks scopes. {ADD_SCOPES}",
}
WITHOUT_AGENT = "Ram edits an ordinary message instead. For this, make the app from `ram manifest --agent`."
POSTED_ANEW = "Ram falls back to ordinary messages in a run with tools."


async def check(settings: Settings) -> Findings:
    async with _api(settings) as api:
        client = api.client
        try:
            bot = await client.auth_test()
        except SlackApiError as error:
            raise ConfigError(
                f"Slack refused SLACK_BOT_TOKEN ({_code(error)}). Install the app in the workspace, and copy"
                " the Bot User OAuth Token from its OAuth & Permissions page."
            ) from None
        yield Finding("ok", f"Signed in as @{bot['user']} in {bot['team']}")
        for finding in _scopes(granted_scopes(bot.headers)):
            yield finding
        yield await _home_tab(api, bot["user_id"])
        yield await _transport(client, settings)


async def live(settings: Settings, channel: str) -> Findings:
    """Sends each kind of message that Ram sends in a run. Leaves one thread in the channel, to look at."""
    async with _api(settings) as api:
        try:
            bot = await api.call("auth.test")
            working = MessageDraft(LIVE, TEXT, "Working…", last=[blocks.stop_button(0)])
            root = await api.call_rate_limited(
                "chat.postMessage", channel=channel.lstrip("#"), **working.content, **QUIET
            )
        except OutcomeUnknown as error:
            raise _unreachable(error.code) from None
        except SlackError as error:
            fix = FIXES.get(error.code, "Run `ram doctor slack`.")
            raise ConfigError(f"Ram cannot post in {channel} ({error.code}). {fix}") from None
        yield Finding("ok", "Posting works")
        thread = ThreadPoster(api, bot.get("bot_id", ""), root["channel"], root["ts"])
        yield await _attempt(
            "Editing, with thumbs", _edit(thread, root["ts"], "This message was **edited**.")
        )
        yield await _attempt("Posting a question with buttons", _post_card(thread))
        yield await _attempt("Finding a post by its marker", _find_marker(thread))
        yield await _attempt("Uploading a file", thread.upload("doctor.txt", TEXT.encode()))
        recipient = {"recipient_user_id": bot["user_id"], "recipient_team_id": bot["team_id"]}
        yield (streaming := await _attempt("Native streaming", _stream(thread, recipient), WITHOUT_AGENT))
        if streaming.level == "ok":
            steps = _stream_steps(thread, recipient)
            yield await _attempt("A stream with task cards, and an edit after it", steps, POSTED_ANEW)
        yield await _attempt("The agent status", _status(thread), WITHOUT_AGENT)


@asynccontextmanager
async def _api(settings: Settings) -> AsyncIterator[SlackClient]:
    if not (token := settings.slack_bot_token.get_secret_value()):
        raise ConfigError("SLACK_BOT_TOKEN is not set. Run `ram init`.")
    api = SlackClient(settings.slack_api_url, token)
    try:
        yield api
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
    """Raises ConfigError for a reply that did not come from Slack, such as a proxy's page."""
    data = getattr(error.response, "data", None)
    if not isinstance(data, dict) or not data.get("error"):
        raise _unreachable("what came back is no reply of its API") from None
    return str(data["error"])


def _scopes(granted: set[str] | None) -> Iterator[Finding]:
    if granted is None:
        yield Finding("note", "Slack did not list the token's scopes. Compare them with `ram manifest`.")
        return
    if missing := required_scopes() - granted:
        yield Finding("FAIL", f"The app lacks these scopes: {', '.join(sorted(missing))}. {ADD_SCOPES}")
    else:
        yield Finding("ok", "The app has every scope that Ram needs")
    yield from (Finding("off", how_to_add(scope)) for scope in OPTIONAL_SCOPES if scope not in granted)


async def _home_tab(api: SlackClient, bot_user: str) -> Finding:
    """A bot token cannot read the manifest. But the Home tab can be tried, on a Home that nobody sees."""
    view = {"type": "home", "blocks": [{"type": "divider"}]}
    try:
        await api.call_rate_limited("views.publish", user_id=bot_user, view=view)
    except SlackError as error:
        if error.code == "not_enabled":
            return Finding("off", f"The app has no Home tab, so its manifest is an older one. {UPDATE_APP}")
        return Finding("note", f"The Home tab could not be checked ({error.code}). {UPDATE_APP}")
    return Finding("ok", "The app has its Home tab")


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
    except OutcomeUnknown as error:
        raise _unreachable(error.code) from None
    except SlackError as error:
        if without_it:
            return Finding("off", f"{feature} is not available ({error.code}). {without_it}")
        fix = FIXES.get(error.code, "Ask the workspace's admin whether the app is restricted.")
        return Finding("FAIL", f"{feature} failed ({error.code}). {fix}")
    return Finding("ok", f"{feature} works")


def _new_marker() -> str:
    return uuid4().hex


def _answer(text: str) -> MessageDraft:
    return MessageDraft(_new_marker(), text, TEXT, last=[blocks.thumbs(0)])


async def _edit(thread: ThreadPoster, ts: str, text: str) -> None:
    await thread.api.call_rate_limited("chat.update", channel=thread.channel, ts=ts, **_answer(text).content)


async def _post_card(thread: ThreadPoster) -> None:
    data: OutgoingData = {"key": "0", "type": "approval", "status": "open", "asker": ""}
    data |= {"detail": "echo test", "options": [Decision.APPROVE, Decision.DENY]}
    card = blocks.card(Outgoing(0, _new_marker(), "ask", f"{TEXT} Its buttons do nothing.", data, None, 0))
    await thread.api.call_rate_limited("chat.postMessage", **thread.address, **card.content, **QUIET)


async def _find_marker(thread: ThreadPoster) -> None:
    query = {"channel": thread.channel, "ts": thread.thread_ts, "include_all_metadata": "true"}
    messages = (await thread.api.call_rate_limited("conversations.replies", **query))["messages"]
    if not any(map(blocks.marker_of, messages)):
        raise CallRefused("marker_not_returned")


async def _status(thread: ThreadPoster) -> None:
    for status in ("processing", "suspended", "active"):
        await thread.api.call_rate_limited(
            STATUS, channel_id=thread.channel, thread_ts=thread.thread_ts, status=status
        )


async def _stream(thread: ThreadPoster, recipient: Json) -> None:
    stream, answer = NativeStream(thread, recipient), _answer("This message was streamed.")
    await stream.show("This message", {})
    try:
        await stream.show("This message was", {})
    finally:
        await thread.api.call_rate_limited(STOP, channel=thread.channel, **stream.ending(answer))


async def _stream_steps(thread: ThreadPoster, recipient: Json) -> None:
    stream = NativeStream(thread, recipient)
    await stream.show("", {1: ("A step", "in_progress")})
    try:
        await stream.show("", {1: ("A step", "complete")})
    finally:
        await thread.api.call_rate_limited(STOP, channel=thread.channel, **stream.ending(None))
    await _edit(thread, stream.ts, "This message was a stream with a task card.")
