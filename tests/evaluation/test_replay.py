"""What a replay sends, runs and leaves behind."""

import io

import pytest
from PIL import Image

from ram.store.tables import metadata
from tests.support import CHANNEL, OTHER_CHANNEL, Reply, calls
from tests.support.workspace import everything_stored

# An evaluation writes the first two, and the running bot writes the others by the clock.
CHANGING = {"evaluation", "replay", "node", "total", "latency", "folded"}


def state_of(ram, slack):
    rows = {name: ram.sql(f"SELECT * FROM {name}") for name in {*metadata.tables, "memory"} - CHANGING}
    rows["state"] = [row for row in rows["state"] if row.name != "heard"]
    files = {path: path.read_bytes() for path in (ram.home / "workspaces").rglob("*") if path.is_file()}
    return rows, files, len(slack.posts())


def how(ram, run_id):
    return [call["replayed"] for call in ram.rows("replay", run_id=run_id)[-1].outcome["calls"]]


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
async def test_a_replay_gets_the_recorded_requests_and_has_no_effects(
    lab, ram, slack, model, other, tmp_path
):
    files = {"persona.md": "Be kind.", "agents/help.json": {"instructions": "Help.\n\nAlways."}}
    await lab.start({"budgets": {"workspace": {"tokens": 100_000}}}, files)
    sent = await lab.ask("hello", "Hi")
    fact = calls("remember", text="We deploy on Fridays")
    await lab.ask("remember that", fact, calls("bash", command="seq 9000 | tee n.txt"), "Noted", thread=sent)
    await lab.ask("and this", "Fine")
    before = state_of(ram, slack)

    other.script(Reply("Hello", usage=(200_000, 0)))  # The workspace's budget does not apply.
    other.script(fact, calls("bash", command="seq 9000 | tee n.txt"), "Stored")
    other.script(calls("remember", text="Something else"), "I could not")
    output = await lab.replay("--markdown", tmp_path / "report.md")

    for original, replayed in zip(model.requests[:2], other.requests, strict=False):
        assert (replayed.messages, replayed.body["tools"]) == (original.messages, original.body["tools"])
    assert other.requests[3].texts("tool") == model.requests[3].texts("tool")
    assert "was not made" in other.tool_results[0]
    assert [row.status for row in ram.rows("replay")] == ["answered", "answered", "diverged"]
    assert (how(ram, 2), how(ram, 3)) == (["recorded", "recorded"], ["not made"])
    assert state_of(ram, slack) == before
    assert not (ram.home / "cache/eval").exists()
    assert "The system prompt has changed for 0 of 3." in output
    assert "Answered: 2 of 2, 100% (95% interval 34% to 100%)" in output
    assert "→ $0.2000" in output
    assert "```text\nStored\n```" in (tmp_path / "report.md").read_text()
    await lab.ask("still within the budget?", "Yes")
    assert ram.rows("agent_run")[-1].status == "answered"


async def test_new_work_on_files_runs_in_a_workspace_as_it_was_before_the_run(lab, ram, slack, other):
    await lab.start()
    data = slack.files.add("data.csv", b"1\n2\n3\n")
    sent = await lab.ask("copy it", calls("bash", command="cp data.csv copy.csv"), "Copied", files=[data])
    first, show = calls("bash", command="echo one > a.txt"), calls("bash", command="cat a.txt")
    await lab.ask("go on", first, show, calls("bash", command="echo 6 > sum.txt"), "Done", thread=sent)
    await lab.ask("another thread", "Fine")
    before = state_of(ram, slack)

    change = calls("bash", command="ls; cat a.txt; wc -l < copy.csv; echo two > a.txt; echo x > data.csv")
    other.script(first, change, show, calls("upload_file", path="a.txt"), "Posted")
    other.script(calls("bash", command="make --version"), "No")
    await lab.replay("--run", 2, "--run", 3)

    *_, listing, shown, upload = other.requests[4].texts("tool")
    assert listing.startswith("a.txt\ncopy.csv\ndata.csv\none\n3\n") and "Read-only" in listing
    assert (shown, upload) == ("two", "Posted a.txt (4 bytes).")
    assert how(ram, 2) == ["recorded", "sandbox", "sandbox", "sandbox"]
    assert [(row.status, row.reason) for row in ram.rows("replay")] == [
        ("answered", ""),
        ("diverged", "bash: a command needs an admin's approval"),
    ]
    assert state_of(ram, slack) == before


async def test_todays_prompts_and_drafts_replace_the_recorded_ones(lab, ram, model, tmp_path):
    skill = "---\nname: deploy\ndescription: How we deploy\n---\nCarefully."
    files = {"prompts/system.md": "Old base.\n\nOld rule.", "persona.md": "Old persona."}
    await lab.start(
        {}, files | {"skills/deploy/SKILL.md": skill, "agents/a.json": {"instructions": "Old agent."}}
    )
    await lab.ask("hello", "Hi")
    recorded = model.last.texts("system")[0]
    ram.write("prompts/system.md", "New base.")
    drafts = {"persona.md": "New persona.", "a.json": '{"instructions": "New agent."}', "notes.md": "?"}
    for name, text in drafts.items():
        (tmp_path / name).write_text(text)

    output = await lab.eval("--yes", "--prompt", tmp_path / "persona.md", "--prompt", tmp_path / "a.json")
    assert "How we deploy" in recorded
    assert model.last.texts("system")[0] == recorded.replace("\n\nOld rule.", "").replace("Old ", "New ")
    assert "Replays: 1 on usual. The system prompt has changed for 1 of 1." in output
    assert (ram.home / "persona.md").read_text() == "Old persona."
    assert (ram.home / "skills/deploy/SKILL.md").read_text() == skill
    assert "after the file that it replaces" in await lab.eval("--prompt", tmp_path / "notes.md", code=1)


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
async def test_a_deleted_message_leaves_replays_and_sets_even_during_a_replay(lab, ram, slack, other):
    await lab.start()
    secret = await lab.ask("the password is hunter-2-x", "Noted", channel=CHANNEL)
    await lab.ask("unrelated", "Fine", channel="C0RANDOM")
    await lab.eval("save", "core")
    other.script("You said hunter-2-x", "Good")
    await lab.replay("--set", "core")

    async def delete_meanwhile(_request):
        await slack.acked(slack.delete(secret))
        await ram.row("replay", evaluation_id=2, status="removed")
        return calls("bash", command="echo hunter-2-x")

    other.script(delete_meanwhile, "Good")
    assert "1 answered, 1 removed" in await lab.replay("--set", "core")
    assert len(other.requests) == 4
    assert [row.status for row in ram.rows("replay")] == ["removed", "answered"] * 2
    assert "hunter" not in everything_stored(ram)
    assert "Replays: 1 on trial" in await lab.replay("--set", "core")


async def test_a_question_that_was_edited_after_its_answer_is_not_replayed(lab, ram, slack):
    await lab.start()
    edited, unchanged = await lab.ask("what is 2 + 2?", "4"), await lab.ask("what is 3 + 3?", "6")
    for sent in (unchanged, edited):
        await slack.acked(slack.edit(sent, slack.message(sent).text.replace("2 + 2", "5 + 5")))
    await ram.row("agent_run", question="what is 5 + 5?")
    await lab.at_rest()
    await lab.replay()
    assert [row.run_id for row in ram.rows("replay")] == [2]
    assert "its question was edited" in await lab.replay("--run", 1, code=1)


async def test_pictures_questions_watches_and_summaries_are_replayed_as_they_ran(
    lab, ram, slack, model, other
):
    await lab.start()
    Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "PNG")
    question = calls("ask_user", question="Which branch?", options=["main", "next"])
    model.script(question, "Green")
    sent = slack.mention("is it built?", files=[slack.files.add("ci.png", picture.getvalue(), "image/png")])
    await slack.press(sent, "main")
    await slack.answer(sent)
    model.script(calls("watch", prompt="tell me if one is red"), "Noted")
    await slack.press(sent := slack.mention("watch the builds"), "Approve")
    await slack.answer(sent)
    model.script(silence := calls("stay_silent", reason="it is green"))
    slack.bot_says("build 7 passed")
    await lab.at_rest()
    root = slack.say("the build id is 4711", channel=OTHER_CHANNEL, silent=True)
    for number in range(200):
        slack.say(f"remark {number} " * 20, thread=root, channel=OTHER_CHANNEL, silent=True)
    model.window, model.default = 8000, lambda request: "4711" if request.tools else "They talked."
    await lab.ask("which build?", thread=root, channel=OTHER_CHANNEL)
    await lab.ask("sure?", thread=root, channel=OTHER_CHANNEL)
    before = state_of(ram, slack)

    other.script(question, "Built", calls("watch", prompt="another"), "No", silence, "4711")
    await lab.replay("--run", 1, "--run", 2, "--run", 3, "--run", 5)

    assert other.requests[0].messages == model.requests[0].messages
    assert "image_url" in str(other.requests[0].messages)
    assert other.requests[1].texts("tool") == model.requests[1].texts("tool")
    assert other.last.messages == model.last.messages and "They talked." in other.last.text
    assert [(row.status, row.outcome["answer"]) for row in ram.rows("replay")] == [
        ("answered", "Built"),
        ("diverged", "No"),
        ("answered", "Stayed silent: it is green"),
        ("answered", "4711"),
    ]
    assert state_of(ram, slack) == before


async def test_a_new_command_in_a_project_diverges(lab, team, ram, model):
    await team.start()
    await team.use("bash", command="ls")
    await lab.at_rest()
    lab.environment, original = ram.environment(), model.last

    model.script(calls("bash", command="ls"), calls("bash", command="ls -l"), "Unsure")
    await lab.eval("--yes")
    assert model.requests[-2].texts("system") == original.texts("system")
    assert how(ram, 1) == ["recorded", "not made"]
    assert ram.rows("replay")[0].reason == "bash: there is no sandbox with this run's files"


async def test_a_diverged_replay_that_keeps_trying_is_ended(lab, ram, other):
    await lab.start()
    await lab.ask("hello", "Hi")
    other.script(*(calls("recall", query=f"try {number}") for number in range(5)))
    assert "[Ended after 3 calls that were not made.]" in await lab.replay()
    assert (len(other.requests), ram.rows("replay")[0].status) == (3, "diverged")
