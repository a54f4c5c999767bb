"""A real llama.cpp server, and a stand-in for the search service."""

import subprocess
import time
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.support.waiting import free_port

HERE = Path(__file__).parent
CACHE = HERE.parents[1] / ".cache" / "real-model"


@contextmanager
def llama_server(size, log):
    """Serves a model that `prepare` has converted, and gives the base URL."""
    port = free_port()
    command = [
        *(CACHE / "llama/bin/llama-server", "--model", CACHE / f"SmolLM2-{size}-Instruct.gguf"),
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


@asynccontextmanager
async def search_server():
    """Finds the same weather for every query, and gives Ram's settings for it."""

    async def search(_request):
        return web.json_response({"results": [{"url": "https://weather.example", "content": "Rain, 11 C"}]})

    app = web.Application()
    app.router.add_post("/search", search)
    async with TestServer(app) as server:
        yield {"tavily_api_url": str(server.make_url("")), "tavily_api_key": "search-key"}
