import subprocess
import sys
from pathlib import Path

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from ram.config.settings import Settings
from ram_management.app import create_app
from tests.management.conftest import authorization
from tests.management.history import History, add_evaluation
from tests.support.postgres import both_databases  # noqa: F401

WEB = Path(__file__).parents[2] / "management/web"
CHECKS = [checks.status_code_conformance, checks.content_type_conformance, checks.response_schema_conformance]


def test_no_request_breaks_the_api_or_its_schema(engine, database_url):
    with engine.begin() as conn:
        History(conn, runs=20, days=2)
        add_evaluation(conn, range(1, 10))
    app = create_app(Settings(ram_database_url=database_url))
    local = {"host": "localhost"} | authorization(app.state.settings)
    schema = schemathesis.openapi.from_asgi("/openapi.json", app, headers=local)

    @given(data=st.data())
    @settings(max_examples=12, suppress_health_check=list(HealthCheck))
    def check(operation, mode, data):
        case = data.draw(operation.as_strategy(generation_mode=mode))
        case.call_and_validate(headers=local, checks=[not_a_server_error, *CHECKS])

    for path in set(schema) - {"/api/health"}:  # which is 503 without a bot
        operation = schema[path]["GET"]
        check(operation, schemathesis.GenerationMode.POSITIVE)
        if operation.query or "{id}" in path:
            check(operation, schemathesis.GenerationMode.NEGATIVE)
    app.state.engine.dispose()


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
