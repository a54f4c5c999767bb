"""Describes the connected accounts, for `/ram mcp`, the dashboard and `ram doctor`."""

from dataclasses import dataclass

from ram.features.mcp import queries
from ram.features.mcp.connection import NEEDS_SIGN_IN, SCOPE, report_name
from ram.features.mcp.queries import TEAM, Account
from ram.i18n import _
from ram.store import state
from ram.store.database import Connection


@dataclass(frozen=True)
class AccountStatus:
    account: Account
    label: str
    error: str  # This is the latest error since the sign-in, if there is one.

    def __str__(self) -> str:
        error = _(NEEDS_SIGN_IN) if self.error == NEEDS_SIGN_IN else self.error
        return f"{self.label}: {error}" if error else self.label


def account_statuses(conn: Connection, server: str) -> list[AccountStatus]:
    def name(slack_id: str) -> str:
        return str(state.get(conn, state.NAMES, slack_id) or slack_id)

    found = []
    for account in (each for each in queries.accounts(conn) if each.server == server):
        label = name(account.connected_by)
        if account.owner == TEAM:
            channels = " ".join(f"#{name(channel)}" for channel in account.channels)
            label = _("team, by {name}, in {channels}", name=label, channels=channels)
        report = state.get(conn, SCOPE, report_name(server, account.owner)) or {}
        is_current = report.get("connected_at") == account.connected_at
        found.append(AccountStatus(account, label, report["error"] if is_current else ""))
    return found
