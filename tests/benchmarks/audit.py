"""What is wrong at the end of a fault run, judged by what Slack shows and what the tools left behind."""

import math
import re
from collections import Counter, defaultdict
from itertools import combinations

from tests.benchmarks.crowd import answered
from tests.support.slack import is_live

IN_FLIGHT_SECONDS = 2  # from building a request to its arrival, on a busy machine
CARDS = (
    "Which colour?",
    "Schedule this task?",
    "Send this to",
    "To go on, I need",
    "The sign-in to",
    "This step was cut short",
)
WAITED = "I had to wait for the model."


def audit(ram, crowd, errands):
    """By name, a list of cases. All are empty if all is well."""
    jobs, workspace = crowd.jobs.values(), ram.slack.workspace
    # Whoever presses a button again is told so in private, which is right.
    posts = [p for p in ram.slack.posts() if not (p.only_for and "already answered" in p.text)]
    posts = [post for post in posts if post.markdown != WAITED]  # what remains of an outage's notice
    places = defaultdict(list)
    for post in posts:
        for position, name in enumerate(answered(post)):
            places[name].append((post.root, post.ts, position))
    expected = [job.name for job in jobs if job.kind not in ("deleted", "code")]
    expected += [f"{job.name}-due" for job in jobs if job.kind == "schedule" and job.tool_worked]
    effects = Counter(name for path in ram.home.rglob("effects") for name in path.read_text().split())
    effects.update(file["name"].removesuffix(".txt") for post in posts for file in post.files)
    cards = Counter(post.payload.get("marker") for post in posts if _is_card(post))
    problems = {
        "Lost": [name for name in expected if name not in places],
        "Answered twice": [name for name, found in places.items() if len(found) > 1],
        "Deleted questions answered": [
            job.name for job in jobs if job.kind == "deleted" and job.name in places
        ],
        "Removed text sent to the model": _removed_but_sent(crowd.removed, ram.model.requests),
        "Out of order": list(_out_of_order(jobs, places)),
        "Side effects repeated": [name for name, times in effects.items() if times > 1],
        "Side effects claimed, but missing": [
            job.name
            for job in jobs
            if job.kind in ("command", "file") and job.tool_worked > effects[job.name]
        ],
        "Live messages and open streams": [_name(post) for post in posts if is_live(post)],
        "Cards left open or doubled": [
            _name(p) for p in posts if _is_card(p) and (p.buttons or cards[p.payload.get("marker")] > 1)
        ],
        "Statuses left hanging": [ts for (_, ts), status in workspace.statuses.items() if status != "active"],
        "Stray messages": [
            _name(p)
            for p in posts
            if not (answered(p) or p.files or _is_card(p) or is_live(p) or any(e.expects(p) for e in errands))
        ],
        "Conversations still held": [str(row.id) for row in ram.rows("conversation") if row.driver],
        "Histories that a provider refuses": ram.model.malformed,
    }
    return problems | {name: found for errand in errands for name, found in errand.problems().items()}


def _removed_but_sent(removed, requests):
    """The words in requests that Ram built after it had acknowledged their edit or deletion.

    A request on its way cannot be recalled, and the client's quick retry of one is the same request.
    """
    first_sent = {request.text: request.at for request in reversed(requests)}
    acked = {word: change.deliveries[0].acked_at or math.inf for word, change in removed.items()}
    return sorted(
        {
            word
            for text, at in first_sent.items()
            for word in re.findall(r"secret\d+x", text)
            if at > acked.get(word, math.inf) + IN_FLIGHT_SECONDS
        }
    )


def _out_of_order(jobs, places):
    """Slack itself may swap two mentions, so order is owed once the first one is acknowledged."""
    threads = defaultdict(list)
    for job in jobs:
        if job.name in places:
            threads[job.sent.thread_ts].append(job)
            if places[job.name][0][0] != job.sent.thread_ts:
                yield f"{job.name} in another thread"
    for thread in threads.values():
        for first, second in combinations(thread, 2):
            acked = min(delivery.acked_at or float("inf") for delivery in first.sent.deliveries)
            if acked < second.at and places[first.name] > places[second.name]:
                yield f"{second.name} before {first.name}"


def _is_card(post):
    return post.markdown.startswith(CARDS) or "Publish these changes" in post.markdown


def _name(post):
    return f"{post.root} {post.markdown[:40]!r}"
