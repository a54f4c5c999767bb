from pathlib import Path

from ram.operations.reference import MARK, updated

PAGE = Path(__file__).parents[2] / "docs/configuration.md"


def test_the_reference_is_current():
    assert PAGE.read_text() == updated(PAGE.read_text()), MARK


def test_every_key_is_described():
    assert [line for line in updated("").splitlines() if line.endswith("|  |")] == []
