"""Proposes a project's `setup`, `verify` and hosts from its files. Nothing of the project is run."""

import json
import os
import re
import shutil
import sys
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urljoin, urlsplit

from ram.agent.tools import ToolError
from ram.features.code.projects.files import ProjectFiles
from ram.git import MIB, run
from ram.i18n import _

MAX_FILE = 8 * MIB
MAX_HOSTS = 12
URLS = r"https?://[^\s\"',<>]+"
VENV = '"$HOME/venv"'  # It is outside the copy, so that it is never published or searched.


@dataclass
class Proposal:
    setup: list[str] = field(default_factory=list)
    verify: list[str] = field(default_factory=list)
    hosts: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)  # The admin reads these before confirming.

    def needs(self, program: str) -> None:
        if not shutil.which(program):
            self.notes.append(
                _("`{program}` is not on this server. Install it, or jobs cannot run this.", program=program)
            )


class Repository:
    """A project's top folder. Files are read through `ProjectFiles`, so a link cannot lead outside."""

    def __init__(self, root: Path) -> None:
        self._files = ProjectFiles(root)
        self.names = set(os.listdir(root))

    async def read(self, *names: str) -> str:
        texts = []
        for name in sorted(self.names & set(names)):
            with suppress(ToolError):
                argv = ["cat", f"./{await self._files.locate(name)}"]
                texts.append((await self._files.run(argv, limit=MAX_FILE)).stdout.decode(errors="replace"))
        return "\n".join(texts)

    def first(self, *names: str) -> str:
        return next((name for name in names if name in self.names), "")


async def propose(root: Path) -> Proposal:
    repository, proposal = Repository(root), Proposal()
    for files, add in ECOSYSTEMS.items():
        if repository.first(*files):
            await add(repository, proposal)
    if re.search(r"^test\s*:", await repository.read("Makefile"), re.MULTILINE) and not proposal.verify:
        proposal.verify.append("make test")
    if "github.com" in proposal.hosts:  # It redirects the download of an archive.
        proposal.hosts.add("codeload.github.com")
    proposal.hosts = set(sorted(proposal.hosts)[:MAX_HOSTS])
    return proposal


async def _node(repository: Repository, proposal: Proposal) -> None:
    yarn_lock = await repository.read("yarn.lock")
    if repository.first("pnpm-lock.yaml"):
        manager, install = "npx --yes pnpm", "install --frozen-lockfile"
    elif yarn_lock:
        is_classic = "__metadata:" not in yarn_lock
        manager = "npx --yes yarn" if is_classic else "npx --yes --package=@yarnpkg/cli-dist yarn"
        install = "install --frozen-lockfile" if is_classic else "install --immutable"
    else:
        is_locked = repository.first("package-lock.json", "npm-shrinkwrap.json")
        manager, install = "npm", "ci" if is_locked else "install --no-package-lock"
    own = re.findall(rf"^(@\S+:)?registry\s*=\s*({URLS})", await repository.read(".npmrc"), re.MULTILINE)
    locks = await repository.read("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml") + yarn_lock
    urls = [url for _, url in own] + re.findall(rf"(?:resolved|tarball)\"?:? \"?({URLS})", locks)
    setting = ""
    if all(scope for scope, _ in own):  # A job does not see the server's settings, so the command has them.
        configured = os.environ.get("npm_config_registry") or os.environ.get("NPM_CONFIG_REGISTRY")  # noqa: SIM112
        registry = _first_url(configured or await _ask("npm", "config", "get", "registry"))
        urls, setting = [*urls, registry], f"export npm_config_registry={registry} && " * bool(registry)
    proposal.needs("npm")
    proposal.setup.append(f"{setting}{manager} {install}")
    proposal.hosts |= _hosts(urls)
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        scripts = json.loads(await repository.read("package.json"))["scripts"]
        if "test" in scripts and "no test specified" not in scripts["test"]:
            proposal.verify.append(f"{manager} test")
        elif "check" in scripts:
            proposal.verify.append(f"{manager} run check")


async def _python(repository: Repository, proposal: Proposal) -> None:
    lists = sorted(name for name in repository.names if re.fullmatch(r"[\w-]*requirements[\w-]*\.txt", name))
    lists = [name for name in lists if "doc" not in name]
    project = await repository.read("pyproject.toml")
    settings = project + await repository.read(*lists, "setup.cfg", "setup.py", "tox.ini")
    own = re.findall(rf"index-url[\s=\"]+({URLS})", settings)
    index = await _pip_index()
    pip = f"{VENV}/bin/pip install --quiet" + f" --index-url {index}" * bool(index and not own)
    uses_pytest = "pytest" in settings or repository.first("pytest.ini", "conftest.py")
    steps = [f"python3 -m venv {VENV}"]
    if locked := await repository.read("uv.lock"):
        # By itself, uv does not trust a company's certificate authority.
        sync = f"{VENV}/bin/uv sync --frozen --inexact --tls-ca-store system"
        variables = f"UV_PROJECT_ENVIRONMENT={VENV}" + f" UV_DEFAULT_INDEX={index}" * bool(index and not own)
        steps += [f"{pip} uv", f"{variables} {sync}"]
    else:
        extras = re.search(
            r"^\[project\.optional-dependencies\]\n((?:[^\[\n].*\n|\n)*)", project, re.MULTILINE
        )
        wanted = re.findall(r"^(dev|tests?|testing)\s*=", extras[1] if extras else "", re.MULTILINE)
        is_package = re.search(r"^\[(project|build-system)\]", project, re.MULTILINE) or repository.first(
            "setup.py"
        )
        package = [f"-e '.[{','.join(wanted)}]'" if wanted else "-e ."] if is_package else []
        if targets := [*package, *(f"-r {name}" for name in lists), *["pytest"] * bool(uses_pytest)]:
            steps.append(" ".join([pip, *targets]))
    proposal.setup += steps
    proposal.verify.append(f"{VENV}/bin/python -m {'pytest' if uses_pytest else 'unittest'}")
    downloads = re.findall(rf"(?:url|registry) = \"({URLS})", locked)
    proposal.hosts |= _hosts([index, *own, *downloads, await _download_url(index)])


async def _go(repository: Repository, proposal: Proposal) -> None:
    proxy = _first_url(os.environ.get("GOPROXY") or await _ask("go", "env", "GOPROXY"))
    proposal.needs("go")
    proposal.setup.append(f"GOPROXY={proxy} " * bool(proxy) + "go mod download")
    proposal.verify.append("go test ./...")
    proposal.hosts |= _hosts([proxy])


def _fixed_commands(program: str, setup: str, verify: str, *files: str) -> "Ecosystem":
    """Proposes fixed commands, for a package manager that cannot be asked for its default registry."""

    async def add(repository: Repository, proposal: Proposal) -> None:
        proposal.needs(program)
        proposal.setup.append(f"{program} {setup}")
        proposal.verify.append(f"{program} {verify}")
        pattern = rf"(?:sparse\+|<repository>[^/]*(?:</(?:id|name)>[^/]*)*?<url>)({URLS})"
        proposal.hosts |= _hosts(re.findall(pattern, await repository.read(*files)))
        proposal.notes.append(
            _(
                "Add the hosts that `{program}` downloads from. A job names those it is refused.",
                program=program,
            )
        )

    return add


Ecosystem = Callable[[Repository, Proposal], Awaitable[None]]
ECOSYSTEMS: dict[tuple[str, ...], Ecosystem] = {
    ("package.json",): _node,
    ("pyproject.toml", "setup.py", "requirements.txt"): _python,
    ("go.mod",): _go,
    ("Cargo.toml",): _fixed_commands("cargo", "fetch", "test", "Cargo.lock"),
    ("pom.xml",): _fixed_commands("mvn", "-B -q dependency:go-offline", "-B -q test", "pom.xml"),
}


async def _ask(*argv: str) -> str:
    """Asks a package manager for a setting. It runs outside the project, whose files are not trusted."""
    with suppress(ToolError):
        return (await run(Path("/"), argv, timeout=30, limit=MIB)).stdout.decode(errors="replace")
    return ""


async def _pip_index() -> str:
    """Pip's help shows the index in effect, which is its own default or the server's setting."""
    if configured := os.environ.get("PIP_INDEX_URL"):
        return _first_url(configured)
    text = await _ask(sys.executable, "-m", "pip", "install", "--help")
    default = re.search(r"--index-url<url>[^(]*\(default([^)]+)\)", "".join(text.split()))
    return _first_url(default[1] if default else "")


async def _download_url(index: str) -> str:
    """An index may keep its files on another host. The page of pip itself shows which."""
    import httpx

    from ram.net import http_client

    with suppress(httpx.HTTPError, httpx.InvalidURL):
        async with http_client(timeout=10) as client:
            page = await client.get(f"{index.rstrip('/')}/pip/", headers={"Accept": "text/html"})
        if link := re.search(r'href="([^"]+\.(?:whl|tar\.gz))', page.text):
            return urljoin(str(page.url), link[1])
    return ""


def _first_url(text: str) -> str:
    """The URL without its login, since it is shown in Slack and used in a sandbox."""
    found = re.search(r"(https?://)(?:[^\s/]*@)?([\w.:/%~+-]+)", text)
    return found[1] + found[2] if found else ""


def _hosts(urls: Iterable[str]) -> set[str]:
    origins = {urlsplit(_first_url(url)).netloc.lower() for url in urls}
    return {origin for origin in origins if re.fullmatch(r"[\w.-]+(:\d{1,5})?", origin)}
