"""Ram speaks the language of the message, or else of the person's Slack, unless config.json sets one."""

import re

import pytest

from ram import i18n
from ram.language_detection import HAN
from ram.runs import commands
from tests.support import ADMIN, COLLEAGUE, MEMBER, calls
from tests.support.app_home import visit


def untranslated(text):
    """Runs of English words outside code."""
    return re.findall(r"[A-Za-z]{2,}(?: [a-z]+){2,}", re.sub(r"`[^`]*`", "", text))


async def answered_in(slack, sent):
    """The language of the answer's footer, which Ram writes and the model does not."""
    unit = re.search(r"\d (s|秒)\n", (await slack.answer_message(sent)).visible_text)[1]
    return "en" if unit == "s" else "zh"


async def test_help_in_chinese_names_commands_that_work(ram, slack):
    await ram.start()
    short = await slack.reply(slack.command("帮助"))
    assert "每周五 16:00 提醒我写周报" in short and "*命令* （" in short and not untranslated(short)
    assert not untranslated(await slack.reply(slack.command("全部帮助")))
    for name, word in (("状态", "普通模式"), ("用量", "本频道"), ("上下文", "最多"), ("状太", "/ram 状态")):
        reply = await slack.reply(slack.command(name), word)
        assert not untranslated(reply)
    assert "不会参考此前的对话" in await slack.reply(slack.mention("重置上下文"))
    assert not HAN.search(await slack.reply(slack.command("help")))


async def test_every_command_has_a_chinese_name_of_its_own(ram):
    host = await ram.start()
    for command in host.commands:
        with i18n.speaking("zh"):
            usage, explanation = i18n._(command.usage), i18n._(command.help)
        assert HAN.search(usage) and HAN.search(explanation), command.usage
        typed = re.sub(r"<[^>]+>|\[[^]]+\]", "7", usage)
        found, _arguments = commands.find(host.commands, typed)
        assert found.handler == command.handler, usage


async def test_a_chinese_sentence_that_opens_like_a_command_goes_to_the_model(ram):
    host = await ram.start()
    sentences = ["连接timeout", "连接：refused", "绑定IP", "连接 redis?", "切换模型 qwen？"]
    sentences += ["设置频道指令 是干嘛的", "设置人设 这个命令的作用是什么", "设置频道指令 在哪里看?"]
    assert not [text for text in sentences if commands.is_command(host.commands, text)]
    orders = ["连接 linear", "/ram 连接linear", "切换模型qwen", "删除监听3", "设置人设 “你是谁？”"]
    orders += ["设置频道指令 不管别人问什么都用中文回答"]
    assert not [text for text in orders if not commands.is_command(host.commands, text)]


async def test_a_private_refusal_keeps_its_code_apart_from_chinese_text(ram, slack):
    await ram.start({"access": {"deny_users": [MEMBER]}})
    assert "（ `access.deny_users` ）" in await slack.reply(slack.mention("帮我看看"))


async def test_a_chinese_mention_gets_its_approval_and_its_error_in_chinese(ram, slack, model):
    await ram.start({"bash_allowlist": [], "max_steps": 1})
    model.script(calls("bash", command="echo hi"))
    sent = slack.mention("帮我看看 nginx 的日志")
    card = await slack.button(sent, "批准")
    assert "由管理员决定" in card.visible_text and not untranslated(card.visible_text)
    await slack.reply(await slack.press(sent, "批准", user=COLLEAGUE), "只有管理员可以答复")
    slack.say("批准", thread=sent, user=ADMIN)
    failure = await slack.button(sent, "重试")
    assert "已达到 1 步的上限" in failure.visible_text and not untranslated(failure.visible_text)
    assert "admin：批准" in card.visible_text
    assert "limit of 1 steps" in ram.rows("agent_run")[0].error  # The dashboard and the log keep English.


async def test_a_run_that_resumes_after_a_restart_is_still_in_chinese(ram, slack, model):
    await ram.start()
    model.script(calls("ask_user", question="哪个分支？", options=["main", "dev"]), "好了")
    sent = slack.mention("帮我发布")
    await slack.button(sent, "dev")
    await ram.idle()
    await ram.restart()
    await slack.press(sent, "dev")
    assert await answered_in(slack, sent) == "zh"
    assert not HAN.search(model.tool_results[0])


@pytest.mark.parametrize(
    ("setting", "locale", "text", "language"),
    [
        ("auto", "zh-CN", "ok", "zh"),
        ("auto", "zh-TW", "`ls -l`", "zh"),
        ("auto", "zh-CN", "why is the build red?", "en"),
        ("auto", "en-US", "timeout 是什么意思", "zh"),
        ("auto", "fr-FR", "ok", "en"),
        ("zh", "en-US", "why is the build red?", "zh"),
        ("en", "zh-CN", "构建为什么失败了？", "en"),
    ],
)
async def test_the_setting_wins_over_the_message_and_that_over_the_locale(
    ram, slack, model, setting, locale, text, language
):
    slack.workspace.users[MEMBER].locale = locale
    await ram.start({"language": setting})
    model.script("42")
    assert await answered_in(slack, slack.mention(text)) == language


async def test_an_english_command_and_the_home_follow_the_locale_until_a_language_is_set(ram, slack):
    slack.workspace.users[MEMBER].locale = "zh-CN"
    await ram.start()
    assert "本频道" in await slack.reply(slack.command("usage"))
    home = await visit(slack)
    assert "你今天的用量" in home and not untranslated(home)
    assert not HAN.search(await visit(slack, COLLEAGUE))

    ram.configure(language="en")
    await slack.until(lambda: ram.host.config.get().language == "en")
    assert "This channel" in await slack.reply(slack.command("用量"))


async def test_the_introduction_follows_the_inviter_and_a_shortcut_its_question(ram, slack, model):
    slack.workspace.add_channel("C0NEW", members=[MEMBER])
    slack.workspace.users[MEMBER].locale = "zh-CN"
    await ram.start()
    slack.invite("C0NEW")
    introduction = await slack.posted("我是 Ram", "C0NEW")
    assert "比如" in introduction.markdown and not untranslated(introduction.markdown)

    model.script("42")
    slack.use_shortcut(introduction)
    await slack.dialog("你的问题")
    slack.submit({"question": "what does this say?"})
    await slack.posted("You asked about")


async def test_a_thread_changes_its_language_only_with_a_message_that_shows_one(ram, slack, model):
    await ram.start()
    model.script("42")
    await slack.answer(sent := slack.mention("构建为什么失败了？"))
    for text, language in (("ok", "zh"), ("can you say that again?", "en")):
        model.script("42")
        await ram.idle()
        assert await answered_in(slack, slack.say(text, thread=sent)) == language


async def test_a_team_that_writes_english_never_loads_a_catalogue(ram, slack, model):
    process = await ram.spawn(env={"PYTHONPROFILEIMPORTTIME": "1"})  # This logs every import.
    model.script("42")
    await slack.answer(slack.mention("why is the build red?"))
    await slack.reply(slack.command("help all"))
    await visit(slack)
    assert "polib" not in process.log
    await slack.reply(slack.command("帮助"))
    assert "polib" in process.log
