"""Runs one stage inside the virtual machine. tests/proof/run starts it."""

import asyncio
import sys

from tests.proof import container, service
from tests.proof.machine import report
from tests.proof.team import Team


async def main(name):
    stage = getattr(service, name, None) or getattr(container, name)
    async with Team().serving() as team:
        await stage(team)
    if service.INSTALLED.exists():
        report(f"Ram is commit {service.INSTALLED.read_text().strip()}")


asyncio.run(main(sys.argv[1]))
