import pytest

from ram.playground.slack.directory import ADMIN, COLLEAGUE, MEMBER, OWNER
from tests.support import Reply, ToolCall
from tests.support.model import calls

both = pytest.mark.parametrize("transport", ["socket", "http"])
QUESTION = calls("ask_user", question="Which branch?", options=["main", "dev"])
APPEND = "echo x >> marker; cat marker; tee /dev/null </dev/null"


@both
async def test_a_button_answers_once_and_only_for_the_asker(ram, slack, model):
    await ram.start()
    model.script(QUESTION, "Done")
    sent = slack.mention("deploy")
    card = await slack.button(sent, "dev")
    await ram.row("agent_run", status="waiting")
    await slack.reply(await slack.press(sent, "main", user=COLLEAGUE), "Only the person who asked")
    clicks = [slack.click(card, "dev"), slack.click(card, "dev")]
    await slack.answer(sent)
    await slack.reply(clicks[1], "already answered")
    assert len(model.requests) == 2
    assert "dev" in model.tool_results[0]
    assert not card.buttons
    assert "member: dev" in card.visible_text


async def test_a_typed_reply_answers_without_a_mention_in_a_crowded_thread(ram, slack, model):
    await ram.start()
    model.script(Reply("One thing first.", QUESTION.tool_calls), "Done")
    sent = slack.mention("deploy")
    await slack.button(sent, "dev")
    await slack.acked(slack.say("I would say main", thread=sent, user=COLLEAGUE))
    slack.say("用 release 分支", thread=sent)
    await slack.answer(sent)
    assert "用 release 分支" in model.tool_results[0]
    assert [event.decision for event in ram.rows("event")] == ["started", "answered"]


async def test_a_question_expires_with_a_plain_message(ram, slack, model):
    await ram.start({"ask_timeout_seconds": 0.2})
    model.script(QUESTION, "Never mind")
    sent = slack.mention("deploy")
    await slack.reply(sent, "This expired")
    await slack.answer(sent)
    assert "expired" in model.tool_results[0]


@both
async def test_an_approval_survives_a_kill_and_runs_its_action_once(ram, slack, model):
    process = await ram.spawn({"bash_allowlist": []})
    model.script(calls("bash", command=APPEND), "Done")
    sent = slack.mention("append")
    card = await slack.button(sent, "Approve")
    assert APPEND in card.visible_text
    await process.kill()
    await process.start()
    await slack.reply(await slack.press(sent, "Approve", user=MEMBER), "Only an admin")
    slack.click(card, "Approve", user=ADMIN)
    slack.click(card, "Approve", user=OWNER)
    await slack.answer(sent)
    assert (ram.home / "workspaces/1/marker").read_text() == "x\n"
    assert ram.rows("agent_run")[0].waited > 0


@pytest.mark.parametrize("typed", [False, True])
async def test_a_request_from_a_dm_reaches_admins_only_once_the_asker_agrees(ram, slack, model, typed):
    await ram.start({"bash_allowlist": []})
    model.script(calls("bash", command="echo hi"), "Done")
    sent = slack.dm("run it")
    card = await slack.button(sent, "Send to admins")
    await ram.row("agent_run", status="waiting")
    assert list(card.buttons) == ["Send to admins", "Withdraw"]
    assert {post.channel for post in slack.posts()} == {sent.channel}
    if typed:
        slack.dm("发送", thread=sent)
    else:
        slack.click(card, "Send to admins")
    copy = await slack.posted("echo hi", slack.workspace.open_dm(ADMIN))
    # A reply in Chinese makes the thread speak Chinese.
    await slack.reply(sent, "已发给管理员" if typed else "Sent to the admins")
    assert ("member 从私密会话" if typed else "member sent this") in copy.visible_text
    assert not {"Withdraw", "撤回"} & set(copy.buttons)
    deny = "拒绝" if typed else "Deny"
    slack.click(copy, deny, user=ADMIN)
    await slack.answer(sent)
    assert "denied" in model.tool_results[0]
    assert not [message for message in slack.posts() if deny in message.buttons]


async def test_an_admin_decides_in_their_own_dm_at_once(ram, slack, model):
    await ram.start({"bash_allowlist": []})
    model.script(calls("bash", command="echo hi"))
    assert "Send to admins" not in (await slack.button(slack.dm("run it", user=ADMIN), "Approve")).buttons


@pytest.mark.parametrize("typed", [False, True])
async def test_the_asker_withdraws_a_request_and_the_run_goes_on(ram, slack, model, typed):
    await ram.start({"bash_allowlist": []})
    model.script(calls("bash", command="echo hi"), "Done")
    sent = slack.mention("run it")
    card = await slack.button(sent, "Withdraw")
    await slack.reply(await slack.press(sent, "Withdraw", user=COLLEAGUE), "Only the person who asked")
    if typed:
        slack.say("撤回", thread=sent)
    else:
        slack.click(card, "Withdraw")
    await slack.answer(sent)
    assert "withdrew" in model.tool_results[0]
    assert ("已被 member 撤回" if typed else "Withdrawn by member") in card.visible_text and not card.buttons


async def test_a_grant_holds_for_its_thread_alone(ram, slack, model):
    await ram.start({"bash_allowlist": []})
    model.script(*[calls("bash", command="echo hi"), "Done"] * 3)
    sent = slack.mention("run it")
    await slack.press(sent, "Approve for this thread", user=ADMIN)
    await slack.answer(sent)
    await slack.answer(slack.mention("again", thread=sent))
    await slack.button(slack.mention("elsewhere"), "Approve")


async def test_a_message_waits_behind_an_approval_and_stop_withdraws_both(ram, slack, model):
    await ram.start({"bash_allowlist": []})
    model.script(calls("bash", command="echo hi"))
    sent = slack.mention("run it")
    await slack.button(sent, "Approve")
    await slack.reply(slack.mention("go on", thread=sent), "waiting for a decision")
    slack.mention("stop", thread=sent)
    await slack.reply(sent, "Withdrawn")
    await ram.idle()
    assert [event.decision for event in ram.rows("event")] == ["started", "stopped", "command"]
    assert len(model.requests) == 1


async def test_hidden_characters_in_a_command_are_spelled_out(ram, slack, model):
    await ram.start({"bash_allowlist": []})
    model.script(Reply(tool_calls=[ToolCall("bash", {"command": "echo \u202eevil<!channel>"})]))
    assert "echo \\u202eevil<!channel>" in (await slack.button(slack.mention("run"), "Approve")).visible_text
