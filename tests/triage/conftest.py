import pytest

from tests.triage.desk import Desk


@pytest.fixture
def desk(github, team):
    return Desk(github, team)
