import asyncio
import shutil
from pathlib import Path
from zipfile import ZipFile

import pytest

from ram.features.code.triage import queries as triage
from ram.playground.slack.directory import ADMIN
from tests.support import Reply, calls
from tests.support.cli import ram_command

on_both = pytest.mark.parametrize("database", ["sqlite", "postgres"])


@pytest.fixture
def command(database_url):
    async def command(*arguments, fails=False):
        done = await ram_command(*arguments, env={"RAM_DATABASE_URL": database_url})
        assert bool(done.code) == fails, done.output
        return done.output.strip()

    return command


@on_both
async def test_a_backup_taken_while_ram_runs_brings_back_history_and_files(ram, slack, model, command):
    files = {"skills/notes/run.sh": "echo", "persona.md": "要简洁", ".env": "A=old"}
    await ram.start({"max_steps": 7}, files=files | {"workspaces/9/big": "x", ".npm/_cacache/big": "x"})
    (ram.home / "skills/notes/run.sh").chmod(0o755)
    model.script("Noted: 4711")
    await slack.answer(first := slack.mention("the build is 4711"))
    await ram.idle()
    backup = Path(await command("backup"))
    assert backup.stat().st_mode & 0o777 == 0o600
    with ZipFile(backup) as archive:
        saved = {name.removeprefix("files/") for name in archive.namelist() if name.startswith("files/")}
    assert saved == {"config.json", ".configured", "management-token", *files}

    await slack.answer(slack.mention("after the backup"))
    assert "Stop it" in await command("restore", "--yes", backup, fails=True)
    await ram.stop()
    shutil.rmtree(ram.home / "skills")
    ram.write("persona.md", "Changed")
    ram.write(".env", "A=new")
    aside = Path((await command("restore", "--yes", backup)).split()[-1])
    assert [(ram.home / name).read_text() for name in ("persona.md", ".env")] == ["要简洁", "A=new"]
    assert (ram.home / "skills/notes/run.sh").stat().st_mode & 0o100
    assert (aside / "persona.md").read_text() == "Changed"
    assert {path.name for path in aside.iterdir()} & {"ram.db", "database.sql"}

    ram.close_reader()  # it still has the replaced file open
    await ram.start()
    await slack.answer(slack.mention("which build?", thread=first))
    assert "Noted: 4711" in model.last.texts("assistant")
    assert [row.question for row in ram.rows("agent_run")] == ["the build is 4711", "which build?"]


async def test_a_backup_restores_into_an_empty_home(ram, slack, model, command, tmp_path_factory):
    await ram.start(files={"persona.md": "要简洁", ".env": "A=old"})
    model.script("Noted: 4711")
    await slack.answer(first := slack.mention("the build is 4711"))
    await ram.idle()
    copy = shutil.copy(await command("backup"), tmp_path_factory.mktemp("copies"))
    await ram.stop()
    ram.close_reader()
    shutil.rmtree(ram.home)
    (ram.home / "backups").mkdir(parents=True)

    await command("restore", "--yes", shutil.copy(copy, ram.home / "backups/old.zip"))
    assert [(ram.home / name).read_text() for name in ("persona.md", ".env")] == ["要简洁", "A=old"]
    await ram.start()
    await slack.answer(slack.mention("which build?", thread=first))
    assert "Noted: 4711" in model.last.texts("assistant")


@on_both
async def test_nothing_that_was_answered_since_the_backup_is_answered_again(ram, slack, model, command):
    await ram.start()
    model.script(Reply([go_on := asyncio.Event(), "First"]), "Second")
    running = slack.mention("open during the backup")
    await model.asked()
    backup = await command("backup")
    go_on.set()
    await slack.answer(running)
    await slack.answer(later := slack.mention("after the backup"))
    await ram.stop()
    await command("restore", "--yes", backup)
    await ram.start()
    await slack.reply(running, "restored from a backup")
    await asyncio.sleep(2)  # by now a catch-up would have begun
    await ram.idle()
    assert len(model.requests) == 2
    assert (await slack.answers(running, 1), await slack.answers(later, 1)) == (["First"], ["Second"])


@on_both
async def test_tasks_and_issues_that_came_since_the_backup_are_passed_over(ram, slack, model, command):
    host = await ram.start()
    for when in ({"cron": "0 9 1 1 *"}, {"at": "2099-01-01T09:00"}):
        model.script(calls("schedule", prompt="report", **when), "Noted")
        await slack.answer(slack.mention("schedule it"))
    await host.db.write(triage.watch_only, ["acme/shop"], "2000-01-01T00:00:00Z")
    await ram.stop()
    next_time = ram.rows("schedule")[0].due_at
    ram.sql("UPDATE schedule SET due_at = 1000")
    await command("restore", "--yes", await command("backup"))
    ram.close_reader()
    assert ram.rows("triage_repo") == []  # so triage starts afresh
    assert [(task.status, task.due_at) for task in ram.rows("schedule")] == [
        ("active", next_time),
        ("paused", 1000),
    ]
    await ram.start()
    await ram.row("outgoing", kind="dm", status="delivered")
    assert len(ram.rows("agent_run")) == 2


@on_both
async def test_folders_and_buttons_from_after_the_backup_pass_to_no_one_else(ram, slack, model, command):
    backup = await command("backup")
    host = await ram.start({"bash_allowlist": []})
    model.script(calls("bash", command="echo harmless"), calls("bash", command="echo other"))
    forgotten = await slack.button(slack.mention("after the backup"), "Approve")
    its_workspace = host.workspace(ram.rows("conversation")[0].id)
    await ram.stop()
    await command("restore", "--yes", backup)
    ram.close_reader()
    await ram.start()
    await slack.button(slack.mention("after the restore"), "Approve")
    assert host.workspace(ram.rows("conversation")[0].id) != its_workspace
    await slack.reply(slack.click(forgotten, "Approve", user=ADMIN), "no longer on record")
    assert ram.rows("ask")[0].status == "open"


async def test_resume_finishes_the_open_work_even_over_a_damaged_database(ram, slack, model, command):
    await ram.start()
    model.script(Reply([asyncio.Event()]), "Finished after the move")
    sent = slack.mention("open when Ram stopped")
    await model.asked()
    await ram.stop()
    backup = await command("backup", ram.home.parent / "elsewhere/ram.zip")
    (ram.home / "ram.db").write_bytes(b"damaged" * 1000)
    await command("restore", "--yes", "--resume", backup)
    await ram.start()
    assert await slack.answer(sent) == "Finished after the move"


async def test_bad_input_changes_nothing(ram, command, postgres_url, tmp_path):
    ram.write("persona.md", "Old")
    backup = Path(await command("backup", tmp_path))
    persona = ram.write("persona.md", "New")
    assert "exists already" in await command("backup", backup, fails=True)
    assert "Check the path" in await command("backup", persona / "ram.zip", fails=True)
    assert "Aborted" in await command("restore", backup, fails=True)
    other_kind = await ram_command("restore", "--yes", backup, env={"RAM_DATABASE_URL": postgres_url})
    assert "no backup of Postgres" in other_kind.output
    with ZipFile(backup, "a") as archive:
        archive.comment = b"9999"
    assert "newer Ram" in await command("restore", "--yes", backup, fails=True)
    backup.write_bytes(backup.read_bytes()[:-100])
    assert "damaged" in await command("restore", "--yes", backup, fails=True)
    assert persona.read_text() == "New"
    assert ram.rows("conversation") == []
