"""The features' commands, approvals and notices in Chinese. What the model reads stays English."""

import pytest

from ram.features.schedules.scheduler import Scheduler
from ram.features.schedules.timing import in_words
from ram.i18n import speaking
from tests.support import ADMIN, MEMBER, calls


async def test_a_shell_approval_is_chinese_and_its_refusal_reaches_the_model_in_english(ram, slack, model):
    await ram.start({"bash_allowlist": ["@strict"]})
    model.script(calls("bash", command="make test"), "没有运行。")
    sent = slack.mention("帮我跑一下测试")
    card = await slack.reply(sent, "要运行这条命令吗")
    assert "`make` 不在白名单里" in card and "任意使用 `make`" in card
    await slack.press(sent, "拒绝", user=ADMIN)
    await slack.answer(sent)
    assert model.tool_results[0].startswith("Nothing was run: `make` is not on the allowlist.")


async def test_memory_commands_have_chinese_names_and_replies(ram, slack, model):
    await ram.start()
    model.script(calls("remember", text="每周四发版"), "记住了。")
    await slack.answer(slack.mention("帮我记住每周四发版"))
    assert model.tool_results == ["Remembered as [1], for this channel only."]
    listed = await slack.reply(slack.command("记忆"))
    assert "每周四发版" in listed and "共 1 条" in listed
    assert "每周四发版" in await slack.reply(slack.command("搜索记忆 发版"))
    assert "只有管理员" in await slack.reply(slack.command("清空记忆"))
    assert "已删除" in await slack.reply(slack.command("删除记忆1"))
    assert not ram.rows("memory")


async def test_skills_commands_explain_a_broken_skill_in_each_readers_language(ram, slack):
    ram.write("skills/deploy/SKILL.md", "---\nname: deploy\ndescription: 发布服务\n---\nRun it.")
    ram.write("skills/draft/SKILL.md", "---\nname: draft\n---\n")
    await ram.start()
    assert "it has no description" in await slack.reply(slack.command("skills"))
    assert "已停用 deploy" in await slack.reply(slack.command("停用技能 deploy", user=ADMIN))
    listed = await slack.reply(slack.command("技能"))
    assert "（已安装，已停用）：发布服务" in listed and "缺少 description" in listed


async def test_the_scheduler_tells_an_owner_in_their_language(ram, slack, model):
    await ram.start()
    model.script(calls("schedule", prompt="提醒我写周报", cron="0 16 * * 5"), "好的。")
    await slack.answer(slack.mention("每周五提醒我写周报"))
    assert model.tool_results[0].isascii()
    assert "每周五 16:00" in await slack.reply(slack.command("定时任务"))
    ram.configure(access={"deny_users": [MEMBER]})
    await Scheduler(ram.host).fire_due(ram.rows("schedule")[0].due_at)
    await slack.posted("恢复定时任务 1", slack.workspace.open_dm(MEMBER))


async def test_a_watch_speaks_the_language_of_its_owners_slack_and_not_that_of_an_alert(ram, slack, model):
    slack.workspace.users[MEMBER].locale = "zh-CN"
    await ram.start({"watches": {"burst_runs": 1}})
    model.script(calls("watch", prompt="triage"), "好的。")
    await slack.answer(slack.mention("帮我盯着这里的告警"))
    assert model.tool_results[0].isascii()
    await slack.answer(slack.bot_says("The disk of db-1 is full"))
    assert ram.rows("agent_run")[-1].language == "zh"
    slack.bot_says("The disk of db-2 is full")
    await slack.posted("监听 1 已达到上限")


@pytest.mark.parametrize(
    ("cron", "words"),
    [
        ("*/15 * * * *", "每 15 分钟"),
        ("30 9,18 * * *", "每天 09:30、18:30"),
        ("0 9 * * 0,1,7", "每周一、周日 09:00"),
        ("0 9 * * MON-FRI", "每周一至周五 09:00"),
        ("5 * * * *", "每小时的第 5 分钟"),
        ("0 9 1 OCT *", "每年 10 月 1 日 09:00"),
        ("0 9 1 1,7 *", "按 cron 表达式 `0 9 1 1,7 *`"),
        ("0 9 1 * *", "每月 1 日 09:00"),
        ("0 9 * * 5L", "按 cron 表达式 `0 9 * * 5L`"),
        ("*/45 * * * *", "按 cron 表达式 `*/45 * * * *`"),
    ],
)
def test_a_usual_schedule_is_put_in_words_and_any_other_is_quoted(cron, words):
    with speaking("zh"):
        assert in_words(cron) == words
