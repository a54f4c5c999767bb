import subprocess
import sys
from pathlib import Path

import pytest
import schemathesis
from hypothesis import settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from ram.config.settings import Settings
from ram_management.app import create_app
from tests.management.history import History

WEB = Path(__file__).parents[2] / "management/web"
CHECKS = [checks.status_code_conformance, checks.content_type_conformance, checks.response_schema_conformance]


@pytest.fixture
def served(engine, database_url):
    with engine.begin() as conn:
        History(conn, runs=20, days=2)
    # With a token and another address, so that the test client's own host name is answered.
    options = {"ram_management_host": "0.0.0.0", "ram_management_token": "token"}
    app = create_app(Settings(ram_database_url=database_url, **options))
    yield schemathesis.openapi.from_asgi("/openapi.json", app, headers={"authorization": "Bearer token"})
    app.state.engine.dispose()


schema = schemathesis.pytest.from_fixture("served").exclude(path="/api/health")  # 503 without a bot


@schema.parametrize()
@settings(max_examples=15)
def test_no_request_breaks_the_api_or_its_schema(case):
    case.call_and_validate(headers={"authorization": "Bearer token"}, checks=[not_a_server_error, *CHECKS])


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/api/runs/7", 404),
        ("/api/conversations/7/export.md", 404),
        ("/api/runs/7/steps/tool/1", 404),
        ("/api/setup/nothing", 404),
        ("/assets/nothing.js", 404),
        (f"/api/runs/{10**30}", 422),
        ("/api/runs?q=%00", 422),
        ("/api/runs?since=nan", 422),
        ("/api/runs?limit=0", 422),
        ("/api/why?link=hello", 400),
    ],
)
async def test_a_bad_request_is_told_what_is_wrong(api, path, status):
    response = await api.get(path)
    assert response.status_code == status
    assert response.json()["detail"]


def test_the_dashboards_types_are_those_of_the_api():
    written = subprocess.check_output([sys.executable, WEB / "scripts/api_types.py"], text=True)
    assert written == (WEB / "src/api/types.ts").read_text(), "Run `npm run types` in management/web."
