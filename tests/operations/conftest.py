import pytest

from tests.support import calls


@pytest.fixture
def able_model(model):
    """Passes the checks of `ram doctor`."""
    model.default = lambda request: calls("ping") if request.tools == ["ping"] else "Green"
    return model
