"""People take a change to a merge: the real Codex codes, a check fails, and a reviewer asks for more.

Each task, failed check and review names a mark, such as `review-3`, which the CLI appends to one file.
So the merged file shows which work was done twice.
"""

import asyncio
import json
import re
from collections import Counter
from dataclasses import dataclass, field

from tests.benchmarks.errands.errand import LOOK_SECONDS, Errand
from tests.support import ADMIN
from tests.support.github import GitHub
from tests.support.projects import PATIENCE, PROGRAMS, git
from tests.support.responses import KEY, Coder, runs

CHANNEL = "C0CODE"
MARK = re.compile(r"\b(?:change|lint|review)-\d\w*")
# After these, Ram waits for a person. A round that fails always ends in the last one.
DEAD_END = re.compile(
    r"(Coding|Publishing) (failed|was interrupted)( after [\w ]+)?\.$|Pull request \d+ needs a person"
)
MAX_ASKS = 40
WRITES = ("POST .*/pulls$", "PATCH .*/pulls/", "POST .*/comments$", "POST .*/git-receive-pack")
READS = (r"GET .*/pulls/\d+$", "GET .*/check-runs$", "GET .*/logs$", "GET .*/reviews$")
FAULT_ODDS = 0.15  # for each of these, whenever a draft takes a step


@dataclass
class Change:
    title: str
    asks: list = field(default_factory=list)  # the jobs in its thread
    read: set = field(default_factory=set)  # the messages that the person has acted on


class Drafts(Errand):
    kind, every = "code", 75

    def __init__(self, ram, crowd, random):
        super().__init__(ram, crowd)
        self._random, self._changes, self._files = random, [], {}

    async def __aenter__(self):
        self._github = await self.stack.enter_async_context(GitHub(self.ram.home.parent))
        self._coder = await self.stack.enter_async_context(Coder())
        self._coder.default, self._repo = _code, self._github.add_repo("acme/shop", {"work.txt": "start\n"})
        (root := self.ram.home.parent / "repos").mkdir()
        git(root, "clone", "-q", str(self._repo.path), "shop")
        git(root / "shop", "remote", "set-url", "origin", self._repo.url)
        coding = {"cli": "codex", "model": "coder", "programs": {"codex": str(PROGRAMS["codex"])}}
        coding |= {"poll_seconds": 1, "daily_rounds": 10_000}
        self.config = {"project_roots": [str(root)], "coding": coding}
        self.env, self.model = self._github.env, {"provider": "coding", "id": "coder-1"}
        self.provider = {"endpoint": self._coder.base_url, "api_key": KEY, "api_mode": "responses"}
        return self

    async def bind(self):
        await self.slack.reply(
            self.slack.command("bind shop", user=ADMIN, channel=CHANNEL), "now bound", PATIENCE
        )

    async def run(self, number):
        self._changes.append(change := Change(f"Change {number}"))
        self._ask(change, channel=CHANNEL)
        if not await self._hears(change, "is green"):
            return False
        pull = self._pulls(change)[0]["number"]
        self._spoil_github()
        self._repo.review(pull, "CHANGES_REQUESTED", inline=[("work.txt", 1, f"Add review-{number}")])
        if not await self._hears(change, "is green"):
            return False
        self._repo.close(pull, merged=True)
        self.done["Drafts merged"] += 1
        self.done["Rounds pushed"] += len(self._repo.said_by_ram(pull))
        return await self._hears(change, "was merged")

    def next_call(self, job, _request):
        (change,) = (change for change in self._changes if job in change.asks)
        task = f"Add change-{job.name.removeprefix('job-')}"
        return None if job is not change.asks[-1] else ("code", {"task": task, "title": change.title})

    def expects(self, post):
        return post.channel == CHANNEL

    def problems(self):
        branches = [name for name in self._repo.branches() if name != "main"]
        with_pull = {pull["head"]["ref"] for pull in self._repo.pulls.values()}
        return {
            "Drafts not followed to their merge": self.unfinished,
            "Steps of a draft lost or doubled": [
                f"{change.title}: {step}" for change in self._changes for step in self._wrong_steps(change)
            ],
            "Branches without a draft": [name for name in branches if name not in with_pull],
            "Histories of the CLI that a provider refuses": self._coder.malformed,
        }

    def _wrong_steps(self, change):
        if len(pulls := self._pulls(change)) != 1:
            yield f"{len(pulls)} pull requests"
            return
        said = [message.markdown for message in self.slack.replies(change.asks[0].sent)]
        rounds = [text for text in said if text.startswith("**Review round")]
        replies = self._repo.said_by_ram(pulls[0]["number"])
        counts = {
            "notices of green": (sum("is green" in text for text in said), 2),
            "notices of the merge": (sum("was merged" in text for text in said), 1),
            "rounds for the review": (sum("for review comments" in text for text in rounds), 1),
            "replies to pushed rounds": (len(replies), sum("I updated" in text for text in rounds)),
        }
        yield from (f"{found} {name}" for name, (found, wanted) in counts.items() if found != wanted)
        marks = Counter(self._work(pulls[0]["head"]["sha"]).split())
        yield from (f"{mark} coded twice" for mark, times in marks.items() if times > 1)

    def _ask(self, change, **where):
        self._spoil_github()
        change.asks.append(self.crowd.ask(self.kind, **where))

    async def _hears(self, change, text):
        """Wait for a new message with this text. Meanwhile CI runs, and the person does as Ram asks."""
        while len(change.asks) <= MAX_ASKS:
            await asyncio.sleep(LOOK_SECONDS * 3)
            for pull in self._pulls(change):
                self._check(pull["head"]["sha"])
            for message in self.slack.replies(change.asks[0].sent):
                if message.ts in change.read:
                    continue
                if text in message.markdown:
                    change.read.add(message.ts)
                    return True
                if DEAD_END.match(message.markdown):
                    change.read.add(message.ts)
                    self.done["Changes that a person was told to ask for again"] += 1
                    self._ask(change, thread=change.asks[0].sent)
        return False

    def _check(self, head):
        if not self._repo.checks[head]:
            self._spoil_github()
            conclusion = "success" if "lint-" in self._work(head) else "failure"
            self._repo.check(head, "style", conclusion, f"Add lint-0{head[:8]}\n##[error]Exit code 1")

    def _spoil_github(self):
        """Half of the writes that fail take effect all the same."""
        for pattern in (*WRITES, *READS):
            if self._random.random() < FAULT_ODDS:
                self._github.fail(pattern, 502, done=self._random.random() < 0.5)
        self.done["GitHub calls failed with 502"] = sum(status == 502 for _, status in self._github.requests)

    def _pulls(self, change):
        numbers = [number for number, issue in self._repo.issues.items() if issue["title"] == change.title]
        return [self._repo.pull(number) for number in numbers]

    def _work(self, commit):
        if commit not in self._files:
            self._files[commit] = self._repo.git("show", f"{commit}:work.txt")
        return self._files[commit]


def _code(request):
    """The CLI's model: one command for the latest task, and then a summary."""
    items = request.body["input"]
    if items[-1].get("type") == "function_call_output":
        return "I added it."
    mark = MARK.findall(json.dumps([item for item in items if item.get("role") == "user"]))[-1]
    return runs(f"echo {mark} >> work.txt")(request)
