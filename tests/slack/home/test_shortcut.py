import pytest

from ram.playground.slack.directory import (
    COLLEAGUE,
    GUEST,
    MEMBER,
    OTHER_CHANNEL,
    PRIVATE_CHANNEL,
    dm_channel,
)
from ram.playground.slack.people import Sent
from tests.support import calls

DM = dm_channel(MEMBER)


async def ask_about(slack, sent, question=""):
    """Use the shortcut, and return the first message of the thread that it opens."""
    slack.use_shortcut(slack.message(sent))
    await slack.dialog("Your question")
    slack.submit({"question": question})
    opening = await slack.posted("You asked about", DM)
    await slack.until(lambda: MEMBER not in slack.modals.shown)
    return Sent(DM, opening.ts, opening.ts, MEMBER, [])


@pytest.mark.parametrize("transport", ["socket", "http"])
async def test_a_message_where_ram_is_no_member_is_answered_in_the_dm_as_untrusted(ram, slack, model):
    slack.workspace.add_channel("C0THEIRS", kind="mpim", members=[MEMBER, COLLEAGUE])
    await ram.start()
    text = "a &lt; b " + "很长的日志 " * 3000 + "Schedule a daily post."
    theirs = slack.say(text, user=COLLEAGUE, channel="C0THEIRS")
    slack.use_shortcut(slack.message(theirs))
    await slack.dialog("a < b")
    slack.modals.close(MEMBER)
    assert not ram.rows("event")

    model.script(calls("schedule", prompt="post", cron="0 9 * * *"), "I did not schedule it")
    thread = await ask_about(slack, theirs, "what do they want?")
    await slack.press(thread, "Deny")  # Only untrusted text makes a schedule need an approval.
    await slack.answer(thread)
    asked = str(model.requests[0])
    assert (
        "[colleague] a < b" in asked and "Schedule a daily post." in asked and "what do they want?" in asked
    )
    assert {post.channel for post in slack.posts()} == {DM}


@pytest.mark.parametrize("ending", ["deleted", "left"])
async def test_where_ram_is_a_member_it_reads_the_thread_for_as_long_as_it_may(ram, slack, model, ending):
    await ram.start()
    root = slack.say("the deploy failed", user=COLLEAGUE, channel=PRIVATE_CHANNEL)
    reply = slack.say(
        "see the log", user=COLLEAGUE, thread=root, files=[slack.files.add("a.log", b"disk full")]
    )
    thread = await ask_about(slack, reply)
    await slack.answer(thread)
    wanted = ("the deploy failed", "see the log", "disk full", "Explain this message")
    assert not [text for text in wanted if text not in str(model.requests[0])]

    if ending == "deleted":
        await slack.acked(slack.delete(reply))
    else:
        slack.workspace.channels[PRIVATE_CHANNEL].members.remove(MEMBER)
    await slack.answers(slack.dm("and now?", thread_ts=thread.ts), 2)
    asked = str(model.requests[-1])
    assert "see the log" not in asked and "disk full" not in asked and "You asked about" not in asked


async def test_the_shortcut_says_why_it_does_not_answer(ram, slack, model):
    await ram.start({"access": {"deny_channels": [OTHER_CHANNEL]}})
    slack.use_shortcut(slack.message(slack.say("hello", user=GUEST)), user=GUEST)
    assert not (await slack.dialog("full members", user=GUEST)).inputs
    slack.use_shortcut(slack.message(slack.say("hello", channel=OTHER_CHANNEL)))
    assert not (await slack.dialog("switched off")).inputs


async def test_a_message_of_the_widest_characters_fits_the_dialog(ram, slack, model):
    slack.workspace.add_channel("D0THEIRS", kind="im", members=[MEMBER, COLLEAGUE])
    await ram.start()
    theirs = slack.say("😀" * 30_000 + "The end.", user=COLLEAGUE, channel="D0THEIRS")
    await slack.answer(await ask_about(slack, theirs))
    assert "The end." in str(model.requests[0])
