"""Ram as others install it: from a wheel, an sdist or a git URL, and away from this checkout."""

import ast
import re
import shutil
import site
import subprocess
import sys
import tomllib
import venv
from importlib.metadata import packages_distributions
from pathlib import Path

import aiohttp
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support import free_port
from tests.support.cli import run
from tests.support.everyday_jobs import workbook

ROOT = Path(__file__).parent.parent
pytestmark = pytest.mark.timeout(600)


def call(*command, cwd=ROOT):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def as_git_url(folder):
    """Of the files as they are now, committed or not."""
    for name in call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"):
        if name and (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost"]
    for step in (["init"], ["add", "."], [*identity, "commit", "-m", "All"]):
        call("git", *step, cwd=folder)
    return f"git+file://{folder}"


def as_wheel_of_sdist(folder):
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder)
    return next(folder.glob("*.whl"))


@pytest.fixture(params=[as_wheel_of_sdist, as_git_url])
def installed(request, tmp_path, monkeypatch):
    """A new environment with Ram in it. It borrows this one's libraries, but not its link to the checkout."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv.create(folder := tmp_path / "venv")
    packages = next(folder.glob("lib/*/site-packages"))
    (packages / "libraries.pth").write_text("\n".join(site.getsitepackages()))
    source = request.param(tmp_path / "source")
    options = ["--no-deps", "--no-build-isolation", "--ignore-installed"]
    call(folder / "bin/python", "-m", "pip", "install", *options, source, cwd=tmp_path)
    shutil.rmtree(tmp_path / "source")
    return folder, packages


async def test_an_installed_ram_is_whole_and_works_outside_the_checkout(installed, ram, slack, monkeypatch):
    folder, packages = installed
    for name in ("prompts", "config", "skills"):
        assert files_in(packages / "ram/bundled" / name) == files_in(ROOT / name)
    assert str(packages) in (await run(folder / "bin/python", "-c", "import ram; print(ram)")).output

    tried = await run(folder / "bin/ram", "try", "hello")
    assert tried.code == 0, tried.output
    assert "demo" in tried.output.lower()

    monkeypatch.setattr(sys, "executable", str(folder / "bin/python"))
    await ram.spawn(ram_management_port=(port := free_port()))
    assert await slack.answer(slack.mention("hello")) == "OK"
    job = workbook(0.2)
    posted = await job.run(ram)
    job.check(ram.model.tool_results, posted)
    async with aiohttp.ClientSession() as session, session.get(f"http://127.0.0.1:{port}/") as page:
        assert "<script" in await page.text()


def test_the_container_build_gets_every_bundled_folder():
    allowed = (ROOT / ".dockerignore").read_text().splitlines()
    for link in filter(Path.is_symlink, (ROOT / "src/ram/bundled").iterdir()):
        assert f"!{link.resolve().relative_to(ROOT.resolve())}" in allowed


@pytest.mark.parametrize("name", ["runtime", "dev"])
def test_the_pins_satisfy_pyproject_and_name_no_registry(name):
    pins = (ROOT / f"requirements/{name}.txt").read_text()
    versions = dict(re.findall(r"^([\w.-]+)==([^\s;]+)", pins, re.MULTILINE))
    pyproject = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project, groups = pyproject["project"], pyproject["dependency-groups"]
    lists = [
        project["dependencies"],
        *project["optional-dependencies"].values(),
        groups["build"],
        groups.get(name, []),
    ]
    for wanted in (Requirement(line) for lines in lists for line in lines if isinstance(line, str)):
        assert wanted.name in versions, "Run scripts/pin.sh"
        assert versions[wanted.name] in wanted.specifier, "Run scripts/pin.sh"
    assert "://" not in pins


def test_every_library_that_the_source_imports_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lists = [project["dependencies"], *project["optional-dependencies"].values()]
    declared = {Requirement(line).name for lines in lists for line in lines}
    modules = set()
    for path in (*ROOT.glob("src/ram/**/*.py"), *ROOT.glob("management/ram_management/**/*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules.update(alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    libraries, owners = (
        modules - sys.stdlib_module_names - {"ram", "ram_management"},
        packages_distributions(),
    )
    # Several distributions can share one top-level name, as OpenTelemetry's do.
    assert [name for name in libraries if declared.isdisjoint(map(canonicalize_name, owners[name]))] == []
