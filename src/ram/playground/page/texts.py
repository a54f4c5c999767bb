"""The page's texts. `index.html` names them as `$key`, and its scripts as `texts.key`."""

import html
import json
from pathlib import Path
from string import Template

from ram import i18n
from ram.i18n import N_, _

TEXTS = {
    "title": N_("Ram playground"),
    "playground": N_("playground"),
    "conversations": N_("Conversations"),
    "directMessage": N_("Direct message"),
    "home": N_("App Home"),
    "speakingAs": N_("Speaking as"),
    "admin": N_("admin"),
    "member": N_("member"),
    "guest": N_("guest"),
    "model": N_("Model"),
    "dashboard": N_("Dashboard"),
    "demo": N_(
        "Offline demo model: scripted words, real tools. For your own, set LLM_ENDPOINT, LLM_API_KEY and"
        " LLM_MODEL."
    ),
    "welcome": N_("Try Ram without Slack"),
    "about": N_("This page stands in for a workspace. Ram's adapter, tools and traces are the real ones."),
    # The composer, and its sample questions with their labels.
    "message": N_("Message"),
    "placeholder": N_("Message Ram, or type /ram help"),
    "replyPlaceholder": N_("Reply in the thread"),
    "inThread": N_("In this thread"),
    "newThread": N_("Start a new thread (Esc)"),
    "attach": N_("Attach"),
    "removeFile": N_("Remove this file"),
    "send": N_("Send"),
    "suggested": N_("Suggested prompts"),
    "chart": N_("Chart a workbook"),
    "chartQuestion": N_("total a sample workbook by region, and chart it"),
    "command": N_("Run a command"),
    "commandQuestion": N_("run `uname -sr`"),
    "approval": N_("Get an approval"),
    "approvalQuestion": N_("try a command that needs an approval"),
    "ask": N_("Ask me a question"),
    "askQuestion": N_("ask me a question with three options"),
    "markdown": N_("Show Markdown"),
    "markdownQuestion": N_("show Markdown with a table, code and Chinese"),
    "watch": N_("Watch for alerts"),
    "watchQuestion": N_("Look into every alert here"),
    "help": N_("help"),
    "watches": N_("watches"),
    "postAlert": N_("Post an alert"),
    # Messages and dialogs.
    "messages": N_("Messages"),
    "unseen": N_("Show Ram's new reply"),
    "working": N_("Ram is working"),
    "stop": N_("Stop"),
    "reply": N_("Reply in thread"),
    "shortcut": N_("Ask Ram"),
    "onlyVisible": N_("Only visible to {name}"),
    "trace": N_("Trace"),
    "good": N_("Good answer"),
    "bad": N_("Bad answer"),
    "close": N_("Close"),
    # Problems.
    "gone": N_("That message is not here any more."),
    "tooLarge": N_("That is too large. A message here takes at most {limit} MB of files."),
    "notSent": N_("That was not sent. Is `ram try` still running?"),
    "ended": N_("The connection has ended. Reload the page, or start `ram try` again and open its address."),
}
_INDEX = Template((Path(__file__).parent / "static" / "index.html").read_text(encoding="utf-8"))


def index_page() -> str:
    """The page in the current language. Its scripts fill in the placeholders."""
    texts = {key: _(text, name="{name}", limit="{limit}") for key, text in TEXTS.items()}
    values = texts | {"language": i18n.current(), "texts": json.dumps(texts, ensure_ascii=False)}
    return _INDEX.substitute({key: html.escape(value) for key, value in values.items()})
