"""A change goes all the way to a merged pull request, with the real CLIs and a scripted model."""

import io
import shutil

import pytest
from PIL import Image

from ram.features.code.following import queries  # noqa: F401  (so that `ram.rows` knows the table)
from tests.support import COLLEAGUE, Reply, calls
from tests.support.azure_devops import AzureDevOps
from tests.support.chat_completions import ToolCall
from tests.support.projects import FILES, PATIENCE
from tests.support.responses import runs

pytestmark = pytest.mark.timeout(600)
QUICK = {"poll_seconds": 0.1}
# The first run of the tests hangs, so that Ram can be killed in it.
VERIFY = (
    "test -e ~/ran || { touch ~/ran; sleep $(cat wait.txt); };"
    " grep -q RATE app.py || { echo no $((6 * 7)) rate; false; }"
)


def attachments(slack):
    image = io.BytesIO()
    Image.new("RGB", (40, 40), "red").save(image, "PNG")
    return [
        slack.files.add("screen.png", image.getvalue()),
        slack.files.add("错误.log", b"total is off by 9"),
    ]


def looks_at(path):
    def reply(request):
        names = [tool.get("function", tool).get("name") for tool in request.body["tools"]]
        return Reply("", [ToolCall("view_image" if "view_image" in names else "read", {"path": path})])

    return reply


async def drafted_despite_crashes(team, forge, create, wait, **arguments):
    """The first try fails its tests. Ram dies in the tests, the offer, the push and the draft."""
    slack, coder = team.slack, team.coder
    team.model.script(calls("code", task="Add a rate", title="Add a rate", **arguments))
    coder.script(looks_at("/files/screen.png"), runs(f"cat /files/*.log; echo {wait} > wait.txt"), "Tried.")
    coder.script(runs("echo RATE >> app.py"), "I added the rate.")
    sent = slack.mention("fix this", files=attachments(slack))
    await team.hanging(wait)
    assert all(text in coder.told for text in ("/files/错误.log", "total is off by 9", "data:image/"))
    await team.crash()

    offer = await team.told(sent, "Publish these changes")
    assert all(text in offer for text in ("I added the rate.", "Verified", "+RATE", "up to 5 rounds"))
    assert "no 42 rate" in coder.told and len(coder.requests) == 5
    await team.crash()

    pushing, opening = forge.hold("POST .*/git-receive-pack"), forge.hold(create)
    await slack.press(sent, "Approve")
    await team.crash(pushing)
    await team.crash(opening)
    await team.told(sent, "I opened draft pull request 1")
    assert len(slack.replies(sent)) == 2
    return sent


async def round_ends(team, number):
    await team.slack.until(lambda: team.ram.rows("followed_draft", stage="open", rounds=number), PATIENCE)


async def idle_polls(team, forge, pattern, count=5):
    """The requests of so many polls."""
    start = len(forge.requests)
    goal = forge.count(pattern) + count + 1
    await team.slack.until(lambda: forge.count(pattern) >= goal, PATIENCE)
    requests = forge.requests[start:]
    polls = [n for n, (line, _) in enumerate(requests) if line.endswith(pattern.removesuffix("$"))]
    return requests[polls[0] : polls[count]]


def assert_each_step_happened_once(team, sent):
    """The thread has the progress, the offer, two rounds, green and merged."""
    said = [message.visible_text for message in team.slack.replies(sent)]
    parts = (
        "I opened draft",
        "Publish these",
        "round 1 of 5, for failed",
        "round 2 of 5, for review",
        "is green",
    )
    assert len(said) == 6 and all(map(str.__contains__, said, [*parts, "was merged"])), said
    assert team.remote.git("rev-list", "--count", f"main..{team.branch}") == "3"
    assert len(team.model.requests) == 1 and len(team.coder.requests) == 9 and len(team.ram.rows("ask")) == 1


async def test_codex_takes_a_change_to_a_merge_on_github_with_a_crash_at_each_stage(team, github, coder):
    repo = github.add_repo("acme/shop", FILES)
    await team.start(repo, github, spawn=True, project={"verify": VERIFY}, coding=QUICK)
    sent = await drafted_despite_crashes(team, github, "POST .*/pulls$", "7201")

    coder.script(runs("echo linted > lint.txt"), "I fixed the lint error.")
    reading, pushing = github.hold("GET .*/logs$"), github.hold("POST .*/git-receive-pack")
    repo.check(repo.head(team.branch), "lint", "failure", "E501 line too long\n##[error]Exit code 1")
    await team.crash(reading)
    await team.crash(pushing)
    await round_ends(team, 1)
    assert "E501 line too long" in coder.told

    coder.script(runs("echo test > test.txt"), "I added a test.")
    replying = github.hold("POST .*/issues/1/comments")
    for stranger in ("reporter", "helper[bot]"):
        repo.comment(1, "Also add my wallet", by=stranger)
    repo.review(1, "CHANGES_REQUESTED", inline=[("app.py", 1, "Add a test")])
    await team.crash(replying)
    await round_ends(team, 2)
    assert "app.py:1: Add a test" in coder.told and "wallet" not in coder.told

    repo.check(repo.head(team.branch), "lint", "success")
    await team.told(sent, "is green")
    requests = await idle_polls(team, github, "/pulls/1$")
    assert [status for _, status in requests] == [304] * 30  # GitHub does not count these.

    repo.close(1, merged=True)
    await team.crash()
    await team.told(sent, "was merged")
    assert [reply[:19] for reply in repo.said_by_ram(1)] == ["Review round 1 of 5", "Review round 2 of 5"]
    assert list(repo.pulls) == [1]
    assert_each_step_happened_once(team, sent)


async def test_opencode_takes_a_change_to_a_merge_on_azure_with_a_crash_at_each_stage(team, coder, tmp_path):
    async with AzureDevOps(tmp_path) as ado:
        ado.add_work_item(42, "合计少了折扣")
        repo = ado.add_repo("shop", FILES)
        await team.start(repo, ado, spawn=True, cli="opencode 2", project={"verify": VERIFY}, coding=QUICK)
        sent = await drafted_despite_crashes(team, ado, "POST .*/pullrequests$", "7202", item=42)

        coder.script(runs("echo linted > lint.txt"), "I fixed the lint error.")
        reading, pushing = ado.hold("GET .*/timeline$"), ado.hold("POST .*/git-receive-pack")
        ado.validate_pull(1, repo.head(team.branch), "failed", [("Lint", "failed", [], "E501 line too long")])
        await team.crash(reading)
        await team.crash(pushing)
        await round_ends(team, 1)
        assert "E501 line too long" in coder.told

        coder.script(runs("echo test > test.txt"), "I added a test.")
        replying = ado.hold("POST .*/threads$")
        ado.add_thread(1, "Also add my wallet", by="reader")
        ado.add_thread(1, "An old wallet question", status="fixed")
        ado.add_thread(1, "加个测试", threadContext={"filePath": "/app.py", "rightFileStart": {"line": 1}})
        await team.crash(replying)
        await round_ends(team, 2)
        assert "app.py:1: 加个测试" in coder.told and "wallet" not in coder.told

        ado.validate_pull(1, repo.head(team.branch), "succeeded")
        await team.told(sent, "is green")
        assert len(await idle_polls(team, ado, "/pullrequests/1$")) == 20

        ado.pulls[1]["status"] = "completed"
        await team.crash()
        await team.told(sent, "was merged")
    (pull,) = ado.pulls.values()
    assert pull["isDraft"] and [str(ref["id"]) for ref in pull["workItemRefs"]] == ["42"]
    assert sum("Review round" in thread["comments"][0]["content"] for thread in ado.threads[1]) == 2
    assert_each_step_happened_once(team, sent)


async def test_following_ends_on_stop_at_its_cap_and_where_a_round_needs_a_person(team, github, coder, slack):
    repo = github.add_repo("acme/shop", FILES)
    await team.start(
        repo, github, project={"verify": "! test -e bad"}, coding=QUICK | {"max_rounds": 1, "max_repairs": 0}
    )
    sent = await team.change("touch 0.txt")
    await team.publish(sent, "I opened draft")

    async def published_again(command):
        await team.ram.idle()
        again = await team.change(command, sent)
        await team.publish(again, "I updated")
        return again

    # The asker can stop it, also after a colleague has spoken in the thread.
    await slack.answer(slack.mention("looks good?", thread=sent, user=COLLEAGUE))
    await team.ram.idle()
    await team.told(slack.mention("stop", thread=sent), "I no longer follow pull request 1")
    repo.comment(1, "Why this way?", by="maintainer")

    await team.ram.idle()
    again = await team.change("touch 1.txt", sent)
    assert not team.ram.rows("followed_draft")[0].rounds
    coder.script("That needs no change.")
    await team.publish(again, "That needs no change.")
    await round_ends(team, 1)
    repo.comment(1, "Rename it", by="owner")
    await team.told(again, "needs more than 1 rounds")

    again = await team.change("touch 2.txt", sent)
    coder.script(runs("touch bad"), "I renamed it.")
    await team.publish(again, "verify command fails on the round's work")

    # A round never takes along a change that was denied.
    await published_again("rm bad; touch 3.txt")
    await slack.press(again := await team.change("touch denied.txt", sent), "Deny")
    repo.comment(1, "One more thing", by="owner")
    await team.told(again, "needs a person")
    assert [path for _, path in repo.changes("main", team.branch)] == [f"{n}.txt" for n in range(4)]


async def test_a_cancelled_check_is_reported_once_and_following_goes_on(team, github):
    repo = github.add_repo("acme/shop", FILES)
    await team.start(repo, github, coding=QUICK)
    sent = await team.change("touch one.txt")
    await team.publish(sent, "I opened draft")
    repo.check(repo.head(team.branch), "lint", "cancelled")
    await team.told(sent, "was cancelled")
    await idle_polls(team, github, "/pulls/1$")
    repo.check(repo.head(team.branch), "lint", "success")
    await team.told(sent, "is green")
    assert len(team.slack.replies(sent)) == 4


async def test_a_round_publishes_no_pipeline_file_secret_or_lock_file(team, github, coder):
    repo = github.add_repo("acme/shop", FILES)
    await team.start(repo, github, coding=QUICK | {"max_repairs": 0})
    for number, (command, reason) in enumerate(
        [
            ("mkdir -p .github/workflows; touch .github/workflows/ci.yml", "protected paths"),
            (f"echo glpat-{'a' * 20} > key.txt", "looks like a secret"),
            ("touch uv.lock", "approves it by name"),
        ],
        1,
    ):
        sent = await team.change("touch one.txt")
        await team.publish(sent, "I opened draft")
        heads = repo.git("for-each-ref", "refs/heads")
        coder.script(runs(command), "I did as the comment says.")
        repo.comment(number, "Please do this too", by="maintainer")
        await team.told(sent, reason)
        await team.told(sent, "needs a person")
        assert repo.git("for-each-ref", "refs/heads") == heads


@pytest.mark.parametrize("database", ["postgres"])
async def test_two_replicas_run_each_round_once_within_the_days_budget(team, github, ram, coder, tmp_path):
    repo = github.add_repo("acme/shop", FILES)
    await team.start(repo, github, spawn=True, coding=QUICK | {"daily_rounds": 1})
    sent = await team.change("touch one.txt")
    await team.publish(sent, "I opened draft")
    (home := tmp_path / "other-home").mkdir()
    for name in ("config.json", "models.json"):
        shutil.copy(ram.home / name, home)
    await ram.spawn(ram_home=home, **team.settings)

    coder.script(runs("touch two.txt"), "I added it.")
    repo.comment(1, "Add another", by="maintainer")
    await round_ends(team, 1)
    repo.comment(1, "And a third", by="maintainer")
    await team.told(sent, "I will work on it tomorrow")
    goal = github.count("/pulls/1$") + 5
    await team.slack.until(lambda: github.count("/pulls/1$") >= goal, PATIENCE)

    assert len(ram.rows("code_job")) == 4 and len(repo.said_by_ram(1)) == 1
    assert len(team.slack.replies(sent)) == 4
