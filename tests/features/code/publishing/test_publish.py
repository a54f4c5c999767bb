from types import SimpleNamespace

import pytest

from ram.features.schedules.scheduler import Scheduler
from tests.support import ADMIN, COLLEAGUE, MEMBER, calls
from tests.support.projects import FILES, PATIENCE, git
from tests.support.responses import runs

TOKEN = "ghp_" + "a1" * 18
WRITE_TOKEN = f"printf 'ghp_%s' {TOKEN[4:]}"


@pytest.fixture
async def repo(github):
    return github.add_repo("acme/shop", FILES)


async def test_approval_opens_one_draft_and_further_requests_update_it(team, github, repo, slack, model):
    await team.start(repo, github, project={"verify": "grep -q RATE app.py && touch coverage.txt"})
    main = repo.head("main")
    sent = await team.change("echo RATE >> app.py", title="Add a rate", summary="I added the rate.")
    await slack.press(sent, "Approve", user=COLLEAGUE)
    assert repo.branches() == ["main"]

    assert "Verified" in await team.publish(sent, "I opened draft pull request")
    (pull,) = repo.pulls.values()
    assert (pull["draft"], pull["title"], pull["base"]["ref"]) == (True, "Add a rate", "main")
    assert "I added the rate." in pull["body"]

    repo.commit(team.branch, {"review.txt": "from a reviewer\n"})
    again = await team.change("cp review.txt test.txt", sent, title="Add a test", summary="I added a test.")
    assert "github_pull" in model.last.tools
    await team.publish(again, "I updated pull request")
    (pull,) = repo.pulls.values()
    assert "I added a test." in pull["body"]
    assert repo.git("log", "--format=%an: %s", f"main..{team.branch}").splitlines() == [
        "Ram: Add a test",
        "member: Change files",
        "Ram: Add a rate",
    ]
    assert repo.changes("main", team.branch) == [("M", "app.py"), ("A", "review.txt"), ("A", "test.txt")]
    assert repo.head("main") == main


async def test_publishing_outlasts_a_short_outage_of_the_host(team, github, repo):
    await team.start(repo, github)
    sent = await team.change("touch new.txt")
    github.fail("POST .*/git-receive-pack", 502)
    github.fail("POST .*/pulls$", 502, done=True)
    await team.slack.press(sent, "Approve")
    await team.slack.until(
        lambda: any(job.finished_at for job in team.ram.rows("code_job", kind="publish")), PATIENCE
    )
    assert team.ram.rows("code_job")[-1].report.startswith("I opened draft pull request 1")
    assert list(repo.pulls) == [1]


@pytest.mark.parametrize(
    ("verify", "verdict"), [("", "Not verified"), ("echo 2 tests broke; false", "Verification failed")]
)
async def test_the_asker_and_the_draft_say_when_it_is_not_verified(team, github, repo, verify, verdict):
    await team.start(repo, github, project={"verify": verify}, coding={"max_repairs": 0})
    assert verdict in await team.publish(await team.change("touch new.txt"), "I opened draft")
    assert repo.pulls[1]["body"].split("\n\n")[1].startswith(f"**{verdict}")


async def test_a_denied_change_stays_here_until_it_is_asked_for(team, slack, model):
    await team.start()
    sent = await team.change("touch new.txt")
    await slack.press(sent, "Deny")
    await team.told(sent, "Nothing was published")
    assert team.remote.branches() == ["main"]

    model.script(calls("publish"))
    again = slack.mention("publish it after all", thread=sent)
    await team.told(again, "Publish these changes")
    await team.publish(again, "I pushed the branch")
    assert team.remote.changes("main", team.branch) == [("A", "new.txt")]


async def test_protected_paths_and_secrets_are_never_offered(team, ram):
    await team.start(coding={"max_repairs": 0})
    for command, reason in [
        ("mkdir -p .github/workflows; touch .github/workflows/ci.yml", "protected paths"),
        ("echo x > .env; git add -f .env", "protected paths"),
        (f"{WRITE_TOKEN} > key.py", "a secret is added in `key.py`"),
        (f"(printf '\\0'; {WRITE_TOKEN}) > key.bin", "a secret is added in `key.bin`"),
    ]:
        sent = await team.order(command)
        assert reason in await team.told(sent, "cannot be published")
        assert TOKEN not in team.diffs(sent)[0]
    team.model.script(calls("publish"))
    assert reason in await team.told(team.ask("publish anyway", sent), "Nothing was published")
    assert team.remote.branches() == ["main"] and not ram.rows("ask")


async def test_a_secret_is_repaired_and_a_lock_file_is_published_once_the_offer_names_it(team, coder, ram):
    await team.start()
    coder.script(runs(f"seq 2000 > uv.lock; {WRITE_TOKEN} > key.py"), "Bumped.", runs("rm key.py"), "Bumped.")
    sent = await team.change("")
    assert "a secret is added in `key.py`" in coder.told and "+2000" in team.diffs(sent)[0]
    await team.told(sent, "Lock file: uv.lock")
    await team.publish(sent, "I pushed")
    assert team.remote.changes("main", team.branch) == [("A", "uv.lock")]

    team.configure(project={"protected_paths": ["*.lock"]}, coding={"max_repairs": 0})
    await ram.restart()
    await team.told(await team.order("echo 2 > uv.lock", sent), "protected paths are changed")


async def test_repairs_end_at_their_limit_and_the_offer_shows_the_failure(team, coder):
    await team.start(project={"verify": "echo 2 tests broke; false"})
    coder.script(*(reply for n in range(3) for reply in (runs(f"touch {n}.txt"), f"Try {n}.")))
    offer = await team.told(await team.change(""), "Verification failed")
    assert all(text in offer for text in ("Try 2.", "2 tests broke", "Publish these changes"))
    assert len(coder.requests) == 6


async def test_an_offer_from_before_verdicts_is_tested_when_published_and_not_followed(
    team, github, repo, ram
):
    await team.start(repo, github, project={"verify": "true"})
    sent = await team.change("touch new.txt")
    await ram.stop()
    detail = ram.rows("ask")[0].detail.partition("\n\n")[0]
    ram.sql(
        "UPDATE ask SET title = 'Publish these changes as a draft pull request?', detail = :old", old=detail
    )
    ram.sql("DELETE FROM state WHERE name IN ('verdict', 'shown_in_offer', 'progress_key')")
    await ram.start(**team.settings)

    assert "Verified" in await team.publish(sent, "I opened draft")
    assert len(ram.rows("ask")) == 1 and not ram.rows("followed_draft")


async def test_the_clis_own_commits_are_not_published(team):
    await team.start()
    sent = await team.change(f"{WRITE_TOKEN} > key.py; git add .; git commit -m oops; echo clean > key.py")
    await team.publish(sent, "I pushed")
    assert TOKEN not in team.remote.git("log", "--all", "-p")


async def test_a_refusal_by_the_host_is_reported_and_publishing_can_be_tried_again(team, github, repo):
    await team.start(repo, github)
    repo.allows_drafts = False
    sent = await team.change("touch new.txt")
    assert "no draft pull requests" in await team.publish(sent, "Publishing failed. ")

    repo.allows_drafts = True
    team.model.script(calls("publish"))
    await team.told(again := team.ask("try again", sent), "Publish these changes")
    await team.publish(again, "I opened draft")


async def test_commits_pushed_meanwhile_are_kept_and_a_conflict_goes_back_to_the_cli(team, coder):
    await team.start()
    sent = await team.change("echo one > a.txt")
    await team.publish(sent, "I pushed")
    again = await team.change("echo mine > a.txt", sent)
    theirs = team.remote.commit(team.branch, {"a.txt": "theirs\n"})
    await team.publish(again, "Ask me to resolve that")
    assert team.remote.head(team.branch) == theirs

    team.model.script(calls("publish"))
    await team.told(again := team.ask("publish anyway", sent), "Nothing was published")

    await team.publish(await team.change("echo both > a.txt", sent), "I pushed")
    assert "conflict markers" in coder.told
    assert team.remote.git("rev-parse", f"{team.branch}^") == theirs


async def test_after_a_merge_the_thread_gets_a_new_draft(team, github, repo):
    await team.start(repo, github)
    sent = await team.change("touch one.txt")
    await team.publish(sent, "I opened draft")
    repo.git("update-ref", "refs/heads/main", repo.head(team.branch))
    repo.close(1, merged=True)

    await team.publish(await team.change("touch two.txt", sent), "I opened draft")
    assert repo.changes("main", repo.pulls[2]["head"]["ref"]) == [("A", "two.txt")]


async def test_a_colleagues_pull_request_gets_a_draft_into_its_branch_and_a_forks_none(team, github, repo):
    await team.start(repo, github)
    head = repo.commit("feature", {"feature.txt": "x\n"})
    theirs, fork = (
        repo.open_pull("feature", "A feature"),
        repo.open_pull("feature", "Fork", fork="guest/shop"),
    )
    await team.told(await team.order("", pull_request=fork), "never runs a fork's code")

    await team.publish(await team.change("cp feature.txt test.txt", pull_request=theirs), "I opened draft")
    assert (repo.pulls[3]["base"]["ref"], repo.head("feature")) == ("feature", head)

    await team.publish(await team.change("touch more.txt", pull_request=3), "I updated pull request")
    assert len(repo.pulls) == 3


async def test_a_checkout_without_a_remote_gets_a_diff_and_no_offer(team, slack, ram):
    await team.start()
    git(team.checkout, "remote", "remove", "origin")
    await slack.reply(slack.command("bind shop", user=ADMIN), "no remote")
    await team.told(await team.order("touch new.txt"), "Unpublished changes")
    await ram.idle()
    assert not ram.rows("ask")


async def test_the_forge_can_be_named_where_the_remote_does_not_tell(team, github, repo):
    repo.url = str(repo.path)
    await team.start(repo, github, project={"forge": "github:acme/shop"})
    await team.publish(await team.change("touch new.txt"), "I opened draft")
    assert repo.pulls[1]["head"]["ref"] == team.branch


async def test_an_agent_that_may_code_may_publish(team, ram):
    ram.write("agents/coder.json", {"allowed_tools": ["code"]})
    await team.start()
    await team.publish(await team.change("touch new.txt"), "I pushed")


async def test_a_task_whose_agent_alone_may_code_ends_with_the_offer_to_publish(team, ram, slack, model):
    ram.write("agents/chat.json", {"sources": ["slack"], "allowed_tools": ["schedule"]})
    ram.write("agents/tasks.json", {"sources": ["scheduler"], "allowed_tools": ["code"]})
    await team.start()
    await team.use("schedule", prompt="tidy up", cron="0 9 1 1 *")
    model.script(calls("code", task="Tidy up"))
    team.coder.script(runs("touch new.txt"), "I tidied up.")

    await Scheduler(ram.host).fire_due(ram.rows("schedule")[0].due_at)

    offer = await slack.posted("Publish these changes", timeout=PATIENCE)
    thread = SimpleNamespace(
        channel=offer.channel, ts=offer.thread_ts, thread_ts=offer.thread_ts, user=MEMBER
    )
    await slack.press(thread, "Approve")
    await slack.posted("I pushed", timeout=PATIENCE)
    model.script("I cannot code.")
    await slack.reply(slack.mention("once more", thread=thread), "I cannot code.")
    assert not {"code", "publish"} & {*model.last.tools}


async def test_a_draft_that_another_thread_takes_up_keeps_its_description_and_issue(team, github, repo):
    await team.start(repo, github)
    await team.publish(await team.change("touch one.txt", item=12, summary="The first part."), "I opened")
    later = await team.change("touch two.txt", pull_request=1, summary="The second part.")
    await team.publish(later, "I updated")
    assert all(
        part in repo.pulls[1]["body"] for part in ("The first part.", "The second part.", "Closes #12")
    )
