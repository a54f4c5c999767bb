import pytest

from ram.playground.slack.directory import (
    ADMIN,
    BOT_USER,
    CHANNEL,
    COLLEAGUE,
    GUEST,
    MEMBER,
    OTHER_BOT,
    OTHER_CHANNEL,
    OUTSIDER,
    SHARED_CHANNEL,
)


@pytest.mark.parametrize(
    ("access", "user", "channel", "reason"),
    [
        ({}, GUEST, CHANNEL, "guest"),
        ({}, OUTSIDER, SHARED_CHANNEL, "outsider"),
        ({"deny_users": [MEMBER]}, MEMBER, CHANNEL, "deny list"),
        ({"allow_users": [COLLEAGUE]}, MEMBER, CHANNEL, "allow list"),
        ({"allow_users": [GUEST]}, GUEST, CHANNEL, "guest"),
        ({"deny_channels": [CHANNEL]}, ADMIN, CHANNEL, "this channel"),
        ({"allow_channels": [OTHER_CHANNEL]}, MEMBER, CHANNEL, "this channel"),
    ],
)
async def test_a_refusal_is_told_and_recorded_without_the_text(
    ram, slack, model, access, user, channel, reason
):
    await ram.start({"access": access})
    await slack.reply(slack.mention("private words", user=user, channel=channel), reason)
    await slack.reply(slack.command("status", user=user, channel=channel), reason)
    [event] = ram.rows("event")
    assert (event.decision, event.text, event.data) == ("refused", "", {})
    assert reason in event.reason
    assert not model.requests


async def test_a_named_guest_is_admitted_and_dms_stay_open(ram, slack):
    await ram.start({"access": {"allow_guests": [GUEST], "allow_channels": [CHANNEL]}})
    await slack.answer(slack.mention("hello", user=GUEST))
    await slack.answer(slack.dm("hello"))


async def test_a_guests_click_does_not_count(ram, slack):
    await ram.start()
    await slack.press(slack.mention("hello"), "+1", user=GUEST)
    assert not ram.rows("feedback")


async def test_bots_are_ignored_in_silence(ram, slack):
    await ram.start()
    await slack.acked(slack.bot_says(f"<@{BOT_USER}> hello"))
    assert OTHER_BOT in ram.rows("event", decision="refused")[0].reason
    assert not slack.posts()


async def test_an_admitted_bot_has_a_few_turns_in_a_thread(ram, slack, model):
    await ram.start({"access": {"allow_bots": [OTHER_BOT], "max_bot_turns": 2}})
    alert = slack.bot_says("", attachments=[{"text": f"<@{BOT_USER}> disk is full"}])
    await slack.answer(alert)
    await slack.answer(slack.bot_says(f"<@{BOT_USER}> thanks", thread=alert))
    await slack.acked(slack.bot_says(f"<@{BOT_USER}> thanks again", thread=alert))
    assert [event.decision for event in ram.rows("event")] == ["started", "started", "refused"]
    assert "disk is full" in model.last.text
