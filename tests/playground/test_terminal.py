"""`ram try TEXT`, run as a real process."""

import asyncio
import json
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import Reply, calls, free_port


async def finish(process, typed=""):
    process.stdin.write(typed.encode())
    process.stdin.close()
    out, err = await process.communicate()
    return process.returncode, out.decode(), err.decode()


async def test_it_prints_the_answer_and_nothing_else(ram_try, model, scripted):
    model.script("**是的**, a < b")
    dead_proxy = f"http://127.0.0.1:{free_port()}"
    process = await ram_try("is a < b?", HTTP_PROXY=dead_proxy, HTTPS_PROXY=dead_proxy, **scripted)
    assert await finish(process) == (0, "**是的**, a < b\n", "")
    assert "is a < b?" in model.last.text


async def test_without_a_model_the_labelled_demo_runs_a_real_command(ram_try):
    code, out, err = await finish(await ram_try("run `seq 41 42`"))
    assert (code, "41\n42" in out, "demo model" in out, "LLM_ENDPOINT" in err) == (0, True, True, True)


async def test_questions_and_approvals_are_answered_from_the_input(ram_try, model, scripted):
    model.script(
        calls("ask_user", question="Which?", options=["Red", "Blue"]),
        calls("ask_user", question="Why?", options=["Taste", "Rule"]),
        calls("bash", command="id && touch made && ls"),
        "Done \x1b[2J",
    )
    code, out, err = await finish(await ram_try("go", **scripted), "2\nit is calm\nmaybe\napprove\n")
    assert (code, out) == (0, "Done \\x1b[2J\n")
    assert all(text in err for text in ("2. Blue", "touch made && ls", "Type the number"))
    for expected, result in zip(("Blue", "it is calm", "made"), model.tool_results, strict=True):
        assert expected in result


async def test_a_question_that_nobody_can_answer_is_a_failure(ram_try):
    code, out, err = await finish(await ram_try("ask me"))
    assert (code, out, "input has ended" in err) == (1, "", True)


async def test_a_failed_run_exits_with_its_cause(ram_try, model, scripted):
    model.script(Reply("Incorrect API key provided", status=401))
    code, out, err = await finish(await ram_try("hi", **scripted))
    assert (code, out, "LLM_API_KEY" in err) == (1, "", True)


@pytest.mark.parametrize("words", [["help"], ["/ram", "stauts"]])
async def test_a_command_needs_no_model(ram_try, model, scripted, words):
    code, out, _ = await finish(await ram_try(*words, **scripted))
    assert (code, "status" in out, model.requests) == (0, True, [])


async def test_a_file_from_ram_is_saved(ram_try, model, scripted):
    model.script(calls("bash", command="echo a,b > out.csv"), calls("upload_file", path="out.csv"), "Sent")
    code, out, err = await finish(await ram_try("go", **scripted))
    assert (code, out) == (0, "Sent\n")
    assert Path(err.rpartition("Ram sent a file: ")[2].strip()).read_text() == "a,b\n"


async def test_empty_text_is_refused(ram_try):
    code, _, err = await finish(await ram_try(" "))
    assert (code, "TEXT is empty" in err) == (2, True)


async def test_it_takes_the_operators_settings_but_not_their_workspace(ram_try, home, slack, model, scripted):
    config = {"bash_allowlist": ["touch"], "access": {"allow_channels": ["C012REAL"]}}
    (home / "config.json").write_text(json.dumps(config))
    real = {"SLACK_API_URL": slack.api_url, "SLACK_BOT_TOKEN": slack.bot_token, "RAM_ADMINS": "U012REAL"}
    real |= {
        "SLACK_APP_TOKEN": slack.app_token,
        "RAM_DATABASE_URL": f"postgresql://127.0.0.1:{free_port()}/ram",
    }
    model.script(calls("bash", command="touch made"), "Done")
    assert await finish(await ram_try("go", **scripted, **real)) == (0, "Done\n", "")
    assert not slack.calls
    assert {path.name for path in home.iterdir()} - {"cache"} == {"config.json", ".configured", "playground"}
    assert list((home / "playground").rglob("made"))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
async def test_one_playground_at_a_time_and_a_signal_stops_its_run(ram_try, home, model, scripted, stop):
    model.script(Reply(["Thinking", asyncio.Event()]))
    first = await ram_try("hi", **scripted)
    await model.asked()
    code, _, err = await finish(await ram_try("hi", **scripted))
    assert (code, "Another `ram try`" in err) == (1, True)
    first.send_signal(stop)
    code, _, err = await finish(first)
    assert (code, "Traceback" in err) == (1, False)
    with closing(sqlite3.connect(home / "playground" / "ram.db")) as database:
        assert database.execute("SELECT status FROM agent_run").fetchall() == [("stopped",)]


async def test_a_long_reply_to_a_command_is_printed_whole(ram_try):
    printed = (await (await ram_try("/ram help all")).communicate())[0].decode()
    assert "`skills show <name>`" in printed
