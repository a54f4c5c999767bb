"""The shared fixtures. A test through the real app reads like this:

async def test_a_tool_result_reaches_the_model(ram, slack, model):
    await ram.start({"bash_allowlist": ["echo"]})
    model.script(calls("bash", command="echo hi"), "Done")
    sent = slack.mention("say hi")
    assert "Done" in await slack.answer(sent)
    assert "hi" in model.tool_results[0]
    assert ram.rows("tool_call")[0].status == "ok"
"""

import os
import shutil
import signal

import pytest
from hypothesis import HealthCheck, settings

from ram.config.settings import Settings
from ram.store.database import connect
from ram.store.migrations import upgrade
from tests.support.model import ScriptedModel
from tests.support.postgres import migrated_postgres_url, postgres_server, postgres_template, postgres_url  # noqa: F401
from tests.support.projects import coder, github, team  # noqa: F401
from tests.support.ram import Ram
from tests.support.slack import WatchedSlack

settings.register_profile(
    "repeatable", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")
# A shell's background job ignores SIGINT, and so would the programs to which tests send Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    """No test may reach a real service, or the real RAM_HOME, through the machine's settings."""
    for name in list(os.environ):
        if name.lower() in Settings.model_fields or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
        if name.startswith(("OPENAI_", "OTEL_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("RAM_HOME", str(tmp_path / "home"))


@pytest.fixture
def home(tmp_path):
    """RAM_HOME."""
    path = tmp_path / "home"
    path.mkdir(mode=0o700, exist_ok=True)
    return path


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    """Migrating takes a child process, so it is done once."""
    path = tmp_path_factory.mktemp("template") / "ram.db"
    engine = connect(f"sqlite:///{path}")
    upgrade(engine)
    engine.dispose()
    return path


@pytest.fixture
def database():
    """A module or conftest that imports `both_databases` runs on Postgres too.

    To choose for one test or module: `pytest.mark.parametrize("database", ["postgres"])`.
    """
    return "sqlite"


@pytest.fixture
def database_url(request, database, home, sqlite_template):
    """An empty database with today's schema."""
    if database == "postgres":
        return request.getfixturevalue("migrated_postgres_url")
    return f"sqlite:///{shutil.copy(sqlite_template, home / 'ram.db')}"


@pytest.fixture
def transport():
    """For both: `@pytest.mark.parametrize("transport", ["socket", "http"])`."""
    return "socket"


@pytest.fixture
async def slack():
    async with WatchedSlack() as slack:
        yield slack
    slack.assert_no_harm()


@pytest.fixture
async def model():
    async with ScriptedModel() as model:
        yield model
    assert not model.malformed, f"A real provider would have refused a history: {model.malformed}"


@pytest.fixture
async def ram(slack, model, home, database_url, transport):
    """Not started yet: `await ram.start(config)`, or `await ram.spawn(config)` for a real process."""
    ram = Ram(slack, model, home, database_url, transport)
    yield ram
    await ram.close()
