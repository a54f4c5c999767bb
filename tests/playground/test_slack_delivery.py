"""Payloads reach an app as Slack's do."""

import contextlib
import json
from urllib.parse import parse_qs

import aiohttp
import pytest
from aiohttp import web
from slack_sdk.signature import SignatureVerifier
from slack_sdk.web.async_client import AsyncWebClient

from ram.playground.loopback import LoopbackServer
from tests.support import free_port, until


@pytest.fixture
async def connect(slack):
    async with aiohttp.ClientSession() as session, contextlib.AsyncExitStack() as stack:

        async def connect():
            opened = await AsyncWebClient(base_url=slack.api_url).apps_connections_open(
                app_token=slack.app_token
            )
            socket = await stack.enter_async_context(session.ws_connect(opened["url"], autoping=False))
            assert (await socket.receive_json())["type"] == "hello"
            return socket

        yield connect


async def test_a_mention_is_two_events_spread_over_the_sockets(slack, connect):
    sockets = [await connect(), await connect()]
    sent = slack.mention("hi")
    envelopes = [await socket.receive_json() for socket in sockets]
    assert {each["payload"]["event"]["type"] for each in envelopes} == {"app_mention", "message"}
    assert not sent.acked
    for socket, envelope in zip(sockets, envelopes, strict=True):
        await socket.send_json({"envelope_id": envelope["envelope_id"]})
    await slack.acked(sent)


async def test_an_event_is_retried_three_times_on_the_clock(slack, connect):
    socket = await connect()
    slack.dm("hi")
    envelopes = []
    for seconds in (3, 63, 303, 3):
        envelopes.append(await socket.receive_json())
        slack.clock.advance(seconds)
    assert [each["retry_attempt"] for each in envelopes] == [0, 1, 2, 3]
    assert len({each["payload"]["event_id"] for each in envelopes}) == 1
    await until(lambda: not slack.courier.pending)


async def test_a_silent_socket_gets_nothing_and_a_handshake_can_be_refused(slack, connect):
    first = await connect()
    await first.ping()
    assert (await first.receive()).type is aiohttp.WSMsgType.PONG
    slack.socket.go_silent()
    slack.socket.refuse_handshakes = 1
    slack.dm("held")
    with pytest.raises(aiohttp.WSServerHandshakeError):
        await connect()
    envelope = await (await connect()).receive_json()
    assert (envelope["payload"]["event"]["text"], envelope["retry_attempt"]) == ("held", 0)


async def test_an_edit_mentions_the_app_again(slack, connect):
    socket = await connect()
    sent = slack.mention("one", silent=True)
    slack.edit(sent, slack.message(sent).text + " two")
    changed, mention = [(await socket.receive_json())["payload"]["event"] for _ in range(2)]
    assert (changed["subtype"], changed["message"]["ts"]) == ("message_changed", sent.ts)
    assert (mention["type"], mention["ts"], "edited" in mention) == ("app_mention", sent.ts, True)


async def test_http_requests_are_signed_take_their_own_routes_and_skip_a_dead_target(slack):
    received = {}

    async def take(request):
        body = await request.text()
        assert SignatureVerifier(slack.signing_secret).is_valid_request(body, dict(request.headers))
        received[request.match_info["route"]] = body
        return web.json_response({"text": "Shown to one"})

    app = LoopbackServer()
    app.app.router.add_post("/api/slack/{route}", take)
    async with app:
        slack.courier.transport = slack.http
        slack.http.targets += [f"http://127.0.0.1:{free_port()}", app.url]
        await slack.acked(slack.dm("你好"))
        assert await slack.reply(slack.command("status")) == "Shown to one"
    assert json.loads(received["events"])["event"]["text"] == "你好"
    assert parse_qs(received["commands"])["text"] == ["status"]
