"""The API, on what the real app wrote."""

import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ram.agent.model import Usage
from ram.store import blobs, nodes, state, trace
from ram.store.reports.steps import Relayed
from ram.store.tables import message
from ram_management import prompts
from tests.support import CHANNEL, GUEST, MEMBER, Reply, calls, until
from tests.support.postgres import both_databases  # noqa: F401

keys = st.sampled_from(["role", "content", "tool_calls", "function", "name", "type", "output", "text"])
json_values = st.recursive(
    st.sampled_from([None, 1, "function_call"]),
    lambda inner: st.lists(inner) | st.dictionaries(keys, inner),
    max_leaves=8,
)


def link(sent):
    return f"https://team.slack.com/archives/{sent.channel}/p{sent.ts.replace('.', '')}?cid={sent.channel}"


async def test_a_run_shows_its_steps_and_the_exact_requests(ram, slack, model, get):
    await ram.start()
    model.script(calls("ask_user", question="Which branch?", options=["main", "next"]), "构建**通过**了")
    sent = slack.mention("构建怎么样了")
    await slack.press(sent, "main")
    await slack.answer(sent)
    await ram.idle()

    found = await get("/api/runs/1")
    assert (found["run"]["status"], found["run"]["answer"]) == ("answered", "构建**通过**了")
    first, tool, wait, last = found["steps"]
    assert [step["kind"] for step in found["steps"]] == ["model", "tool", "wait", "model"]
    assert wait["parent_id"] == tool["id"]
    for step, request in zip((first, last), model.requests, strict=True):
        assert await get(f"/api/runs/1/requests/{step['id']}") == request.body
    assert (await get(f"/api/runs/1/steps/model/{first['id']}"))["calls"][0]["name"] == "ask_user"
    assert (await get(f"/api/runs/1/steps/tool/{tool['id']}"))["result"] == model.tool_results[0]
    assert (await get(f"/api/runs/1/steps/wait/{wait['id']}"))["answered_by"] == MEMBER
    prompt = await get(f"/api/runs/1/prompts/{last['id']}")
    assert [message["role"] for message in prompt["messages"]] == ["user", "assistant", "tool"]
    assert len((await get("/api/conversations", q="通过"))["items"]) == 1
    posts = (await get("/api/conversations/1"))["deliveries"]
    assert [(post["kind"], post["answer"]) for post in posts] == [("ask", "main"), ("answer", "")]
    [asking] = (await get("/api/overview"))["tools"]
    took, waited = (step["finished_at"] - step["started_at"] for step in (tool, wait))
    assert asking["mean_seconds"] == pytest.approx(took - waited, abs=0.001)


async def test_a_step_is_found_only_under_its_own_run(ram, slack, api):
    await ram.start()
    for text in ("one", "two"):
        await slack.answer(slack.mention(text))
    for path in ("steps/model/1", "prompts/1", "requests/1"):
        assert [(await api.get(f"/api/runs/{run}/{path}")).status_code for run in (1, 2)] == [200, 404]


@pytest.mark.parametrize(
    ("api_name", "key", "items"),
    [
        (
            "chat_completions",
            "messages",
            [
                {"role": "user", "content": "fix it"},
                {"role": "assistant", "tool_calls": [{"function": {"name": "edit", "arguments": "{}"}}]},
                {"role": "tool", "content": "done"},
            ],
        ),
        (
            "responses",
            "input",
            [
                {"role": "user", "content": [{"type": "input_text", "text": "fix it"}]},
                {"type": "function_call", "name": "edit", "arguments": "{}"},
                {"type": "function_call_output", "output": "done"},
            ],
        ),
    ],
)
async def test_a_coding_clis_request_is_rebuilt_from_its_parts(
    ram, slack, engine, get, api, api_name, key, items
):
    await ram.start()
    await slack.answer(slack.mention("hello"))
    with engine.begin() as conn:
        request = {"parts": [blobs.put(conn, json.dumps(part).encode()) for part in ({"model": "m"}, *items)]}
        call = trace.begin_llm_call(conn, 1, purpose="relay", api=api_name, request=request, started_at=1)
        trace.end_llm_call(conn, 1, call, Usage(), reply="Fixed")
    assert await get(f"/api/runs/1/requests/{call}") == {"model": "m", key: items}
    messages = (await get(f"/api/runs/1/prompts/{call}"))["messages"]
    assert [(m["role"], m["text"] or m["calls"][0]["name"]) for m in messages] == [
        ("user", "fix it"),
        ("assistant", "edit"),
        ("tool", "done"),
    ]
    assert (await get(f"/api/runs/1/steps/model/{call}"))["reply"] == "Fixed"

    with engine.begin() as conn:
        request["parts"].append(blobs.put(conn, b'{"role": "# <b>", "content": "test it"}'))
        trace.begin_llm_call(conn, 1, purpose="relay", api=api_name, request=request, started_at=2)
    exported = (await api.get("/api/runs/1/export.md")).text
    assert [exported.count(text) for text in ("\nfix it\n", "\ntest it\n", "<b>")] == [1, 1, 0]


@pytest.mark.parametrize(
    "vendor",
    [
        {"think": "Because."},
        {"fields": {"reasoning": "Because.", "reasoning_details": [{"text": "Because."}]}},
        {"fields": {"reasoning_details": [{"data": "sealed"}, {"summary": "Because."}]}},
        {"items": [{"type": "reasoning", "summary": [{"text": "Because."}]}, {"type": "message"}]},
    ],
)
async def test_reasoning_is_in_a_model_step_but_not_in_the_export(ram, slack, engine, get, api, vendor):
    await ram.start()
    await slack.answer(slack.mention("hello"))
    with engine.begin() as conn:
        conn.execute(message.update().where(message.c.role == "assistant").values(rest={"vendor": vendor}))
    assert (await get("/api/runs/1/steps/model/1"))["reasoning"] == "Because."
    assert "Because." not in (await api.get("/api/runs/1/export.md")).text


async def test_why_tells_each_fate_of_a_message(ram, slack, model, get):
    async def verdict(sent):
        await slack.acked(sent)
        await ram.idle()
        return (await get("/api/why", link=link(sent)))["verdict"]

    await ram.start()
    assert "Slack took the answer" in await verdict(slack.mention("hello"))
    assert "no record" in await verdict(slack.say("not for Ram"))
    assert "as a command" in await verdict(slack.mention("help"))
    assert "refused" in await verdict(slack.mention("hello", user=GUEST))
    assert [event["user_id"] for event in (await get("/api/refusals"))["items"]] == [GUEST]
    model.script(Reply("Incorrect API key", status=401))
    assert "The run failed" in await verdict(slack.mention("hello"))
    model.script(calls("ask_user", question="Which?", options=["a", "b"]))
    assert "waits for someone" in await verdict(slack.mention("hello"))
    for method in ("chat.postMessage", "chat.startStream"):
        slack.fail(method, "is_archived", times=100)
    assert "Slack did not take the reply" in await verdict(slack.mention("hello"))
    assert "archived" in (await get("/api/failed-deliveries"))["items"][0]["error"]


async def test_names_and_the_workspaces_address_are_known(ram, slack, get):
    await ram.start()
    await slack.answer(slack.mention("hello"))
    dm = slack.dm("hello")
    await slack.answer(dm)

    async def named():
        return {MEMBER, CHANNEL} <= (await get("/api/directory"))["names"].keys()

    await until(named)
    directory = await get("/api/directory")
    assert directory["names"][dm.channel] == directory["names"][MEMBER]
    assert directory["team"]
    assert directory["url"] == ""  # the stand-in's leads nowhere
    await ram.host.db.write(state.put, state.SLACK, "workspace", {"url": "https://team.example/"})
    assert (await get("/api/directory"))["url"] == "https://team.example/"


async def test_health_follows_the_bot(ram, api):
    async def is_healthy():
        return (await api.get("/api/health")).status_code == 200

    await ram.start()
    await until(is_healthy)
    await ram.stop()
    assert "not running" in (await api.get("/api/health")).json()["problem"]


async def test_health_names_a_lost_slack_and_a_lost_database(engine, api, open_api, tmp_path):
    with engine.begin() as conn:
        nodes.beat(conn, "node", time.time(), {"slack": False})
    broken = tmp_path / "broken.db"
    broken.write_text("This is no database. " * 100)
    lost = open_api(ram_database_url=f"sqlite:///{broken}")
    for client, path, problem in (
        (api, "health", "Slack"),
        (lost, "health", "database"),
        (lost, "runs", "database"),
    ):
        response = await client.get(f"/api/{path}")
        assert response.status_code == 503
        assert problem in response.text


@given(st.lists(json_values))
def test_whatever_a_sandbox_sent_can_be_shown(items):
    assert len(prompts.readable(Relayed("responses", {"tools": items}, items)).messages) == len(items)
