import pytest
from hypothesis import given
from hypothesis import strategies as st

from ram.agent.checklist import MAX_STEPS, Checklist, as_answer, checklist_in, without_checklist

ABC = "<plan>a | b | c</plan>"


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ([ABC], Checklist(("a", "b", "c"))),
        ([ABC, "Next. <plan-step> 2 </plan-step>", ABC], Checklist(("a", "b", "c"), 1)),
        ([ABC, "<plan-step>99: done</plan-step>", "<plan-step>x</plan-step>"], Checklist(("a", "b", "c"), 2)),
        ([ABC, "<plan-step>3</plan-step>", "<plan>读｜改｜测</plan>"], Checklist(("读", "改", "测"))),
        (["<plan>\n1. Read List<T>\n2. 3.5 GB\n- c\n</plan>"], Checklist(("Read List<T>", "3.5 GB", "c"))),
        (["<plan>a | b</plan>"], None),
        ([f"`{ABC}`", f"```\n{ABC}", "<plan-step>2</plan-step>"], None),
    ],
)
def test_a_plan_is_read_as_models_write_it(texts, expected):
    assert checklist_in(texts) == expected


def test_a_long_plan_scrolls_with_its_current_step():
    plan = checklist_in([f"<plan>{'|'.join(map(str, range(1, 81)))}</plan><plan-step>40</plan-step>"])
    assert len(plan.steps) == MAX_STEPS and plan.steps[plan.current :] == ("40", "41")


@pytest.mark.parametrize(
    "text",
    [
        f"Write `{ABC}`",
        f"```xml\n{ABC}\n```\n",
        f"~~~\n{ABC}\n~~~",
        " <plan>pro</plan> a < b <p",
        "<plan>\n  <name>pro</name>\n  <price>3</price>\n</plan>",
    ],
)
def test_other_text_stays_as_it_is(text):
    assert without_checklist(text) == text
    assert as_answer(text, []).strip() == text.strip()


def test_an_answer_keeps_a_plan_unless_it_was_the_progress():
    assert as_answer(f"{ABC}Done.<plan-step>3</plan-step>", [f"First: {ABC}"]) == "Done."
    assert as_answer(f"I suggest:{ABC}Shall I?", []) == "I suggest:\n1. a\n2. b\n3. c\n\nShall I?"
    design = "## 目标\n| a | b |\n" + "很长的说明。" * 500
    assert as_answer(f"方案：<plan>\n{design}\n</plan>", [ABC]) == f"方案：\n{design}"


@given(
    st.lists(st.sampled_from([ABC, "<plan-step>2</plan-step>", "好", "a < b.", "`x`", "\n", " "]), max_size=8)
)
def test_a_growing_text_only_grows_and_never_shows_a_piece_of_a_tag(parts):
    text = "".join(parts)
    for end in range(len(text) + 1):
        shown = without_checklist(text[:end], is_growing=True).strip()
        assert without_checklist(text).strip().startswith(shown) and "p" not in shown
