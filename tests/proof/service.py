"""The stages with the systemd service. Each starts from its parent's disk, as tests/proof/run lists them."""

import asyncio
import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

from tests.proof.machine import HOME, SERVICE_GROUP, measured, number, oom_kills, report, service_pid, sh
from tests.proof.team import DOTENV, FILES, MAKE_REPOSITORY
from tests.support import ADMIN, Reply, calls

OLD_DATABASE = "/root/old.db"
INSTALLED = Path("/root/installed-commit")
# A migration rewrites the table `ask`, so its rows are checked by answering them.
RECORDS = ("agent_run", "message", "blob", "llm_call", "tool_call", "feedback", "memory", "schedule")
SALES = "地区,金额\n华东,12\n"
QUESTION = calls("ask_user", question="Which region?", options=["East", "West"])
# The file shows how often the command ran.
COUNTED = calls("bash", command="echo ran >>count; cat count")


async def install(_team):
    async with measured("The old release's installer"):
        assert "Installed, but not started" in await sh("/root/old/run.sh install")


async def use(team):
    """Give the old release data of each kind, and leave some work open."""
    slack = team.slack
    for name, text in {".env": DOTENV, **{name: json.dumps(value) for name, value in FILES.items()}}.items():
        (HOME / name).write_text(text)
        shutil.chown(HOME / name, "ram", "ram")
    await sh("systemctl enable --now ram")
    await team.connected()
    sales = team.ask("what sold?", "华东 sold 12.", files=[slack.files.add("sales.csv", SALES.encode())])
    await slack.press(sales, "+1")
    for question, call in {
        "remember the day": calls("remember", text="发布日是星期四"),
        "post each week": calls("schedule", prompt="Post the weekly summary", cron="0 9 1 1 *"),
        "write a note": calls("bash", command="perl -e 'print 42' >note.txt"),
    }.items():
        await slack.press(sent := team.ask(question, call), "Approve", ADMIN)
        await slack.answer(sent)
    await slack.button(team.ask("count the sales", QUESTION), "West")
    await slack.button(team.ask("sign it", calls("bash", command="perl -e 'print qq(signed)'")), "Approve")
    await team.burst(10)
    await sh("systemctl stop ram")
    with contextlib.closing(sqlite3.connect(HOME / "ram.db")) as database:
        database.execute("VACUUM INTO ?", [OLD_DATABASE])


async def upgrade(team):
    await team.connected()
    async with measured("The upgrade, while the old release runs"):
        assert "Ram is running" in await sh("/root/ram/run.sh install")
    shutil.copy("/root/ram/.commit", INSTALLED)


async def data(team):
    slack = team.slack
    await _started(team)
    with contextlib.closing(sqlite3.connect(HOME / "ram.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        database.execute("ATTACH ? AS old", [OLD_DATABASE])
        report(", ".join(f"{_rows_kept(database, table)} {table}" for table in RECORDS) + ": all unchanged")
        for table in ("conversation", "event", "outgoing"):  # These rows change as the work goes on.
            missing = database.execute(f"SELECT id FROM old.{table} EXCEPT SELECT id FROM main.{table}")
            assert not missing.fetchall(), table

    await slack.answer(team.ask("and again?", thread=team.asked_earlier("what sold?")))
    assert all(text in team.requests["and again?"].text for text in ("华东,12", "华东 sold 12."))
    assert "42" in await team.use(
        "read it", "bash", team.asked_earlier("write a note"), command="cat note.txt"
    )
    assert "发布日是星期四" in await slack.reply(slack.command("memory search 发布"))
    assert "Post the weekly summary" in await slack.reply(slack.command("tasks"))
    report("A thread's history and files, a memory and a task are all there")

    for question, label, user, result in (
        ("count the sales", "West", None, "West"),
        ("sign it", "Approve", ADMIN, "signed"),
    ):
        await slack.press(sent := team.asked_earlier(question), label, user or sent.user)
        await slack.answer(sent)
        assert result in team.results(question)[-1]
    report("The old release's open question and approval are finished")
    assert list(HOME.glob("backups/before-*.zip"))
    await sh("ram doctor database sandbox && ram backup")


async def load(team):
    from tests.support.everyday_jobs import workbook

    job = await asyncio.to_thread(workbook, 1)
    await sh(f"cd {HOME} && runuser -u ram -- sh -c '{MAKE_REPOSITORY}'")
    async with _unharmed(team, "A workbook job, a coding job and a burst together"):
        await asyncio.gather(team.workbook_job(job), team.coding_job(), team.burst())
    assert not oom_kills()


async def memory(team):
    for commands in (1, 3):
        async with _unharmed(team, f"{commands} runaway commands"):
            await team.exhaust_memory(commands)


async def kill(team):
    pid = await _started(team)
    sleeping = team.ask("sleep long", calls("bash", command="echo ran >>slept; sleep 777"))
    await team.slack.until(lambda: sh("pgrep -fx 'sleep 777'", check=False))
    thinking = await _interrupted_work(team)
    await sh(f"kill -9 {pid}")
    await _finish_work(team, thinking)
    await team.slack.answer(sleeping)
    assert not await sh("pgrep -fx 'sleep 777'", check=False)
    assert await service_pid() != pid
    assert (await team.use("how many sleeps?", "bash", sleeping, command="cat slept")).count("ran") == 1
    report(f"Of the command that was running, the model is told: {team.results('sleep long')[-1][:110]}")


async def before_reboot(team):
    await _started(team)
    await _interrupted_work(team)
    await sh("systemd-run --on-active=1 --timer-property=AccuracySec=1s systemctl reboot")


async def reboot(team):
    missed = team.slack.mention("are you back?", silent=True)
    await _finish_work(team, team.asked_earlier("think long", COUNTED))
    await team.slack.answer(missed)
    report("A mention that came while the machine was down is answered")
    log = await sh("journalctl --boot -1 --unit ram --output cat")
    assert "Deactivated successfully" in log and "stopped without finishing" not in log, log[-2000:]
    report(await sh("ram health --wait 300"))


async def _started(team):
    await team.connected()
    await sh("ram health --wait 300")
    return await service_pid()


@contextlib.asynccontextmanager
async def _unharmed(team, what):
    """The same process answers after the block."""
    pid = await _started(team)
    async with measured(what, SERVICE_GROUP):
        yield
    await team.slack.answer(team.slack.mention("still there?"))
    assert await service_pid() == pid
    report(f"Ram's own process peaked at {number(f'/proc/{pid}/status', 'VmHWM') >> 10} MB")


async def _interrupted_work(team):
    """Start a run that has run a command, and now waits for the model."""
    sent = team.ask("think long", COUNTED, Reply([asyncio.Event()]))
    await team.slack.until(lambda: "think long" in team.requests and team.results("think long"))
    return sent


async def _finish_work(team, sent):
    team.scripts["think long"] = [COUNTED]
    await team.slack.answer(sent)
    assert team.answers(sent) == ["Done."]
    counted = await team.use("how often?", "bash", sent, command="cat count")
    assert counted.count("ran") == 1, counted
    report("The open run went on: its command ran once, and it has one answer")


def _rows_kept(database, table):
    """How many rows the old release wrote. Each must still be there, in the columns that both have."""
    old, new = (
        {row[1] for row in database.execute(f"PRAGMA {db}.table_info({table})")} for db in ("old", "main")
    )
    select = "SELECT " + ", ".join(f'"{column}"' for column in old & new)
    lost = database.execute(f"{select} FROM old.{table} EXCEPT {select} FROM main.{table}").fetchall()
    (count,) = database.execute(f"SELECT count(*) FROM old.{table}").fetchone()
    assert count and not lost, (table, lost)
    return count
