"""Running the service."""

from ram.config.files import Section


class OperationsConfig(Section):
    pass
