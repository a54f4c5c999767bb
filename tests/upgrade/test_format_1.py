"""Data of the first release opens whole, and the work that it left open gets finished."""

from types import SimpleNamespace

import httpx
import pytest

from ram_management.app import create_app
from tests.support import ADMIN, COLLEAGUE, MEMBER, calls
from tests.support.postgres import both_databases  # noqa: F401
from tests.support.slack import is_live
from tests.upgrade.stored_home import StoredHome

TOKEN = "a-token-for-the-dashboard"


@pytest.fixture
def database_url(request, database, home):
    """Without tables, as the stored home brings its own schema."""
    return request.getfixturevalue("postgres_url") if database == "postgres" else f"sqlite:///{home}/ram.db"


@pytest.fixture
def stored(home, database_url, slack, model):
    stored = StoredHome()
    stored.restore(home, database_url, slack)
    model.default = echo
    return stored


def echo(request):
    """The open runs go on in any order, so the model answers with the last thing that it was told."""
    return f"After: {request.messages[-1]['content']}"


def thread(stored, text):
    root = next(m for m in stored.messages if text in m.text and not m.thread_ts)
    return SimpleNamespace(channel=root.channel, ts=root.ts, thread_ts=root.ts, user=root.user)


async def test_open_work_is_finished_once(stored, ram, slack, model):
    await ram.start({})
    killed = thread(stored, "find the number")
    await slack.reply(killed, "say goodbye")
    assert any("forty-two" in "".join(request.texts("tool")) for request in model.requests)
    await slack.posted("Check the backups", "D0COLLEAGUE")
    await slack.posted("Remind me to stretch", "C0RANDOM")

    await slack.press(note := thread(stored, "write the note"), "Approve", ADMIN)
    await slack.reply(note, "After: approved")
    await slack.press(sales := thread(stored, "count the sales"), "West", COLLEAGUE)
    assert "West" in await slack.answer(sales)

    # A new message withdraws the offer to publish.
    await slack.reply(slack.mention("never mind", thread=thread(stored, "please change it")), "never mind")
    await ram.idle()
    assert [ask.status for ask in ram.rows("ask")] == ["withdrawn", "answered", "answered", "answered"]
    assert [ask.answer for ask in ram.rows("ask")] == ["", "approve_for_thread", "approve", "West"]
    cards = [row.data["answer"] for row in ram.rows("outgoing", kind="ask_closed")]
    assert sorted(cards) == ["", "West", "approve", "approve_for_thread"]
    assert {run.status for run in ram.rows("agent_run")} == {"answered"}
    assert [task.status for task in ram.rows("schedule")] == ["active", "done", "done"]
    assert len(ram.rows("tool_call")) == len(stored.tables["tool_call"])
    await slack.until(lambda: not any(map(is_live, slack.posts())))
    answers = [post.markdown for post in slack.posts() if post.markdown.startswith("After:")]
    assert len(answers) == len(set(answers))


async def test_threads_keep_their_history_grants_memory_and_persona(stored, ram, slack, model):
    await ram.start({"bash_allowlist": ["echo"]})
    await slack.posted("Remind me to stretch", "C0RANDOM")
    await ram.idle()
    model.script(calls("bash", command="touch granted"), "No approval was needed.")
    await slack.reply(slack.mention("again", thread=thread(stored, "what sold?")), "No approval was needed.")
    sent = str(model.last.messages)
    assert "华东,12" in sent and "华东 sold 12." in sent and "data:image/png" in sent
    assert "Answer briefly." in sent
    assert "发布日是星期四" in await slack.reply(slack.command("memory search 发布", channel="D0MEMBER"))
    assert "Post the weekly summary" in await slack.reply(slack.command("tasks", channel="C0RANDOM"))
    assert ram.rows("feedback")[0].user_id == MEMBER


async def test_the_dashboard_shows_every_stored_run(stored, ram):
    host = await ram.start({}, ram_management_token=TOKEN)
    app = create_app(host.settings)
    headers = {"Authorization": f"Bearer {TOKEN}"}
    async with httpx.AsyncClient(
        transport=httpx.ASGITransport(app), base_url="http://localhost:8001", headers=headers
    ) as api:
        for run in stored.tables["agent_run"]:
            shown = (await api.get(f"/api/runs/{run['id']}")).raise_for_status().text
            assert run["question"].splitlines()[0] in shown
            (await api.get(f"/api/runs/{run['id']}/export.md")).raise_for_status()
        assert "华东 sold 12." in (await api.get("/api/runs", params={"q": "华东"})).text
        wait = (await api.get("/api/runs/7/steps/wait/2")).raise_for_status().json()
        assert wait["options"] == ["Approve", "Approve for this thread", "Deny"]
        assert wait["answer"] == "Approve for this thread"
        assert (await api.get("/api/runs/11")).json()["run"]["origin"] == "a scheduled task"
    app.state.engine.dispose()
