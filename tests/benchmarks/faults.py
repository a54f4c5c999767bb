"""The seeded fault run: a real `ram serve` under load, while all that can go wrong does.

    python -m tests.benchmarks.faults [--mentions 2000] [--kills 100] [--seed 0]
    python -m tests.benchmarks.faults --postgres --replicas 3 --mentions 1000

Slack's rate limits are on, and they set the pace. Its agent features are switched on half-way.
People edit and delete messages, and a watch looks into alerts. Others have messages sent, sign in to an MCP
server, and take changes to a merge on a GitHub that fails too.
The provider is down once, and the disk is full once.
The seed fixes the mentions, the kills and the odds of each fault; what a kill hits is up to the machine.
"""

import argparse
import asyncio
import contextlib
import math
import resource
import sys
import time
from collections import Counter
from dataclasses import replace
from random import Random

from tests.benchmarks.audit import audit
from tests.benchmarks.crowd import CONFIG, Crowd
from tests.benchmarks.errands.drafts import Drafts
from tests.benchmarks.errands.messages import Messages
from tests.benchmarks.errands.sign_ins import SignIns
from tests.benchmarks.rig import print_header, print_row, rig
from tests.support import Reply

MENTIONS_A_SECOND = 3.5  # with cards and live messages, about the 300 posts a minute that Slack takes
SILENCE_SECONDS = 3  # after which Ram gives up on a stalled model
PATIENCE = 120  # seconds without a call to Slack, after which what is still wrong counts as a fault
LONGEST_WAIT = 3600  # recovery and catching up read one thread a call, and Slack allows 50 a minute
FULL_DISK_BYTES = (
    4096  # no file may be written past this: a tool's note fits, a page of the database does not
)
SLACK_METHODS = (
    *("chat.postMessage", "chat.update", "chat.delete", "conversations.replies", "conversations.history"),
    *("chat.startStream", "chat.appendStream", "chat.stopStream", "agents.sessions.setStatus"),
    *("files.completeUploadExternal", "conversations.open", "conversations.members"),
    *("views.open", "views.update"),
)


class Havoc:
    def __init__(self, ram, crowd, errands, seed):
        self.done = Counter()
        self._ram, self._slack, self._crowd, self._errands = ram, ram.slack, crowd, errands
        self._random, self._kills = Random(f"faults {seed}"), Random(f"kills {seed}")
        self._transport = ram.slack.courier.transport
        self._spoiled = set()
        self._provider_is_down = False
        self._starting = None

    def begin(self):
        self._ram.model.default, self._slack.courier.transport = self._respond, self
        self._slack.faults.rate_limits = True
        for method in SLACK_METHODS:
            self._slack.fail(method, **self._sometimes("Extra 429s"))
            self._slack.hang_up(method, **self._sometimes("Slack calls accepted, then cut off"))
            self._slack.fail(
                method, "fatal_error", status=500, **self._sometimes("Slack calls lost to a 500")
            )

    async def mention(self, count, seconds):
        for number in range(count):
            self._slack.workspace.agent_features = number >= count // 2
            self._slack.events.mention_first = self._random.random() < 0.5
            sent = self._crowd.mention()
            if self._happens("Mentions delivered twice", 0.2):
                asyncio.get_running_loop().call_later(self._random.uniform(0, 5), self._slack.redeliver, sent)
            for errand in self._errands:
                if number % errand.every == 0:
                    errand.start()
            if self._happens("Alerts", 0.15):
                alert = self._crowd.alert()
                if self._happens("Alerts delivered twice", 0.3):
                    asyncio.get_running_loop().call_later(
                        self._random.uniform(0, 5), self._slack.redeliver, alert
                    )
            if self._happens("Sockets dropped", 0.02):
                await self._slack.socket.disconnect()
            if self._happens("Sockets gone silent", 0.003):
                self._slack.socket.go_silent()
            await asyncio.sleep(seconds / count)

    async def kill(self, count, seconds):
        began = time.monotonic()
        for moment in sorted(self._kills.uniform(0, seconds) for _ in range(count)):
            await asyncio.sleep(max(self._kills.random(), began + moment - time.monotonic()))
            process = self._kills.choice(self._ram.processes)
            await process.kill()
            self.done["`kill -9`"] += 1
            self._starting = process
            await process.start()
            self._starting = None

    async def take_provider_down(self, after, seconds):
        await asyncio.sleep(after)
        self._provider_is_down = True
        await asyncio.sleep(seconds)
        self._provider_is_down = False

    async def fill_disk(self, after, seconds):
        """The kernel refuses Ram's writes, to its database, its files and its log alike."""
        await asyncio.sleep(after)
        until = time.monotonic() + seconds
        while time.monotonic() < until:  # again and again, as a restarted process has no limit
            self._limit_files(FULL_DISK_BYTES)
            await asyncio.sleep(0.1)
        self._limit_files(resource.RLIM_INFINITY)
        self.done["Seconds with a full disk"] = seconds

    def _limit_files(self, size):
        """A process that is still starting is spared: it would rightly refuse to start."""
        for process in self._ram.processes:
            if process is not self._starting and process.popen.poll() is None:
                with contextlib.suppress(ProcessLookupError):
                    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    async def attempt(self, delivery):
        """As Slack's transport, lets later events overtake this one."""
        if self._happens("Events held back", 0.1):
            await asyncio.sleep(self._random.uniform(0, 2))
        return await self._transport.attempt(delivery)

    def _respond(self, request):
        """Outside the outage, only a request's first try is spoiled."""
        if self._provider_is_down:
            self.done["Model requests refused in the outage"] += 1
            return Reply("Service unavailable", status=503)
        reply, first_try = self._crowd.respond(request), request.text not in self._spoiled
        self._spoiled.add(request.text)
        if first_try and self._happens("Model streams broken", 0.05):
            return replace(reply, text=reply.chunks[:2], broken=True)
        if first_try and self._happens("Model streams stalled", 0.03):
            return replace(reply, text=[*reply.chunks[:2], asyncio.Event()])
        return reply

    def _sometimes(self, name):
        return {"times": math.inf, "when": lambda _: self._happens(name, 0.02)}

    def _happens(self, name, odds):
        if happens := self._random.random() < odds:
            self.done[name] += 1
        return happens


async def settled(ram, crowd, errands):
    """What is wrong once Ram has finished, or has left Slack alone for long."""
    began = time.monotonic()
    while True:
        await asyncio.sleep(1)
        problems, now = audit(ram, crowd, errands), time.monotonic()
        finished = not (any(problems.values()) or ram.slack.courier.pending or crowd.regrets)
        if finished or now > min(ram.slack.calls[-1].at + PATIENCE, began + LONGEST_WAIT):
            return problems


async def fault_run(mentions, kills, seed=0, replicas=1, speed=1, outage=60, full_disk=20, **options):
    """Returns what was done to Ram, and by name the lists of what is wrong at the end."""
    async with rig(**options) as ram, contextlib.AsyncExitStack() as stack:
        ram.slack.clock.speed = speed
        crowd = Crowd(ram.slack, Random(seed), channels=20)
        errands = Messages(ram, crowd), SignIns(ram, crowd), Drafts(ram, crowd, Random(f"GitHub {seed}"))
        _, sign_ins, drafts = [await stack.enter_async_context(errand) for errand in errands]
        models = {ram.model.name: {"silence_seconds": SILENCE_SECONDS}, "coder": drafts.model}
        ram.write("models.json", {"providers": {"coding": drafts.provider}, "models": models})
        for _ in range(replicas):
            await ram.spawn(CONFIG | sign_ins.config | drafts.config, env=sign_ins.env | drafts.env)
        await drafts.bind()
        ram.model.default = crowd.respond
        await ram.slack.answer(crowd.ask_for_watch())
        havoc = Havoc(ram, crowd, errands, seed)
        seconds, began = mentions / MENTIONS_A_SECOND, time.monotonic()
        havoc.begin()
        cards = asyncio.create_task(crowd.answer_cards())
        await asyncio.gather(
            havoc.mention(mentions, seconds),
            havoc.kill(kills, seconds),
            havoc.take_provider_down(seconds / 5, outage),
            havoc.fill_disk(seconds * 2 / 3, full_disk),
        )
        problems = await settled(ram, crowd, errands)
        cards.cancel()
        messages = ram.slack.workspace.messages.values()
        shown = (f"{m.channel} {m.root} {m.user}: {m.visible_text!r}\n" for m in messages)
        (ram.home.parent / "messages.log").write_text("".join(shown))
        (ram.home.parent / "slack.log").write_text("".join(f"{call}\n" for call in ram.slack.calls))
        return _tally(ram, crowd, havoc, errands) | {"Seconds": round(time.monotonic() - began)}, problems


def _tally(ram, crowd, havoc, errands):
    done = havoc.done + Counter(f"Mentions: {job.kind}" for job in crowd.jobs.values() if job.kind != "alert")
    done = sum((errand.done for errand in errands), done)
    done["Messages edited or deleted"] = len(crowd.removed)
    done["429s in all"] = sum(call.error == "ratelimited" for call in ram.slack.calls)
    done.update(f"Tools that worked: {job.kind}" for job in crowd.jobs.values() if job.tool_worked)
    done["Side effects cut by a kill"] = len(ram.rows("tool_call", status="interrupted"))
    done["Scheduled runs"] = len(ram.rows("conversation", source="scheduler"))
    return dict(sorted(done.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mentions", type=int, default=2000)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--replicas", type=int, default=1, help="more than one needs --postgres")
    parser.add_argument("--speed", type=float, default=1, help="of Slack's clock, and so of its rate limits")
    parser.add_argument("--outage", type=float, default=60, help="seconds for which the provider is down")
    parser.add_argument("--full-disk", type=float, default=20, help="seconds for which the disk is full")
    parser.add_argument("--keep", help="a new folder that keeps Ram's home, its logs and Slack's")
    done, problems = asyncio.run(fault_run(**vars(parser.parse_args())))
    print_header("Fault run", "Count")
    for name, count in done.items():
        print_row(name, count)
    for name, found in problems.items():
        print_row(f"**{name}**", f"{len(found)}: {', '.join(found[:10])}" if found else 0)
    sys.exit(any(problems.values()))


if __name__ == "__main__":
    main()
