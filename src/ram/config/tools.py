"""The built-in tools."""

from ram.config.files import Section


class ToolsConfig(Section):
    pass
