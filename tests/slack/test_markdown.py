import re

from hypothesis import given
from hypothesis import strategies as st

from ram.slack.markdown import INVISIBLE, defuse, settled, split
from ram.slack.posts import parse, plain

PIECES = [
    "<!channel>",
    "<!here|here>",
    "<!subteam^S01>",
    "<@U0123>",
    "@here",
    "@everyone",
    "<",
    "!",
    ">",
    "@",
]
PIECES += [
    "`",
    "```",
    "```py\n",
    "~~~\n",
    "\n",
    "\n\n",
    " ",
    "|a|b|\n",
    "|-|-|\n",
    "# h\n",
    "中文。",
    "word",
    "&",
    "😀",
]
texts = st.lists(st.sampled_from(PIECES), max_size=200).map("".join)
PING = re.compile(r"<(!(channel|here|everyone|subteam\^\w+)|@U\w+)[|>]")


@given(texts)
def test_defusing_leaves_no_ping_and_adds_nothing_visible(text):
    assert not PING.search(defuse(text))
    assert defuse(text).replace(INVISIBLE, "") == text


@given(texts, st.integers(0, 400))
def test_two_appends_never_join_into_a_ping(text, cut):
    first, whole = settled(text[:cut]), settled(text)
    assert not PING.search(first + whole[len(first) :] if whole.startswith(first) else first)
    assert whole.startswith(first) or "`" in text or "~" in text or len(whole) < len(first)


@given(texts, st.integers(200, 600))
def test_split_parts_fit_and_lose_nothing(text, limit):
    parts = split(text, limit)
    assert all(len(part.encode()) <= limit for part in parts)
    shown = iter("".join(parts))
    assert all(character in shown for character in "".join(text.split()))


@given(st.lists(st.text("ab 中。\n", max_size=300), max_size=20).map("\n\n".join))
def test_plain_prose_is_split_without_additions(text):
    assert "".join("".join(split(text, 200)).split()) == "".join(text.split())


def test_code_is_left_as_it_is():
    code = "```html\n<!DOCTYPE html><!-- a && b -->\n@channel = 1\n```\nmail me@here.example"
    assert defuse(code) == code


def test_a_cut_inside_code_or_a_table_repeats_its_beginning():
    code = split("```python\n" + "print('x')\n" * 2000 + "```")
    assert all(part.startswith("```python\n") and part.endswith("\n```") for part in code)
    assert sum(part.count("print") for part in code) == 2000
    table = split("| a | b |\n|---|---|\n" + "| 1 | 2 |\n" * 2000)
    assert len(table) > 1
    assert all(part.startswith("| a | b |\n|---|---|\n| 1") for part in table)


@given(st.text())
def test_typed_text_survives_slacks_escapes(text):
    wire = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    assert plain(parse({"ts": "1", "text": wire}).text, str) == text


def test_tokens_read_as_a_person_sees_them():
    wire = "<@U1> <#C1|dev> <!here> <https://a.example/?x=1&amp;y|docs> <http://main.py|main.py> <https://b.example>"
    assert (
        plain(wire, {"U1": "member"}.get)
        == "@member #dev @here [docs](https://a.example/?x=1&y) main.py https://b.example"
    )
