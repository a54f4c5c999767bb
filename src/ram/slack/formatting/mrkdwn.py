"""Converts Markdown to section blocks, because a response URL does not accept `markdown` blocks."""

import re
from collections.abc import Iterator, Sequence
from html import escape
from unicodedata import east_asian_width

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from ram.agent.messages import Json
from ram.slack.formatting import markdown

SECTION_BYTES = 2900  # Slack allows 3,000 characters
STYLES = {"strong": "*", "em": "_", "s": "~", "heading": "*"}

_PARSER = MarkdownIt("js-default").disable("table")  # a table keeps its rows, as lines of text
_LINKABLE = re.compile(r"<#\w+(?:\|[^<>]*)?>|(https?://[!#-;=?-{}~]*[\w/=#-])|[&<>]", re.ASCII)


def sections(text: str) -> list[Json]:
    converted = _convert(SyntaxTreeNode(_PARSER.parse(text))).strip() or markdown.INVISIBLE
    return [
        {"type": "section", "text": {"type": "mrkdwn", "text": part, "verbatim": True}}
        for part in markdown.split(converted, SECTION_BYTES)
    ]


def _convert(node: SyntaxTreeNode) -> str:
    parts = [_convert(child) for child in node.children]
    match node.type:
        case "text":
            return _LINKABLE.sub(_link_or_escape, node.content)
        case "code_inline":
            return f"`{escape(node.content, quote=False)}`"
        case "fence" | "code_block":
            return f"```\n{escape(node.content, quote=False)}```"
        case "link" | "image":
            url = escape(str(node.attrs.get("href") or node.attrs.get("src")), quote=False)
            label = escape("".join(each.content for each in node.walk() if not each.children), quote=False)
            return f"<{url}|{label}>" if url.startswith(("http://", "https://", "mailto:")) else label
        case "softbreak" | "hardbreak":
            return "\n"
        case "root":
            return "\n\n".join(parts)
        case "list_item":
            bullet = f"{node.info}." if node.info else "•"
            return "    " * (node.level // 2) + f"{bullet} " + "\n".join(parts)
        case "bullet_list" | "ordered_list":
            return "\n".join(parts)
        case "blockquote":
            return "> " + "\n".join(parts).replace("\n", "\n> ")
    mark = STYLES.get(node.type, "")
    return f"{mark}{''.join(_spaced(node.children, parts))}{mark}"


def _spaced(nodes: Sequence[SyntaxTreeNode], parts: Sequence[str]) -> Iterator[str]:
    """Put a space between a mark and Chinese text. Slack shows the mark itself where the two touch."""
    for node, before, part, after in zip(nodes, ["", *parts], parts, [*parts[1:], ""], strict=False):
        has_marks = node.type in STYLES or node.type == "code_inline"
        yield f"{_gap(before[-1:])}{part}{_gap(after[:1])}" if has_marks else part


def _gap(neighbour: str) -> str:
    return " " if neighbour and east_asian_width(neighbour) in ("W", "F") else ""


def _link_or_escape(found: re.Match[str]) -> str:
    """A channel's token stays, and a bare URL becomes a link. Nothing else can become a token."""
    if found[1]:
        return f"<{escape(found[1], quote=False)}>"
    return found[0] if len(found[0]) > 1 else escape(found[0], quote=False)
