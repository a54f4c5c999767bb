"""Months of made-up traces, written straight to the tables: far more than real runs could make in a test."""

import random
import time
from collections import defaultdict
from itertools import cycle

from sqlalchemy import insert

from ram.store import blobs, search, state
from ram.store.tables import evaluation, metadata, replay

DAY = 86400
TABLES = ("conversation", "agent_run", "event", "message", "llm_call", "tool_call", "outgoing", "feedback")
PEOPLE = [f"U0{n:04}" for n in range(200)]
CHANNELS = [f"C0{n:04}" for n in range(50)]
MODELS = {"quick-model": 3e-7, "deep-model": 3e-6, "unpriced-model": None}  # dollars a token
TOOLS = {"bash": 500, "read_file": 300, "search_code": 150, "web_fetch": 40, "code": 10, "remember": 0.05}
WORDS = "the build failed deploy release test cache login 构建 失败 发布 测试 数据库 连接 超时 订单".split()  # noqa: SIM905


class History:
    """A run has ten calls on average. Some people and channels are far busier than others."""

    def __init__(self, conn, runs, days, seed=0):
        self._conn, self._random = conn, random.Random(seed)
        self._rows, self._ids = defaultdict(list), defaultdict(int)
        self._threads = []
        system, tools = blobs.put(conn, b"You are Ram. " * 100), blobs.put(conn, b"[]")
        self._request = {"options": {}, "system": system, "tools": tools}
        for number, slack_id in enumerate(PEOPLE + CHANNELS):
            name = f"member-{number}" if slack_id in PEOPLE else f"team-{number - len(PEOPLE)}"
            state.put(conn, state.NAMES, slack_id, name)
        start = time.time() - days * DAY
        for at in sorted(self._random.uniform(start, time.time() - 600) for _ in range(runs)):
            self.add_run(at, self._random.randint(1, 10))
            if len(self._rows["agent_run"]) == 1000:
                self.write()
        self.write()

    def write(self):
        for name in TABLES:
            if rows := self._rows.pop(name, None):
                self._conn.execute(insert(metadata.tables[name]), rows)

    def add_run(self, at, model_calls):
        """Returns its id. `write` stores it."""
        chance, thread = self._random, self._thread(at)
        question, answer = self._text(15), self._text(120)
        status = chance.choices(["answered", "failed", "stopped"], [96, 3, 1])[0]
        place = {
            "conversation_id": thread["id"],
            "user_id": self._skewed(PEOPLE),
            "channel": thread["channel"],
        }
        run = self._add("agent_run", place, status=status, question=question, started_at=at, waited=0)
        run |= {"model": chance.choice([*MODELS]), "steps": model_calls, "tool_calls": model_calls - 1}
        run |= {"input_tokens": 0, "output_tokens": 0, "cost": None, "finished_at": at}
        run |= {"answer": "", "error": "The model did not answer."} if status == "failed" else {}
        run |= {"answer": answer, "error": ""} if status != "failed" else {}
        key = f"slack:{thread['channel']}:{at:.6f}"
        self._add(
            "event", place, key=key, run_id=run["id"], decision="started", text=question, received_at=at
        )
        self._say(thread, run, "user", question)
        for _ in range(model_calls - 1):
            self._call_model(thread, run, "")
            self._call_tool(thread, run)
        self._call_model(thread, run, answer)
        self._finish(run)
        return run["id"]

    def _thread(self, at):
        if not self._threads or self._random.random() < 0.35:
            names = {"key": f"thread:{at}", "thread_ts": f"{at:.6f}", "channel": self._skewed(CHANNELS)}
            times = {"created_at": at, "updated_at": at}
            row = self._add("conversation", names | times, title=self._text(8), user_id=self._skewed(PEOPLE))
            self._threads = [*self._threads[-9:], row | {"seq": 0}]
            return self._threads[-1]
        return self._random.choice(self._threads)

    def _call_model(self, thread, run, text):
        usage = {
            "input_tokens": self._random.randint(500, 9000),
            "output_tokens": self._random.randint(9, 400),
        }
        cost = MODELS[run["model"]] and MODELS[run["model"]] * sum(usage.values())
        window = {"first": 1, "last": thread["seq"]}
        call = self._step("llm_call", run, purpose="step", model=run["model"], api="chat_completions")
        call["cached_tokens"] = usage["input_tokens"] * (thread["seq"] % 4) // 4
        call |= usage | {"cost": cost, "request": self._request | {"window": window}}
        calls = [] if text else [{"id": "call", "name": "bash", "arguments": "{}"}]
        call["reply_seq"] = self._say(thread, run, "assistant", text, calls=calls)
        run |= {name: run[name] + used for name, used in usage.items()}
        run["cost"] = cost and cost + (run["cost"] or 0)

    def _call_tool(self, thread, run):
        name = self._random.choices([*TOOLS], [*TOOLS.values()])[0]
        call = self._step(
            "tool_call", run, name=name, label="git status", arguments='{"command":"git status"}'
        )
        call["result_seq"] = self._say(thread, run, "tool", self._text(20), call_id="call")

    def _step(self, table, run, **columns):
        start, status = run["finished_at"], "error" if self._random.random() < 0.02 else "ok"
        run["finished_at"] += self._random.expovariate(1.2)
        times = {"started_at": start, "finished_at": run["finished_at"]}
        return self._add(table, columns | times, run_id=run["id"], status=status)

    def _finish(self, run):
        about, at = {"run_id": run["id"]}, run["finished_at"]
        status = "failed" if self._random.random() < 0.002 else "delivered"
        post = {"marker": "", "conversation_id": run["conversation_id"], "text": run["answer"]}
        self._add("outgoing", about | post, kind="answer", status=status, created_at=at)
        search.runs.add(self._conn, run["id"], f"{run['question']}\n{run['answer']}")
        if self._random.random() < 0.1:
            score = self._random.choice([1, 1, 1, -1])
            comment = run["question"] if score < 0 and run["id"] % 2 else ""
            vote = {"user_id": run["user_id"], "score": score, "comment": comment, "created_at": at}
            self._rows["feedback"].append(about | vote)

    def _say(self, thread, run, role, text, **rest):
        thread["seq"] += 1
        place = {"conversation_id": thread["id"], "seq": thread["seq"], "run_id": run["id"], "pinned": False}
        content = {"role": role, "text": text, "rest": rest, "created_at": run["finished_at"]}
        self._rows["message"].append(place | content)
        return thread["seq"]

    def _add(self, table, columns, **more):
        self._ids[table] += 1
        self._rows[table].append(columns | more | {"id": self._ids[table]})
        return self._rows[table][-1]

    def _skewed(self, choices):
        return choices[int(len(choices) * self._random.random() ** 3)]

    def _text(self, words):
        return " ".join([*self._random.choices(WORDS, k=words), f"ticket{self._random.randrange(50_000)}"])


def add_evaluation(conn, run_ids, judge="judge-model", statuses=("answered",) * 7 + ("diverged", "failed")):
    """Replays of these runs, which take the statuses in turn. Returns the evaluation's id."""
    about = {"model": "small-model", "judge": judge, "spent_tokens": 2100 * len(run_ids), "spent_cost": 0.42}
    added = conn.execute(insert(evaluation), about | {"created_at": time.time()}).inserted_primary_key.id
    verdicts, rows = cycle(["same", "better", "worse", "same", "better", "unclear"]), []
    for run_id, status in zip(run_ids, cycle(statuses)):
        call = {"name": "bash", "label": "git status", "replayed": "recorded"}
        outcome = {"model": "small-model", "steps": 2, "tool_calls": 1, "calls": [call], "seconds": 1.5}
        outcome |= {"input_tokens": 2000, "output_tokens": 100, "cost": 0.0004}
        row = {"evaluation_id": added, "run_id": run_id, "status": status, "outcome": outcome}
        rows.append(row | {"reason": "", "verdict": "", "verdict_reason": ""})
        if status == "answered":
            outcome["answer"] = f"**第二个回答** {run_id}"
            rows[-1] |= {"verdict": next(verdicts), "verdict_reason": "两个回答都给出了原因"} if judge else {}
        elif status == "diverged":
            call["replayed"] = "not made"
        elif status == "failed":
            outcome["error"] = "The model gave no answer."
        else:
            outcome.clear()
    conn.execute(insert(replay), rows)
    return added
