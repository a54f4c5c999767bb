"""An answer that was written from outside text is outside text wherever it is read again."""

import pytest

from tests.support import calls


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("used_a_tool", [False, True])
async def test_an_earlier_answer_carries_its_mark_to_a_new_thread(ram, slack, model, used_a_tool, restart):
    await ram.start()
    model.script(*[calls("read_channel")] * used_a_tool, "The first answer")
    await slack.answer(slack.dm("first"))
    await ram.idle()
    if restart:
        await ram.restart()
    await slack.answer(slack.dm("continue"))
    assert "The first answer" in model.last.text
    assert ram.rows("conversation")[1].holds_outside_text == used_a_tool
