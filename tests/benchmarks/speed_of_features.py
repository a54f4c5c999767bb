"""The cases of `speed` for what people do besides asking: stopping, commands, watches and sign-ins."""

import asyncio
import shutil
import time

from playwright.async_api import async_playwright

from tests.benchmarks.speed_of_tools import log, use
from tests.benchmarks.stopwatch import PATIENCE, ms, words
from tests.features.mcp.test_accounts import WHOAMI, Service, authorize, link_for
from tests.features.mcp.test_servers import STDIO
from tests.llm.provider import KEY
from tests.support import ADMIN, COLLEAGUE, MEMBER, Reply, app_home, calls, dm_channel
from tests.support.claude import MODEL, Claude
from tests.support.git_host import BareRepository
from tests.support.projects import alive
from tests.support.waiting import until


async def seconds(work):
    began = time.monotonic()
    await work
    return time.monotonic() - began


async def stop(watch, times):
    await watch.start()
    watch.model.script(Reply(["word "] * 200 * times + [asyncio.Event()]))
    watch.mention()
    yield "Stop in a model's stream", f"{200 * times:,} chunks", ms([await watch.click("Stop", "Stopped")])
    children = f"[subprocess.Popen(['sleep', '7301']) for _ in range({10 * times})]"
    watch.model.script(calls("bash", command=f'python3 -c "import subprocess; {children}[0].wait()"'))
    watch.mention()
    await until(lambda: len(alive("7301")) == 10 * times)
    yield "Stop in a command", f"{10 * times} processes", ms([await watch.click("Stop", "Stopped")])
    await until(lambda: not alive("7301"))
    watch.model.default = words(20, delay=60)
    for _ in range(count := 3 * times):
        watch.mention()
    await until(lambda: watch.model.active == count)
    yield "`/ram stop`", f"{count} runs", await watch.command("stop", f"Stopped {count}", count=1)


async def commands(watch, times):
    count, skills = 5 * times, 20 * times
    models = {f"model-{n}": {"selectable": "anyone"} for n in range(count)}
    await watch.start(files={"models.json": {"models": models}})
    yield "`/ram model`", f"{count} models", await watch.command("model", "model-1")
    yield "`/ram model NAME`", "", await watch.command("model model-1", "now go to")
    watch.ram.write("models.json", {"models": models | {"new": {}}})
    yield "An answer just after `models.json` changed", "", ms([(await watch.turn()).to_answer])

    head = "---\nname: skill-{0}\ndescription: Releases service {0}\n---\n"
    files = {f"skills/skill-{n}/SKILL.md": head.format(n) + log(4000) for n in range(skills)}
    files |= {f"skills/skill-{n}/scripts/run.py": "import json\n" * 200 for n in range(skills)}
    path = watch.ram.home.parent / "skills.git"
    source = await asyncio.to_thread(BareRepository, path, f"file://{path}", files)
    installing = await watch.command(f"skills install {source.url}", "Installed", count=1, user=ADMIN)
    yield "`/ram skills install`", f"{skills} skills", installing
    yield "`/ram skills update`", "", await watch.command("skills update", "skill-1", count=1, user=ADMIN)
    yield "`/ram skills`", "", await watch.command("skills", "skill-1")
    yield "`bash`, with these mounted", "", await use(watch, "bash", command="ls /skills")

    for number in range(2 * times):
        await watch.turn(calls("schedule", prompt="Report", cron="0 9 1 1 *"), channel=f"C0TASK{number}")
    assert len(watch.ram.sql("SELECT id FROM schedule")) == 2 * times
    await app_home.visit(slack := watch.slack)
    opened, calls_before = time.monotonic(), len(slack.calls)
    await app_home.visit(slack)
    size = f"{2 * times} tasks, {len(slack.calls) - calls_before} Slack calls"
    yield "App Home", size, ms([slack.called("views.publish")[-1].at - opened])
    yield "`/ram help`", "", await watch.command("help", "help all")


async def watches(watch, times):
    await watch.start()
    slack = watch.slack
    for channel in ("C0ALERTS", "C0STORM"):
        await watch.turn(calls("watch", prompt="Look into it"), words(5), channel=channel)
    alert = "DiskFull on db-1\n" + log(1000 * times)
    answered = await watch.until_shown("word", slack.bot_says, alert, channel="C0ALERTS")
    yield "Alert to answer", f"{times} KB", ms([answered])
    count, cpu = 50 * times, watch.cpu()
    storm = [slack.bot_says(f"HighLatency on web-{n}", channel="C0STORM") for n in range(count)]
    yield "A person's answer in a storm", f"{count} alerts at once", ms([(await watch.turn()).to_answer])
    await slack.until(lambda: all(sent.acked for sent in storm))
    yield "CPU for an alert", "", ms([(watch.cpu() - cpu) / count])


async def downtime(watch, times):
    await watch.start()
    slack, thread, count = watch.slack, watch.sent, 20 * times
    said = [slack.say(f"The password is {n}", thread=thread, user=COLLEAGUE) for n in range(count)]
    await watch.turn(thread=thread)
    await slack.acked(slack.delete(said[-1]))
    turn = await watch.turn(thread=thread)
    assert f"The password is {count - 1}" not in watch.model.last.text
    yield "An answer after a deletion", f"{count} messages", ms([turn.to_answer])
    await (process := watch.ram.processes[0]).stop()
    missed = [slack.mention("hello", silent=True) for _ in range(count // 4)]
    await process.start()
    answering = asyncio.gather(*(slack.answer(sent, PATIENCE) for sent in missed))
    yield "Connected, until missed mentions are answered", f"{len(missed)}", ms([await seconds(answering)])


async def many_tools(watch, times):
    count, size = 300 * times, 100_000 * times
    server = STDIO | {"env": {"MORE_TOOLS": str(count)}, "safe_tools": ["*"]}
    await watch.start({"mcp_servers": {"notes": server}})
    await watch.ram.row("state", scope="mcp")
    yield "Mention to model request", f"{count:,} tools", ms(t.to_requests[0] for t in await watch.turns(5))
    yield "`find_tools`", "", await use(watch, "find_tools", query="add two numbers")
    (path := watch.ram.home.parent / "record").write_text(log(size) + "rollback\n")
    reading = calls("call_tool", name="mcp_notes_read", arguments={"path": str(path)})

    def searching(_request):
        return calls("read_result", result=watch.ram.rows("message", role="tool")[-1].seq, search="rollback")

    turn = await watch.turn(reading, searching, words(5))
    assert "rollback" in watch.model.tool_results[-1], watch.model.tool_results[-1]
    first, second, third = turn.to_requests
    yield "`call_tool` with a large result", f"{size // 1000:,} KB", ms([second - first])
    yield "`read_result`, a search in it", "", ms([third - second])


async def sign_in(watch, times):
    """The time that the person spends in the browser is left out."""
    slack, service = watch.slack, Service()
    try:
        await until(service.listens, PATIENCE)
        await watch.start(service.config())
        await watch.ram.row("state", scope="mcp")
        links, connections = [], []
        async with async_playwright() as playwright:
            browser = await playwright.chromium.launch(
                executable_path=shutil.which("chromium"),
                args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
            )
            for user in (*(f"U0MEMBER{n}" for n in range(times - 1)), MEMBER):
                slack.mention("", user=user, silent=True)  # The stand-in makes a person who writes.
                slack.command("connect tracker", user=user, channel=slack.workspace.open_dm(user))
                links.append(await seconds(link_for(slack, user)))
                address = await authorize(page := await browser.new_page(), await link_for(slack, user), user)
                await page.close()
                slack.submit({"address": address}, user=user)
                connections.append(await seconds(slack.dialog("tracker is connected", user)))
        yield "`/ram connect` to the link", f"{times} accounts", ms(links)
        yield "The pasted address to “connected”", "", ms(connections)
        turns = await watch.turns(5, calls(WHOAMI), words(5), channel=dm_channel(MEMBER))
        assert MEMBER in watch.model.tool_results[-1]
        yield "A call on one's own account", "", ms(t.to_requests[1] - t.to_requests[0] for t in turns)
    finally:
        for process in service.processes:
            process.kill()
            process.wait()


async def claude(watch, times):
    async with Claude(KEY) as watch.model:
        watch.model.default = words(200 * times)
        settings = {"llm_api_key": KEY, "llm_model": MODEL, "llm_api_mode": "anthropic"}
        await watch.start(llm_endpoint=watch.model.base_url, **settings)
        turns = await watch.turns(9)
    yield "Mention to model request", "", ms(turn.to_requests[0] for turn in turns)
    yield "Mention to full answer", f"{200 * times:,} chunks", ms(turn.to_answer for turn in turns)
