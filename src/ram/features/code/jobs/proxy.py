"""The filtering proxy: a sandbox's only way out, and only to the hosts that its project lists."""

import asyncio
import base64
import re
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing, suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ram.net import is_public, proxy_for

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
CONNECT_SECONDS = 30
MAX_CONNECTIONS = 64
REQUEST_LINE = re.compile(r"([A-Z]+) (?:http://)?([\w.-]+)(?::(\d{1,5}))?(/[!-~]*)? HTTP/1\.[01]", re.ASCII)
HEADER = re.compile(r"([\w-]+):[ \t]*([^\r\n\0]*)", re.ASCII)
OWN_HEADERS = ("host", "connection", "proxy-connection", "proxy-authorization", "content-length", "expect")


class Refused(Exception):
    """The proxy does not allow this request."""


def rule_for(rules: Sequence[str], host: str, port: int) -> str | None:
    """The rule that allows this host, an exact one before one with a star."""
    for rule in sorted(rules, key=lambda rule: rule.startswith("*")):
        name, _, only = rule.partition(":")
        named = host.endswith(name[1:]) if name.startswith("*") else host == name
        if named and port in ((int(only),) if only else (80, 443)):
            return rule
    return None


class Proxy:
    def __init__(self, rules: Sequence[str]) -> None:
        self.refused: set[str] = set()
        self._rules = rules
        self._tasks: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def serving(self, path: Path) -> AsyncIterator[None]:
        server = await asyncio.start_unix_server(self._accept, path)
        try:
            yield
        finally:
            server.close()
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._tasks) >= MAX_CONNECTIONS:  # The sandbox must not use up Ram's file descriptors.
            writer.close()
            return
        self._tasks.add(task := asyncio.create_task(self._serve(reader, writer)))
        task.add_done_callback(self._tasks.discard)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError, ValueError, asyncio.LimitOverrunError):
            try:
                async with asyncio.timeout(CONNECT_SECONDS):
                    (answers, upstream), body = await self._open(await reader.readuntil(b"\r\n\r\n"), writer)
            except (Refused, OSError) as error:
                status = "403 Forbidden" if isinstance(error, Refused) else "502 Bad Gateway"
                writer.write(f"HTTP/1.1 {status}\r\nConnection: close\r\n\r\n{error}\n".encode())
                return
            with closing(upstream):
                sending = asyncio.create_task(_pump(reader, upstream, body))
                try:
                    await _pump(answers, writer, None)
                finally:
                    sending.cancel()

    async def _open(self, head: bytes, client: asyncio.StreamWriter) -> tuple[Streams, int | None]:
        """Connects to the requested host. Also returns how many bytes the client may send, if limited."""
        first, *lines = head.decode("latin-1").split("\r\n")[:-2]
        if not (request := REQUEST_LINE.fullmatch(first)):
            raise Refused("This is no proxy request.")
        method, host, port = request[1], request[2].lower(), int(request[3] or 80)
        if not (rule := rule_for(self._rules, host, port)):
            if len(self.refused) < 10:
                self.refused.add(host if port in (80, 443) else f"{host}:{port}")
            raise Refused(f"{host}:{port} is not in this project's allowed_hosts.")
        headers, body = _headers(lines)
        via = proxy_for(f"{'https' if method == 'CONNECT' else 'http'}://{host}:{port}")
        streams, login = await _to_proxy(via) if via else (await _direct(host, port, rule), "")
        if method != "CONNECT":
            # Only one request is passed on, because a second could name another host to the next proxy.
            site = host if port == 80 else f"{host}:{port}"
            start = f"{method} {f'http://{site}' if via else ''}{request[4] or '/'} HTTP/1.1\r\nHost: {site}"
            streams[1].write(f"{start}\r\n{login}{headers}Connection: close\r\n\r\n".encode("latin-1"))
            return streams, body
        if via:
            streams[1].write(f"CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n{login}\r\n".encode())
            if (answer := await streams[0].readuntil(b"\r\n\r\n")).split()[1:2] != [b"200"]:
                streams[1].close()
                raise OSError(f"The next proxy answered {answer.splitlines()[0].decode('latin-1')}")
        client.write(b"HTTP/1.1 200 Connected\r\n\r\n")
        return streams, None


def _headers(lines: list[str]) -> tuple[str, int]:
    found = [HEADER.fullmatch(line) for line in lines]
    headers = {match[1].lower(): match[2] for match in found if match}
    length = headers.get("content-length", "0")
    if not all(found) or "transfer-encoding" in headers or not length.isdecimal():
        raise Refused("Send plain headers and a Content-Length, or use HTTPS.")
    kept = [f"{name}: {value}\r\n" for name, value in headers.items() if name not in OWN_HEADERS]
    return "".join(kept) + f"Content-Length: {length}\r\n" * ("content-length" in headers), int(length)


async def _direct(host: str, port: int, rule: str) -> Streams:
    if not rule.startswith("*"):
        return await asyncio.open_connection(host, port)
    # The owner of a name that matches a wildcard could point it at a private address.
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    public = [str(address[0]) for *_, address in found if is_public(ip_address(address[0]))]
    if not public:
        raise Refused(f"{host} has a private address, so allowed_hosts must list it by its whole name.")
    return await asyncio.open_connection(public[0], port)


async def _to_proxy(url: str) -> tuple[Streams, str]:
    parts = urlsplit(url)
    if parts.scheme != "http":
        raise Refused("allowed_hosts works behind an http:// proxy only.")
    login = base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()
    header = f"Proxy-Authorization: Basic {login}\r\n" if parts.username else ""
    return await asyncio.open_connection(parts.hostname, parts.port or 80), header


async def _pump(source: asyncio.StreamReader, target: asyncio.StreamWriter, size: int | None) -> None:
    """Copies `size` bytes. If `size` is None, it copies everything and then closes the sending side."""
    with suppress(OSError, RuntimeError):  # Either side may disconnect.
        while size != 0 and (chunk := await source.read(min(size or 1 << 16, 1 << 16))):
            size = None if size is None else size - len(chunk)
            target.write(chunk)
            await target.drain()
        if size is None:
            target.write_eof()
