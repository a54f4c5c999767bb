import pytest
from hypothesis import given
from hypothesis import strategies as st

from ram.host import Command
from ram.playground.slack.directory import COLLEAGUE, GUEST, OTHER_CHANNEL
from ram.runs.commands import find


@pytest.mark.parametrize("transport", ["socket", "http"])
@pytest.mark.parametrize(
    ("command", "reply"),
    [
        ("help all", "`context reset`"),
        ("Status", "scripted-model"),
        ("usage", "Workspace"),
        ("context", "10 earlier"),
    ],
)
async def test_a_command_works_as_a_slash_command_and_as_a_mention(ram, slack, model, command, reply):
    await ram.start()
    await slack.reply(slack.command(command), reply)
    await slack.reply(slack.mention(command), reply)
    assert not model.requests


async def test_a_guest_sees_only_their_own_usage(ram, slack):
    await ram.start({"access": {"allow_guests": [GUEST]}})
    shown = await slack.reply(slack.command("usage", user=GUEST), "You")
    assert "Workspace" not in shown and "This channel" not in shown


async def test_a_mistyped_slash_command_gets_a_suggestion_and_a_sentence_goes_to_the_model(ram, slack):
    await ram.start()
    await slack.reply(slack.command("contxt rest"), "`/ram context reset`")
    assert await slack.answer(slack.mention("help me with this")) == "OK"


async def test_deep_mode_is_for_one_person_in_one_place(ram, slack, model):
    await ram.start(llm_deep_model="deep-model")
    await slack.answer(slack.mention("think deep about this"))
    await slack.reply(slack.command("deep"), "Deep mode is on")
    for options in ({}, {"user": COLLEAGUE}, {"channel": OTHER_CHANNEL}):
        await slack.answer(slack.mention("hello", **options))
    await slack.reply(slack.mention("deep off"), "off")
    await slack.answer(slack.mention("hello"))
    assert [request.body["model"] == "deep-model" for request in model.requests] == [
        False,
        True,
        False,
        False,
        False,
    ]
    assert ram.rows("agent_run")[1].context["mode"] == "deep"


async def test_context_reset_and_rebuild_in_a_thread(ram, slack, model):
    await ram.start()
    sent = slack.mention("the code is 4711")
    await slack.answer(sent)
    await slack.reply(slack.mention("context reset", thread=sent), "leave out")
    await slack.answer(slack.mention("which code?", thread=sent))
    assert "4711" not in model.last.text
    await slack.reply(slack.mention("context rebuild", thread=sent), "again")
    await slack.answer(slack.mention("and now?", thread=sent))
    assert model.last.text.count("4711") == 1


async def test_context_reset_in_a_dm_leaves_out_earlier_messages(ram, slack, model):
    await ram.start()
    sent = slack.dm("the code is 4711")
    await slack.answer(sent)
    await slack.reply(slack.command("context reset", channel=sent.channel), "leave out")
    await slack.answer(slack.dm("which code?"))
    assert "4711" not in model.last.text


COMMANDS = [
    Command(usage, "", None) for usage in ("forget <id>", "forget all", "set <text...>", "add <a> [b]")
]


@pytest.mark.parametrize(
    ("text", "usage", "arguments"),
    [
        ("FORGET all", "forget all", []),
        ("forget 7", "forget <id>", ["7"]),
        ('set say "hi"\nand `go`', "set <text...>", ['say "hi"\nand `go`']),
        ('/ram add "two words"', "add <a> [b]", ["two words"]),
    ],
)
def test_the_most_specific_command_is_found_with_its_arguments(text, usage, arguments):
    command, found = find(COMMANDS, text)
    assert (command.usage, found) == (usage, arguments)


@given(st.text())
def test_only_a_commands_own_first_word_starts_it(text):
    assert find(COMMANDS, f"please {text}") is None
    assert (find(COMMANDS, f"set {text}") is not None) == bool(text.strip())
