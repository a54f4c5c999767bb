import asyncio

import pytest

from ram.playground.slack.directory import ADMIN
from tests.slack.test_live import either, only_message  # noqa: F401
from tests.support import Reply, ToolCall

PLAN = ["<pl", "an>Read the log | Tell <!channel> @here ", "| 修复</plan>"]
STEPS = ["Read the log", "Tell <\u200b!channel> @\u200bhere", "修复"]
MARKS = {"complete": "✓", "in_progress": "⏳", "pending": "○"}
ECHO = {"bash_allowlist": ["echo"]}


def works(text, command="echo hi"):
    return Reply(text, [ToolCall("bash", {"command": command})])


async def shows(slack, sent, *lines):
    """Wait for a message whose cards or lines end with these, and return it."""

    def lines_of(message):
        cards = [f"{MARKS.get(task['status'])} {task['title']}" for task in message.tasks.values()]
        return cards or message.visible_text.removesuffix("\nStop").split("\n")

    def find():
        return next((m for m in slack.replies(sent) if tuple(lines_of(m)[-len(lines) :]) == lines), None)

    return await slack.until(find)


def ticked(marks):
    return [f"{mark} {step}" for mark, step in zip(marks, STEPS, strict=True)]


@pytest.mark.usefixtures("either")
async def test_a_plan_is_ticked_off_in_one_message_and_then_goes(ram, slack, model):
    await ram.start(ECHO)
    second, last = asyncio.Event(), asyncio.Event()
    model.script(
        works(PLAN),
        works([second, "Found it. <plan-step>2</plan-step>"]),
        Reply([last, "<plan-step>3</plan-step>\nFixed."]),
    )
    sent = slack.mention("fix it")
    live = await shows(slack, sent, *ticked("⏳○○"))
    second.set()
    assert await shows(slack, sent, *ticked("✓⏳○")) is live
    assert len(live.tasks) in (0, len(STEPS))
    assert live.streaming == slack.workspace.agent_features
    last.set()
    answer = await only_message(ram, slack, sent)
    assert answer.markdown == "Fixed." and not answer.tasks and "修复" not in answer.visible_text
    assert len(model.requests) == 3
    assert not any("<pl" in str(call.args) for call in slack.calls)


async def test_a_plan_survives_an_approval_and_a_restart_and_ends_with_stop(ram, slack, model):
    await ram.start(ECHO)
    model.script(works(PLAN), works("<plan-step>2</plan-step>", "id"))
    model.default = Reply([asyncio.Event()])
    sent = slack.mention("fix it")
    await slack.button(sent, "Approve")
    await ram.idle()
    await ram.restart()
    await slack.press(sent, "Approve", user=ADMIN)
    await shows(slack, sent, *ticked("✓⏳○"))
    await slack.press(sent, "Stop")
    await slack.reply(sent, "Stopped.")
    await slack.until(lambda: not any("修复" in m.visible_text or m.tasks for m in slack.replies(sent)))


async def test_a_shorter_plan_replaces_the_cards_and_a_failure_removes_it(ram, slack, model):
    slack.workspace.agent_features = True
    await ram.start(ECHO)
    second, last = asyncio.Event(), asyncio.Event()

    async def fails(_):
        await last.wait()
        return Reply("No credit", status=402)

    model.script(works("<plan>a | b | c | d</plan>"), works([second, *PLAN]), fails)
    sent = slack.mention("fix it")
    await shows(slack, sent, "⏳ a", "○ b", "○ c", "○ d")
    second.set()
    await shows(slack, sent, *ticked("⏳○○"))
    last.set()
    await slack.reply(sent, "⚠️")
    failure = await only_message(ram, slack, sent)
    assert not failure.tasks and "修复" not in failure.visible_text


async def test_a_plan_without_a_call_is_no_answer(ram, slack, model):
    await ram.start(ECHO)
    model.script(Reply(PLAN), works(""), "Done")
    assert await slack.answer(slack.mention("fix it")) == "Done"
    model.default = Reply(PLAN)
    await slack.reply(slack.mention("again"), "gave no answer")
    assert len(model.requests) == 5


@pytest.mark.usefixtures("either")
async def test_a_plan_that_was_asked_for_stays_in_the_answer(ram, slack, model):
    await ram.start()
    model.script(Reply(["I suggest:", "<plan>Back up | Migrate", " | Check</plan>", "Shall I?"]))
    answer = await slack.answer(slack.mention("plan the migration"))
    assert answer == "I suggest:\n1. Back up\n2. Migrate\n3. Check\n\nShall I?"
