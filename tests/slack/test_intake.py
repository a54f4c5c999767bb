"""Which messages are for Ram, who sent them, and what they mean."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ram.playground.slack.directory import CHANNEL, GUEST, MEMBER, OTHER_APP, OTHER_BOT
from ram.slack.receiving.addressing import is_for_someone_else
from tests.support import ADMIN, BOT_USER, COLLEAGUE, Reply, calls

THROUGH_AN_APP = {"bot_id": OTHER_BOT, "app_id": OTHER_APP}
NAMES = ["<@U1>", "<@W1|ana>", "<!subteam^S1|@ops>", "<!subteam^S1>", "<!here>", "<!channel>", "<!everyone>"]


@pytest.mark.parametrize(
    "text",
    [
        "@ look",
        " *@* look",
        "(@) look",
        ":wave: @ look",
        "👋 @ look",
        "Hey @, look",
        "thanks @!",
        "cc @",
        "/cc: @ @",
        "this is odd, cc @ for the logs",
        "@ @ look",
        "is that so, @?",
        "can you check this? @ and @",
        "麻烦@看一下",
        "这个对吗？@",
        "&gt; a quote\n@ look",
    ],
)
def test_these_address_someone_else(text):
    assert all(is_for_someone_else(text.replace("@", name)) for name in NAMES)


@pytest.mark.parametrize(
    "text",
    [
        "assign it to @",
        "what did @ say?",
        "invite @, @",
        "`@` means what?",
        "build with gcc @",
        "把它分给@",
        "hi",
    ],
)
def test_these_only_speak_of_someone_else(text):
    assert not any(is_for_someone_else(text.replace("@", name)) for name in NAMES)


@given(st.text(st.characters(exclude_characters="<")))
def test_a_text_without_a_name_addresses_nobody_else(text):
    assert not is_for_someone_else(text)


async def test_a_follow_up_to_a_group_is_not_answered(ram, slack, model):
    await ram.start()
    await slack.answer(sent := slack.mention("hello"))
    await slack.acked(slack.say(":eyes: <!subteam^S1|@ops> look", thread=sent))
    assert len(ram.rows("event")) == 1


@pytest.mark.parametrize("word", ["normal", "status", "help", "Deep.", f"<@{COLLEAGUE}>"])
async def test_the_askers_reply_to_a_question_is_its_answer(ram, slack, model, word):
    await ram.start()
    model.script(calls("ask_user", question="Which one?"))
    sent = slack.mention("hello")
    await slack.reply(sent, "Which one?")
    await slack.reply(slack.mention("/ram status", thread=sent), "Agent:")
    await slack.reply(slack.mention("usage", thread=sent, user=ADMIN), "Tokens")
    await slack.answer(slack.say(word, thread=sent))
    assert model.tool_results[0].removeprefix("@").upper() in (word.upper(), COLLEAGUE, "COLLEAGUE")


@pytest.mark.parametrize(("user", "word"), [(MEMBER, "approve"), (MEMBER, "同意"), (COLLEAGUE, "Approve!")])
async def test_a_member_who_types_approve_is_told_who_can(ram, slack, model, user, word):
    await ram.start({"bash_allowlist": ["echo"]})
    model.script(calls("bash", command="uname"))
    sent = slack.mention("hello")
    await slack.button(sent, "Approve")
    refusal = "Only an admin can" if word.isascii() else "只有管理员可以"
    await slack.reply(slack.say(word, thread=sent, user=user), refusal)
    await slack.answer(slack.say("approve", thread=sent, user=ADMIN))
    await ram.idle()
    assert len(ram.rows("agent_run")) == 1


async def test_a_person_who_posts_through_an_app_is_a_person(ram, slack, model):
    await ram.start()
    await slack.answer(sent := slack.mention("hello", **THROUGH_AN_APP))
    assert "[member, " in model.last.text
    await slack.answer(slack.say("more", thread=sent, **THROUGH_AN_APP))
    await slack.answer(slack.dm("hello", **THROUGH_AN_APP))
    await slack.reply(slack.mention("status", **THROUGH_AN_APP), "Agent:")
    await slack.reply(slack.mention("hello", user=GUEST, **THROUGH_AN_APP), "guest")
    await slack.acked(slack.say("my view", thread=sent, user=COLLEAGUE, **THROUGH_AN_APP))
    await slack.acked(slack.say("to my colleague", thread=sent))
    assert [run.user_id for run in ram.rows("agent_run")] == [MEMBER] * 3
    assert not ram.rows("event", decision="pending")


async def test_an_apps_own_account_is_still_a_bot(ram, slack):
    await ram.start()
    bot = slack.workspace.add_user("U0BOT", role="bot")
    await slack.acked(slack.mention("hello", user=bot, **THROUGH_AN_APP))
    assert ram.rows("event")[0].decision == "refused"
    assert not slack.posts()
    await slack.answer(sent := slack.mention("hello"))
    await slack.acked(slack.say("noted", thread=sent, user=bot, **THROUGH_AN_APP))
    await slack.answer(slack.say("more", thread=sent))


async def test_a_reminder_of_slackbots_is_told_why_not_unless_it_is_admitted(ram, slack):
    await ram.start()
    reminder = f"Reminder: <@{BOT_USER}> check the build."
    await slack.reply(slack.say(reminder, user="USLACKBOT"), "ask me to schedule")
    await ram.restart({"access": {"allow_bots": ["USLACKBOT"]}})
    await slack.answer(slack.say(reminder, user="USLACKBOT"))


async def test_a_mention_in_a_canvas_gets_one_dm(ram, slack, model):
    await ram.start()
    event = {"type": "app_mention", "subtype": "document_mention", "user": MEMBER, "channel": CHANNEL}
    event |= {"ts": slack.workspace.next_ts(), "text": f"<@{BOT_USER}> was mentioned in a canvas"}
    for _ in range(2):
        await slack.acked(slack.events.emit(event))
    [post] = slack.posts()
    assert post.channel.startswith("D")
    assert "canvas" in post.text
    assert not model.requests


def events_of(slack, text, **options):
    """The `app_mention` without files, and the `message` with them."""
    slack.courier.copies = 0
    sent = slack.mention(text, **options)
    slack.courier.copies = 1
    mention, message = (delivery.payload["event"] for delivery in sent.deliveries)
    return sent, {name: value for name, value in mention.items() if name != "files"}, message


async def test_files_that_come_after_the_model_was_asked_are_read(ram, slack, model):
    await ram.start()
    go = asyncio.Event()
    model.script(Reply([go, "I see no file"]), "Read it")
    sent, mention, message = events_of(slack, "read", files=[slack.files.add("a.txt", b"content 42")])
    slack.events.emit(mention)
    await model.asked()
    await slack.acked(slack.events.emit(message))
    go.set()
    assert await slack.answer(sent) == "Read it"
    await ram.idle()
    assert model.last.text.count("content 42") == len(slack.posts()) == 1


async def test_files_that_come_after_the_answer_get_one_of_their_own(ram, slack, model):
    await ram.start()
    sent, mention, message = events_of(slack, "read", files=[slack.files.add("a.txt", b"content 42")])
    slack.events.emit(mention)
    await slack.answer(sent)
    await ram.restart()
    for _ in range(2):
        await slack.acked(slack.events.emit(message))
    await ram.idle()
    assert [request.text.count("content 42") for request in model.requests] == [0, 1]


async def test_a_linked_message_that_arrives_by_an_edit_is_read(ram, slack, model):
    await ram.start()
    go = asyncio.Event()
    model.script(Reply([go, "I cannot open links"]), "Read it")
    sent = slack.mention("explain <https://playground.invalid/archives/C0RANDOM/p1>")
    await model.asked()
    await slack.acked(slack.amend(sent, attachments=[{"is_msg_unfurl": True, "text": "deploy failed"}]))
    go.set()
    assert await slack.answer(sent) == "Read it"
    assert "deploy failed" in model.last.text
