"""Builds the configured models and their connections, and builds them again when `models.json` changes."""

import asyncio
from pathlib import Path
from weakref import WeakSet

from ram.config.files import WatchedFile, is_absent
from ram.config.settings import Settings, readable_variables
from ram.llm import catalog
from ram.llm.catalog import Catalog
from ram.llm.model import LanguageModel
from ram.llm.prices import PriceList
from ram.llm.sdks import warm_up
from ram.llm.transcription import TranscriptionModel
from ram.llm.transport import Transport
from ram.logs import log


class Registry:
    """Gives each model by name. Create it inside the event loop: it starts a background task.

    A run keeps the model that it was given, so a change of the file does not disturb it.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.prices = PriceList(settings.ram_home)
        # A removed model needs its price until its runs end.
        self._in_use: WeakSet[LanguageModel] = WeakSet()
        self._closing: set[asyncio.Task[None]] = set()
        self._has_prices = asyncio.Event()
        self._is_first_read, self._had_file = True, False
        self._file = WatchedFile(settings.ram_home / catalog.FILE, self._read)
        self._build(self._file.get())

    @property
    def catalog(self) -> Catalog:
        """The latest good version of the settings."""
        if (latest := self._file.get()) is not self._catalog:
            self._retire()
            self._build(latest)
            log.info("models reloaded", models=list(latest.models))
        return self._catalog

    @property
    def error(self) -> str | None:
        self._file.get()
        return self._file.error

    @property
    def transcriber(self) -> TranscriptionModel | None:
        speech = self.catalog.transcription
        return TranscriptionModel(*speech) if speech else None

    def get(self, name: str = "") -> LanguageModel:
        spec = self.catalog.get(name)  # This may replace `_models`.
        return self._models[spec.name]

    async def wait_for_prices(self) -> None:
        await self._has_prices.wait()

    async def close(self) -> None:
        self._retire()
        await asyncio.wait(self._closing)

    def _read(self, path: Path) -> Catalog:
        """Once there has been a file, its absence is an error, because it holds prices and limits."""
        variables = None if self._is_first_read else readable_variables()
        loaded = catalog.load(self._settings, required=self._had_file, variables=variables)
        self._is_first_read, self._had_file = False, self._had_file or not is_absent(path)
        return loaded

    def _build(self, latest: Catalog) -> None:
        self._catalog, specs = latest, latest.models
        providers = {spec.provider for spec in specs.values()}
        self._transports = {provider: Transport(provider) for provider in providers}
        self._models = {
            name: LanguageModel(spec, self._transports[spec.provider], self.prices)
            for name, spec in specs.items()
        }
        for name, model in self._models.items():
            if name != latest.fallback:
                model.fallback = self._models.get(latest.fallback)
        self._in_use.update(self._models.values())
        self._has_prices.clear()
        self._preparing = asyncio.create_task(self._prepare())

    def _retire(self) -> None:
        self._preparing.cancel()
        closing = [asyncio.create_task(transport.close()) for transport in self._transports.values()]
        self._closing = {task for task in self._closing if not task.done()} | {self._preparing, *closing}

    async def _prepare(self) -> None:
        specs = [model.spec for model in self._in_use]
        for api in {spec.api for spec in self._catalog.models.values()}:
            await warm_up(api)
        await self.prices.refresh(specs)
        self._has_prices.set()
        await self.prices.keep_fresh(specs)
