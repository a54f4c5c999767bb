"""The help, suggested prompts, thread titles and Ram's introduction."""

from ram.host import Command
from ram.playground.slack.directory import ADMIN, BOT_USER, CHANNEL, COLLEAGUE, GUEST, MEMBER, dm_channel
from ram.slack.manifest import AGENT_SCOPE


async def test_the_help_shows_what_works_here_for_this_person(ram, slack):
    await ram.start()
    short = await slack.reply(slack.command("help"), "Commands")
    assert short.index("every alert here") < short.index("`status`")
    assert "spreadsheet" in short and len(short.splitlines()) < 15
    assert not [word for word in ("project is", "`bind`", "`connect`", "`mcp`", "`deep`") if word in short]
    assert "`bind`" in await slack.reply(slack.command("help", user=ADMIN), "Commands")
    assert "alert" not in await slack.reply(slack.dm("help"), "Commands")
    in_channel = await slack.reply(slack.command("help all"), "tasks pause")
    assert "persona set" not in in_channel and "instructions set" not in in_channel
    assert "instructions set" in await slack.reply(slack.dm("help all"), "tasks pause")


async def test_the_help_offers_nothing_that_the_allowlist_forbids(ram, slack):
    await ram.start({"bash_allowlist": ["@strict"]})
    assert "spreadsheet" not in await slack.reply(slack.command("help"), "weekly report")


async def test_an_agent_app_suggests_prompts_and_titles_a_thread(ram, slack, model):
    slack.workspace.agent_features = True
    slack.scopes.add(AGENT_SCOPE)
    await ram.start()
    slack.open_app("messages", user=GUEST)
    slack.open_app("messages")
    prompts = await slack.until(lambda: slack.surfaces.prompts.get(dm_channel(MEMBER)))
    sent = slack.dm(prompts[0]["message"])
    await slack.answer(sent)
    await slack.answers(slack.dm("and the one before?", thread_ts=sent.ts), 2)
    await slack.until(lambda: not slack.workspace.stuck_statuses)
    assert slack.workspace.titles == {(sent.channel, sent.ts): prompts[0]["message"]}
    assert list(slack.surfaces.prompts) == [sent.channel]


async def test_ram_introduces_itself_once_and_only_where_it_answers(ram, slack):
    for channel in ("C0NEW", "C0OFF", "C0OTHER"):
        slack.workspace.add_channel(channel, members=[MEMBER])
    config = {"access": {"deny_channels": ["C0OFF"]}}
    await ram.start(config)
    invited = slack.invite("C0NEW")
    others = [slack.redeliver(invited), slack.invite("C0OFF"), slack.invite("C0OTHER", invited=COLLEAGUE)]
    assert "every alert here" in (await slack.posted("I am Ram", "C0NEW")).markdown
    await slack.until(lambda: all(sent.acked for sent in others))
    await ram.stop()
    await ram.start(config)
    slack.workspace.channels["C0NEW"].members.remove(BOT_USER)
    await slack.acked(slack.invite("C0NEW"))
    assert len(ram.rows("outgoing")) == len(slack.posts()) == 1


async def test_the_help_works_where_no_run_can_start(ram, slack):
    await ram.start()
    ram.write("agents/a.json", {"channels": [CHANNEL], "model": "gone"})
    assert "needs an admin's attention" in await slack.reply(slack.command("status"))
    assert "For example" not in await slack.reply(slack.command("help"), "Commands")


async def test_the_help_does_not_name_an_admins_command_for_its_family(ram, slack):
    await ram.start()
    ram.host.commands += [Command("pets", "", None, admin=True), Command("pets feed <name>", "", None)]
    assert "`pets feed`" in await slack.reply(slack.command("help"), "Commands")
    assert "`pets`" in await slack.reply(slack.command("help", user=ADMIN), "Commands")
