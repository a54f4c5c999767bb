import ssl
import subprocess

import aiohttp
import pytest
import trustme
from aiohttp import web
from yarl import URL

from ram.config import BUNDLED
from ram.playground.loopback import LoopbackServer
from tests.support import free_port, until

OPEN = ["/api/slack/events", "/api/slack/commands", "/api/slack/interactions", "/api/github/webhook"]
CLOSED = [
    *("/", "/docs", "/redoc", "/openapi.json", "/api/health", "/api/runs", "/metrics"),
    *(
        "/api/slack/",
        "/api/slack/events/",
        "/api/slack/events/../../health",
        "/api/slack/events%0a",
        "/x" + OPEN[0],
    ),
]


@pytest.fixture
async def upstream():
    async def echo(request):
        return web.json_response(
            [request.raw_path, request.headers.get("X-Slack-Signature"), await request.text()]
        )

    server = LoopbackServer()
    server.app.router.add_route("*", "/{path:(?s:.*)}", echo)
    async with server:
        yield server


@pytest.fixture
async def ask(upstream, tmp_path):
    """Sends a request through real Nginx, with the shipped file on other ports."""
    authority, port = trustme.CA(), free_port()
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(tmp_path / "fullchain.pem")
    certificate.private_key_pem.write_to_path(tmp_path / "privkey.pem")
    site = (BUNDLED / "config/nginx.conf").read_text().replace("/etc/ssl/ram", str(tmp_path))
    site = site.replace(":8000", f":{upstream.port}").replace("listen 443", f"listen 127.0.0.1:{port}")
    folders = "".join(
        f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    head = "daemon off; master_process off; pid pid; error_log stderr; events {}"
    (tmp_path / "nginx.conf").write_text(f"{head} http {{ access_log off; {folders}\n{site} }}")
    context = ssl.create_default_context()
    authority.configure_trust(context)

    async def ask(method, path, **options):
        url = URL(f"https://127.0.0.1:{port}{path}", encoded=True)
        async with (
            aiohttp.ClientSession() as session,
            session.request(method, url, ssl=context, **options) as reply,
        ):
            return await reply.json() if reply.ok else reply.status

    with subprocess.Popen(["/usr/sbin/nginx", "-e", "stderr", "-p", tmp_path, "-c", "nginx.conf"]) as nginx:
        try:
            await until((tmp_path / "pid").exists)
            yield ask
        finally:
            nginx.terminate()


async def test_the_signed_routes_arrive_unchanged(ask):
    for path in OPEN:
        reply = await ask("POST", path, data="问 a=b%20c", headers={"X-Slack-Signature": "v0=abc"})
        assert reply == [path, "v0=abc", "问 a=b%20c"]
    assert (await ask("POST", "/docs/../api/slack/events"))[0] == "/api/slack/events"


async def test_nothing_else_gets_through(ask):
    assert {path: await ask("POST", path) for path in CLOSED} == dict.fromkeys(CLOSED, 404)
    assert await ask("GET", OPEN[0]) == 403
