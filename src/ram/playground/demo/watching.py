"""The demo model makes a watch, and looks into the alerts that fire it."""

import re

from ram.i18n import N_, _
from ram.playground.demo.replies import RESULT, DemoCall, fenced, reply

REQUEST = re.compile(r"\b(?:watch|look into)\b.*\balerts?\b|(?:盯|看|查|监听).*告警", re.IGNORECASE)
PROMPT = N_("Check what this alert reports, and say what you found.")


def is_asked(asked: str) -> bool:
    return _is_alert(asked) or bool(REQUEST.search(asked[:200]))


def respond(asked: str, result: str | None) -> str | DemoCall:
    """`result` is what the turn's tool call returned, if it has made one."""
    if _is_alert(asked):
        if result is None:
            return DemoCall("bash", {"command": "df -h /usr"})
        text = _(
            "Nobody mentioned me: this alert fired the watch. Its host is made up, so I checked the disk that"
            " my sandbox sees:"
        )
        return reply(text, fenced(result))
    if result is None:
        return DemoCall("watch", {"prompt": _(PROMPT)})
    if not (made := re.match(r"Watch (\d+) (?:is made|does that already, and is active)", result)):
        return reply(_(RESULT), fenced(result))
    return reply(
        _(
            "Watch {number} looks into each message that another app posts here. Press **Post an alert** in"
            " `# alerts` to see it. `/ram watches` pauses or deletes it.",
            number=made[1],
        )
    )


def _is_alert(asked: str) -> bool:
    return asked.endswith((PROMPT, _(PROMPT)))
