"""The dashboard's page of MCP servers.

It omits arguments, URL paths and variables, because they may hold secrets.
"""

from pathlib import Path
from urllib.parse import urlsplit

from ram.config import Config
from ram.config.settings import Settings
from ram.feature import Rows, SetupPage
from ram.features.mcp.accounts.status import account_statuses
from ram.features.mcp.approvals import definition_of, is_approved, is_safe, verdicts_on
from ram.features.mcp.config import McpConfig
from ram.features.mcp.connection import NEEDS_SIGN_IN, SCOPE, fingerprint, report_name
from ram.features.mcp.queries import TEAM
from ram.features.mcp.tools import offered
from ram.i18n import N_, _
from ram.store import state
from ram.store.database import Connection
from ram.store.reports.health import live_nodes


def page_rows(settings: Settings, config: Config, conn: Connection) -> Rows:
    reports = state.in_scope(conn, SCOPE)
    healthy = "connected" if live_nodes(conn) else "not running"
    rows = []
    for name, server in config.section(McpConfig).mcp_servers.items():
        report = reports.get(name, {})
        if report.get("config") != fingerprint(server):
            report = {}
        accounts = account_statuses(conn, name)
        if needs_account := report.get("error") == NEEDS_SIGN_IN:  # The team's account shows the tools.
            report = {"error": "", "tools": reports.get(report_name(name, TEAM), {}).get("tools", [])}
        tools = offered(server, report.get("tools", []))
        status = "not started" if not report else "down" if report["error"] else healthy
        if needs_account and all(account.error for account in accounts):
            status = NEEDS_SIGN_IN
        verdicts = verdicts_on(conn, name, TEAM)
        approved = [t["name"] for t in tools if is_approved(verdicts, t["name"], definition_of(server, t))]
        rows.append(
            {
                "name": name,
                "status": status if server.enabled else "disabled",
                "transport": "http" if server.url else "stdio",
                "target": urlsplit(server.url).hostname or Path(server.command).name,
                "channels": server.channels or _("all"),
                "accounts": [str(account) for account in accounts],
                "tools": [about["name"] for about in tools],
                "safe_tools": [about["name"] for about in tools if is_safe(server, about)],
                "approved_tools": approved,
                "error": report.get("error", ""),
            }
        )
    return rows


PAGE = SetupPage(
    "mcp",
    N_("MCP servers"),
    page_rows,
    about=N_("The servers whose tools Ram offers."),
    when_empty=N_("Add one under `mcp_servers` in config.json."),
)
