"""MCP servers."""

from ram.config.files import Section


class McpConfig(Section):
    pass
