import pytest
from sqlalchemy import select

from ram.store.tables import agent_run, feedback, tool_call
from tests.management.history import CHANNELS, PEOPLE, History
from tests.support.postgres import both_databases  # noqa: F401


@pytest.fixture(autouse=True)
def runs(engine):
    """Newest first, each with the names of its tools and its feedback."""
    with engine.begin() as conn:
        History(conn, runs=150, days=3)
        tools = conn.execute(select(tool_call.c.run_id, tool_call.c.name)).all()
        scores = dict(conn.execute(select(feedback.c.run_id, feedback.c.score)).all())
        return [
            {**run, "tools": {name for id, name in tools if id == run.id}, "score": scores.get(run.id)}
            for run in conn.execute(select(agent_run).order_by(agent_run.c.id.desc())).mappings()
        ]


async def every_page(get, path, **filters):
    found = []
    while True:
        page = await get(path, offset=len(found), limit=13, **filters)
        found += page["items"]
        if not page["more"]:
            return found


@pytest.mark.parametrize(
    ("filters", "passes"),
    [
        ({}, lambda run: True),
        ({"status": "failed"}, lambda run: run["status"] == "failed"),
        ({"user": PEOPLE[0]}, lambda run: run["user_id"] == PEOPLE[0]),
        ({"tool": "web_fetch"}, lambda run: "web_fetch" in run["tools"]),
        ({"feedback": "liked"}, lambda run: run["score"] == 1),
        (
            {"tool": "bash", "channel": CHANNELS[0]},
            lambda r: "bash" in r["tools"] and r["channel"] == CHANNELS[0],
        ),
        ({"tool": "web_fetch", "q": "BUILD 据库"}, lambda run: "web_fetch" in run["tools"]),
    ],
)
async def test_the_pages_of_a_list_hold_each_match_once(get, runs, filters, passes):
    wanted = [run for run in runs if passes(run)]
    assert wanted
    assert [run["id"] for run in await every_page(get, "/api/runs", **filters)] == [
        run["id"] for run in wanted
    ]
    threads = [
        match["conversation"]["id"] for match in await every_page(get, "/api/conversations", **filters)
    ]
    assert threads == list(dict.fromkeys(run["conversation_id"] for run in wanted))


async def test_a_period_holds_its_start_but_not_its_end(get, runs):
    found = await get("/api/runs", since=runs[9]["started_at"], until=runs[4]["started_at"])
    assert [run["id"] for run in found["items"]] == [run["id"] for run in runs[5:10]]


@pytest.mark.parametrize("text", ['"', "build OR nowhere", "nowhere*", "' OR 1=1 --", "%", "a:b & !c"])
async def test_a_search_is_never_syntax(get, text):
    assert (await get("/api/runs", q=text))["items"] == []


async def test_a_long_thread_is_read_in_stretches_from_its_end(get, runs):
    target = max(runs, key=lambda run: sum(r["conversation_id"] == run["conversation_id"] for r in runs))
    path = f"/api/conversations/{target['conversation_id']}"
    last, earlier = await get(path, limit=2), await get(path, limit=200, offset=2)
    assert (last["more"], earlier["more"]) == (True, False)
    assert [run["id"] for run in last["runs"]] == [target["id"]]
    assert len(earlier["events"]) == len(earlier["deliveries"]) == last["conversation"]["runs"] - 1


async def test_the_directory_offers_each_value_that_can_be_filtered_by(get, runs):
    directory = await get("/api/directory")
    assert set(directory["people"]) == {run["user_id"] for run in runs}
    assert set(directory["tools"]) == {name for run in runs for name in run["tools"]}
    assert directory["names"][PEOPLE[0]] == "member-0"
