"""Slack's two kinds of markup as HTML. Whatever is not markup stays text."""

import html
import re

from markdown_it import MarkdownIt

from ram.playground.slack.content import TOKEN
from ram.playground.slack.directory import Directory

# Slack shows an image as a link, and so fetches nothing.
MARKDOWN = MarkdownIt("js-default", {"breaks": True}).disable("image")
ALIGNED = re.compile(r'(<t[hd]) style="text-align:')
MENTION = re.compile(r"&lt;([@#]\w+)&gt;")
CODE = re.compile(r"(<code.*?</code>|<[^>]*>)", re.DOTALL)  # in HTML: code, and the inside of tags
MRKDWN = re.compile(
    rf"```\n?(?P<pre>.+?)```|`(?P<code>[^`\n]+)`|(?P<token>{TOKEN.pattern})"
    r"|(?<!\w)\*(?P<strong>[^*\n]+)\*(?!\w)|(?<!\w)_(?P<em>[^_\n]+)_(?!\w)|(?P<text>[^`<*_]+|.)",
    re.DOTALL,
)


def markdown(text: str, directory: Directory) -> str:
    # The page's security policy forbids inline styles.
    parts = CODE.split(ALIGNED.sub(r'\1 class="', MARKDOWN.render(text)))
    parts[::2] = [MENTION.sub(lambda found: _token(found[1], "", directory), part) for part in parts[::2]]
    return "".join(parts)


def mrkdwn(text: str, directory: Directory) -> str:
    def convert(found: re.Match[str]) -> str:
        kind = found.lastgroup or "text"
        if kind == "token":
            target, _, label = found[kind][1:-1].partition("|")
            return _token(target, label, directory)
        if kind in ("strong", "em"):
            return f"<{kind}>{mrkdwn(found[kind], directory)}</{kind}>"
        return _text(found[kind]) if kind == "text" else f"<{kind}>{_text(found[kind])}</{kind}>"

    return MRKDWN.sub(convert, text)


def _text(escaped: str) -> str:
    return html.escape(escaped.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"))


def _token(target: str, label: str, directory: Directory) -> str:
    if target.startswith(("http://", "https://")):
        return f'<a href="{_text(target)}">{_text(label or target)}</a>'
    if target[0] in "@#":
        known = directory.users.get(target[1:]) or directory.channels.get(target[1:])
        return f"<mark>{target[0]}{_text(known.name if known else label or target[1:])}</mark>"
    return _text(label or f"<{target}>")
