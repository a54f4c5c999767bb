import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ram.slack.formatting.markdown import INVISIBLE, defuse, for_slack, settled, split
from ram.slack.formatting.mrkdwn import sections
from ram.slack.reading.messages import parse, plain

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


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("- a\n  ```py\n  if x:\n      y\n  ```\n- b", "- a\n```py\nif x:\n    y\n```\n- b"),
        ("1. ```sh\n   ls\n   ```", "1.\n```sh\nls\n```"),
        ("- a\n\t~~~\n\tls\n\t~~~", "- a\n~~~\nls\n~~~"),
        ("- a\n    ```\n    x\n    ```\n    more\n- b\n  - c", "- a\n```\nx\n```\nmore\n- b\n  - c"),
        ("````md\n- a\n  ```\n  x\n  ```\n````", "````md\n- a\n  ```\n  x\n  ```\n````"),
        ("- a\n  ```inline``` code", "- a\n  ```inline``` code"),
    ],
)
def test_an_indented_fence_moves_to_column_0(written, sent):
    assert for_slack(written) == sent


@given(st.lists(st.sampled_from([*PIECES, "\n  ", "- ", "1. "]), max_size=100).map("".join))
def test_moving_fences_changes_only_white_space(text):
    assert "".join(for_slack(text).replace(INVISIBLE, "").split()) == "".join(text.split())


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("**bold** *it* `a < b` in <#C01>", "*bold* _it_ `a &lt; b` in <#C01>"),
        ("**命令**（如`状态`、`用量`）", "*命令* （如 `状态` 、 `用量` ）"),
        ("# Tasks\n- a\n  - b\n\n3. c", "*Tasks*\n\n• a\n    • b\n\n3. c"),
        ("[docs](https://a.example/?x=1&y) or http://b.example/#t=1.", None),
        ("```sh\necho <a>\n```", "```\necho &lt;a&gt;\n```"),
    ],
)
def test_markdown_becomes_mrkdwn(written, sent):
    links = "<https://a.example/?x=1&amp;y|docs> or <http://b.example/#t=1>."
    assert [block["text"]["text"] for block in sections(written)] == [sent or links]


@given(texts, st.integers(1, 10))
def test_sections_fit_and_hold_no_ping(text, copies):
    for block in sections(text * copies):
        assert 0 < len(block["text"]["text"]) <= 3000
        assert not PING.search(block["text"]["text"])
