import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from ram.config import ConfigError
from ram.config.files import read_json
from ram.feature_list import FullConfig
from ram.features.mcp.setup_page import page_rows
from ram.playground.slack.directory import ADMIN, CHANNEL, OTHER_CHANNEL
from ram.store import state
from ram.store.tables import node
from tests.features.mcp.real_servers import open_tools
from tests.features.memory.planning import plan_for_an_issue
from tests.support import Reply, ToolCall
from tests.support.model import calls
from tests.support.waiting import free_port, until

PROGRAM = [sys.executable, "-P", str(Path(__file__).with_name("server.py"))]
STDIO = {"command": PROGRAM[0], "args": PROGRAM[1:], "safe_tools": ["*"]}


class HttpServer:
    def __init__(self):
        self.port = free_port()
        headers = {"Authorization": "Bearer ${NOTES_TOKEN}"}
        self.config = {"url": f"http://127.0.0.1:{self.port}/mcp", "headers": headers, "safe_tools": ["*"]}

    async def start(self, *options):
        self.process = subprocess.Popen([*PROGRAM, str(self.port), *options])
        await until(self._listens, 90)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.fixture
async def http(monkeypatch):
    monkeypatch.setenv("NOTES_TOKEN", "notes-token-1")
    server = HttpServer()
    yield server
    server.kill()


@pytest.fixture
def start(ram):
    async def start(config):
        host = await ram.start({"mcp_servers": {"notes": config}})
        return await until(lambda: host.db.read(state.get, "mcp", "notes"), 90)

    return start


@pytest.fixture
def use(slack, model):
    async def use(tool, **arguments):
        def reply(request):
            name = next(name for name in request.tools if name.startswith(f"mcp_notes_{tool}"))
            return calls(name, **arguments)

        model.script(reply, "Done")
        await slack.answer(slack.mention("go on"), 90)
        return model.tool_results[-1]

    return use


async def test_tools_work_over_stdio_and_the_server_gets_only_its_own_secret(
    ram, model, start, use, monkeypatch
):
    monkeypatch.setenv("NOTES_TOKEN", "notes-token-1")
    monkeypatch.setenv("OTHER_TOKEN", "someone-elses")
    await start(STDIO | {"env": {"MINE": "${NOTES_TOKEN}"}})
    assert await use("add", a=2, b=3) == "sum 5"
    about = await use("process_info_")
    assert "MINE=[redacted]" in about and "OTHER_TOKEN" not in about
    assert max(map(len, model.last.tools)) == 64
    await use("add", a="two")
    assert ram.rows("tool_call")[-1].status == "error"
    assert "3,000,000 bytes" in await use("flood")
    await ram.stop()
    assert not psutil.pid_exists(int(about.split()[0]))


async def test_a_server_that_hangs_or_dies_costs_one_error_and_is_restarted(start, use):
    await start(STDIO | {"timeout_seconds": 3})
    for fault in "hang", "die":
        pid = int((await use("process_info_")).split()[0])
        assert "outcome of this call is unknown" in await use(fault)
        assert await use("add", a=1, b=1) == "sum 2"
        assert not psutil.pid_exists(pid)


async def test_tools_work_over_http_and_come_back_with_their_server(ram, http, start, use):
    await http.start()
    await start(http.config)
    assert await use("add", a=2, b=3) == "sum 5"
    assert "outcome of this call is unknown" in await use("die")
    assert "nothing was done" in await use("add", a=1, b=1)
    http.kill()
    await http.start()
    assert await use("add", a=1, b=1) == "sum 2"
    [row] = await ram.host.db.read(lambda conn: page_rows(ram.host.settings, ram.host.config.get(), conn))
    assert (row["transport"], row["target"]) == ("http", "127.0.0.1") and "token" not in str(row).lower()


async def test_an_older_http_server_that_has_lost_the_session_gets_a_new_one(http, start, use):
    await http.start("legacy")
    await start(http.config)
    assert await use("add", a=2, b=3) == "sum 5"
    http.kill()
    await http.start("legacy")
    assert await use("add", a=1, b=1) == "sum 2"


@pytest.mark.parametrize("database", ["postgres"])  # There a sign-in would need a key, which is not set.
async def test_connecting_an_http_server_without_oauth_shows_its_tools(slack, http, start):
    await http.start("open")
    await start({"url": http.config["url"]})
    ticked, _ = await open_tools(slack, "connect notes")
    assert "add" in ticked


async def test_a_refused_token_is_named(http, start):
    await http.start()
    report = await start(http.config | {"headers": {}})
    assert "401" in report["error"]


async def test_a_call_needs_an_admins_approval_which_survives_a_restart(ram, slack, model, start, tmp_path):
    await start(STDIO | {"safe_tools": ["add"]})
    target = tmp_path / "notes.txt"
    model.script(calls("mcp_notes_append", path=str(target)), "Done")
    sent = slack.mention("note it")
    assert "notes.txt" in (await slack.button(sent, "Approve")).visible_text
    await slack.press(sent, "Approve")
    await ram.restart()
    assert not target.exists() and ram.rows("ask")[0].status == "open"
    await slack.press(sent, "Approve", user=ADMIN)
    await slack.answer(sent, 90)
    assert target.read_text() == "line\n"


async def test_tools_are_offered_only_where_the_operator_says(ram, slack, model, start):
    await start(STDIO | {"channels": [CHANNEL], "tools": ["ADD"]})

    async def offered(**where):
        await slack.answer(slack.mention("hi", **where))
        return [name for name in model.last.tools if name.startswith("mcp_")]

    assert await offered() == ["mcp_notes_add"]
    assert await offered(channel=OTHER_CHANNEL) == []
    assert not (await plan_for_an_issue(ram.host, "mcp")).tools
    ram.configure()
    assert await offered() == []


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ({"command": "./missing"}, "mcp_servers.notes.command"),
        ({"command": "sh", "cwd": "missing"}, "mcp_servers.notes.cwd"),
        (
            {"command": "sh", "args": ["-c", "echo bad $KEY >&2"], "env": {"KEY": "hunter2-long"}},
            "bad [redacted]",
        ),
        (STDIO | {"env": {"KEY": "${NOT_SET}"}}, "NOT_SET is not set"),
    ],
)
async def test_a_server_that_cannot_start_says_why_and_ram_still_answers(slack, start, config, reason):
    await start(config)
    assert "OK" in await slack.answer(slack.mention("hi"))
    assert reason in await slack.reply(slack.command("mcp", user=ADMIN))
    assert "notes (down)" in await slack.reply(slack.command("status"))


async def test_no_server_is_connected_while_ram_is_not_running(ram, start):
    await start(STDIO)

    def status(conn):
        return page_rows(ram.host.settings, ram.host.config.get(), conn)[0]["status"]

    def status_once_silent(conn):
        conn.execute(node.update().values(seen_at=0))
        return status(conn)

    assert await ram.host.db.read(status) == "connected"
    assert await ram.host.db.write(status_once_silent) == "not running"


async def test_neither_the_sdk_nor_the_manager_is_loaded_without_a_server(ram, slack):
    process = await ram.spawn(env={"PYTHONPROFILEIMPORTTIME": "1"})
    await slack.answer(slack.mention("hi"))
    imported = {line.rpartition("|")[2].strip() for line in process.log.splitlines()}
    assert "ram.features.mcp.install" in imported
    assert not {"mcp", "ram.features.mcp.manager", "ram.features.mcp.connection"} & imported


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ('{"mcpServers": {}}', "Did you mean 'mcp_servers'"),
        ('{"mcp_servers": {"a": {}}}', "either `command` or `url`"),
        ('{"mcp_servers": {"a": {"url": "localhost/mcp"}}}', "must start with http"),
        ('{"mcp_servers": {"a": {"command": "x", "headers": {"a": "b"}}}}', "`headers` with `url`"),
        ('{"mcp_servers": {"a b": {"command": "x"}}}', "rename 'a b'"),
        ('{"mcp_servers": {"a_b": {"command": "x"}, "A-b": {"command": "x"}}}', "Rename one"),
    ],
)
def test_a_bad_section_names_the_fix(tmp_path, text, hint):
    (path := tmp_path / "config.json").write_text(text)
    with pytest.raises(ConfigError, match=hint):
        read_json(path, FullConfig)


async def test_a_program_sees_the_hosts_files_but_not_rams(ram, start, use, tmp_path, monkeypatch):
    (key := tmp_path / "key").write_text("a-key-in-a-file")
    monkeypatch.setenv("SOME_KEY_FILE", str(key))
    monkeypatch.setenv("SOME_KEY", "read from the file")
    (notes := tmp_path / "notes").write_text("plain")
    shown = [notes, ram.write(".npmrc", "plain"), ram.write("wiki/pages/one", "plain")]
    hidden = [ram.write(".env", "A=b"), ram.home / "ram.db", ram.home / "config.json", key]
    hidden += [f"/proc/{os.getpid()}/environ", f"/proc/{os.getpid()}/root{ram.home}/.env"]
    await start(STDIO | {"env": {"PAGES": str(ram.home / "wiki/pages"), "DB": str(ram.home / "ram.db")}})
    for path in shown:
        assert await use("read", path=str(path)) == "plain"
    for path in hidden:
        assert await use("read", path=str(path)) in (
            "No such file or directory",
            "Permission denied",
            "empty",
        )
    await use("append", path="kept")
    assert (ram.home / "mcp/notes/kept").exists()


async def test_the_model_gets_all_that_a_server_returns(model, start, use):
    await start(STDIO)
    pid = (await use("process_info_")).split()[0]
    assert await use("stats") == 'See the data.\n{"errors":42}'
    assert 'conference is full {"free":["14:00"]}' in await use("book")
    assert (await use("process_info_")).split()[0] == pid
    assert "Example. The end." in str(model.last.body["tools"])


async def test_an_http_refusal_is_named_and_shown_until_a_call_works(ram, slack, http, start, use):
    await http.start()
    await start(http.config)
    for status, advice in (401, "renew"), (429, "try again later"), (502, "outcome of this call is unknown"):
        ram.write("gateway", str(status))
        result = await use("add", a=1, b=1)
        assert f"HTTP {status}" in result and advice in result
        assert f"down · HTTP {status}" in await slack.reply(slack.command("mcp", user=ADMIN))
    ram.write("gateway", "")
    assert await use("add", a=1, b=1) == "sum 2"
    assert "connected" in await slack.reply(slack.command("mcp", user=ADMIN))


async def test_tools_that_a_provider_would_refuse_are_mended_or_left_out_and_named(slack, model, start):
    await start(STDIO)
    await slack.answer(slack.mention("hi"))
    assert "mcp_notes_odd" not in model.last.tools
    assert "'seats': {'type': 'array', 'items': {}}" in str(model.last.body["tools"])
    assert "`odd`" in str(model.last.messages)
    assert "left out: `odd`" in await slack.reply(slack.command("mcp", user=ADMIN), "left out")


MANY = STDIO | {"env": {"MORE_TOOLS": "300"}}


async def test_of_300_tools_a_request_holds_only_those_that_were_looked_up(ram, slack, model, start):
    await start(MANY)
    as_text, as_object = '{"a": 2, "b": 3}', {"a": 4, "b": 5}
    uses = [{"name": "mcp_notes_add", "arguments": arguments} for arguments in (as_text, as_object, "{")]
    uses += [{"name": "mcp_notes_add", "a": 1, "b": 1}, {"name": "mcp_notes_sum", "arguments": as_object}]
    model.script(
        calls("find_tools", query="adding numbers"),
        Reply(tool_calls=[ToolCall("call_tool", use) for use in uses]),
        calls("find_tools", query="天气"),
        "Done",
    )
    await slack.answer(slack.mention("what is 2 + 3?"), 90)
    first, second, *_ = model.requests
    assert "mcp_notes_" not in str(first.body) and "servers: notes" in str(first.body["tools"])
    assert "mcp_notes_z" not in str(second.body)
    assert all(request.body["tools"] == first.body["tools"] for request in model.requests)
    assert second.messages[: len(first.messages)] == first.messages
    found, five, nine, broken, two, unknown, names = model.tool_results
    assert '"name":"mcp_notes_add"' in found and '"required":["a","b"]' in found
    assert (five, nine, two) == ("sum 5", "sum 9", "sum 2")
    assert "not a complete JSON object" in broken and "from find_tools" in unknown
    assert "mcp_notes_z299" in names
    assert [row.name for row in ram.rows("tool_call")].count("mcp_notes_add") == 4


async def test_a_looked_up_tool_keeps_its_approval_and_the_agents_limits(ram, slack, model, start, tmp_path):
    ram.write("agents/narrow.json", {"allowed_tools": ["mcp_notes_append", "mcp_notes_z*"]})
    await start(MANY | {"safe_tools": ["add"]})
    target = tmp_path / "notes.txt"
    model.script(
        calls("find_tools"),
        calls("call_tool", name="mcp_notes_add", arguments={"a": 1, "b": 1}),
        calls("call_tool", name="mcp_notes_append", arguments={"path": str(target)}),
        "Done",
    )
    sent = slack.mention("note it")
    assert "mcp_notes_append" in (await slack.button(sent, "Approve")).visible_text.replace("\\", "")
    assert not target.exists()
    await slack.press(sent, "Approve", user=ADMIN)
    await slack.answer(sent, 90)
    names, refused, appended = model.tool_results
    assert "mcp_notes_append" in names and "mcp_notes_add" not in names
    assert "There is no tool" in refused and appended == "appended"


async def test_the_first_server_is_used_without_a_restart(ram, slack):
    await ram.start()
    assert "MCP" not in await slack.reply(slack.command("status"))
    ram.configure(mcp_servers={"notes": STDIO})
    assert "MCP: notes" in await slack.reply(slack.command("status"), "MCP", 90)
