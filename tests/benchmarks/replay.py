"""Times `ram eval` on 100 and on 1,000 stored runs, beside a running Ram, with a model that answers at once.

    python -m tests.benchmarks.replay [--runs N]... [--postgres]

Each thread has five runs, and every second run calls a tool. Fails if the CPU time of a run grows with the
number of runs.
"""

import argparse
import asyncio
import os
import subprocess
import sys
import time

from tests.benchmarks.rig import print_header, print_row, rig
from tests.support import calls, until

THREAD_LENGTH = 5
THREADS_AT_ONCE = 10


def respond(request):
    wants_tool = request.messages[-1]["role"] == "user" and request.texts("user")[-1].endswith("look it up")
    return calls("recall", query="deploy") if wants_tool else "It is on Friday. " * 20


async def record(ram, runs):
    """Real runs through the real app. Each thread has a channel, so that Slack's rate limit is no brake."""
    slots = asyncio.Semaphore(THREADS_AT_ONCE)

    async def thread(first):
        channel = f"C0BENCH{first}"
        ram.slack.workspace.add_channel(channel, f"bench-{first}")
        async with slots:
            sent = None
            for number in range(first, min(first + THREAD_LENGTH, runs)):
                text = f"When is deploy {number}?" + " look it up" * (number % 2)
                sent = ram.slack.mention(text, channel=channel, thread=sent)
                await ram.slack.answer(sent)

    await asyncio.gather(*map(thread, range(0, runs, THREAD_LENGTH)))
    await until(lambda: len(ram.rows("agent_run", status="answered")) == runs)


def evaluate(environment, runs):
    """Returns the seconds, the CPU seconds and the peak memory in MB."""
    command = [sys.executable, "-m", "ram", "eval", "--yes", "--limit", str(runs)]
    started = time.monotonic()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        command, env=os.environ | environment, cwd=environment["RAM_HOME"], **quiet
    ) as child:
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, f"ram eval ended with status {status}"
    return time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


async def main(sizes, postgres):
    async with rig(postgres=postgres) as ram:
        ram.model.default = respond
        process = await ram.spawn({"live_answers": False})
        await record(ram, max(sizes))
        print_header("Runs", "Seconds", "CPU seconds", "CPU ms a run", "Peak memory, MB")
        each = []
        for number, runs in enumerate(sorted(sizes), 1):
            seconds, cpu, memory = await asyncio.to_thread(evaluate, process.environment, runs)
            assert len(ram.rows("replay", evaluation_id=number, status="answered")) == runs
            each.append(1000 * cpu / runs)
            print_row(f"{runs:,}", f"{seconds:.1f}", f"{cpu:.1f}", f"{each[-1]:.0f}", f"{memory:.0f}")
    return each[-1] > each[0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, action="append")
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    sys.exit(asyncio.run(main(options.runs or [100, 1000], options.postgres)))
