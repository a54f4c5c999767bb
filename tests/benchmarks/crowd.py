"""People who keep Ram busy, and a model that does what they ask.

A mention reads `job-17 command` and its answer begins `Done: job-17.`, so Slack shows what became of it.
"""

import asyncio
import re
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from random import Random

from ram.playground.demo import text_of
from ram.playground.slack.people import Sent
from tests.support import BOT_USER, COLLEAGUE, Reply, ToolCall

CONFIG = {"bash_allowlist": ["echo", "sleep", ">"], "watches": {"burst_runs": 10_000, "daily_runs": 10_000}}
OPENINGS = {"chat": 60, "slow": 12, "command": 16, "file": 4, "question": 5, "schedule": 3, "deleted": 4}
# A further mention would count as the answer to an open question, so those threads get none.
FOLLOW_UPS = ("chat", "slow", "command", "file")
FOLLOW_UP_SHARE = 0.2
PEOPLE = 20
MAX_CALLS = 8  # for one errand
ALERTS = "C0ALERTS"
SECRET_SHARE = 0.15  # of the mentions come with a secret, which is then deleted or edited out
BODY = ["Here is ", "what I found. ", "构建已经通过，", "可以发布。"]


@dataclass
class Job:
    name: str
    kind: str
    sent: Sent
    at: float = field(default_factory=time.monotonic)
    tool_worked: bool = False  # as the model was told
    result: str = ""  # of an errand's latest tool call
    may_answer: asyncio.Event = field(default_factory=asyncio.Event)  # for a question that is deleted


class Crowd:
    def __init__(self, slack, random, channels):
        self.jobs = {}
        self.removed = {}  # by word: the edit or deletion that took it out of Slack
        self.regrets = set()  # the tasks that are about to do so
        self.next_call = {}  # by an errand's kind: what the model calls, given the job and the request
        self._slack, self._random, self._channels = slack, random, channels
        self._cards = {}  # by message: the latest reply to it
        slack.workspace.watchers.append(self._notice_card)

    def mention(self):
        random, name = self._random, f"job-{len(self.jobs)}"
        kind = random.choices(list(OPENINGS), OPENINGS.values())[0]
        where = {"channel": f"C0TEAM{random.randrange(self._channels)}"}
        where["user"] = f"U0MEMBER{random.randrange(PEOPLE)}"
        recent = [job.sent for job in list(self.jobs.values())[-5:] if job.kind in FOLLOW_UPS]
        if recent and kind in FOLLOW_UPS and random.random() < FOLLOW_UP_SHARE:
            thread = random.choice(recent)
            where = {"thread": thread, "user": thread.user}
        secret = f"secret{len(self.jobs)}x"
        how = random.choice(("inside", "before", "before")) if random.random() < SECRET_SHARE else ""
        if kind == "deleted":
            how = "inside"
        elif how == "before":  # it is for a colleague, so Ram reads it only as context
            note = self._slack.say(f"<@{COLLEAGUE}> {secret}", **where)
            self._soon(self._take_back(note, secret, delete=random.random() < 0.5))
        text = f"{name} {kind} {secret if how == 'inside' else ''}"
        job = self.jobs[name] = Job(name, kind, self._slack.mention(text, **where))
        if how == "inside":
            removal = self._soon(self._take_back(job.sent, secret, delete=kind == "deleted"))
            removal.add_done_callback(lambda _: job.may_answer.set())
        return job.sent

    def ask_for_watch(self):
        sent = self._slack.mention("job-watch watch", channel=ALERTS)
        self.jobs["job-watch"] = Job("job-watch", "watch", sent)
        return sent

    def ask(self, kind, **where):
        name = f"job-{len(self.jobs)}"
        self.jobs[name] = Job(name, kind, self._slack.mention(f"{name} {kind}", **where))
        return self.jobs[name]

    def alert(self, **options):
        name = f"job-{len(self.jobs)}"
        self.jobs[name] = Job(name, "alert", self._slack.bot_says(f"{name} alert", channel=ALERTS, **options))
        return self.jobs[name].sent

    def _soon(self, coroutine):
        task = asyncio.create_task(coroutine)
        self.regrets.add(task)
        task.add_done_callback(self.regrets.discard)
        return task

    async def _take_back(self, sent, secret, delete):
        await asyncio.sleep(Random(secret).uniform(0, 2))
        text = self._slack.message(sent).text.replace(secret, "never mind")
        change = self.removed[secret] = self._slack.delete(sent) if delete else self._slack.edit(sent, text)
        await asyncio.wait([change.deliveries[0].task])

    async def answer_cards(self):
        """Slack never repeats a click, so people press again when it was not taken."""
        while True:
            await asyncio.sleep(0.5)
            for card, reply in list(self._cards.items()):
                if not card.buttons or (card.channel, card.ts) not in self._slack.workspace.messages:
                    del self._cards[card]
                elif not reply or (not reply.acked and reply.deliveries[0].task.done()):
                    self._cards[card] = self._reply_to(card)

    def _notice_card(self, message):
        if message.user == BOT_USER and {"Blue", "Approve"} & message.buttons.keys():
            self._cards.setdefault(message, None)

    def _reply_to(self, card):
        asker = self._slack.workspace.messages[card.channel, card.root].user
        if "Blue" in card.buttons and card.markdown.endswith("Please type."):
            return self._slack.say("Blue", user=asker, channel=card.channel, thread_ts=card.root)
        return self._slack.click(card, "Blue" if "Blue" in card.buttons else "Approve", user=asker)

    def respond(self, request):
        """The model: one tool call for each job that needs one, then one answer for them all."""
        asked, results = _open_work(request.messages)
        for name, kind in asked:
            if kind == "deleted":  # the model is still writing when Ram hears of the deletion
                return Reply([self.jobs[name].may_answer, f"Done: {name}. ", *BODY])
            if kind in self.next_call:
                own = [text for key, text in results.items() if key.startswith(f"{name}_")]
                self.jobs[name].result = own[-1] if own else ""
                if (call := self.next_call[kind](self.jobs[name], request)) and len(own) < MAX_CALLS:
                    return Reply(tool_calls=[ToolCall(*call, id=f"{name}_{len(own)}")])
            elif name in results:
                self.jobs[name].tool_worked = results[name].startswith(
                    ("[No output]", "Posted", "Task ", "Watch ")
                )
            elif call := _tool_call(name, kind):
                return Reply(tool_calls=[ToolCall(*call, id=name)])
        slow = any(kind == "slow" for _, kind in asked)
        return Reply([f"Done: {' '.join(name for name, _ in asked)}. ", *BODY], chunk_delay=0.5 * slow)


def _tool_call(name, kind):
    question = "Which colour?" + " Please type." * (name[-1] in "13579")
    soon = (datetime.now(UTC) + timedelta(seconds=3)).isoformat(timespec="seconds")
    return {
        "command": ("bash", {"command": f"echo {name} >> effects; sleep 0.3"}),
        "file": ("upload_file", {"path": f"{name}.txt", "content": name}),
        "question": ("ask_user", {"question": question, "options": ["Blue", "Green"]}),
        "watch": ("watch", {"prompt": "look into it"}),
        "schedule": ("schedule", {"prompt": f"{name}-due chat", "at": soon}),
    }.get(kind)


def _open_work(messages):
    """The jobs and the tool results since the last answer. Only a question begins with the date.

    Nobody writes in the alerts' channel, so an alert is never another job's context.
    """
    asked, results = [], {}
    for message in messages:
        text = text_of(message)
        if message["role"] == "assistant" and not message.get("tool_calls"):
            asked, results = [], {}
        elif message["role"] == "tool":
            results[message["tool_call_id"]] = text
        elif message["role"] == "user":
            asked += re.findall(r"\(Today is .*?(job-[\w-]+) (\w+)", text, re.DOTALL)
            asked += re.findall(r"\(app\), [^]]+\] (job-\d+) (alert)", text)
    return asked, results


def answered(message):
    """The jobs that this message answers, if its text is whole and holds nothing twice."""
    match = re.fullmatch(rf"Done: ([\w -]+)\. {''.join(BODY)}", message.markdown)
    return match[1].split() if match and "+1" in message.buttons else []
