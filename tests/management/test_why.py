"""The causes that "Why no answer?" names, on what the real app wrote."""

import asyncio
import json
import math
import time

import pytest

from ram.wording import DAMAGED
from tests.management.test_traces import link
from tests.support import ADMIN, Reply, calls
from tests.support.postgres import both_databases  # noqa: F401


@pytest.fixture
def why(get):
    async def why(sent):
        return (await get("/api/why", link=link(sent)))["verdict"]

    return why


async def test_a_commands_reply_that_slack_refuses(ram, slack, why):
    await ram.start()
    slack.fail("chat.postMessage", "is_archived", times=math.inf)
    sent = slack.mention("status")
    await ram.row("outgoing", status="failed")
    assert "command" in await why(sent)
    assert "archived" in await why(sent)


async def test_only_a_files_upload_fails(ram, slack, model, why):
    await ram.start()
    slack.fail("files.getUploadURLExternal", "missing_scope", times=math.inf)
    model.script(calls("upload_file", path="report.csv", content="a,b\n"), "Here it is")
    await slack.answer(sent := slack.mention("send the report"))
    await ram.idle()
    assert "Slack took the answer. Slack did not take the file `report.csv`" in await why(sent)


async def test_a_message_waits_behind_an_approval(ram, slack, model, why):
    await ram.start({"bash_allowlist": ["echo"]})
    model.script(calls("bash", command="touch marker"))
    await slack.button(first := slack.mention("go", user=ADMIN), "Approve")
    second = slack.mention("and then?", user=ADMIN, thread=first)
    await slack.acked(second)
    assert "behind run 1, which needs an approval" in await why(second)


async def test_a_request_from_a_dm_waits_for_the_asker_and_then_for_an_admin(ram, slack, model, why):
    await ram.start({"bash_allowlist": []})
    model.script(calls("bash", command="echo hi"))
    card = await slack.button(sent := slack.dm("go"), "Send to admins")
    assert "the asker's consent" in await why(sent)
    slack.click(card, "Send to admins")
    await slack.reply(sent, "Sent to the admins")
    assert (await why(sent)).endswith("it needs an approval.")


async def test_a_message_waits_for_the_run_in_its_thread_or_is_withdrawn(ram, slack, model, why):
    await ram.start()
    model.script(Reply([asyncio.Event()]))
    first = slack.mention("slow")
    await model.asked()
    await slack.acked(second := slack.mention("and then?", thread=first))
    assert "waits for run 1" in await why(second)
    await slack.reply(slack.mention("stop", thread=first), "Stopped by")
    assert "was stopped" in await why(first)
    assert "got no run" in await why(second)


async def test_deleted_questions_get_no_answer(ram, slack, model, why, api):
    await ram.start()
    model.script(Reply([asyncio.Event()]))
    first = slack.mention("my password is hunter-2-x")
    await model.asked()
    await slack.acked(second := slack.mention("and then?", thread=first))
    slack.delete(second)
    await ram.row("event", decision="stopped")
    slack.delete(first)
    await ram.row("agent_run", status="stopped")
    assert "The question was deleted" in await why(first)
    assert "deleted before its run began" in await why(second)
    for path in ("runs", "conversations/1", "conversations/1/export.md"):
        assert "hunter-2-x" not in (await api.get(f"/api/{path}")).text


async def test_a_failure_that_ram_reports_of_itself_is_named(ram, slack, model, why):
    await ram.start()
    model.script(Reply([asyncio.Event()]))
    sent = slack.mention("slow")
    await model.asked()
    await ram.stop()
    ram.sql(
        "INSERT INTO node VALUES ('node', 0, :now, :status)",
        now=time.time(),
        status=json.dumps({"failure": DAMAGED}),
    )
    assert (await why(sent)).startswith(DAMAGED)


async def test_a_run_waits_for_a_model_that_is_down(ram, slack, model, why):
    await ram.start()
    model.default = Reply("Down", status=503)
    await slack.reply(sent := slack.mention("hello"), "I am waiting")
    assert "The model is not responding" in await why(sent)


async def test_the_last_try_says_what_became_of_a_message(ram, slack, model, why, get):
    await ram.start()
    model.script(Reply("Incorrect API key", status=401), "Second time")
    await slack.button(sent := slack.mention("hello"), "Retry")
    assert "The run failed" in await why(sent)
    await slack.press(sent, "Retry")
    await slack.reply(sent, "Second time")
    await ram.idle()
    assert "Slack took the answer" in await why(sent)
    assert [event["note"] for event in (await get("/api/conversations/1"))["events"]] == ["", "tried again"]


async def test_a_run_stands_still_while_ram_is_down_and_that_is_no_work(ram, slack, model, why, get):
    process = await ram.spawn()
    model.script(Reply([asyncio.Event()]), "Done")
    sent = slack.mention("slow")
    await model.asked()
    await ram.row("llm_call", status="running")
    await process.kill()
    for table, column in (("node", "seen_at"), ("agent_run", "started_at"), ("llm_call", "started_at")):
        ram.sql(f"UPDATE {table} SET {column} = {column} - 3600")
    assert "Ram is not running; it resumes at start" in await why(sent)
    assert await get("/api/runs/1") == await get("/api/runs/1")

    await process.start()
    await slack.answer(sent)
    trace, overview = await get("/api/runs/1"), await get("/api/overview")
    assert [step["kind"] for step in trace["steps"] if step["seconds"] >= 3600] == ["pause"]
    assert trace["run"]["waited"] >= 3600
    assert max(overview["total"]["p50"], overview["models"][0]["mean_seconds"]) < 1000
    assert (await get("/api/runs/1/steps/pause/1"))["reason"] == "restart"


async def test_a_watch_that_stays_silent_is_quoted(ram, slack, model, why):
    await ram.start()
    model.script(calls("watch", prompt="tell me only if the build is red"), "Noted")
    await slack.answer(slack.mention("watch the builds"))
    model.script(calls("stay_silent", reason="build 7 is green"))
    alert = slack.bot_says("build 7 passed")
    await ram.idle()
    assert "Stayed silent: build 7 is green" in await why(alert)
