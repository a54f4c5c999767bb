"""Answers "Why didn't it answer?" for a link to a Slack message."""

import re

from ram.store.reports.fates import Fate

EXAMPLE = "https://example.slack.com/archives/C012AB3CD/p1700000000123456"
LINK = re.compile(r"/archives/(\w+)/p(\d{9,11})(\d{6})\b", re.ASCII | re.IGNORECASE)
NO_RECORD = (
    "Ram has no record of this message. It acts only on what is addressed to it, so check that the"
    " message mentions Ram (or is a DM) and that Ram is a member of the channel. If both hold, then Ram"
    " was not connected at the time, or retention has deleted the conversation."
)
WITHOUT_A_RUN_OF_ITS_OWN = {
    "pending": "Ram has the message and will get to it. It waits for an earlier run, or for a free slot.",
    "command": "Ram took the message as a command, which needs no run.",
    "stopped": "The message stopped a run, or was withdrawn by a stop before its turn came.",
    "answered": "Ram took the message as the answer to a question that it had asked.",
}
UNANSWERED = {
    "running": "Ram is still working on it.",
    "waiting": "Ram waits for someone to answer its question or approve a step, in the thread.",
    "stopped": "Someone stopped the run before it had an answer.",
}


class Explanation(Fate):
    verdict: str


def parse_link(link: str) -> tuple[str, str] | None:
    """The message's channel and `ts`."""
    found = LINK.search(link)
    return (found[1].upper(), f"{found[2]}.{found[3]}") if found else None


def explain(fate: Fate) -> Explanation:
    return Explanation(verdict=_verdict(fate), **dict(fate))


def _verdict(fate: Fate) -> str:
    event, run = fate.event, fate.run
    if not event:
        return NO_RECORD
    if event.decision == "refused":
        return f"Ram refused the message: {event.reason}"
    if event.decision in WITHOUT_A_RUN_OF_ITS_OWN or not run:
        return WITHOUT_A_RUN_OF_ITS_OWN[event.decision]
    if failed := [post for post in fate.deliveries if post.status == "failed"]:
        return f"Ram replied, but Slack did not take the reply: {failed[-1].error}"
    if run.status == "failed":
        return f"The run failed: {run.error}"
    if run.status in UNANSWERED:
        return UNANSWERED[run.status]
    if any(post.status == "pending" for post in fate.deliveries):
        return "The answer is ready, and Ram is still trying to deliver it to Slack."
    if event.decision == "merged":
        return "Ram answered it together with an earlier message in the thread."
    return "Ram answered, and Slack took the answer."
