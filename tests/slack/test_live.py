import asyncio
import math

import psutil
import pytest

from ram.playground.slack.directory import ADMIN, COLLEAGUE, MEMBER
from ram.slack.sending import live
from tests.support import Reply, ToolCall
from tests.support.model import calls
from tests.support.slack import is_live
from tests.support.waiting import until

SLOW = {"bash_allowlist": ["sleep", "echo"]}


@pytest.fixture(params=[False, True], ids=["edits", "streams"])
def either(request, slack):
    slack.workspace.agent_features = request.param


async def only_message(ram, slack, sent):
    await ram.idle()
    await slack.until(lambda: len(slack.replies(sent)) == 1 and not slack.workspace.stuck_statuses)
    [message] = slack.replies(sent)
    assert not is_live(message)
    return message


async def test_the_first_words_show_and_become_the_answer(ram, slack, model, either):
    await ram.start()
    go = asyncio.Event()
    model.script(Reply(["这是**重点**", go, "内容\n- a\n  - b\n    - c"]))
    sent = slack.mention("hello")
    preview = await slack.live(sent, "这是**重点**")
    assert preview.streaming == slack.workspace.agent_features
    go.set()
    answer = await only_message(ram, slack, sent)
    assert (answer.ts, answer.markdown) == (preview.ts, "这是**重点**内容\n- a\n  - b\n    - c")


async def test_steps_show_with_a_stop_button_and_one_clean_answer_remains(ram, slack, model, either):
    await ram.start(SLOW)
    go = asyncio.Event()
    model.script(
        Reply(["Let me ", "check."], [ToolCall("bash", {"command": "echo hi"})]), Reply([go, "It is hi."])
    )
    sent = slack.mention("hello")
    progress = await slack.live(sent, "Let me check.")
    await slack.button(sent, "Stop")
    await slack.until(lambda: "bash · echo hi" in progress.visible_text + str(progress.tasks))
    go.set()
    answer = await only_message(ram, slack, sent)
    assert answer.markdown == "It is hi."
    assert "bash · " in answer.visible_text
    assert "Let me" not in answer.visible_text


async def test_no_ping_gets_through_even_in_pieces(ram, slack, model, either):
    await ram.start()
    go = asyncio.Event()
    model.script(Reply(["Done <!chan", go, "nel> @here `a < b && @channel <!here>`"]))
    sent = slack.mention("hello")
    await slack.live(sent, "Done")
    go.set()
    text = (await only_message(ram, slack, sent)).markdown
    assert text == "Done <\u200b!channel> @\u200bhere `a < b && @channel <\u200b!here>`"


async def test_a_long_answer_arrives_whole(ram, slack, model, either):
    await ram.start()
    paragraphs = [f"## 第{n}节\n\n" + "这是一句话。" * 40 for n in range(50)]
    model.script(Reply(["\n\n".join(paragraphs)]))
    sent = slack.mention("hello")
    await slack.answer(sent)
    assert "\n\n".join(message.markdown for message in slack.replies(sent)) == "\n\n".join(paragraphs)


async def test_refused_blocks_fall_back_to_smaller_pieces_and_then_to_plain_text(ram, slack, model):
    await ram.start({"live_answers": False})
    slack.fail(
        "chat.postMessage", "invalid_blocks", times=math.inf, when=lambda args: "'markdown'" in str(args)
    )
    model.script(" ".join(f"word{n}" for n in range(600)))
    sent = slack.mention("hello")
    await slack.reply(sent, "word599")
    shown = " ".join(message.visible_text for message in slack.replies(sent)).split()
    assert [word for word in shown if word.startswith("word")] == [f"word{n}" for n in range(600)]


@pytest.mark.parametrize("fault", ["expired", "refused", "cut off"])
async def test_a_stream_that_dies_loses_and_repeats_nothing(ram, slack, model, fault):
    slack.workspace.agent_features = True
    await ram.start()
    more, end = asyncio.Event(), asyncio.Event()
    model.script(Reply(["one ", more, "two ", end, "three"]))
    sent = slack.mention("hello")
    await slack.live(sent, "one")
    if fault == "expired":
        slack.clock.advance(301)
    elif fault == "refused":
        slack.fail("chat.appendStream", "message_not_in_streaming_state")
    else:
        slack.hang_up("chat.appendStream")
    more.set()
    await slack.live(sent, "one two")
    end.set()
    assert (await only_message(ram, slack, sent)).markdown == "one two three"


async def test_text_of_a_broken_model_stream_is_taken_back(ram, slack, model, either):
    await ram.start()
    go = asyncio.Event()
    model.script(Reply(["wrong start", go], broken=True), "Right")
    sent = slack.mention("hello")
    await slack.live(sent, "wrong start")
    go.set()
    await slack.answer(sent)
    assert (await only_message(ram, slack, sent)).markdown == "Right"


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize("fault", ["accepted then cut off", "html 500", "rate limit"])
async def test_a_post_with_an_unknown_outcome_ends_as_one_answer(ram, slack, model, fault, live):
    await ram.start({"live_answers": live})
    slack.chat.drop_metadata = True
    if fault == "accepted then cut off":
        slack.hang_up("chat.postMessage")
    else:
        slack.fail("chat.postMessage", **({"status": 500} if fault == "html 500" else {}))
    model.script(Reply(["Hello", " there"], chunk_delay=0.05))
    sent = slack.mention("hello")
    await slack.answer(sent)
    assert (await only_message(ram, slack, sent)).markdown == "Hello there"


@pytest.mark.parametrize("trouble", ["rate limit", "hangs"])
async def test_the_answer_does_not_wait_for_an_edit(ram, slack, model, trouble):
    await ram.start()
    more, end = asyncio.Event(), asyncio.Event()
    model.script(Reply(["one ", more, "two ", end, "three"]))
    sent = slack.mention("hello")
    await slack.live(sent, "one")
    fault = slack.hold("chat.update") if trouble == "hangs" else slack.fail("chat.update", retry_after=600)
    more.set()
    await fault.reached.wait()
    end.set()
    assert await slack.answer(sent) == "one two three"
    if fault.hold:
        fault.hold.set()
    await only_message(ram, slack, sent)


async def test_a_refused_answer_is_recorded_and_its_asker_told(ram, slack):
    await ram.start()
    slack.fail("chat.postMessage", "not_in_channel", times=math.inf, when=lambda args: args.get("thread_ts"))
    slack.mention("hello")
    dm = await slack.posted("could not deliver the answer of run 1")
    assert dm.channel.startswith("D")
    assert "Here it is:\n\nOK" in dm.markdown
    assert ram.rows("agent_run")[0].status == "answered"
    assert "not_in_channel" in ram.rows("outgoing", kind="answer", status="failed")[0].error


@pytest.mark.parametrize("how", ["button", "mention", "slack", "slash", "admin"])
async def test_stop_ends_the_run_and_its_processes(ram, slack, model, how):
    slack.workspace.agent_features = True
    await ram.start(SLOW)
    model.script(calls("bash", command="sleep 987"))
    sent = slack.mention("wait")
    [child] = await until(lambda: [p for p in psutil.Process().children(recursive=True) if _sleeps(p)])
    await slack.button(sent, "Stop")
    match how:
        case "button" | "admin":
            await slack.press(sent, "Stop", user=ADMIN if how == "admin" else MEMBER)
        case "mention":
            slack.mention("stop", thread=sent)
        case "slack":
            slack.stop_session(sent.channel, sent.ts)
        case "slash":
            slack.command("stop")
    await slack.reply(sent, "Stopped by")
    await until(lambda: not _sleeps(child))
    await slack.until(
        lambda: not any(map(is_live, slack.replies(sent))) and not slack.workspace.stuck_statuses
    )
    assert (ram.rows("agent_run")[0].status, ram.rows("tool_call")[0].status) == ("stopped", "interrupted")
    # The call that has no result must not break the thread.
    assert await slack.answer(slack.mention("go on", thread=sent)) == "OK"
    assert "unknown" in model.tool_results[0]


def _sleeps(process):
    try:
        return process.cmdline() == ["sleep", "987"]
    except psutil.Error:
        return False


async def test_stop_ends_the_model_call_and_only_for_the_asker_or_an_admin(ram, slack, model):
    await ram.start()
    model.script(Reply(["So far", asyncio.Event()]))
    sent = slack.mention("write")
    await slack.reply(await slack.press(sent, "Stop", user=COLLEAGUE), "Only the person who asked")
    assert ram.rows("agent_run")[0].status == "running"
    await slack.press(sent, "Stop")
    assert "So far" in await slack.reply(sent, "Stopped by member")
    await until(lambda: model.last.abandoned)


async def test_the_status_is_cleared_after_a_failure(ram, slack, model):
    slack.workspace.agent_features = True
    await ram.start()

    async def refuse(_request):
        await slack.until(lambda: slack.workspace.stuck_statuses)
        return Reply("no", status=401)

    model.script(refuse)
    sent = slack.mention("hello")
    await slack.reply(sent, "run 1")
    await only_message(ram, slack, sent)


@pytest.mark.parametrize("cut_off", [False, True])
async def test_a_file_is_uploaded_once(ram, slack, model, cut_off):
    await ram.start()
    if cut_off:
        slack.hang_up("files.completeUploadExternal")
    model.script(calls("upload_file", path="报告.md", content="# 报告"), "Here")
    sent = slack.mention("write a report")
    await slack.answer(sent)
    [file] = [file for message in slack.replies(sent) for file in message.files]
    assert (file["name"], slack.content(file).decode()) == ("报告.md", "# 报告")


async def test_a_slow_answer_is_a_new_post_because_an_edit_notifies_nobody(
    ram, slack, model, either, monkeypatch
):
    monkeypatch.setattr(live, "NEW_POST_SECONDS", 0)
    await ram.start()
    go = asyncio.Event()
    model.script(Reply(["one ", go, "two"]))
    sent = slack.mention("hello")
    preview = await slack.live(sent, "one")
    go.set()
    answer = await only_message(ram, slack, sent)
    assert answer.markdown == "one two"
    assert answer.ts != preview.ts


@pytest.mark.parametrize("cause", ["too long", "expired"])
async def test_the_status_stays_when_a_stream_ends_before_its_run(ram, slack, model, cause):
    slack.workspace.agent_features = True
    await ram.start()
    more, end = asyncio.Event(), asyncio.Event()
    model.script(Reply(["one ", more, "word " * 2000 * (cause == "too long") + "two ", end]))
    sent = slack.mention("hello")
    await slack.live(sent, "one")
    slack.clock.advance(301 * (cause == "expired"))
    more.set()
    await slack.live(sent, "two")
    await slack.until(lambda: slack.workspace.stuck_statuses)
    assert slack.called("chat.stopStream")[0].args["session_status"] == "processing"
    end.set()
    await slack.answer(sent)
    await slack.until(lambda: not slack.workspace.stuck_statuses)


@pytest.mark.parametrize("error", ["message_not_found", "edit_window_closed", "block_mismatch"])
async def test_a_refused_edit_is_logged_and_not_repeated(ram, slack, model, error):
    process = await ram.spawn(SLOW)
    go = asyncio.Event()
    model.script(Reply(["one ", go, "two"], [ToolCall("bash", {"command": "echo hi"})]), "Done")
    sent = slack.mention("hello")
    await slack.live(sent, "one")
    slack.fail("chat.update", error, times=math.inf)
    go.set()
    assert (await only_message(ram, slack, sent)).markdown == "Done"
    assert len(slack.called("chat.update")) == 1
    assert error in process.log


async def test_the_answer_does_not_wait_for_the_rate_limit_on_ending_streams(ram, slack, model):
    slack.workspace.agent_features = True
    await ram.start()
    go = asyncio.Event()
    model.script(Reply(["one ", go, "two"]))
    sent = slack.mention("hello")
    await slack.live(sent, "one")
    slack.fail("chat.stopStream", retry_after=600)
    go.set()
    assert await slack.answer(sent) == "one two"


@pytest.mark.parametrize(("error", "tries"), [("feature_not_enabled", 1), ("not_authorized", 2)])
async def test_a_missing_status_is_remembered_for_the_workspace_or_the_channel(
    ram, slack, model, error, tries
):
    await ram.start()
    slack.fail("agents.sessions.setStatus", error, times=math.inf)
    for channel in ("C0ONE", "C0ONE", "C0TWO"):
        model.script(Reply([go := asyncio.Event(), "Done"]))
        sent = slack.mention("hello", channel=channel)
        await slack.button(sent, "Stop")
        go.set()
        await only_message(ram, slack, sent)
    assert len(slack.called("agents.sessions.setStatus")) == tries


async def test_a_fence_under_a_list_item_is_sent_at_column_0(ram, slack, model, either):
    await ram.start()
    go = asyncio.Event()
    model.script(Reply(["1. Run:\n   ``", go, "`sh\n   ls\n   ```\n2. Done"]))
    sent = slack.mention("hello")
    await slack.live(sent, "Run:")
    go.set()
    assert (await only_message(ram, slack, sent)).markdown == "1. Run:\n```sh\nls\n```\n2. Done"


async def test_a_stream_whose_start_was_cut_off_is_removed_with_the_button(ram, slack, model):
    slack.workspace.agent_features = True
    await ram.start()
    begin, end = asyncio.Event(), asyncio.Event()
    model.script(Reply([begin, "Half ", end, "and the rest"]))
    sent = slack.mention("hello")
    await slack.button(sent, "Stop")
    slack.hang_up("chat.startStream")
    begin.set()
    await slack.live(sent, "Half")
    end.set()
    await slack.answer(sent)
    await ram.row("conversation", driver=None)
    assert [post.markdown for post in slack.posts()] == ["Half and the rest"]
