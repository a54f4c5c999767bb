import pytest

from tests.support.model import calls

both = pytest.mark.parametrize("transport", ["socket", "http"])


@both
async def test_a_mention_is_answered_in_its_thread_and_traced(ram, slack, model):
    await ram.start()
    model.script(calls("bash", command="echo hi"), "Done")
    sent = slack.mention("say hi")
    assert await slack.answer(sent) == "Done"
    await ram.idle()
    assert "hi" in model.tool_results[0]
    [run] = ram.rows("agent_run")
    assert (run.status, run.question, run.answer, run.steps) == ("answered", "say hi", "Done", 2)
    assert [call.status for call in ram.rows("llm_call") + ram.rows("tool_call")] == ["ok"] * 3
    assert [event.decision for event in ram.rows("event")] == ["started"]
    assert [message.status for message in ram.rows("outgoing")] == ["delivered"]
