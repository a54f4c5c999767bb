"""How fast a real `ram serve` is, at the usual size and at ten times it.

    python -m tests.benchmarks.speed [CASE ...]

The model answers at once and Slack has no rate limits, so the time is Ram's and the stand-ins' own.
Times are medians. A case yields (figure, size, value), once for `times` = 1 and once for 10.
"""

import argparse
import asyncio
import subprocess
import sys
import time

from tests.benchmarks import dashboard
from tests.benchmarks.rig import print_header, print_row, rig
from tests.benchmarks.speed_of_code import azure, coding, github, triage
from tests.benchmarks.speed_of_features import claude, commands, downtime, many_tools, sign_in, stop, watches
from tests.benchmarks.speed_of_tools import files, mcp, pages, project, steps, tools
from tests.benchmarks.stopwatch import Stopwatch, ms, words
from tests.support import COLLEAGUE, MEMBER


async def turn(watch, times):
    await watch.start()
    # First, as Ram shows no live text once its count of Slack's edits runs low.
    slow = [await watch.turn(words(20, chunk_delay=0.01), channel=f"C0SLOW{n // 2}") for n in range(10)]
    yield "Mention to first text", "", ms(t.to_text for t in slow[1::2])  # each channel's second: it is warm
    size, cpu = f"{200 * times:,} chunks", watch.cpu()
    turns = await watch.turns(30, words(200 * times))
    yield "Mention to model request", size, ms(t.to_requests[0] for t in turns)
    yield "Mention to full answer", size, ms(t.to_answer for t in turns)
    yield "CPU for a turn", size, ms([(watch.cpu() - cpu) / len(turns)])


async def burst(watch, times):
    await watch.start()
    count, cpu, began = 200 * times, watch.cpu(), time.monotonic()
    turns = [watch.mention(channel=f"C0TEAM{n // 10}", user=f"U0MEMBER{n % 50}") for n in range(count)]
    await asyncio.gather(*map(watch.end_of, turns))
    yield "Until all are answered", f"{count:,} at once", ms([time.monotonic() - began])
    yield "CPU for a turn", "", ms([(watch.cpu() - cpu) / count])
    yield "Memory afterwards", "", f"{watch.process.memory_info().rss >> 20} MB"


async def start(watch, times):
    await watch.start()
    yield "Restart to first answer", "", await _restart(watch)
    yield "Idle memory", "", f"{watch.process.memory_info().rss >> 20} MB"
    yield "Request for “hello”", "", f"{(await watch.turn(channel='C0EMPTY')).request_bytes:,} bytes"
    watch.model.default = words(20, delay=60)
    turns = [watch.mention(channel=f"C0TEAM{n % 20}", user=f"U0MEMBER{n % 20}") for n in range(20 * times)]
    await watch.slack.until(lambda: watch.model.active == len(turns))
    process = watch.ram.processes[0]
    await process.kill()
    watch.model.default, began = words(20), time.monotonic()
    await process.start()
    await asyncio.gather(*map(watch.end_of, turns))
    yield "From `kill -9` until all are answered", f"{len(turns)} runs", ms([time.monotonic() - began])
    yield "`ram --help`", "", ms([_seconds_for_help() for _ in range(3)])


async def round_trips(watch, times):
    await watch.start()
    latency = watch.slack.faults.latency = 0.05 * times
    for channel in ("C0NEW", "C0NEWER"):
        watch.slack.say("an earlier message", user=COLLEAGUE, channel=channel, silent=True)
    unread = watch.slack.say("an earlier message", user=COLLEAGUE, channel="C0NEWEST", silent=True)
    for name, where in {
        "New channel": {"channel": "C0NEW"},
        "Known channel": {"channel": "C0NEW"},
        "Reply in a thread": None,
        "New channel and person": {"channel": "C0NEWER", "user": "U0NEWCOMER"},
        "New channel, thread and person": {"thread": unread, "user": "U0VISITOR"},
    }.items():
        await asyncio.sleep(2 * latency)
        trips = watch.slack.round_trips
        turn = await watch.turn(words(10, chunk_delay=0.02), **where or {"thread": watch.sent})
        first_text = next(
            call for call in watch.slack.calls if call.at > turn.began and "word" in str(call.args)
        )
        # Slack gets a call after half of its trip, and it is noted a moment after it takes effect.
        seen = [call.at - turn.began for call in watch.slack.calls if call.at > turn.began]
        before_model = sum(at + latency / 2 < turn.to_requests[0] for at in seen)
        before_text = sum(at < turn.to_text + latency / 10 for at in seen)
        size = f"{latency * 1000:g} ms a call"
        yield f"{name}: Slack calls before the model, the first text", size, f"{before_model}, {before_text}"
        yield f"{name}: round trips to the first text", "", first_text.round_trip - trips
        yield f"{name}: mention to first text", "", ms([turn.to_text])


async def long_thread(watch, times):
    await watch.start()
    count, thread, stored = 200 * times, watch.sent, _bytes_stored(watch.ram)
    for number in range(count - 10):
        await watch.turn(thread=thread, user=(MEMBER, COLLEAGUE, "U0THIRD")[number % 3], pause=0)
    cpu = watch.cpu()
    turns = await watch.turns(9, thread=thread)
    yield "CPU for a turn", f"turn {count:,}", ms([(watch.cpu() - cpu) / len(turns)])
    yield "Mention to model request", f"turn {count:,}", ms(t.to_requests[0] for t in turns)
    yield (
        "Bytes stored for each turn",
        f"{count:,} turns",
        f"{(_bytes_stored(watch.ram) - stored) // count:,}",
    )


async def unread_thread(watch, times):
    await watch.start()
    count, root = 1000 * times, watch.slack.say("The release", silent=True)
    for number in range(count):
        watch.slack.say(f"Step {number} 已经完成", thread=root, user=f"U0MEMBER{number % 10}", silent=True)
    others = await watch.beside(turn := watch.mention(thread=root))
    yield "Mention to full answer", f"{count:,} messages", ms([turn.to_answer])
    yield "The slowest answer beside it", "", ms([max(others)])


async def controls(watch, times):
    await watch.start()
    slack, size = watch.slack, f"{times} at once"
    answer = await slack.answer_message(watch.sent)
    actions = {
        f"`/ram {name}`": lambda name=name: slack.command(name) for name in ("help", "status", "tasks")
    }
    for name, act in (actions | {"A click on 👍": lambda: slack.click(answer, "+1")}).items():
        rounds = [max(await asyncio.gather(*(watch.ack(act()) for _ in range(times)))) for _ in range(9)]
        yield name, size, ms(rounds)


async def database(watch, times):
    runs = 10_000 * times
    await asyncio.to_thread(dashboard.prepare, watch.ram.database_url, runs)
    await watch.start()
    turns = await watch.turns(30)
    yield "Mention to model request", f"{runs:,} runs", ms(t.to_requests[0] for t in turns)
    yield "Mention to full answer", "", ms(t.to_answer for t in turns)
    yield "`/ram status`", "", ms([await watch.ack(watch.slack.command("status")) for _ in range(5)])
    yield "Restart to first answer", "", await _restart(watch)


async def _restart(watch):
    await watch.ram.processes[0].stop()
    turn = watch.mention()
    await watch.ram.processes[0].start()
    return ms([(await watch.end_of(turn)).to_answer])


def _seconds_for_help():
    began = time.monotonic()
    subprocess.run([sys.executable, "-m", "ram", "--help"], check=True, capture_output=True)
    return time.monotonic() - began


def _bytes_stored(ram):
    pages, free, size = (
        ram.sql(f"PRAGMA {name}")[0][0] for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - free) * size


USUAL = turn, burst, start, round_trips, long_thread, unread_thread, controls, database
TOOLS = steps, tools, mcp, project, pages, files
FEATURES = stop, commands, watches, downtime, many_tools, sign_in, claude, github, azure, coding, triage
CASES = {case.__name__: (case, {}) for case in (*USUAL, *TOOLS, *FEATURES)} | {
    "http": (turn, {"transport": "http"}),
    "postgres": (turn, {"postgres": True}),
}


async def measure(case, times, **options):
    async with rig(**options) as ram:
        figures = case(Stopwatch(ram), times)
        return {name: f"{value} ({size})" if size else value async for name, size, value in figures}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    names = parser.parse_args().cases or CASES
    if unknown := set(names) - CASES.keys():
        parser.error(f"there is no case {', '.join(unknown)}. Choose from {', '.join(CASES)}.")
    print_header("Case", "Figure", "Usual", "Ten times")
    for name in names:
        case, options = CASES[name]
        usual, large = (asyncio.run(measure(case, times, **options)) for times in (1, 10))
        for figure in usual:
            print_row(name, figure, usual[figure], large[figure])


if __name__ == "__main__":
    main()
