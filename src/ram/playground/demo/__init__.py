"""The offline demo model. It picks a reply by keyword, and calls real tools."""

import re
import shutil
from itertools import takewhile

from ram.agent.triggers import ShortcutTrigger
from ram.i18n import _, speaking
from ram.language_detection import detect
from ram.playground.demo import charting, watching
from ram.playground.demo.replies import CODE, MARKDOWN, MISSING, RESULT, TOUR, DemoCall, fenced, reply
from ram.playground.loopback import Json

NAME = "offline-demo"
HEADER = re.compile(r"^\[[^\n]+, [\d-]+ [\d:]+\] ", re.MULTILINE)
# Only an instruction at the start of a message is a command. "How do I run this?" is a question.
COMMAND = re.compile(
    r"(?:@\S+\s+)?(?:(?:please|now|can you|could you)\s+|请|帮我)*(?:run\b|运行|执行)(?:一下)?[:：]?\s*"
    r"(?:`+([^`]+)`|(?P<bare>\S[^\n]*))",
    re.IGNORECASE,
)
URL = re.compile(r"(?:\bfetch\b|抓取)\W*?(https?://[^\s<>|)\]]+)", re.IGNORECASE)
TODAY = re.compile(r"^\(Today is [^\n]+\)\n", re.MULTILINE)
OFF_THE_LIST = {"command": "id && nproc"}
LOOK_AROUND = {"command": "uname -sr && date"}


def respond(request: Json, locale: str = "") -> str | DemoCall:
    """Return the text or the tool call that answers the body of a Chat Completions request.

    It answers in the question's language, or else in that of `locale`.
    """
    messages, tools = request["messages"], [tool["function"]["name"] for tool in request.get("tools") or ()]
    # Ram puts notes, such as memories, before the question's header.
    questions = [text_of(message) for message in messages if message["role"] == "user"]
    asked = TODAY.split(HEADER.split(questions[-1], maxsplit=1)[-1])[-1]
    with speaking(detect(asked) or locale):
        return _respond(messages, tools, questions, asked)


def _respond(messages: list[Json], tools: list[str], questions: list[str], asked: str) -> str | DemoCall:
    call = _requested_call(asked.partition("\n[File: ")[0])  # A file's text is no request.
    if watching.is_asked(asked) and not call:
        return watching.respond(asked, text_of(messages[-1]) if messages[-1]["role"] == "tool" else None)
    if charting.is_asked(asked) and not call:
        if "bash" not in tools:
            return reply(_(MISSING, tool="bash"))
        turn = takewhile(lambda message: message["role"] != "user", reversed(messages))
        return charting.respond(questions, [text_of(m) for m in turn if m["role"] == "tool"][::-1])
    if messages[-1]["role"] == "tool":
        result = _(RESULT), fenced(text_of(messages[-1]))
        return reply(*result) if call else reply(*result, _(TOUR))  # the tour lists the keywords
    if call:
        return call if call.name in tools else reply(_(MISSING, tool=call.name))
    if re.search(r"markdown|\btable\b|表格|中文", asked, re.IGNORECASE):
        return reply(_(MARKDOWN, code=CODE))
    is_first_turn = all(message["role"] != "assistant" for message in messages)
    if is_first_turn and (quoted := "\n".join(questions).partition(ShortcutTrigger.post_heading)[2]):
        return reply(_("A real model would now answer from this message:"), fenced(TODAY.split(quoted)[0]))
    return DemoCall("bash", LOOK_AROUND) if "bash" in tools else _(TOUR)


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def _requested_call(asked: str) -> DemoCall | None:
    order = COMMAND.match(asked.strip())
    if order and (order[1] or shutil.which(order["bare"].split()[0])):
        return DemoCall("bash", {"command": order[1] or order["bare"]})
    if url := URL.search(asked):
        return DemoCall("web_fetch", {"url": url[1]})
    if re.search(r"\bapprov|审批", asked, re.IGNORECASE):
        return DemoCall("bash", OFF_THE_LIST)
    if re.search(r"\bask me\b|问我", asked, re.IGNORECASE):
        options = [_("Staging"), _("Canary"), _("Production")]
        return DemoCall(
            "ask_user", {"question": _("Where should this release go first?"), "options": options}
        )
    if re.search(r"\bevery friday\b|每周五", asked, re.IGNORECASE):
        return DemoCall(
            "schedule", {"prompt": _("Remind me to write my weekly report."), "cron": "0 16 * * 5"}
        )
    if re.search(r"\bwhat was (?:said|decided)\b|讨论|决定", asked, re.IGNORECASE):
        return DemoCall("read_channel", {"channel": "general"})
    return None
