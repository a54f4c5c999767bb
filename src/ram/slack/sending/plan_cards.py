"""Turns a run's plan into task cards, which a stream shows natively and an edited message as lines."""

from ram.agent.checklist import Checklist
from ram.agent.truncation import truncate
from ram.slack.formatting.markdown import defuse
from ram.slack.sending.stream import Tasks

TITLE_CHARACTERS = 200  # Slack allows 256.


def plan_cards(checklist: Checklist, tool_steps: Tasks) -> Tasks:
    """The current step names the tool that is at work. The ids are negative, unlike those of tool steps."""
    running = [title for title, status in tool_steps.values() if status == "in_progress"]
    cards = {}
    for index, step in enumerate(checklist.steps):
        title, status = defuse(step), "complete" if index < checklist.current else "pending"
        if index == checklist.current:
            title, status = " — ".join([title, *running[-1:]]), "in_progress"
        cards[-1 - index] = (truncate(title, TITLE_CHARACTERS), status)
    return cards
