"""Running the service."""

from pydantic import Field, PositiveInt

from ram.config.files import Section


class OperationsConfig(Section):
    retention_days: PositiveInt | None = Field(
        None, description="Delete a conversation this long after it was last active. Without it, never"
    )
