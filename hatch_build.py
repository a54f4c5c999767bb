"""Builds the dashboard into the wheel. Without Node the wheel holds the bot and the API alone."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class DashboardHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        # In a copy, so that a build neither depends on the checkout's node_modules nor replaces them.
        self._scratch = tempfile.TemporaryDirectory(prefix="ram-dashboard-")
        web, static = Path(self._scratch.name, "web"), Path(self._scratch.name, "static")
        if not (npm := shutil.which("npm")):
            self.app.display_warning("npm was not found, so this wheel has no dashboard. Install Node.js 20.")
            return
        shutil.copytree(Path(self.root, "management/web"), web, ignore=shutil.ignore_patterns("node_modules"))
        subprocess.run([npm, "ci", "--include=dev", "--ignore-scripts"], cwd=web, check=True)
        subprocess.run([npm, "run", "build", "--", "--outDir", str(static)], cwd=web, check=True)
        build_data["force_include"][str(static)] = "ram_management/static"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if version != "editable":
            self._scratch.cleanup()
