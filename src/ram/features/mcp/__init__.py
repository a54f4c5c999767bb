"""Tools from MCP servers. The SDK is loaded only once a server is configured."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ram.feature import Check, Feature, SetupPage
from ram.features.mcp.config import McpConfig

if TYPE_CHECKING:
    from ram.host import Host


class McpFeature(Feature):
    config_sections = (McpConfig,)

    async def install(self, host: Host) -> None:
        from ram.features.mcp.install import install

        await install(host)

    def setup_pages(self) -> list[SetupPage]:
        from ram.features.mcp.setup_page import PAGE

        return [PAGE]

    def doctor_checks(self) -> dict[str, Check]:
        from ram.features.mcp.doctor import check_servers

        return {"mcp": check_servers}
