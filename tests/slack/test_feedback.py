"""Thumbs, and the dialog that explains a thumbs down."""

from ram.store.reports.feedback import FeedbackFilters, find_feedback, of_run
from tests.support import CHANNEL, COLLEAGUE, GUEST, MEMBER
from tests.support.postgres import both_databases  # noqa: F401


def votes(ram):
    return sorted((row.user_id, row.score, row.comment, row.correction) for row in ram.rows("feedback"))


async def test_a_thumbs_down_counts_at_once_and_can_be_explained(ram, slack):
    host = await ram.start()
    sent = slack.mention("hello")
    await slack.press(sent, "-1")
    await slack.dialog("is saved")
    assert votes(ram) == [(MEMBER, -1, "", "")]

    slack.submit({"comment": "x" * 3001})
    await slack.dialog("at most 3000 characters")
    slack.submit({"comment": f"It shows ghp_{'a' * 36}", "correction": "应该是 <b>42</b>\n"})
    await slack.dialog("Thank you")
    explained = (MEMBER, -1, "It shows [redacted]", "应该是 <b>42</b>")
    assert votes(ram) == [explained]

    await slack.press(sent, "-1", user=COLLEAGUE)
    assert "应该是" not in str((await slack.dialog("is saved", user=COLLEAGUE)).inputs)
    await slack.press(sent, "-1")
    assert "应该是" in str((await slack.dialog("👎 is saved")).inputs)
    assert votes(ram) == [(COLLEAGUE, -1, "", ""), explained]

    async def voters(**filters):
        page = await host.db.read(find_feedback, FeedbackFilters(**filters))
        return [(item.vote.user_id, item.run.question) for item in page.items]

    assert await voters(channel=CHANNEL, since=1) == [(MEMBER, "hello"), (COLLEAGUE, "hello")]
    assert await voters(explained=True) == await voters(limit=1) == [(MEMBER, "hello")]
    assert await voters(feedback="liked") == await voters(until=1) == await voters(user=GUEST) == []
    assert [vote.correction for vote in await host.db.read(of_run, 1)] == ["", explained[3]]


async def test_a_thumbs_up_is_acknowledged_privately_and_replaces_a_thumbs_down(ram, slack):
    await ram.start()
    sent = slack.mention("hello")
    await slack.press(sent, "-1")
    await slack.dialog("is saved")
    ram.sql("UPDATE feedback SET comment = 'Too long'")
    thanks = await slack.reply_message(await slack.press(sent, "+1"), "Thank you")
    assert thanks.only_for == MEMBER

    slack.submit({"comment": "Typed in a dialog that was still open"})
    await slack.dialog("no longer on record")
    assert votes(ram) == [(MEMBER, 1, "", "")]


async def test_a_thumbs_down_needs_access_but_no_dialog(ram, slack):
    await ram.start()
    sent = slack.mention("hello")
    await slack.press(sent, "-1", user=GUEST)
    assert GUEST not in slack.modals.shown
    slack.fail("views.open", "expired_trigger_id")
    await slack.reply(await slack.press(sent, "-1"), "feedback is saved")
    assert votes(ram) == [(MEMBER, -1, "", "")]
