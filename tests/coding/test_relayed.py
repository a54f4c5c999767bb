import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ram.coding.relayed import Heard, outgoing
from ram.llm.catalog import Provider, Spec
from ram.llm.config import ModelConfig

SPEC = Spec("m", "m-1", "responses", Provider("p", "http://model.invalid/v1", "", "", None), ModelConfig())


def relayed(body, api="responses"):
    return json.loads(outgoing(json.dumps(body).encode(), SPEC, api)[0])


def test_the_model_is_fixed_and_the_providers_own_tools_are_dropped():
    own = {"type": "function", "name": "f", "parameters": {"properties": {"image_url": {"type": "string"}}}}
    asked = {"model": "dearer", "input": [], "previous_response_id": "r", "store": True, "models": ["x"]}
    body = relayed(asked | {"tools": [{"type": "web_search"}, {"type": "mcp"}, own]})
    assert body == {"model": "m-1", "input": [], "store": False, "tools": [own]}


def test_a_chat_stream_reports_usage_and_names_the_cap_as_the_provider_does():
    body = relayed({"messages": [], "stream": True, "max_completion_tokens": 9}, "chat_completions")
    assert (body["stream_options"], body["max_tokens"]) == ({"include_usage": True}, 9)


def test_images_pass_as_data_but_not_as_links():
    assert relayed({"input": [{"content": [{"image_url": "data:image/png;base64,AA"}]}]})
    for part in ({"image_url": {"url": "http://host.invalid/"}}, {"file_url": "http://host.invalid/"}):
        with pytest.raises(ValueError, match="not relayed"):
            relayed({"input": [{"content": [part]}]})


@given(st.text(), st.integers(1, 40))
def test_a_reply_reads_the_same_however_it_is_cut(text, size):
    events = [{"choices": [{"delta": {"content": piece}}]} for piece in text]
    events += [{"choices": [{"finish_reason": "stop"}]}, {"choices": [], "usage": {"prompt_tokens": 5}}, 7]
    stream = "".join(f"data: {json.dumps(e, ensure_ascii=False)}\r\n\r\n" for e in events).encode()
    heard = Heard()
    for start in range(0, len(stream), size):
        heard.feed(stream[start : start + size])
    assert (heard.text, heard.finish, heard.usage) == (text.strip(), "stop", {"prompt_tokens": 5})
