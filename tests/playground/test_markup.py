"""Whatever a person or a model writes, the page gets text and a few harmless tags."""

import html
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ram.playground.composing import to_wire
from ram.playground.page.markup import markdown, mrkdwn
from ram.playground.slack.content import TOKEN
from ram.playground.slack.directory import Directory

DIRECTORY = Directory()
PIECES = [
    *"<>&\"'`*_|[]()!\n #汉",
    *("<script>", "<img src=x onerror=f()>", "```", "javascript:f()", "https://a.test/?b=1&c", "<@U0RAM>"),
    *("&lt;", "](", "![", "<code", " onclick=f() "),
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
HARMLESS = {"a", "p", "br", "hr", "em", "strong", "code", "pre", "mark", "blockquote", "ul", "li"}


class Checker(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert tag in HARMLESS or tag[0] == "h"
        assert {name for name, _ in attributes} <= {"href", "title", "class"}
        assert not dict(attributes).get("href", "").startswith("javascript:")


@pytest.mark.parametrize("render", [markdown, mrkdwn])
@given(text=TEXTS)
def test_no_text_becomes_active_html(render, text):
    Checker().feed(render(text, DIRECTORY))


@given(TEXTS.filter(lambda text: "@" not in text))
def test_typed_text_survives_the_wire_format(text):
    assert html.unescape(TOKEN.sub(r"\1", to_wire(text))) == text.strip()


def test_mentions_and_links_become_tokens_outside_code():
    wire = to_wire("@ram 看https://a.test/x?a&b。`@Ram <b>` me@ram.test")
    assert wire == "<@U0RAM> 看<https://a.test/x?a&amp;b>。`@Ram &lt;b&gt;` me@ram.test"
    assert mrkdwn(wire, DIRECTORY).startswith('<mark>@ram</mark> 看<a href="https://a.test/x?a&amp;b">')


def test_a_mention_in_markdown_shows_the_name_except_in_code():
    shown = markdown("<@U0ADMIN> `<@U0ADMIN>` 这是**重点**内容", DIRECTORY)
    assert shown == "<p><mark>@admin</mark> <code>&lt;@U0ADMIN&gt;</code> 这是<strong>重点</strong>内容</p>\n"


def test_a_column_is_aligned_without_an_inline_style():
    table = markdown("| Runs |\n|--:|\n| 7 |", DIRECTORY)
    assert '<td class="right">7</td>' in table and "style" not in table
