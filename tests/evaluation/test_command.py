"""Choosing runs, the cap, interruptions, the judge and the exit status."""

import asyncio
import json
import os
import signal
import sys

import pytest

from ram.operations.retention import DAY, sweep
from ram.store import evaluations, sources
from ram.store.evaluations import Filters
from tests.support import CHANNEL, MEMBER, OTHER_CHANNEL, PRIVATE_CHANNEL, Reply, dm_channel


def vote(ram, run_id, score, correction=""):
    values = {"run": run_id, "score": score, "correction": correction}
    columns = "run_id, user_id, score, correction, created_at"
    ram.sql(f"INSERT INTO feedback ({columns}) VALUES (:run, 'U1', :score, :correction, 1)", **values)


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
async def test_runs_are_chosen_by_filters_and_private_ones_only_by_name(lab, ram, slack):
    host = await lab.start({"retention_days": 30}, {"agents/ops.json": {"channels": [OTHER_CHANNEL]}})
    dm = dm_channel(MEMBER)
    for channel in (CHANNEL, OTHER_CHANNEL, PRIVATE_CHANNEL, CHANNEL):
        await lab.ask("question", channel=channel)
    for _ in range(2):
        await slack.answer(slack.dm("question"))
    await lab.at_rest()
    await host.db.write(sources.add, 4, 1, [PRIVATE_CHANNEL])  # It was public when run 4 read it.
    await host.db.write(sources.add, 6, 1, ["C0UNKNOWN"])
    vote(ram, 1, 1), vote(ram, 2, -1, "42"), vote(ram, 3, -1)
    second = ram.rows("agent_run")[1].started_at

    async def chosen(limit=100, **filters):
        return sorted((await host.db.read_in_thread(evaluations.choose, Filters(**filters), limit)).runs)

    assert await chosen() == await chosen(channels=[CHANNEL, OTHER_CHANNEL]) == [1, 2]
    assert (
        await chosen(feedback="liked")
        == await chosen(until=second)
        == await chosen(channels=["#general"])
        == [1]
    )
    assert await chosen(feedback="disliked") == await chosen(feedback="corrected") == [2]
    assert await chosen(agents=["ops"]) == await chosen(since=second) == await chosen(limit=1) == [2]
    assert await chosen(channels=[CHANNEL, PRIVATE_CHANNEL]) == [1, 3, 4]
    assert await chosen(channels=[dm]) == [5]
    assert await chosen(runs=[4, 6]) == [4, 6]

    await lab.eval("save", "核心", "--run", 2, "--run", 5)
    assert await chosen(sets=["核心"]) == [2, 5]
    ram.sql("UPDATE conversation SET channel_kind = 'group' WHERE id = 2")
    assert await chosen(sets=["核心"]) == [5]
    ram.sql("UPDATE conversation SET updated_at = updated_at - :seconds", seconds=31 * DAY)
    await sweep(host)
    assert [run.id for run in ram.rows("agent_run")] == [2, 5]
    await lab.replay("--set", "核心")
    await sweep(host)
    assert len(ram.rows("evaluation")) == 1
    await lab.eval("forget", "核心")
    await sweep(host)
    assert ram.rows("agent_run") == ram.rows("evaluation") == []


async def test_it_asks_first_stops_at_its_cap_and_goes_on_after_a_kill_or_an_outage(lab, ram, model, other):
    await lab.start()
    for number in range(4):
        await lab.ask(f"question {number}", Reply("Old", usage=(100_000, 50_000)))
    await lab.ask("private", channel=PRIVATE_CHANNEL)
    output = await lab.eval("--model", "trial", typed="n\n", code=1)
    assert "Likely use: 600,000 tokens. Likely cost: $0.8000." in output and "Left out 1 run(s)" in output
    assert not other.requests and not ram.rows("evaluation")

    other.default = Reply("New", usage=(1_000_000, 0))
    assert "Stopped at the cap" in await lab.replay("--max-cost", 1, code=3)
    assert "Cap: $1.00, of which $1.00" in await lab.eval("resume", 1, "--yes", code=3)
    assert len(other.requests) == 1

    other.script(other.default, Reply([asyncio.Event()]))
    command = sys.executable, "-m", "ram", "eval", "resume", "1", "--parallel=1", "--max-cost=5", "--yes"
    child = await asyncio.create_subprocess_exec(*command, env=os.environ | lab.environment, cwd=ram.home)
    await other.asked(3)
    child.send_signal(signal.SIGKILL)
    await child.wait()

    other.script(*[Reply("down", status=503, headers={"retry-after": "60"})])
    output = await lab.replay(code=3)
    assert "Going on with evaluation 1" in output and "of which $2.00" in output
    assert [row.status for row in ram.rows("replay")] == ["answered", "answered", "pending", "answered"]
    assert len(model.requests) == 5  # The fallback did not step in.

    output = await lab.eval("resume", 1, "--yes")
    assert "1 of 1 done" in output and "The evaluation used 4,000,000 tokens and $4.00." in output
    assert "private" not in "".join(request.text for request in other.requests)


async def test_the_judge_sees_both_orders_and_corrections_and_can_fail_a_job(lab, ram, other):
    await lab.start()
    for answer in ("41", "42", "biased", "same", "fails"):
        await lab.ask("what is 6 times 7?", answer)
    vote(ram, 1, -1, "It is 42")

    def judge(request):
        material = json.loads(request.texts("user")[0])
        return f"Because.\n**Verdict:** {2 if material['answer_2'] == '42' else 1}"

    other.script("42", judge, judge, "41", judge, judge, "other", judge, judge, "same", "", "")
    output = await lab.replay("--judge", "judge", "--fail-under", 0.5, code=1)

    first, second = (json.loads(request.texts("user")[0]) for request in other.requests[1:3])
    assert (first["answer_1"], first["answer_2"]) == (second["answer_2"], second["answer_1"]) == ("41", "42")
    assert first["feedback"][0]["correction"] == "It is 42" and "6 times 7" in str(first["conversation"])
    assert [row.verdict for row in ram.rows("replay")] == ["better", "worse", "unclear", "same", "worse"]
    assert "model-labelled by judge: 1 better, 1 same, 2 worse, 1 unclear" in output
    assert "At least as good: 2 of 4, 50% (95% interval 15% to 85%)" in output
    assert "do not show that either side is better" in output
    assert 'no "price" for judge' in output and "or 5,000,000 tokens" in output
    await lab.eval("show", 1, "--fail-under", 0.1)


async def test_bad_input_gets_a_clear_error(lab):
    await lab.start()
    await lab.ask("hello")
    for arguments, code, error in (
        (["--run", 7], 1, "Run 7 cannot be replayed"),
        (["--model", "nope"], 1, "use one of: usual, trial, judge"),
        (["--max-cost", "nan"], 2, "0 or more"),
        (["--since", "yesterday"], 2, "such as 12h or 7d"),
        (["--run", 1, "save", "x"], 2, "Put the options after `save`"),
        (["show", 3], 1, "There is no evaluation 3"),
    ):
        assert error in await lab.eval(*arguments, code=code)
