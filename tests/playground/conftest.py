import asyncio
import os
import shutil
import sys

import pytest


@pytest.fixture
async def ram_try(home, sqlite_template, tmp_path):
    """Starts `ram try` as a person does. Keywords are environment variables."""
    (home / "playground").mkdir()
    shutil.copy(sqlite_template, home / "playground" / "ram.db")
    started = []

    async def start(*arguments, **variables):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
        environment = os.environ | {"RAM_PORT": "0", "RAM_MANAGEMENT_PORT": "0"} | variables
        command = (sys.executable, "-m", "ram", "try", *arguments)
        started.append(await asyncio.create_subprocess_exec(*command, env=environment, cwd=tmp_path, **pipes))
        return started[-1]

    yield start
    for process in started:
        if process.returncode is None:
            process.kill()
            print(await process.communicate())


@pytest.fixture
def scripted(model):
    return {"LLM_ENDPOINT": model.base_url, "LLM_MODEL": model.name, "LLM_API_KEY": "scripted-model-key"}
