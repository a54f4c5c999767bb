import orjson
import pytest

from ram.agent.messages import Image, Message, ToolCall
from ram.agent.model import Attempt, Request
from ram.llm.wire import request_body

SHOT = Image("0123456789abcdef", "image/png")
HISTORY = [
    Message("summary", "Earlier"),
    Message("user", "Look"),
    Message("assistant", calls=(ToolCall("a", "shot", "{}"), ToolCall("b", "bash", "{}"))),
    Message("tool", "Taken", call_id="a", images=(SHOT,)),
    Message("tool", "Listed", call_id="b"),
    Message("assistant", "A cat"),
    Message("user", "Thanks"),
]


def sent(messages, api="chat_completions"):
    body = request_body(Attempt("m", api, {}), Request("System", messages))
    return body["input" if api == "responses" else "messages"]


def test_a_summary_is_a_users_message_and_a_tools_image_follows_all_results():
    messages = sent(HISTORY)
    roles = "system user user assistant tool tool user assistant user"
    assert [message["role"] for message in messages] == roles.split()
    assert messages[6]["content"][1]["image_url"]["url"] == "data:image/png;base64,[image 0123456789ab]"


@pytest.mark.parametrize("api", ["chat_completions", "responses"])
def test_the_start_of_a_request_stays_the_same_bytes_as_the_thread_grows(api):
    for length in (2, 5, 6):
        assert orjson.dumps(sent(HISTORY, api)).startswith(orjson.dumps(sent(HISTORY[:length], api))[:-1])


@pytest.mark.parametrize("arguments", ["", "null", "[1]", '{"a": "b', "{}{}"])
def test_a_broken_call_is_replayed_harmlessly(arguments):
    history = [Message("assistant", calls=(ToolCall("a", "my.tool", arguments),))]
    assert sent(history)[1]["tool_calls"][0]["function"] == {"name": "my_tool", "arguments": "{}"}
    assert sent(history, "responses")[0]["arguments"] == "{}"
