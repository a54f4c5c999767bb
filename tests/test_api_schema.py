"""schemathesis against the bot's own port."""

import asyncio
import json
from urllib.parse import urlencode

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.support import CHANNEL, MEMBER

FORM = "application/x-www-form-urlencoded"
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
FEW = settings(max_examples=25, phases=[Phase.generate], suppress_health_check=list(HealthCheck))


@pytest.fixture
def transport():
    return "http"


async def test_no_generated_request_breaks_the_api_or_its_schema(ram, slack):
    await ram.start(github_webhook_secret="webhook-secret")

    @given(data=st.data())
    @FEW
    def check(operation, data):
        data.draw(operation.as_strategy()).call_and_validate(checks=CHECKS)

    schema = await asyncio.to_thread(schemathesis.openapi.from_url, f"{ram.url}/openapi.json")
    assert {"/api/health", "/api/slack/events", "/api/github/webhook"} <= set(schema)
    for operation in schema.get_all_operations():
        await asyncio.to_thread(check, operation.ok())
    assert not ram.rows("event")
    assert await slack.answer(slack.mention("hello")) == "OK"


async def test_signed_requests_get_documented_replies(ram, slack):
    """A generated signature is always wrong, so the test above never gets past it."""
    await ram.start()
    schema = await asyncio.to_thread(schemathesis.openapi.from_url, f"{ram.url}/openapi.json")

    @given(request=st.text(max_size=30).flatmap(lambda text: st.sampled_from(slack_might_send(text))))
    @settings(FEW, max_examples=60)
    def check(request):
        route, kind, body = request
        case = schema[f"/api/slack/{route}"]["POST"].Case()
        headers = slack.http.sign(body) | {"Content-Type": kind}
        case.validate_response(case.call(data=body, headers=headers), checks=CHECKS)

    await asyncio.to_thread(check)
    assert not ram.rows("agent_run")


def slack_might_send(text):
    """Routes, types and bodies, with `text` where Slack may put something that Ram has never seen."""
    events = [
        {"type": "url_verification", "challenge": text},
        {"type": "app_rate_limited", "minute_rate_limited": 1},
        {"type": "event_callback", "event": {"type": f"new_{text}"}},
        {
            "type": "event_callback",
            "event": {"type": "message", "channel": CHANNEL, "subtype": f"new_{text}"},
        },
    ]
    click = {"type": "block_actions", "channel": {"id": CHANNEL}, "user": {"id": MEMBER}}
    clicks = [
        click | {"actions": [{"action_id": name, "value": text}]} for name in (text, "answer", "feedback")
    ]
    command = {"command": "/ram", "text": text, "user_id": MEMBER, "channel_id": CHANNEL}
    return [
        *(("events", "application/json", json.dumps(event)) for event in events),
        *(("interactions", FORM, urlencode({"payload": json.dumps(click)})) for click in clicks),
        ("commands", FORM, urlencode(command)),
    ]
