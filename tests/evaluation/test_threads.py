"""Replays of threads with a past: summaries, later files, failures and deletions."""

import asyncio
import json
import os
import re
import signal
import sys
from pathlib import Path

import pytest

from tests.evaluation.test_command import vote
from tests.support import Reply, calls, until

NO_KEY = Reply("Incorrect API key", status=401)


async def test_a_result_behind_a_summary_can_be_read_and_the_summary_is_not_charged(lab, ram, model, other):
    await lab.start()
    sent = await lab.ask("数一数", calls("bash", command="seq 4000 4200"), "好了")
    [number] = [row.seq for row in ram.rows("message", role="tool")]
    for _ in range(3):
        await lab.ask("很长的话。" * 300, "收到", thread=sent)
    read = calls("read_result", result=number, search="4100")

    def reply(request):
        if not request.tools:
            return Reply("They counted.", usage=(70_000, 0))
        return Reply("4100", usage=(100, 0)) if request.messages[-1]["role"] == "tool" else read

    model.window, model.default, other.default = 5000, reply, reply
    await lab.ask("中间是几？", thread=sent)
    assert "They counted." in model.last.text and "4100" in model.last.texts("tool")[-1]
    await lab.ask("再看一次", thread=sent)
    ram.sql("UPDATE llm_call SET run_id = 6 WHERE purpose = 'summary'")  # Now run 6 began with the summary.

    output = await lab.replay("--run", 6)
    assert other.last.texts("tool") == model.last.texts("tool")
    assert int(re.search(r"Total +2 → 2 +([\d,]+)", output)[1].replace(",", "")) < 70_000


async def test_a_call_that_spells_out_its_defaults_gets_the_recorded_result(lab, ram, other):
    await lab.start()
    await lab.ask("记住：周四发布", calls("remember", text="周四发布"), "记住了")
    other.script(calls("remember", always=False, text="周四发布"), "好")
    await lab.replay()
    other.script(calls("remember", always=True, text="周四发布"), "好")
    await lab.replay()
    assert [row.status for row in ram.rows("replay")] == ["answered", "diverged"]


async def test_a_run_that_used_no_tokens_leaves_the_total_cost_known(lab, slack, model, other):
    await lab.start()
    await lab.ask("one", Reply("Fine", usage=(100_000, 0)))
    model.script(NO_KEY)
    await slack.reply(slack.mention("two"), "refused")
    await lab.at_rest()
    other.default = Reply("Good", usage=(100_000, 0))
    assert re.search(r"Total .* \$1\.00 → \$0\.2000", await lab.replay())


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
async def test_a_deleted_password_reaches_no_sandbox_and_no_judge(lab, ram, slack, other):
    await lab.start()
    root = await lab.ask("hello", "Hi")
    keep = calls("bash", command="echo hunter-2-x > kept.txt")
    secret = await lab.ask("keep hunter-2-x", keep, "Kept", thread=root)
    await lab.ask("what did I keep?", "No idea", thread=root)
    vote(ram, 3, -1, "It was hunter-2-x")
    await slack.acked(slack.delete(secret))
    await lab.at_rest()

    other.script(calls("bash", command="cat kept.txt"), "Something", "Verdict: tie", "Verdict: tie")
    await lab.replay("--run", 3, "--judge", "judge")
    assert len(other.requests) == 4 and "It was" in other.last.text
    assert "hunter" not in "".join(request.text for request in other.requests)


async def test_a_deletion_also_erases_the_replay_of_a_retry_that_wrote_nothing(lab, ram, slack, model, other):
    await lab.start()
    model.script(NO_KEY, NO_KEY)
    sent = slack.mention("the password is hunter-2-x")
    await slack.press(sent, "Retry")
    await ram.row("agent_run", id=2, status="failed")
    await lab.at_rest()
    other.default = "You said hunter-2-x"
    await lab.replay()
    await slack.acked(slack.delete(sent))
    await lab.at_rest()
    assert [row.status for row in ram.rows("replay")] == ["removed", "removed"]


async def test_the_judge_reads_the_whole_question_and_what_was_added_to_it(lab, ram, slack, model, other):
    await lab.start()
    question = f"{'start ' * 300}MIDDLE{' end' * 400}"

    async def add_a_message(_request):
        await slack.acked(slack.mention("用中文回答", thread=sent))
        return calls("recall", query="x")

    model.script(add_a_message, "旧")
    await slack.answer(sent := slack.mention(question))
    await lab.at_rest()
    other.script("新", "Verdict：2更好", "Verdict：1更好")
    await lab.replay("--judge", "judge")

    asked, added = json.loads(other.last.texts("user")[0])["conversation"]
    assert "MIDDLE" in asked["user"] and "用中文回答" in added["user"]
    assert "用中文回答" in other.requests[0].text
    assert ram.rows("replay")[0].verdict == "better"


async def test_a_file_that_came_after_the_run_is_not_in_its_sandbox(lab, slack, other):
    await lab.start()
    sent = await lab.ask("加起来", "7", files=[slack.files.add("销售 数据.csv", b"1\n2\n3\n")])
    await lab.ask("不对", "6", thread=sent, files=[slack.files.add("solution.txt", b"6")])
    other.script(calls("bash", command="ls"), "6")
    await lab.replay("--run", 1)
    assert "销售 数据.csv" in other.tool_results[0] and "solution" not in other.tool_results[0]


async def test_a_wrong_model_name_is_no_result_and_a_fallbacks_answer_has_its_name(lab, ram, other, tmp_path):
    await lab.start()
    await lab.ask("hello", "Hi")
    other.script(Reply("The model does not exist", status=404))
    assert "The model does not exist" in await lab.replay(code=3)
    assert [row.status for row in ram.rows("replay")] == ["pending"]

    ram.sql("UPDATE llm_call SET model = 'spare'")
    await lab.replay("--markdown", report := tmp_path / "report.md")
    assert "Original, by `spare`" in report.read_text() and "Replay, by `trial`" in report.read_text()


async def test_an_older_run_gets_a_draft_in_place_of_a_system_prompt_of_several_paragraphs(
    lab, ram, other, tmp_path
):
    await lab.start({}, {"prompts/system.md": "Old base.\n\nOld rule.", "persona.md": "Be kind."})
    await lab.ask("hello", "Hi")
    ram.sql("UPDATE agent_run SET context = '{}'")
    (draft := tmp_path / "system.md").write_bytes("\ufeff新的。\r\n第二行。\r\n".encode())
    await lab.replay("--prompt", draft)
    [system] = other.last.texts("system")
    assert system.startswith("新的。\n第二行。\n\n") and "Be kind." in system and "Old" not in system


async def test_ctrl_c_ends_the_question(lab, ram):
    await lab.start()
    await lab.ask("hello", "Hi")
    pipes = {"stdin": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "ram", "eval", env=os.environ | lab.environment, cwd=ram.home, **pipes
    )
    await child.stderr.readuntil(b"Start?")
    # Wait for the system call on file 0, because `input` misses a signal that comes just before it.
    system_call = Path(f"/proc/{child.pid}/syscall")
    await until(lambda: system_call.read_text().split()[1:2] == ["0x0"], explain=system_call.read_text)
    child.send_signal(signal.SIGINT)
    assert b"Nothing was sent" in await child.stderr.read()
    assert await child.wait() == 1
