"""`/ram model`: the model of a channel, and of a person's own questions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ram.feature import Feature

if TYPE_CHECKING:
    from ram.host import Host


class ModelChoiceFeature(Feature):
    async def install(self, host: Host) -> None:
        from ram.features.model_choice.commands import install

        await install(host)
