import asyncio
import shutil
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.support import Reply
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
    files = {"skills/notes/run.sh": "echo", "persona.md": "要简洁", ".env": "A=old", "workspaces/9/big": "x"}
    await ram.start({"max_steps": 7}, files=files)
    (ram.home / "skills/notes/run.sh").chmod(0o755)
    model.script("Noted: 4711")
    await slack.answer(first := slack.mention("the build is 4711"))
    await ram.idle()
    backup = Path(await command("backup"))
    assert backup.stat().st_mode & 0o777 == 0o600
    with ZipFile(backup) as archive:
        saved = {name.removeprefix("files/") for name in archive.namelist() if name.startswith("files/")}
    assert saved == {"config.json", *files} - {"workspaces/9/big"}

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

    ram._engine.dispose()  # it still has the replaced file open
    await ram.start()
    await slack.answer(slack.mention("which build?", thread=first))
    assert "Noted: 4711" in model.last.texts("assistant")
    assert [row.question for row in ram.rows("agent_run")] == ["the build is 4711", "which build?"]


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
    backup.write_bytes(backup.read_bytes()[:-100])
    assert "damaged" in await command("restore", "--yes", backup, fails=True)
    assert persona.read_text() == "New"
    assert ram.rows("conversation") == []
