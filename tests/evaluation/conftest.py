import pytest

from tests.support.cli import ram_command
from tests.support.model import ScriptedModel

PRICE = {"input": 1, "output": 2}


class Lab:
    """A running Ram, and `ram eval` beside it. The models "trial" and "judge" are at another provider."""

    def __init__(self, ram, other):
        self.ram, self.other, self.environment = ram, other, {}

    async def start(self, config=None, files=None):
        models = {
            "providers": {"other": {"endpoint": self.other.base_url}},
            "models": {
                "usual": {"id": self.ram.model.name, "price": {"input": 10, "output": 20}},
                "trial": {"provider": "other", "id": self.other.name, "price": PRICE},
                "judge": {"provider": "other", "id": self.other.name},
            },
            "fallback": "usual",
        }
        options = {"files": {"models.json": models} | (files or {}), "llm_model": "usual"}
        self.environment = self.ram.environment(config, **options)
        return await self.ram.start(config, **options)

    async def ask(self, text, *replies, **where):
        self.ram.model.script(*replies)
        await self.ram.slack.answer(sent := self.ram.slack.mention(text, **where))
        await self.at_rest()
        return sent

    async def at_rest(self):
        await self.ram.idle()
        await self.ram.slack.until(lambda: not any(row.driver for row in self.ram.rows("conversation")))

    async def eval(self, *arguments, code=0, **options):
        finished = await ram_command("eval", *arguments, env=self.environment, **options)
        assert finished.code == code, finished.output
        return finished.output

    async def replay(self, *arguments, **options):
        return await self.eval("--model", "trial", "--parallel", 1, "--yes", *arguments, **options)


@pytest.fixture
async def other():
    async with ScriptedModel() as model:
        yield model
    assert not model.malformed


@pytest.fixture
def lab(ram, other):
    return Lab(ram, other)
