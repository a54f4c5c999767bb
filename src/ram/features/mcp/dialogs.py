"""The names of the two MCP dialogs, and the requests that open them."""

from ram.agent.dialogs import OpenDialog
from ram.features.mcp.queries import Account
from ram.i18n import _

SIGN_IN, TOOLS = "mcp_sign_in", "mcp_tools"


def sign_in_dialog(server: str, owner: str, account: Account | None) -> OpenDialog:
    """The key changes with each sign-in, so a run that needs a second one can ask for it."""
    return OpenDialog(SIGN_IN, f"{server}:{owner}:{account.connected_at if account else 0}", _("Sign in"))


def tools_dialog(server: str, owner: str) -> OpenDialog:
    return OpenDialog(TOOLS, f"{server}:{owner}", _("Choose tools"))
