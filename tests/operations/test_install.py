"""The real installer, under a scratch prefix, as root. Only systemctl is a stand-in."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support import calls, free_port
from tests.support.cli import run

ROOT = Path(__file__).parents[2]
AS_ROOT = [] if os.geteuid() == 0 else ["sudo", "-n", "--preserve-env"]
MIGRATION = """
revision, down_revision = "9999", "{latest}"

def upgrade():
    pass
"""


class Server:
    def __init__(self, prefix):
        self.prefix = prefix
        self.checkout = prefix / "checkout"
        unwanted = shutil.ignore_patterns(".*", "node_modules", "tests", "__pycache__", "static")
        shutil.copytree(ROOT, self.checkout, symlinks=True, ignore=unwanted)
        (prefix / "bin").mkdir()
        stand_in = (
            f'#!/bin/sh\nexec {sys.executable} {Path(__file__).with_name("systemctl.py")} {prefix} "$@"\n'
        )
        (prefix / "bin/systemctl").write_text(stand_in)
        (prefix / "bin/systemctl").chmod(0o755)

    async def sudo(self, *command, **options):
        variables = [f"PATH={self.prefix}/bin:{os.environ['PATH']}", "RAM_INSTALL_USER=nobody"]
        variables.append(f"RAM_INSTALL_PREFIX={self.prefix}")
        return await run(*AS_ROOT, "env", "--unset=PYTHONPATH", *variables, *command, **options)

    async def install(self):
        return await self.sudo(self.checkout / "run.sh", "install")

    async def ram(self, *arguments):
        return await self.sudo(self.prefix / "usr/local/bin/ram", *arguments)

    @property
    def release(self):
        return (self.prefix / "opt/ram/current").readlink()

    @property
    def pid(self):
        return (self.prefix / "pid").read_text()


@pytest.fixture
async def server():
    # Not in tmp_path, which the service's user may not enter.
    server = Server(prefix := Path(tempfile.mkdtemp(prefix="ram-install-")))
    prefix.chmod(0o755)
    yield server
    await server.sudo("systemctl", "stop")
    print((await server.sudo("cat", prefix / "journal")).output)
    await server.sudo("rm", "-rf", prefix)


@pytest.mark.timeout(1500)
async def test_install_upgrade_and_rollback(server, ram, slack, model):
    """One story, because the first install downloads every package."""
    done = await server.install()
    assert done.code == 0, done.output
    assert "sudo ram init" in done.output
    assert list(server.release.glob("lib/*/site-packages/ram_management/static/index.html"))
    # Once is enough: building the dashboard is most of an upgrade's work.
    pyproject = server.checkout / "pyproject.toml"
    pyproject.write_text(pyproject.read_text().replace("[tool.hatch.build.targets.wheel.hooks.custom]", ""))

    settings = ram.environment(ram_home=None, ram_database_url=None, ram_management_port=free_port())
    credential = server.prefix / "etc/ram/credentials/slack-bot-token"
    await server.sudo("tee", credential, typed=settings.pop("SLACK_BOT_TOKEN"))
    dotenv = "".join(f"{name}={value}\n" for name, value in settings.items())
    await server.sudo("tee", server.prefix / "var/lib/ram/.env", typed=dotenv)
    await server.sudo("chmod", "644", server.prefix / "var/lib/ram/.env")
    (server.checkout / "prompts/system.md").write_text("The second version.")
    done = await server.install()
    assert done.code == 0, done.output

    assert "ram-credentials" in (await server.ram("settings")).output  # so `ram init` leaves it there

    model.script(calls("bash", command="echo sandbox works"), "Done")
    first = slack.mention("remember the number 4711")
    assert await slack.answer(first) == "Done"
    assert "sandbox works" in model.tool_results[0]
    assert "The second version." in model.last.text
    assert "\nUid:\t65534" in Path(f"/proc/{server.pid}/status").read_text()
    verdict = await run("systemd-analyze", "verify", server.prefix / "etc/systemd/system/ram.service")
    assert verdict.code == 0, verdict.output
    complaints = [line for line in verdict.output.splitlines() if "ram.service" in line]
    assert all("Special user nobody" in line for line in complaints), complaints

    release, pid = server.release, server.pid
    settings_code = server.checkout / "src/ram/config/settings.py"
    working = settings_code.read_text()
    settings_code.write_text("raise SystemExit('broken')")
    assert (await server.install()).code != 0
    assert (server.release, server.pid) == (release, pid)

    # This version migrates the database, and then cannot serve.
    settings_code.write_text(working)
    versions = server.checkout / "src/ram/store/migrations/versions"
    latest = max(path.name[:4] for path in versions.glob("0*.py"))
    (versions / "9999_later.py").write_text(MIGRATION.format(latest=latest))
    with (server.checkout / "src/ram/operations/__init__.py").open("a") as feature:
        feature.write("async def install(host): raise SystemExit('broken')")
    done = await server.install()
    assert done.code != 0
    assert "Restored." in done.output
    assert "The old version is running again" in done.output
    assert server.release == release
    assert len(list(release.parent.iterdir())) == 2
    assert (await server.ram("health")).code == 0
    assert await slack.answer(slack.mention("which number?", thread=first)) == "OK"
    assert "sandbox works" in model.last.text
    assert len(await slack.answers(first, 2)) == 2


def test_the_unit_keeps_the_options_that_break_the_sandbox_off():
    lines = (ROOT / "config/ram.service").read_text().splitlines()
    options = dict(line.split("=", 1) for line in lines if "=" in line and not line.startswith("#"))
    breaking = ["ProtectKernelTunables", "ProtectKernelLogs", "ProtectHostname", "ProcSubset"]
    assert not options.keys() & {*breaking, "RestrictNamespaces", "RestrictSUIDSGID"}
    assert "AF_NETLINK" in options["RestrictAddressFamilies"]
    assert options["SystemCallFilter"].startswith("~") and "@mount" not in options["SystemCallFilter"]
