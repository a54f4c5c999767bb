"""A team that writes Chinese reads Chinese, while the model and the code host get English."""

import re

from tests.support import ADMIN, calls
from tests.support.projects import FILES, PATIENCE
from tests.support.responses import runs

CHINESE = re.compile("[一-鿿]")


async def test_a_chinese_thread_goes_from_binding_to_a_green_draft(team, github, slack, model, coder):
    repo = github.add_repo("acme/shop", FILES)
    await team.start(repo, github, coding={"poll_seconds": 0.1})
    await slack.reply(slack.command("解绑", user=ADMIN), "已与 *shop* 解绑")
    slack.command(f"绑定 {repo.url}", user=ADMIN)
    await slack.dialog("请检查后确认", ADMIN)
    slack.submit({"verify": "grep -q RATE app.py"}, user=ADMIN)
    await slack.dialog("这个频道已绑定到", ADMIN)

    model.script(calls("code", task="Add a rate"))
    coder.script(runs("touch new.txt"), "Tried.", runs("echo RATE >> app.py"), "I added the rate.")
    sent = slack.mention("帮我加上税率")
    card = await team.told(sent, "要把这些改动发布为草稿 PR 吗？")
    assert all(text in card for text in ("未发布的改动", "已验证", "最多直接推送 5 轮修复"))
    assert "ended with exit code 1" in coder.told

    await slack.press(sent, "批准")
    await team.told(sent, "我已创建草稿 PR 1")
    assert "**Verified:**" in repo.pulls[1]["body"] and not CHINESE.search(repo.pulls[1]["body"])
    await slack.until(lambda: team.ram.rows("followed_draft"), PATIENCE)
    repo.check(repo.head(team.branch), "lint", "success")
    await team.told(sent, "PR 1 的检查全部通过")

    model.script("已经提了。")
    await slack.reply(slack.mention("进展怎么样了？", thread=sent), "已经提了。")
    assert "I opened draft pull request 1" in str(model.last.messages)
    assert not any(CHINESE.search(job.report) for job in team.ram.rows("code_job"))


async def test_a_failed_job_explains_itself_in_chinese_and_to_the_model_in_english(team, slack, model):
    await team.start(project={"setup": "exit 3"})
    model.script(calls("code", task="Add a rate"))
    sent = slack.mention("帮我加上税率")
    assert "退出码是 3" in await team.told(sent, "请管理员检查项目的")

    model.script("初始化失败了。")
    await slack.reply(slack.mention("怎么回事？", thread=sent), "初始化失败了。")
    assert "The set-up command `exit 3` ended with exit code 3." in str(model.last.messages)
