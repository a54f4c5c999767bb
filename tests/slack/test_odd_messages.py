"""Messages as real people and apps send them."""

import time

import pytest

from tests.slack.test_context import images_in, picture
from tests.support import COLLEAGUE, Reply, calls


def rich_text(text):
    section = {"type": "rich_text_section", "elements": [{"type": "text", "text": text}]}
    return {"type": "rich_text", "elements": [section]}


async def test_an_apps_rich_text_is_read_once_beside_its_summary(ram, slack, model):
    await ram.start()
    alert = slack.bot_says("New incident", blocks=[rich_text("disk full on web-3")])
    await slack.acked(slack.bot_says("*paged* the team", blocks=[rich_text("paged the team")], thread=alert))
    await slack.answer(slack.mention("what happened?", thread=alert))
    assert "New incident\ndisk full on web-3" in model.last.text
    assert model.last.text.count("paged") == 1


async def test_continue_sees_where_a_long_answer_ended(ram, slack, model):
    await ram.start()
    model.script("Once upon a time. " + "And then. " * 500 + "The door opened")
    await slack.answer(slack.dm("write a story"))
    await ram.idle()
    await slack.answer(slack.dm("continue"))
    await ram.restart()
    await slack.answer(slack.dm("continue"))
    assert ["The door opened" in request.text for request in model.requests[1:]] == [True, True]


async def test_an_old_document_is_named_but_not_fetched_for_each_new_message(ram, slack, model):
    slack.dm("see this", files=[slack.files.add("old.log", b"old content")], silent=True)
    for n in range(2):
        slack.dm(f"chat {n}", silent=True)
    slack.dm("and this", files=[slack.files.add("new.log", b"new content")], silent=True)
    await ram.start()
    await slack.answer(slack.dm("hello"))
    assert "new content" in model.last.text
    assert "old.log" in model.last.text
    assert "old content" not in model.last.text


async def test_a_late_mention_gets_what_was_said_just_before_it(ram, slack, model):
    await ram.start()
    await ram.row("state", name="heard")
    await ram.stop()
    long_ago = time.time() - 6 * 3600
    ram.sql(
        f"""UPDATE state SET value = '{{"from": {long_ago}, "until": {long_ago}}}' WHERE name = 'heard'"""
    )
    slack.say("the build id is 4711", ago=5 * 3600 + 60, silent=True)
    slack.mention("explain the one above", ago=5 * 3600, silent=True)
    await ram.start()
    assert "4711" in (await model.asked()).text


async def test_a_first_start_is_recorded_before_the_socket_opens(ram, slack):
    slack.socket.refuse_handshakes = 1000
    await ram.start()
    await ram.row("state", name="heard")


async def test_todays_discussion_includes_new_replies_in_an_old_thread(ram, slack, model):
    slack.say("long forgotten", ago=80 * 3600, silent=True)
    root = slack.say("release talk", ago=70 * 3600, silent=True)
    slack.say("perhaps Monday", thread=root, ago=69 * 3600, silent=True)
    slack.say("we ship on Friday", thread=root, user=COLLEAGUE, ago=3600, silent=True)
    await ram.start()
    model.script(calls("read_channel"), "Summary")
    await slack.answer(slack.mention("summarise today's discussion"))
    said = ("long forgotten", "release talk", "perhaps Monday", "we ship on Friday")
    assert [text for text in said if text in model.tool_results[0]] == ["release talk", "we ship on Friday"]


async def test_context_reset_holds_in_a_thread_that_ram_has_not_read(ram, slack, model):
    await ram.start()
    root = slack.say("leave this out", user=COLLEAGUE)
    await slack.reply(slack.mention("context reset", thread=root), "leave out")
    await slack.answer(slack.mention("hello", thread=root))
    assert "leave this out" not in model.last.text


@pytest.mark.parametrize("text", ["`deep off`", "\u3000deep off。", "Deep off."])
async def test_a_command_may_be_pasted_as_code_or_end_a_sentence(ram, slack, text):
    await ram.start()
    assert "Deep mode is off" in await slack.reply(slack.mention(text))


async def test_a_question_outlasts_its_run_in_the_summary(ram, slack, model):
    model.window = 4000
    steps = iter(range(12))

    def respond(request):
        if request.tools and (n := next(steps, None)) is not None:
            return calls("bash", command=f"seq {400 + n}")
        return Reply("Done")

    model.default = respond
    await ram.start({"bash_allowlist": ["seq"]})
    await slack.answer(slack.mention("count for me", thread=slack.say("root", silent=True)))
    assert any("count for me" in request.text for request in model.requests if not request.tools)


async def test_a_recent_picture_is_downloaded_once(ram, slack, model):
    await ram.start()
    await slack.answer(slack.dm("look", files=[slack.files.add("chart.png", picture(), "image/png")]))
    await slack.answer(slack.dm("what colour is that picture?"))
    assert [images_in(request) for request in model.requests] == [1, 1]
    assert len(slack.files.downloads) == 1


async def test_slow_large_files_hold_up_no_small_one(ram, slack, model):
    await ram.start({"context": {"public_messages": 0}})
    holds = [slack.hold("files.info") for _ in range(2)]
    for _ in holds:
        stub = {"id": slack.files.add("big.log", b"large")["id"], "size": 20 * 2**20}
        slack.mention("read", files=[stub])
    for hold in holds:
        await hold.reached.wait()
    await slack.answer(slack.dm("read", files=[slack.files.add("note.txt", b"small")]))
    assert len(model.requests) == 1
    for hold in holds:
        hold.hold.set()
    await ram.idle()
