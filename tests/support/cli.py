import asyncio
import os
import sys
from dataclasses import dataclass


@dataclass
class Finished:
    code: int
    output: str  # standard output and error together


async def run(*command, env=None, cwd=None, typed=""):
    """Run a program without blocking the stand-ins, which share this event loop."""
    child = await asyncio.create_subprocess_exec(
        *map(str, command),
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        cwd=cwd or os.path.dirname(os.environ["RAM_HOME"]),  # away from any .env of the checkout
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        start_new_session=True,  # without a terminal, hidden prompts read standard input too
    )
    output, _ = await child.communicate(typed.encode())
    return Finished(child.returncode, output.decode())


async def ram_command(*arguments, **options):
    finished = await run(sys.executable, "-m", "ram", *arguments, **options)
    assert "Traceback" not in finished.output, finished.output
    return finished
