"""The coding CLIs behind one interface, and finding them on this machine."""

import asyncio
import platform
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from ram import sandbox
from ram.agent.tools import ToolError
from ram.features.code.jobs.clis.codex import Codex
from ram.features.code.jobs.clis.interface import Cli
from ram.features.code.jobs.clis.opencode import OpenCode
from ram.features.code.projects.config import CliName, Coding
from ram.i18n import N_, _, join
from ram.llm.config import Api

PACKAGES: dict[CliName, str] = {"opencode": "@opencode/cli", "codex": "@openai/codex"}
# Where npm puts the native program, from the folder of the package that holds its launcher.
NATIVE = {
    "opencode-ai": "opencode-linux-{cpu}/bin/opencode",
    "cli": "@opencode/cli-linux-{cpu}/bin/opencode",
    "codex": "@openai/codex-linux-{cpu}/vendor/*/bin/codex",
}
NO_CODEX = N_(
    "Codex needs the Responses API, and this model uses Anthropic's Messages API. Use OpenCode, or set"
    " `coding.model` in config.json to a model that has Responses."
)
_versions: dict[tuple[Path, int], str] = {}


async def choose(coding: Coding, wanted: CliName | None, api: Api) -> tuple[CliName, Path]:
    """Picks a CLI, or raises ToolError. Codex is preferred as it is lighter, but it needs Responses."""
    if problem := await sandbox.problem():
        raise ToolError(_("Coding is off, because there is no sandbox. {problem}", problem=problem))
    if not shutil.which("socat", path=sandbox.PATH):
        raise ToolError(_("Coding needs socat. An admin should run `sudo apt-get install socat`."))
    if api == "anthropic":
        if wanted == "codex":
            raise ToolError(_(NO_CODEX))
        wanted = "opencode"
    usual: list[CliName] = ["codex", "opencode"] if api == "responses" else ["opencode", "codex"]
    names = [wanted] if wanted else usual
    for name in names:
        if program := await asyncio.to_thread(_locate, name, coding):
            return name, program
    fixes = join(_(" or "), [f"`npm install -g {PACKAGES[name]}`" for name in names])
    lack = (
        _("The coding CLI {cli} is not installed", cli=wanted) if wanted else _("No coding CLI is installed")
    )
    raise ToolError(
        _(
            "{problem}. An admin should run {commands}, or give its path under `coding.programs` in"
            " config.json.",
            problem=lack,
            commands=fixes,
        )
    )


async def load(name: CliName, program: Path) -> Cli:
    key = program, (await asyncio.to_thread(program.stat)).st_mtime_ns
    if key not in _versions:
        _versions[key] = await _version(program)
    return (Codex if name == "codex" else OpenCode)(program, _versions[key])


async def probe(coding: Coding) -> dict[CliName, Cli | str]:
    """Each CLI, started in the sandbox; or what is wrong with it and how to fix that."""
    found: dict[CliName, Cli | str] = {}
    for name in PACKAGES:
        try:
            found[name] = await load(*await choose(coding, name, "responses"))
        except ToolError as error:
            found[name] = str(error)
    return found


def _locate(name: CliName, coding: Coding) -> Path | None:
    """Finds the CLI's native program. Its npm launcher needs Node, which the sandbox may not have."""
    if not (found := shutil.which(coding.programs.get(name) or name)):
        return None
    program = Path(found).resolve()
    with program.open("rb") as file:
        if file.read(4) == b"\x7fELF":
            return program
    package = program.parent.parent
    if pattern := NATIVE.get(package.name):
        pattern = pattern.format(cpu="arm64" if platform.machine() == "aarch64" else "x64")
        for folder in (package / "node_modules", *package.parents[:2]):
            if native := next(folder.glob(pattern), None):
                return native.resolve()
    return program


async def _version(program: Path) -> str:
    with TemporaryDirectory() as folder:
        mounts = [sandbox.Mount(program, f"/opt/{program.name}")]
        box = sandbox.Sandbox(Path(folder), Path(folder, "workspace"), mounts=mounts)
        finished = await sandbox.run(box, [mounts[0].target, "--version"], timeout=60)
    if finished.code == 0 and (version := re.search(rb"\d+\.\d+\.\d+", finished.stdout)):
        return version[0].decode()
    said = finished.stderr.decode(errors="replace").strip()[-300:] or "no version"
    raise ToolError(
        _(
            "{program} does not start in the sandbox ({reason}). An admin should install it again.",
            program=program,
            reason=said,
        )
    )
