import math

import pytest

from ram.playground.slack.directory import ADMIN, COLLEAGUE, GUEST, MEMBER, PRIVATE_CHANNEL
from tests.support import calls
from tests.support.app_home import buttons, shown, visit


@pytest.mark.parametrize(("transport", "database"), [("socket", "sqlite"), ("http", "postgres")])
async def test_a_member_answers_a_question_and_pauses_a_task_in_the_home(ram, slack, model):
    await ram.start({"budgets": {"person": {"tokens": 5_000_000}}})
    model.script(calls("schedule", prompt="count <!here> builds", cron="0 9 * * *"), "Scheduled")
    await slack.answer(slack.mention("count the builds daily", channel=PRIVATE_CHANNEL))
    model.script(calls("ask_user", question="Which colour?", options=["Red", "Blue"]), "Painted")
    sent = slack.mention("paint it")
    card = await slack.button(sent, "Blue")
    await slack.until(lambda: all(row.status == "delivered" for row in ram.rows("outgoing")))

    home = await visit(slack)
    assert not [w for w in ("Which colour?", "builds", "weekly report", "of 5,000,000") if w not in home]
    assert card.ts.replace(".", "") in buttons(slack)["Open"]["url"]
    for other in (COLLEAGUE, ADMIN):
        assert not [word for word in ("colour", "builds") if word in await visit(slack, other)]
    assert "full members" in await visit(slack, GUEST) and not buttons(slack, GUEST)

    blue = buttons(slack)["Blue"]
    slack.click_in_home(blue)
    assert await slack.answer(sent) == "Painted" and model.tool_results[-1].endswith("Blue")
    slack.click_in_home(blue)
    assert "colour" not in await shown(slack, "no longer open")
    slack.click_in_home(buttons(slack)["Pause"])
    await shown(slack, "Task 1 is paused")
    assert "Resume" in buttons(slack)

    slack.workspace.channels[PRIVATE_CHANNEL].members.remove(MEMBER)
    assert "builds" not in await visit(slack)


async def test_an_admin_sees_a_private_request_only_once_it_is_sent(ram, slack, model):
    await ram.start({"bash_allowlist": []})
    model.script(calls("bash", command="echo confidential"), "Ran")
    sent = slack.mention("run it", channel=PRIVATE_CHANNEL)
    await slack.button(sent, "Send to admins")
    await slack.until(lambda: all(row.status == "delivered" for row in ram.rows("outgoing")))
    assert "confidential" not in await visit(slack, ADMIN)
    await visit(slack)
    assert list(buttons(slack)) == ["Open", "Send to admins", "Withdraw"]

    slack.click_in_home(buttons(slack)["Send to admins"])
    await slack.until(lambda: [row.status for row in ram.rows("outgoing")] == ["delivered"] * 2)
    assert "echo confidential" in await visit(slack, ADMIN)
    assert PRIVATE_CHANNEL not in str(slack.surfaces.homes[ADMIN])
    slack.click_in_home(buttons(slack, ADMIN)["Approve"], user=ADMIN)
    assert await slack.answer(sent) == "Ran"


async def test_a_full_home_stays_within_slacks_limits_and_outlasts_a_failing_part(ram, slack, model):
    await ram.start()
    for n in range(25):
        model.script(calls("schedule", prompt=f"{n} " + "<&汇总>" * 300, cron=f"{n} 9 * * 1"), "Scheduled")
        await slack.answer(slack.mention("schedule it", channel=f"C0T{n}"))
    model.script(*[calls("ask_user", question="哪<一>个？" * 150, options=["甲" * 70, "乙"])] * 30)
    for n in range(30):
        await slack.button(slack.mention("ask me", channel=f"C0Q{n}"), "乙")
    await slack.until(lambda: all(row.status == "delivered" for row in ram.rows("outgoing")))
    home = await visit(slack)
    assert "22 more" in home and "17 more" in home and "/ram help all" in home

    slack.fail("users.conversations", "missing_scope", times=math.inf)
    home = await visit(slack)
    assert "哪" not in home and "An admin can find it in the log" in home and "17 more" in home
