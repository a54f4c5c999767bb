"""Asks a model which of two answers is better. Models favour a position, so it sees both orders."""

import json
import re
from collections.abc import Awaitable, Callable

from ram.agent.messages import Message
from ram.agent.model import Reply, Request
from ram.agent.truncation import truncate_middle
from ram.store.recordings import Transcript
from ram.store.reports.evaluations import Pair, Verdict

EARLIER = 5  # The judge sees this many of the thread's messages before the question, and of the results.
MAX_ANSWER, MAX_CONTEXT, MAX_REASON = 12_000, 2000, 1000  # in characters
LIKELY_INPUT, LIKELY_OUTPUT = 1500, 150  # A call takes about this many tokens, besides the two answers.
VERDICT = re.compile(r"verdict\W{1,6}(?:answer\W?)?([12]|tie)(?![0-9a-z])", re.IGNORECASE)


async def judge(
    pair: Pair, transcript: Transcript, system: str, ask: Callable[[Request], Awaitable[Reply]]
) -> tuple[Verdict, str]:
    """The verdict on the replay, and its reason."""
    assert pair.replay
    if pair.original.error:
        return "unclear", "The original run failed, so there is no answer to compare with."
    if pair.replay.error:
        return "worse", "The replay gave no answer."
    if pair.original.answer == pair.replay.answer:
        return "same", "The answers are identical."
    before = (m for m in transcript.history if m.seq < transcript.question[0].seq and m.text)
    said = [m for m in before if m.role in ("user", "assistant")][-EARLIER:]
    asked = [*transcript.question, *transcript.joined[-EARLIER:]]
    results = [recorded for recorded in transcript.calls if recorded.result][-EARLIER:]
    material = {
        "conversation": [{m.role: truncate_middle(m.text, MAX_CONTEXT)} for m in said]
        + [{"user": truncate_middle(m.text, MAX_ANSWER)} for m in asked],
        "tool_results": [
            {r.call.name: truncate_middle(r.result.text, MAX_CONTEXT)} for r in results if r.result
        ],
        "feedback": [
            {"wrong": vote.comment, "correction": vote.correction}
            for vote in pair.feedback
            if vote.comment or vote.correction
        ][-EARLIER:],
    }
    old, new = (truncate_middle(outcome.answer, MAX_ANSWER) for outcome in (pair.original, pair.replay))
    verdicts: list[Verdict] = []
    reasons = []
    for place, first, second in (("2", old, new), ("1", new, old)):
        text = json.dumps(material | {"answer_1": first, "answer_2": second}, ensure_ascii=False, indent=1)
        reply = (await ask(Request(system, [Message("user", text)]))).message.text
        verdicts.append(_verdict(reply, place))
        reasons.append(f"With the replay as answer {place}: {truncate_middle(reply.strip(), MAX_REASON)}")
    return verdicts[0] if verdicts[0] == verdicts[1] else "unclear", "\n\n".join(reasons)


def _verdict(reply: str, replay_place: str) -> Verdict:
    if not (found := VERDICT.findall(reply)):
        return "unclear"
    return "same" if found[-1].lower() == "tie" else "better" if found[-1] == replay_place else "worse"
