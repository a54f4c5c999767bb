"""Slack and the models on the machine's loopback, and the jobs that a team gives Ram."""

import contextlib
import json
from dataclasses import asdict
from pathlib import Path

from ram.playground.demo import text_of
from ram.playground.slack.people import Sent
from ram.playground.slack.workspace import FakeMessage
from tests.proof.machine import report, until
from tests.support import ADMIN, calls
from tests.support.model import ScriptedModel
from tests.support.responses import KEY, Coder, runs
from tests.support.slack import WatchedSlack, is_answer

MESSAGES = Path("/root/slack.json")  # Slack outlives a reboot, so its messages go from stage to stage
PORTS = SLACK_PORT, MODEL_PORT, CODER_PORT = 9001, 9002, 9003
SETTINGS = {
    "SLACK_API_URL": f"http://127.0.0.1:{SLACK_PORT}/api/",
    "SLACK_BOT_TOKEN": "xoxb-of-the-stand-in",
    "SLACK_APP_TOKEN": "xapp-of-the-stand-in",
    "LLM_ENDPOINT": f"http://127.0.0.1:{MODEL_PORT}/v1",
    "LLM_API_KEY": "scripted-model-key",
    "LLM_MODEL": "scripted-model",
}
DOTENV = "".join(f"{name}={value}\n" for name, value in SETTINGS.items())
CODING_PROVIDER = {"endpoint": f"http://127.0.0.1:{CODER_PORT}/v1", "api_key": KEY, "api_mode": "responses"}
# All limits but the time of a command are the defaults.
FILES = {
    "config.json": {
        "bash_timeout_seconds": 600,
        "project_roots": ["/var/lib/ram/repos"],
        "coding": {"model": "coder"},
    },
    "models.json": {
        "providers": {"coding": CODING_PROVIDER},
        "models": {"coder": {"provider": "coding", "id": "coder-1"}},
    },
}
MAKE_REPOSITORY = (
    "mkdir -p repos && cd repos && git init -q --bare -b main shop.git && git clone -q shop.git shop"
    " && cd shop && echo RATE=1 >app.py && git add ."
    " && git -c user.name=t -c user.email=t@localhost commit -qm Start && git push -q origin HEAD:main"
)


class PatientSlack(WatchedSlack):
    async def until(self, condition, timeout=None):
        return await until(condition, self.transcript)


class Team:
    def __init__(self):
        self.slack, self.model, self.coder = PatientSlack(), ScriptedModel(), Coder()
        self.slack.port, self.model.port, self.coder.port = PORTS
        self.slack.bot_token = self.slack.files._token = SETTINGS["SLACK_BOT_TOKEN"]
        self.slack.app_token = SETTINGS["SLACK_APP_TOKEN"]
        self.model.default = self._respond
        self.scripts = {}  # the model's replies, by question
        self.requests = {}  # the latest one, by question

    @contextlib.asynccontextmanager
    async def serving(self):
        for fields in json.loads(MESSAGES.read_text()) if MESSAGES.exists() else ():
            self.slack.workspace.save(FakeMessage(**fields))
        async with self.slack, self.model, self.coder:
            yield self
        MESSAGES.write_text(json.dumps([asdict(each) for each in self.slack.workspace.messages.values()]))
        self.slack.assert_no_harm()
        assert not self.model.malformed and not self.coder.malformed

    def _respond(self, request):
        """Follow the script of the newest question. It keeps no place, so a repeated request is harmless."""
        step = 0
        for message in reversed(request.messages):
            step += message["role"] == "assistant"
            text = text_of(message) if message["role"] == "user" else ""
            if question := max((q for q in self.scripts if q in text), key=text.rfind, default=None):
                self.requests[question] = request
                reply = [*self.scripts[question][step:], "Done."][0]
                return reply(request) if callable(reply) else reply
        return "OK"

    def results(self, question):
        return self.requests[question].texts("tool")

    def ask(self, question, *replies, **options):
        """A member asks. The model gives `replies`, and then says "Done."."""
        self.scripts[question] = replies
        return self.slack.mention(question, **options)

    def asked_earlier(self, question, *replies):
        """A thread that an earlier stage began."""
        self.scripts[question] = replies
        root = next(m for m in self.slack.workspace.messages.values() if m.text.endswith(f"> {question}"))
        return Sent(root.channel, root.ts, root.ts, root.user, [])

    def answers(self, sent):
        return [message.markdown for message in self.slack.replies(sent) if is_answer(message)]

    async def connected(self, times=1):
        await self.slack.until(lambda: self.slack.socket.connections >= times)

    async def use(self, question, tool, thread=None, /, **arguments):
        """What the tool returns to the model."""
        await self.slack.answer(self.ask(question, calls(tool, **arguments), thread=thread))
        return self.results(question)[-1]

    async def workbook_job(self, job):
        files = [self.slack.files.add(*each) for each in job.files.items()]
        sent = self.ask(job.question, *job.replies, files=files, channel="C0SALES")
        await self.slack.answer(sent)
        posted = {f["name"]: self.slack.content(f) for m in self.slack.replies(sent) for f in m.files}
        assert posted, self.results(job.question)
        job.check(self.results(job.question), posted)
        report(f"The totals of {job.size} are right, and the chart is posted")

    async def coding_job(self):
        bind = self.slack.command("bind /var/lib/ram/repos/shop", user=ADMIN, channel="C0SHOP")
        await self.slack.reply(bind, "now bound")
        self.coder.script(runs("echo RATE=2 >app.py"), "I raised the rate.")
        sent = self.ask("raise the rate", calls("code", task="Raise the rate"), channel="C0SHOP")
        await self.slack.reply(sent, "+RATE=2")
        await self.slack.press(sent, "Approve")
        await self.slack.reply(sent, "ram/")
        report("Codex changed the code, and the branch is pushed")

    async def burst(self, size=100):
        everyone = [
            self.slack.mention(f"hello {n}", user=f"U0MEMBER{n % 20}", channel=f"C0TEAM{n % 10}")
            for n in range(size)
        ]
        await self.slack.until(lambda: all(map(self.answers, everyone)))
        assert all(self.answers(sent) == ["OK"] for sent in everyone)
        report(f"{size} mentions at once got one answer each")

    async def exhaust_memory(self, commands):
        """Run commands at once that each take memory without end."""
        line = "python3 -c 'kept = [b\"x\" * 2**24 for _ in range(1000)]'"
        questions = [f"take all memory, {n} of {commands}" for n in range(1, commands + 1)]
        asked = [
            self.ask(question, calls("bash", command=line), channel=f"C0MEMORY{n}")
            for n, question in enumerate(questions)
        ]
        for question, sent in zip(questions, asked, strict=True):
            await self.slack.answer(sent)
            result = self.results(question)[-1]
            assert "memory" in result, result
            report(f"The model is told: {' '.join(result.split())[:110]}")
