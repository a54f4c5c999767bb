import re
import sys
from pathlib import Path

import pytest

from tests.support import CHANNEL, Reply, free_port
from tests.support.azure_devops import AzureDevOps
from tests.support.cli import ram_command
from tests.support.github import GitHub
from tests.support.projects import PROGRAMS


@pytest.fixture
def doctor(ram, able_model):
    async def doctor(*arguments, **settings):
        return await ram_command("doctor", *arguments, env=ram.environment(**settings))

    return doctor


async def test_a_sound_set_up_passes_every_check(doctor, slack, tmp_path):
    async with GitHub(tmp_path / "github") as github, AzureDevOps(tmp_path / "azure") as azure:
        azure.add_repo("shop", {"app.py": ""})
        done = await doctor(**github.env, **azure.env)
    assert done.code == 0, done.output
    passed = {line.split()[1] for line in done.output.splitlines() if line.startswith("ok")}
    assert passed >= {"settings", "database", "slack", "llm", "sandbox", "azure", "github"}
    assert all(word in done.output for word in ("speaks chat_completions", "calls tools", "sees images"))
    assert not slack.posts()
    assert slack.socket.connections == 0


async def test_an_app_from_an_older_manifest_passes_and_is_told_what_it_lacks(doctor, slack):
    slack.surfaces.has_home_tab = False
    done = await doctor("slack")
    [line] = [line for line in done.output.splitlines() if "no Home tab" in line]
    assert (done.code, line.split()[0]) == (0, "off") and "ram manifest" in line


async def test_every_failure_is_reported_with_its_fix(doctor, slack, model, home, tmp_path):
    slack.scopes -= {"im:write", "files:read"}
    model.default = Reply("Incorrect key scripted-model-key", status=401)
    (home / "ram.db").write_bytes(b"no database" * 1000)
    async with GitHub(tmp_path / "github") as github, AzureDevOps(tmp_path / "azure") as azure:
        wrong = {"GITHUB_TOKEN": "wrong", "AZURE_DEVOPS_PAT": "wrong", "slack_app_token": "xapp-1-wrong"}
        search = {"tavily_api_key": "tvly-key", "tavily_api_url": f"http://127.0.0.1:{free_port()}"}
        done = await doctor(**github.env | azure.env | wrong | search)
    failures = "\n".join(line for line in done.output.splitlines() if line.startswith("FAIL"))
    assert done.code == 1
    for fix in ("files:read, im:write", "connections:write", "LLM_API_KEY", "ram restore", "TAVILY_API_URL"):
        assert fix in failures
    assert "GITHUB_TOKEN is wrong" in failures
    assert "AZURE_DEVOPS_PAT is wrong" in failures
    assert "scripted-model-key" not in done.output


async def test_without_any_settings_it_says_where_to_begin():
    done = await ram_command("doctor")
    assert done.code == 1
    assert "Run `ram init`" in done.output


async def test_it_finds_out_which_api_the_model_speaks(doctor):
    assert "Set LLM_API_MODE=chat_completions" in (await doctor("llm", llm_api_mode="responses")).output


async def test_a_model_without_tools_fails_and_one_without_images_gets_a_note(doctor, model):
    model.script("pong", Reply("image input is not supported", status=400), "Green")
    lines = (await doctor("llm")).output.splitlines()
    assert lines[1].startswith("FAIL") and "did not call a tool" in lines[1]
    assert lines[2].startswith("note") and "does not see images" in lines[2]


async def test_slack_out_of_reach_or_out_of_order_is_told_apart_from_a_bad_token(doctor, slack):
    assert (
        "refused SLACK_BOT_TOKEN (invalid_auth)" in (await doctor("slack", slack_bot_token="xoxb-no")).output
    )
    slack.fail("auth.test", "", status=500)
    assert "Slack cannot be reached" in (await doctor("slack")).output


async def test_a_database_from_a_newer_ram_fails(doctor, ram):
    ram.sql("UPDATE alembic_version SET version_num = '9999'")
    done = await doctor("database")
    assert done.code == 1
    assert "from a newer Ram" in done.output


@pytest.mark.parametrize("agent_features", [True, False])
async def test_live_reports_the_features_that_the_workspace_has(doctor, slack, agent_features):
    slack.workspace.agent_features = agent_features
    done = await doctor("slack", "--live", CHANNEL)
    assert done.code == 0, done.output
    shown = [message.markdown for message in slack.posts(CHANNEL)]
    assert "edited" in shown[0]
    assert all(message.metadata and message.buttons for message in slack.posts(CHANNEL) if not message.files)
    assert (
        any("task_update" in str(call.args) for call in slack.called("chat.appendStream")) == agent_features
    )
    assert ("This message was a stream with a task card." in shown) == agent_features
    assert ("This message was streamed." in shown) == agent_features
    assert ("Native streaming works" in done.output) == agent_features
    assert ("The agent status is not available" in done.output) != agent_features
    assert not slack.workspace.stuck_statuses


async def test_live_in_a_channel_without_ram_says_to_invite_it(doctor, slack):
    done = await doctor("slack", "--live", slack.workspace.add_channel("C0AWAY", members=[]))
    assert done.code == 1
    assert "/invite" in done.output


async def test_each_mcp_server_is_started_and_asked_for_its_tools(doctor, ram):
    server = str(Path(__file__).parents[1] / "features/mcp/server.py")
    broken = {"command": "sh", "args": ["-c", "echo no such module >&2"]}
    ram.configure(mcp_servers={"notes": {"command": sys.executable, "args": [server]}, "broken": broken})
    lines = (await doctor("mcp")).output.splitlines()
    assert re.fullmatch(r"ok +mcp +notes has \d+ tools", lines[0])
    assert re.match(r"FAIL +mcp +broken .*config.json", lines[-1])


async def test_a_coding_cli_is_started_and_a_missing_one_fails(doctor, ram):
    ram.configure(coding={"programs": {"codex": str(PROGRAMS["codex"]), "opencode": "/nowhere/opencode"}})
    lines = (await doctor("coding")).output.splitlines()
    assert re.match(r"FAIL .*npm install", lines[0])
    assert re.match(r"ok .*Codex.* starts in the sandbox", lines[1])


async def test_a_repository_under_triage_that_the_token_cannot_see_fails(doctor, ram, tmp_path):
    ram.configure(triage=[{"repo": f"acme/{name}", "channel": CHANNEL} for name in ("shop", "hidden")])
    async with GitHub(tmp_path) as github:
        github.add_repo("acme/shop")
        lines = (await doctor("github", **github.env)).output.splitlines()
    assert re.match(r"ok .*acme/shop", lines[1])
    assert re.match(r"FAIL .*acme/hidden.*GITHUB_TOKEN", lines[2])


async def test_claude_without_cache_markers_gets_a_note(doctor):
    assert "gets no prompt cache" in (await doctor("llm", llm_model="claude-sonnet-5-5")).output
