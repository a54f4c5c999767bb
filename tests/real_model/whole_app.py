"""Ram against a real llama.cpp server. `tests/real_model/run` sets that up and runs this file."""

import pytest

from ram.agent.messages import Image, Message
from ram.agent.model import ModelError, Request
from ram.agent.tools import parse_arguments
from ram.config.settings import Settings
from ram.llm.registry import Registry
from tests.llm.provider import Watch
from tests.real_model.servers import llama_server, search_server

QUESTION = "Search the web for Paris weather"
SEARCH = {
    "name": "web_search",
    "description": "Search the web.",
    "parameters": {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
}
pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    """The server's base URL."""
    with llama_server("135M", tmp_path_factory.mktemp("llama") / "server.log") as url:
        yield url


@pytest.fixture(params=["chat_completions", "responses"])
async def real_model(request, llama):
    registry = Registry(Settings(llm_endpoint=llama, llm_model="small", llm_api_mode=request.param))
    yield registry.get()
    await registry.close()


@pytest.fixture
async def search_service():
    async with search_server() as settings:
        yield settings


async def test_a_mention_is_answered_from_a_tools_result(ram, slack, llama, search_service):
    await ram.start(llm_endpoint=llama, llm_model="small", **search_service)
    answer = await slack.answer(slack.mention(QUESTION), timeout=500)
    [search] = ram.rows("tool_call")
    assert (search.name, search.status) == ("web_search", "ok")
    assert "Paris" in search.arguments
    assert "11" in answer
    calls = ram.rows("llm_call")
    assert [call.status for call in calls] == ["ok", "ok"]
    assert calls[1].input_tokens > calls[0].input_tokens > 0


async def test_the_model_calls_a_tool_and_uses_its_result(real_model):
    history = [Message("user", QUESTION)]
    asked = await real_model.reply(Request("", history, [SEARCH]), Watch())
    [call] = asked.message.calls
    assert (call.name, parse_arguments(call)) == ("web_search", {"query": "Paris weather"})
    history += [asked.message, Message("tool", "Rain, 11 C", call_id=call.id)]
    reply = await real_model.reply(Request("", history, [SEARCH]), watch := Watch())
    assert "11 C" in reply.message.text == watch.text
    assert reply.usage.input > asked.usage.input > 0


async def test_the_servers_overflow_is_recognised(real_model):
    with pytest.raises(ModelError) as raised:
        await real_model.reply(Request("", [Message("user", "word " * 5000)]), Watch())
    assert raised.value.kind == "overflow"


async def test_the_server_refuses_an_image_and_answers_without_it(real_model):
    question = Message("user", "Say hello", images=(Image("sha", "image/png", b"png"),))
    assert (await real_model.reply(Request("", [question]), Watch())).message.text
    assert not real_model.sees_images
