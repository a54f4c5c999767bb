import os
from unittest import mock

import pytest


@pytest.fixture(autouse=True)
def own_environment(clean_environment, monkeypatch, tmp_path):
    """Loading the settings exports them."""
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(os.environ):
        yield
