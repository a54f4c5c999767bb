from io import BytesIO

import pytest
from PIL import Image

from ram.features.code.jobs import queries as jobs
from ram.operations.retention import DAY, sweep
from ram.store import blobs, state
from ram.store.reports import totals
from tests.support import GUEST, calls
from tests.support.postgres import both_databases  # noqa: F401

TIMES = [
    ("conversation", "created_at"),
    ("conversation", "updated_at"),
    ("event", "received_at"),
    ("blob", "used_at"),
]


def age(ram, days):
    for table, column in TIMES:
        ram.sql(f"UPDATE {table} SET {column} = {column} - :seconds", seconds=days * DAY)


def picture(slack, colour):
    Image.new("RGB", (8, 8), colour).save(png := BytesIO(), "PNG")
    return slack.files.add(f"{colour}.png", png.getvalue())


async def at_rest(ram, slack):
    await ram.idle()
    await slack.until(lambda: not any(row.driver for row in ram.rows("conversation")))


async def answered(ram, slack, text, **options):
    await slack.answer(sent := slack.mention(text, **options))
    await at_rest(ram, slack)
    return sent


async def test_an_old_conversation_goes_with_all_that_is_its_own(ram, slack):
    host = await ram.start({"retention_days": 30})
    await answered(ram, slack, "old question", files=[picture(slack, "red")])
    await slack.acked(slack.mention("refused", user=GUEST))
    await host.db.write(state.put, state.conversation(1), "note", "old")
    host.workspace(1).mkdir(parents=True, exist_ok=True)
    await host.db.write(totals.fold)
    age(ram, 31)
    await sweep(host)
    for table in ("conversation", "agent_run", "llm_call", "message", "outgoing", "event", "blob"):
        assert ram.rows(table) == [], table
    assert ram.sql("SELECT rowid FROM run_search") == []
    assert ram.rows("state", scope=state.conversation(1)) == []
    assert not host.workspace(1).exists()
    await answered(ram, slack, "Ram still works")


async def test_a_thread_that_lives_on_keeps_its_old_images_and_prompts(ram, slack, model):
    host = await ram.start({"retention_days": 30})
    kept = await answered(ram, slack, "lives on", files=[picture(slack, "green")])
    needed = {row.sha for row in ram.rows("blob")}
    await host.db.write(blobs.put, b"nobody refers to this")
    age(ram, 20)
    ram.write("prompts/system.md", "A new prompt.")
    await answered(ram, slack, "again", thread=kept)
    needed |= {row.sha for row in ram.rows("blob")} - {blobs.sha(b"nobody refers to this")}
    age(ram, 20)
    await sweep(host)
    assert {row.sha for row in ram.rows("blob")} == needed
    await answered(ram, slack, "what was in the picture?", thread=kept)
    assert "image_url" in str(model.last.messages)


async def test_open_work_is_never_deleted(ram, slack, model):
    host = await ram.start({"retention_days": 30})
    await answered(ram, slack, "has a coding job")
    job = jobs.Job(1, 1, 1, "code", project="shop", user_id="", channel="", node=host.node_id, request={})
    await host.db.write(jobs.add, job)
    await answered(ram, slack, "has a pull request in review")
    case = "'acme/shop', 1, 2, 'review', 0"
    ram.sql(f"INSERT INTO triage_issue (repo, number, conversation_id, stage, updated_at) VALUES ({case})")
    model.script(calls("ask_user", question="Which?", options=["This", "That"]), "Done")
    await slack.button(waiting := slack.mention("waits for a person"), "This")
    await at_rest(ram, slack)
    age(ram, 31)
    await sweep(host)
    assert len(ram.rows("conversation")) == 3
    await slack.press(waiting, "This")
    assert await slack.answer(waiting) == "Done"


@pytest.mark.parametrize(("config", "days"), [({}, 10_000), ({"retention_days": 1, "catch_up_hours": 96}, 5)])
async def test_nothing_goes_by_default_or_while_its_message_could_come_back(ram, slack, model, config, days):
    host = await ram.start(config)
    sent = await answered(ram, slack, "once")
    age(ram, days)
    await sweep(host)
    await slack.acked(slack.redeliver(sent))
    await ram.idle()
    assert len(model.requests) == len(ram.rows("agent_run")) == 1
