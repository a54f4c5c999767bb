"""Starts a real OAuth server and a real MCP server on loopback."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import httpx
from mcp.client.oauth import issuer_hash

from ram.features.mcp.accounts.oauth import NO_ADDRESS
from tests.support.waiting import free_port

HERE = Path(__file__).parent
WHOAMI, SIGN_IN = "mcp_tracker_whoami", "mcp_tracker_sign_in"


class Service:
    """The OAuth server and the MCP server of one vendor."""

    def __init__(self):
        self.ports = free_port(), free_port()
        self.issuer, self.url = f"http://127.0.0.1:{self.ports[0]}", f"http://127.0.0.1:{self.ports[1]}/mcp"
        self.redirect = f"{NO_ADDRESS}/oauth/{issuer_hash(self.issuer)}/callback"
        self.processes = [
            subprocess.Popen(["node", HERE / "oauth_server.mjs", str(self.ports[0]), self.redirect]),
            subprocess.Popen(
                [sys.executable, "-P", HERE / "protected_server.py", str(self.ports[1]), self.issuer]
            ),
        ]

    def config(self, **more):
        return {"mcp_servers": {"tracker": {"url": self.url, "safe_tools": ["*"], **more}}}

    def listens(self):
        with socket.socket() as first, socket.socket() as second:
            probes = zip((first, second), self.ports, strict=True)
            return all(probe.connect_ex(("127.0.0.1", port)) == 0 for probe, port in probes)

    async def state(self, expire="", **changes):
        async with httpx.AsyncClient(timeout=60) as client:
            query = {"set": json.dumps(changes), "expire": expire}
            return (await client.get(f"{self.issuer}/test/", params=query)).json()

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
