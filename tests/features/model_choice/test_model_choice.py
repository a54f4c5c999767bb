import asyncio
import json
from io import BytesIO

import psutil
import pytest
from PIL import Image

from ram.playground.slack.directory import ADMIN, CHANNEL, COLLEAGUE, MEMBER, OTHER_CHANNEL, PRIVATE_CHANNEL
from tests.llm.conftest import claude  # noqa: F401
from tests.llm.provider import KEY
from tests.support import Reply, ToolCall, responses
from tests.support.claude import MODEL
from tests.support.model import ScriptedModel, calls
from tests.support.waiting import until

ANYONE = {"selectable": "anyone"}


@pytest.fixture
async def other():
    """A second provider."""
    async with ScriptedModel() as other:
        yield other


@pytest.fixture
def file(other):
    models = {
        "small": ANYONE,
        "Large": {"selectable": "admins"},
        "coder": {},
        "far": ANYONE | {"provider": "other"},
        "thinker": {"provider": "other"},
    }
    return {"providers": {"other": {"endpoint": other.base_url}}, "models": models, "deep": "thinker"}


@pytest.fixture
def command(slack):
    return lambda text, **options: slack.reply(slack.command(text, **options))


@pytest.fixture
def asks(ram, slack):
    """Ask a question, and return the name of the model that answered."""

    async def asks(**options):
        await slack.answer(slack.mention("hello", **options))
        return ram.rows("llm_call")[-1].model

    return asks


async def test_the_narrowest_choice_wins_and_each_can_be_undone(ram, model, file, command, asks):
    await ram.start(files={"models.json": file})
    shown = await command("model")
    assert "small" in shown and "Large" not in shown and "coder" not in shown
    assert "Large" in await command("model", user=ADMIN)
    assert "Only an admin" in await command("model large")
    assert "Only an admin" in await command("model channel small")
    assert "You can choose" in await command("model channel coder", user=ADMIN)

    await command("model channel large", user=ADMIN)
    await command("model SMA")
    assert [await asks(), await asks(user=COLLEAGUE)] == ["small", "Large"]
    assert await asks(channel=OTHER_CHANNEL) == model.name
    await command("model channel default", user=ADMIN)
    await command("deep")
    assert await asks() == "thinker"
    await command("model far")
    assert await asks() == "far"
    await command("model default")
    assert await asks() == model.name


async def test_no_choice_leaves_the_provider_of_a_channel_or_an_agent(ram, slack, other, file, command, asks):
    agent = {"channels": [OTHER_CHANNEL], "model": "coder"}
    await ram.start(files={"models.json": file, "agents/a.json": agent})
    assert "another provider" in await command("model channel far", user=ADMIN, channel=OTHER_CHANNEL)
    assert "another provider" in await command("model far", channel=OTHER_CHANNEL)
    assert "not used here" in await command("deep", channel=OTHER_CHANNEL)
    ram.write("agents/a.json", "{")
    assert await asks(channel=OTHER_CHANNEL) == "coder"

    await command("model far")
    await command("deep")
    await command("model channel small", user=ADMIN, channel=CHANNEL)
    answer = await slack.answer_message(slack.mention("hello"))
    assert "far is no longer available here, so small answered" in answer.visible_text

    ram.write("models.json", file | {"deep": ""})
    assert "another provider" in await command("model far", channel=PRIVATE_CHANNEL)
    assert not other.requests


async def test_a_removed_choice_falls_back_and_says_so(ram, slack, model, file, command):
    await ram.start(files={"models.json": file})
    await command("model channel small", user=ADMIN)
    del file["models"]["small"]
    ram.write("models.json", file)
    answer = await slack.answer_message(slack.mention("hello"))
    assert f"small is no longer available here, so {model.name} answered" in answer.visible_text
    assert "no longer available" in await command("model")


async def test_no_choice_and_no_damage_to_the_file_lifts_a_budget(ram, slack, model, file, command, asks):
    file["models"]["small"] = ANYONE | {"price": {"input": 1000, "output": 1000}}
    await ram.start({"budgets": {"person": {"cost": 1}}}, files={"models.json": file})
    assert "no known price" in await command("model far")
    await command("model small")
    model.default = Reply("OK", usage=(300, 100))
    for content, problem in (("{", "not valid JSON"), ("", "is empty"), (None, "is missing")):
        path = ram.write("models.json", content)
        if content is None:
            path.unlink()
        assert await asks(user=MEMBER) == "small"
        assert problem in await command("status")
    await slack.reply(slack.mention("more"), "daily budget of $1 is used up")


async def test_a_change_leaves_runs_alone_and_closes_old_connections(ram, slack, model, other, monkeypatch):
    def served_by(server, **provider):
        return {"providers": {"p": {"endpoint": server.base_url} | provider}, "models": {"m": {}}}

    def connections():
        return [
            c for c in psutil.Process().net_connections() if c.raddr and f":{c.raddr.port}/" in model.base_url
        ]

    unset = dict.fromkeys(("llm_endpoint", "llm_model", "llm_api_key"))
    await ram.start({"bash_allowlist": ["echo"]}, files={"models.json": served_by(model)}, **unset)
    go = asyncio.Event()
    model.script(Reply(["Wait", go], [ToolCall("bash", {"command": "echo hi"})]), "From the old one")
    first = slack.mention("hello")
    await model.asked()
    assert connections()

    monkeypatch.chdir(ram.home.parent)
    ram.write(".env", "ADDED_KEY=a-key-that-came-later")
    ram.write("models.json", served_by(other, api_key_env="ADDED_KEY"))
    other.script("It is a-key-that-came-later")
    assert await slack.answer(slack.mention("hello")) == "It is [redacted]"
    assert other.last.headers["Authorization"] == "Bearer a-key-that-came-later"
    go.set()
    assert await slack.answer(first) == "From the old one"
    await until(lambda: not connections())


async def test_a_thread_moves_between_apis_and_to_a_small_blind_model(ram, slack, model, claude, command):  # noqa: F811
    picture = BytesIO()
    Image.new("RGB", (8, 8)).save(picture, "PNG")
    async with responses.Coder() as gpt:
        providers = {
            "a": {"endpoint": claude.base_url, "api_key": KEY, "api_mode": "anthropic"},
            "o": {"endpoint": gpt.base_url, "api_key": responses.KEY, "api_mode": "responses"},
        }
        models = {
            "claude": ANYONE | {"provider": "a", "id": MODEL},
            "gpt": ANYONE | {"provider": "o"},
            "tiny": ANYONE | {"window": 6000, "images": False},
        }
        await ram.start(files={"models.json": {"providers": providers, "models": models}})
        thread = slack.mention("look", files=[slack.files.add("a.png", picture.getvalue())])
        await slack.answer(thread)
        for turn, (name, server) in enumerate([("claude", claude), ("gpt", gpt), ("claude", claude)]):
            await command(f"model {name}")
            call = calls("bash", command="echo hi").tool_calls
            server.script(Reply("", call, f"{name} thinks"), f"Answer {turn}. " + "word " * 1500)
            assert f"Answer {turn}" in await slack.answer(slack.mention("go on", thread=thread))
        assert "claude thinks" not in str(gpt.last.body) and "input_image" in str(gpt.last.body)
        assert "gpt thinks" not in str(claude.last.body)
    await command("model tiny")
    assert await slack.answer(slack.mention("go on", thread=thread)) == "OK"
    assert model.last.size < 6000 * 4 and "image_url" not in str(model.last.body)
    assert "thinks" not in str(model.last.body)


async def test_a_file_saved_on_windows_is_read_and_an_admin_is_told_of_a_broken_one(ram, file, command):
    host = await ram.start()
    path = host.settings.ram_home / "models.json"
    text = json.dumps(file | {"models": file["models"] | {"千问": ANYONE}}, indent=2, ensure_ascii=False)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert "由 `千问` 回答" in await command("切换模型 千问")
    for broken, why in (text.encode("utf-16"), "not UTF-8"), (b"[]", "dictionary"), (b'{"models": ', "JSON"):
        path.write_bytes(broken)
        assert why in await command("model", user=ADMIN)
    shown = await command("model")
    assert "go to `千问`" in shown and "models.json" not in shown
