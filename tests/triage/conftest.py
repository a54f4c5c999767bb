import pytest

from tests.support.projects import coder, github, team
from tests.triage.desk import Desk

__all__ = ["coder", "github", "team"]


@pytest.fixture
def desk(github, team):
    return Desk(github, team)
