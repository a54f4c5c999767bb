"""The cases of `speed` for code hosts and coding jobs. Each request to a code host takes 50 ms more."""

import asyncio
import time
from contextlib import asynccontextmanager

from tests.benchmarks.projects import fill
from tests.benchmarks.speed_of_tools import approve, log, use
from tests.benchmarks.stopwatch import PATIENCE, ms
from tests.features.code.triage.triaged_repo import TriagedRepo, report
from tests.support import calls
from tests.support.azure_devops import AzureDevOps
from tests.support.github import GitHub
from tests.support.projects import Team
from tests.support.responses import Coder, runs

LATENCY = 0.05


@asynccontextmanager
async def code_host(watch, kind):
    class Distant(kind):
        async def answer(self, request, handler):
            await asyncio.sleep(LATENCY)
            return await super().answer(request, handler)

    async with Distant(folder := watch.ram.home.parent) as host, Coder() as coder:
        yield host, Team(watch.ram, watch.slack, watch.model, coder, folder)


def change(remote, count):
    """A branch that changes so many files, and a review's comments on a fifth of them."""
    remote.commit("topic", {f"src/{n}.py": log(2000) for n in range(count)})
    return [{"path": f"src/{n}.py", "line": 1, "text": "Unused."} for n in range(count // 5)]


async def time_tools(watch, host, reads, writes):
    """Each is a list of (tool, size, arguments)."""
    for timer, uses in ((use, reads), (approve, writes)):
        for tool, size, arguments in uses:
            before = len(host.requests)
            took = await timer(watch, tool, count=1, **arguments)
            name = f"`{tool}`" + " of a diff" * ("diff" in arguments)
            name += ": to the card, from the click" * (timer is approve)
            yield name, ", ".join(filter(None, [size, f"{len(host.requests) - before} requests"])), took


async def github(watch, times):
    files, comments, failures = 10 * times, 30 * times, times
    async with code_host(watch, GitHub) as (host, team):
        inline = change(repo := host.add_repo("acme/shop"), files)
        repo.open_pull("topic", "Round the total")
        for n in range(comments):
            repo.open_issue(f"Wrong total {n}")
            repo.comment(1, log(300), by="maintainer")
            repo.comment(2, log(300))
        for n in range(failures):
            repo.check(repo.head("topic"), f"test-{n}", "failure", log(200_000) + "##[error]Exit code 1")
        await team.start(repo, host, spawn=True)
        await use(watch, "list_files", count=1)
        reads = [
            ("github_search", f"{comments} issues", {"words": "total"}),
            ("github_issue", f"{comments} comments", {"number": 2}),
            ("github_pull", f"{files} files", {"number": 1}),
            ("github_pull", "", {"number": 1, "diff": "/"}),
            ("github_checks", f"{failures} failed", {"ref": "#1"}),
        ]
        writes = [
            ("github_review", f"{len(inline)} comments", {"number": 1, "summary": "No.", "comments": inline}),
            ("github_new_issue", "", {"title": "Totals overflow", "body": log(300 * times)}),
        ]
        async for figure in time_tools(watch, host, reads, writes):
            yield figure


async def azure(watch, times):
    files, comments, failures = 10 * times, 30 * times, times
    async with code_host(watch, AzureDevOps) as (host, team):
        inline = change(repo := host.add_repo("shop"), files)
        for _ in range(2 * times):
            host.add_pull(repo, "topic", "Round the total")
        for n in range(1, comments + 1):
            host.add_work_item(n, f"Wrong total {n}")
            host.add_thread(1, log(300))
            host.comments[1].append(log(300))
            host.add_build(
                f"Service {n % 5}",
                "failed",
                steps=[("Test", "failed", [], log(200_000))] * failures * (n == 1),
            )
        await team.start(repo, host, spawn=True)
        await use(watch, "list_files", count=1)
        reads = [
            ("ado_search", f"{comments} items", {"words": "total"}),
            ("ado_work_item", f"{comments} comments", {"id": 1}),
            ("ado_pull_requests", f"{2 * times} open", {}),
            ("ado_pull_request", f"{files} files", {"id": 1}),
            ("ado_pull_request", "", {"id": 1, "diff": "/"}),
            ("ado_builds", "", {}),
            ("ado_build", f"{failures} failed", {"id": 1}),
        ]
        writes = [
            ("ado_comment", "", {"on": "work_item", "id": 1, "comment": log(250 * times)}),
            ("ado_review", f"{len(inline)} comments", {"id": 1, "summary": "No.", "comments": inline}),
            ("ado_new_work_item", "", {"title": "Totals overflow", "description": log(300 * times)}),
        ]
        async for figure in time_tools(watch, host, reads, writes):
            yield figure


async def coding(watch, times):
    """The real Codex runs one command. Ram polls the draft each second, in place of each minute."""
    files, changed = 1000 * times, 5 * times
    async with code_host(watch, GitHub) as (host, team):
        await asyncio.to_thread(fill, repo := host.add_repo("acme/shop"), files)
        settings = {"project": {"verify": "test -e README.md"}, "coding": {"poll_seconds": 1}}
        await team.start(repo, host, spawn=True, api="responses", **settings)
        edit = runs(f"for n in $(seq {changed}); do seq 100 >> src/0/$n.py; done"), "I made the change."
        watch.model.script(calls("code", task="Add a discount"))
        team.coder.script(*edit)
        began, offered = time.monotonic(), await watch.until_shown("Publish these", watch.mention)
        first, last = (team.coder.requests[n].at - began for n in (0, -1))
        yield "`code`: mention to the CLI's first request", f"{files:,} files", ms([first])
        yield "`code`: the CLI's last request to the offer", f"{changed} changed", ms([offered - last])
        await watch.click("Deny", "")
        await watch.ram.idle()
        watch.model.script(calls("publish"))
        asked = await watch.until_shown("Approve", watch.mention, thread=watch.sent)
        yield "`publish`: mention to the card", "", ms([asked])
        yield "`publish`: click to the draft", "", ms([await watch.click("Approve", "I opened draft")])

        team.coder.script(*edit)
        failure = repo.head(team.branch), "lint", "failure", log(20_000 * times)
        pushes, began = host.count("POST .*/git-receive-pack"), time.monotonic()
        repo.check(*failure)
        await watch.slack.until(lambda: host.count("POST .*/git-receive-pack") > pushes, PATIENCE)
        yield "A failed check to the pushed repair", "", ms([time.monotonic() - began])

        watch.sent = await team.order("sleep 7302", summary="")
        await team.hanging("7302")
        yield "Stop in a coding job", "", ms([await watch.click("Stop", "Coding was stopped")])


async def triage(watch, times):
    async with code_host(watch, GitHub) as (host, team):
        await (triaged := TriagedRepo(host, team)).start(spawn=True, poll_seconds=1)
        watch.model.default, began = report("other"), time.monotonic()
        numbers = [triaged.repo.open_issue(f"Wrong total {n}", by="maintainer") for n in range(times)]
        await watch.slack.until(lambda: all(map(triaged.repo.said_by_ram, numbers)), PATIENCE)
        size = f"{len(numbers)} issues, {len(host.requests)} requests"
        yield "Until each has its reply, with a poll each second", size, ms([time.monotonic() - began])
