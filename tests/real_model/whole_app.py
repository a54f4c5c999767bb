"""Ram against a real llama.cpp server. `tests/real_model/run` sets that up and runs this file."""

import subprocess
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from ram.agent.messages import Image, Message
from ram.agent.model import ModelError, Request
from ram.agent.tools import parse_arguments
from ram.config.settings import Settings
from ram.llm.registry import Registry
from tests.llm.provider import Watch
from tests.support.waiting import free_port

HERE = Path(__file__).parent
CACHE = HERE.parents[1] / ".cache" / "real-model"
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
    port, log = free_port(), tmp_path_factory.mktemp("llama") / "server.log"
    command = [
        *(CACHE / "llama/bin/llama-server", "--model", CACHE / "SmolLM2-135M-Instruct.gguf"),
        *("--chat-template-file", HERE / "tools.jinja"),
        *f"--host 127.0.0.1 --port {port} --ctx-size 4096 --threads 1 --parallel 1".split(),
        *("--temp", "0", "--predict", "100", "--offline", "--no-ui"),
    ]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            while not is_healthy(port):
                assert server.poll() is None, log.read_text()
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def is_healthy(port):
    try:
        build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/health").close()
    except OSError:
        return False
    return True


@pytest.fixture(params=["chat_completions", "responses"])
async def real_model(request, llama):
    registry = Registry(Settings(llm_endpoint=llama, llm_model="small", llm_api_mode=request.param))
    yield registry.get()
    await registry.close()


@pytest.fixture
async def search_service():
    async def search(_request):
        return web.json_response({"results": [{"url": "https://weather.example", "content": "Rain, 11 C"}]})

    app = web.Application()
    app.router.add_post("/search", search)
    async with TestServer(app) as server:
        yield {"tavily_api_url": str(server.make_url("")), "tavily_api_key": "search-key"}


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
