"""A team with a checkout, a code host and the real coding CLIs."""

import asyncio
import platform
import subprocess
from pathlib import Path

import psutil
import pytest

# These imports let `ram.rows` know the tables while Ram is another process.
from ram.features.code.following import queries  # noqa: F401
from ram.store import jobs  # noqa: F401
from tests.support import ADMIN, calls
from tests.support.git_host import GIT_ENV, BareRepository
from tests.support.github import GitHub
from tests.support.responses import KEY, Coder, runs

MODULES = Path(__file__).parents[1] / "clis" / "node_modules"
CPU = "arm64" if platform.machine() == "aarch64" else "x64"
PROGRAMS = {
    "codex": MODULES / "@openai/codex/bin/codex.js",
    "opencode 1": MODULES / "opencode-ai/bin/opencode.exe",
    "opencode 2": MODULES / f"@opencode/cli-linux-{CPU}/bin/opencode",
}
FILES = {
    "AGENTS.md": "Prices are in cents.\n",
    "app.py": "def total(prices):\n    return sum(prices)\n",
    ".gitignore": "*.secret\nbuild/\n.env\n",
}
PATIENCE = 120  # OpenCode is slow to start on a busy machine


def git(folder, *arguments):
    done = subprocess.run(["git", "-C", folder, *arguments], env=GIT_ENV, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def alive(marker):
    return [p for p in psutil.process_iter(["cmdline"]) if marker in (p.info["cmdline"] or ())]


class Team:
    def __init__(self, ram, slack, model, coder, folder):
        self.ram, self.slack, self.model, self.coder = ram, slack, model, coder
        self.folder, self.root = folder, folder / "repos"
        self.root.mkdir()
        self.process = None

    def bare(self, name="shop", files=FILES):
        path = self.folder / f"{name}.git"
        return BareRepository(path, str(path), files)

    def clone(self, remote, name="shop"):
        git(self.root, "clone", "-q", str(remote.path), name)
        git(self.root / name, "remote", "set-url", "origin", remote.url)
        return self.root / name

    def configure(self, project=None, coding=None, cli="codex", **more):
        name = cli.split()[0]
        usual = {"cli": name, "model": "coder", "programs": {name: str(PROGRAMS[cli])}}
        self.ram.configure(
            project_roots=[str(self.root)],
            projects={"shop": project or {}},
            coding=usual | (coding or {}),
            **more,
        )

    async def start(
        self, remote=None, forge=None, *, api="chat_completions", model_id="coder-1", spawn=False, **config
    ):
        """Run Ram, with a checkout of `remote` bound to the channel."""
        self.remote = remote or self.bare()
        self.checkout = self.clone(self.remote)
        self.configure(**config)
        provider = {"endpoint": self.coder.base_url, "api_key": KEY, "api_mode": api}
        model = {"provider": "coding", "id": model_id, "price": {"input": 1, "output": 2}}
        self.ram.write("models.json", {"providers": {"coding": provider}, "models": {"coder": model}})
        self.settings = {name.lower(): value for name, value in (forge.env if forge else {}).items()}
        if spawn:
            self.process = await self.ram.spawn(**self.settings)
        else:
            await self.ram.start(**self.settings)
        await self.slack.reply(self.slack.command(f"bind {self.checkout}", user=ADMIN), "now bound")

    def ask(self, text, thread=None, **options):
        return self.slack.mention(text, **({"thread": thread} if thread else {}), **options)

    async def use(self, tool, thread=None, /, **arguments):
        """What the tool returns to the model."""
        self.model.script(calls(tool, **arguments), "Looked.")
        await self.slack.reply(self.ask("look", thread), "Looked.")
        return self.model.tool_results[-1]

    async def order(self, command, thread=None, *, summary="I made the change.", **arguments):
        """Have the CLI run one command, without waiting for it."""
        self.model.script(calls("code", **{"task": "Add a discount"} | arguments))
        if command:
            self.coder.script(runs(command), *([summary] if summary else []))
        jobs_before = len(self.ram.rows("code_job"))
        sent = self.ask("please change it", thread)
        await self.slack.until(lambda: len(self.ram.rows("code_job")) > jobs_before, PATIENCE)
        return sent

    async def change(self, command, thread=None, **options):
        """The same, up to the offer to publish."""
        sent = await self.order(command, thread, **options)
        await self.told(sent, "Publish these changes")
        return sent

    async def publish(self, sent, expecting):
        await self.slack.press(sent, "Approve")
        return await self.told(sent, expecting)

    async def told(self, sent, text, since=None):
        def found():
            posted = (m for m in self.slack.replies(sent) if m.ts > (since or sent).ts)
            return next((m.visible_text for m in posted if text in m.visible_text), None)

        return await self.slack.until(found, PATIENCE)

    def diffs(self, sent):
        """A short diff is a part of the result's message, and a long one is a file."""
        found = []
        for message in self.slack.replies(sent):
            _, start, rest = message.visible_text.partition("diff --git")
            found += [f"{start}{rest}\n"] * bool(start) + [
                self.slack.content(f).decode() for f in message.files
            ]
        return found

    async def crash(self, reached=None):
        """Kill and restart Ram. `reached` is a request that the host has carried out but not answered."""
        await self.slack.until(reached.is_set if reached else lambda: True, PATIENCE)
        await self.process.kill()
        await self.process.start()

    async def hanging(self, seconds):
        """Wait until `sleep <seconds>` runs."""
        await self.slack.until(lambda: asyncio.to_thread(alive, seconds), PATIENCE)

    @property
    def copy(self):
        (folder,) = (self.ram.home / "copies").iterdir()
        return folder

    @property
    def branch(self):
        (branch,) = (name for name in self.remote.branches() if name.startswith("ram/"))
        return branch


@pytest.fixture
async def coder():
    async with Coder() as coder:
        yield coder
    assert not coder.malformed


@pytest.fixture
async def github(tmp_path):
    async with GitHub(tmp_path) as github:
        yield github


@pytest.fixture
async def team(coder, ram, slack, model, tmp_path):
    return Team(ram, slack, model, coder, tmp_path)
