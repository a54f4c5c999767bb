from tests.management.history import History, add_evaluation
from tests.support.postgres import both_databases  # noqa: F401


async def test_an_evaluation_has_totals_and_pages_of_replays(engine, get, api):
    with engine.begin() as conn:
        History(conn, runs=18, days=1)
        add_evaluation(conn, range(1, 19))
        add_evaluation(conn, [1, 2], judge="", statuses=["pending"])

    assert [each["id"] for each in (await get("/api/evaluations"))["items"]] == [2, 1]
    totals = await get("/api/evaluations/1")
    assert (totals["answered"]["count"], totals["answered"]["total"]) == (14, 16)
    compared = [run for run in (await get("/api/runs"))["items"] if run["id"] not in (8, 17)]
    for figure in ("tool_calls", "input_tokens"):
        assert totals["original"][figure] == sum(run[figure] for run in compared)
    assert totals["replay"]["input_tokens"] == 16 * 2000

    async def listed(**query):
        page = await get("/api/evaluations/1/replays", **query)
        return [pair["run_id"] for pair in page["items"]], page["more"]

    assert await listed(limit=2) == ([18, 17], True)
    assert await listed(offset=16) == ([2, 1], False)
    assert await listed(status="diverged") == ([17, 8], False)
    assert await listed(verdict="worse") == ([11, 3], False)
    assert (await get("/api/evaluations/1/replays/2"))["replay"]["answer"] == "**第二个回答** 2"
    assert (await get("/api/evaluations/2/replays/2"))["replay"] is None
    for missing in ("3", "2/replays/3", "2/replays/0"):
        assert (await api.get(f"/api/evaluations/{missing}")).status_code == 404
