"""Compares two real models with `ram eval`. docs/evaluation.md has the method and a result.

    python -m tests.real_model.compare FOLDER

The new FOLDER gets report.md, and the RAM_HOME in which `ram dashboard` shows the evaluation.
"""

import asyncio
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.benchmarks.rig import rig
from tests.real_model.servers import HERE, llama_server, search_server
from tests.support import CHANNEL, OTHER_CHANNEL

SMALL, LARGE = "135M", "1.7B"
# Each question has the words that a right answer contains.
QUESTIONS = {
    "Which port does HTTPS use by default?": "443",
    "Which port does PostgreSQL use by default?": "5432",
    "What does DNS stand for?": "Domain Name System",
    "Which git command shows the commit history?": "git log",
    "Which Linux command prints the current directory?": "pwd",
    "Which SQL keyword removes duplicate rows from a result?": "DISTINCT",
    "How many bits are in 4 bytes?": "32",
    "How many seconds are in an hour?": "3600",
    "Search the web for Paris weather": "11",
    "Search the web for Oslo weather": "11",
}
PLAIN = {
    "instructions": "Answer in one short sentence.",
    "allowed_tools": [],
    "context": {"public_messages": 0},
}
AGENTS = {
    "agents/plain.json": PLAIN | {"channels": [CHANNEL]},
    "agents/search.json": PLAIN | {"channels": [OTHER_CHANNEL], "allowed_tools": ["web_search"]},
}


def is_right(question, answer):
    return bool(re.search(rf"\b{QUESTIONS[question]}\b", answer.replace(",", ""), re.IGNORECASE))


async def record(ram, slack):
    """Ask in Slack, and correct each wrong answer with a thumbs down."""
    for question, right in QUESTIONS.items():
        sent = slack.mention(question, channel=OTHER_CHANNEL if question.startswith("Search") else CHANNEL)
        await slack.answer(sent, timeout=600)
        await ram.idle()
        if not is_right(question, ram.rows("agent_run")[-1].answer):
            await slack.press(sent, "-1")
            await slack.dialog("is saved")
            slack.submit({"correction": right})
            await slack.dialog("Thank you")


async def compare(folder, small, large):
    models = {
        "providers": {LARGE: {"endpoint": large}},
        "models": {
            "SmolLM2-135M": {"window": 4096},
            "SmolLM2-1.7B": {"provider": LARGE, "window": 4096, "silence_seconds": 600},
        },
    }
    async with rig(keep=folder) as ram, search_server() as search:
        files = AGENTS | {"models.json": models}
        process = await ram.spawn(files=files, llm_endpoint=small, llm_model="SmolLM2-135M", **search)
        await record(ram, ram.slack)
        assert not ram.model.requests, "The scripted model answered in place of the real one."
        options = "--model SmolLM2-1.7B --parallel 1 --markdown report.md --yes"
        command = sys.executable, "-m", "ram", "eval", *options.split()
        environment = os.environ | process.environment
        await asyncio.to_thread(subprocess.run, command, env=environment, cwd=folder, check=True)
        runs = ram.rows("agent_run")
        replays = [row.outcome["answer"] for row in ram.rows("replay")]
        for size, answers in ((SMALL, [run.answer for run in runs]), (LARGE, replays)):
            right = [run.id for run, *pair in zip(runs, QUESTIONS, answers, strict=True) if is_right(*pair)]
            print(f"{size} gave the expected words in {len(right)} of {len(runs)} runs: {right}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for size in (SMALL, LARGE):
        subprocess.run([HERE / "prepare", size], check=True)
    (folder := Path(sys.argv[1])).mkdir(parents=True)
    with (
        llama_server(SMALL, folder / "small.log") as small,
        llama_server(LARGE, folder / "large.log") as large,
    ):
        asyncio.run(compare(folder, small, large))
