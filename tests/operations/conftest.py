import pytest

from ram.slack.manifest import required_scopes
from tests.support import calls
from tests.support.slack import WatchedSlack


class ScopedSlack(WatchedSlack):
    """Lists the token's scopes in each reply, as Slack does."""

    def __init__(self):
        super().__init__()
        self.scopes = required_scopes()
        self.app.on_response_prepare.append(self._list_scopes)

    async def _list_scopes(self, _request, response):
        response.headers["x-oauth-scopes"] = ",".join(self.scopes)


@pytest.fixture
async def slack():
    async with ScopedSlack() as slack:
        yield slack
    slack.assert_no_harm()


@pytest.fixture
def able_model(model):
    """Passes the checks of `ram doctor`."""
    model.default = lambda request: calls("ping") if request.tools == ["ping"] else "Green"
    return model
