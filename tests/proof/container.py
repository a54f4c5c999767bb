"""The stages with Docker. They use the checkout's own Dockerfile and Compose files."""

import asyncio
import contextlib
import json
import shlex
import shutil
import subprocess
from pathlib import Path

import aiohttp

from tests.proof.machine import measured, oom_kills, report, sh, until
from tests.proof.service import INSTALLED
from tests.proof.team import DOTENV, FILES, MAKE_REPOSITORY, PORTS

# With these names, a missing image is an error, and is not looked for in a registry.
BASE_IMAGE, POSTGRES_IMAGE = "localhost/debian:12", "localhost/postgres:15"
WITH_POSTGRES = (
    "COMPOSE_FILE=compose.yaml:compose.postgres.yaml\n"
    f"POSTGRES_IMAGE={POSTGRES_IMAGE}\nPOSTGRES_PASSWORD=a-password-for-the-proof\n"
)
RAM = "ram-ram-1"


async def build(team):
    await sh(f"docker import /root/debian.tar {BASE_IMAGE}")
    postgres = """--change 'ENTRYPOINT ["/entrypoint"]'"""
    await sh(f"docker import {postgres} /root/postgres.tar {POSTGRES_IMAGE}")
    await rebuild(team)


async def rebuild(_team):
    """Build the checkout as it is now. Docker keeps the layers that have not changed."""
    codex = json.loads(Path("tests/clis/package.json").read_text())["dependencies"]["@openai/codex"]
    Path(".env").write_text(f"BASE_IMAGE={BASE_IMAGE}\nCODING_CLI=@openai/codex@{codex}\n")
    async with measured("The build"):
        await sh("docker compose build 2>&1 | tee /root/build.log")
    shutil.copy(".commit", INSTALLED)
    size = int(await sh("docker image inspect --format '{{.Size}}' ram-ram"))
    report(f"The image has {size >> 20} MB")


async def container(team):
    from tests.support.everyday_jobs import workbook

    job = await asyncio.to_thread(workbook, 0.2)
    Path(".env").write_text(DOTENV)
    async with _up(team) as group:
        assert await _inside("id -u; grep CapBnd /proc/self/status") == "10001\nCapBnd:\t0000000000000000"
        assert not await _inside("find /opt/ram -name .env")
        await _inside("command -v ssh")
        await _check_dashboard()
        await _inside(MAKE_REPOSITORY)
        async with measured("A workbook job, a coding job and a burst together", group):
            await asyncio.gather(team.workbook_job(job), team.coding_job(), team.burst(20))
        async with measured("3 runaway commands", group):
            await team.exhaust_memory(3)
        assert not oom_kills()
        assert "Z" not in await _inside("cut -d' ' -f3 /proc/[0-9]*/stat 2>/dev/null || true"), "zombies"
        await _leave_data(team)
    async with _up(team):
        await _find_data(team)
        await sh("docker compose run --rm ram backup")
        await sh("docker compose cp ram:/var/lib/ram/backups/. ~/ram-backups")
    await _move_to_a_new_volume()
    async with _up(team):
        await team.slack.answer(team.ask("still known?", thread=team.asked_earlier("write a note")))
        assert "echo 42" in str(team.requests["still known?"].messages)
    report("A backup on the host is restored into a new volume")


async def _move_to_a_new_volume():
    """These are the manual's commands."""
    await sh("docker compose down --volumes")
    receive = "'mkdir -p backups; cat >backups/old.zip'"
    await sh(f"docker compose run --rm -T --entrypoint sh ram -c {receive} <~/ram-backups/ram-*.zip")
    await sh("docker compose run --rm ram restore --yes backups/old.zip")
    assert json.loads(await sh("docker compose run --rm -T --entrypoint cat ram config.json 2>/dev/null"))


async def postgres(team):
    Path(".env").write_text(DOTENV + WITH_POSTGRES)
    async with _up(team) as group, measured("A burst and a command", group):
        await team.burst(20)
        await _leave_data(team)
        backup = (await _inside("test ! -e ram.db && ram backup")).splitlines()[-1]
    await sh("docker volume rm ram_postgres")
    await sh(f"docker compose run --rm ram restore --yes --resume {backup}")
    report("A backup is restored into a new Postgres volume")
    async with _up(team):
        await _find_data(team)


async def privileges(_team):
    """Show that the sandbox needs each of the three options."""
    needed = {"seccomp=config/seccomp.json", "apparmor=unconfined", "systempaths=unconfined"}
    for left_out in (None, *sorted(needed)):
        options = " ".join(f"--security-opt {option}" for option in needed - {left_out})
        line = f"docker run --rm --network none --cap-drop ALL {options} ram-ram doctor sandbox"
        said = await sh(line, check=False)
        assert ("does not start" in said) == bool(left_out), said
        report(f"Without {left_out}: {said}" if left_out else "With all three, the sandbox works")


async def _inside(line):
    return await sh(f"docker exec {RAM} sh -ec {shlex.quote(line)}")


async def _inspect(field):
    return await sh(f"docker inspect --format '{{{{.{field}}}}}' {RAM}")


@contextlib.asynccontextmanager
async def _up(team):
    """Run a new container, and give its control group. It must turn healthy, and stop cleanly."""
    for name, content in FILES.items():
        write = f"echo {shlex.quote(json.dumps(content))} >{name}"
        await sh(f"docker compose run --rm --no-deps --entrypoint sh ram -c {shlex.quote(write)}")
    connections = team.slack.socket.connections
    await sh("docker compose up --detach --no-build")
    with _stand_ins_on_loopback_of(await _inspect("State.Pid")):
        await team.connected(connections + 1)

        async def is_healthy():
            await asyncio.sleep(10)
            return await _inspect("State.Health.Status") == "healthy"

        await until(is_healthy)
        yield Path(f"/sys/fs/cgroup/system.slice/docker-{await _inspect('Id')}.scope")
        assert await _inspect("RestartCount") == "0"
        await sh("docker compose stop")
    log = await sh(f"docker logs {RAM}")
    assert await _inspect("State.ExitCode") == "0" and "stopped without finishing" not in log, log
    report("The container was healthy, and stopped cleanly")
    await sh("docker compose down")


@contextlib.contextmanager
def _stand_ins_on_loopback_of(pid):
    """A container has a loopback of its own, so each stand-in's port is relayed from there."""
    relays = []
    for port in PORTS:
        ours = f"UNIX-LISTEN:/run/proof-{port},fork,unlink-early", f"TCP:127.0.0.1:{port}"
        theirs = f"TCP-LISTEN:{port},bind=127.0.0.1,fork,backlog=256", f"UNIX-CONNECT:/run/proof-{port}"
        relays.append(subprocess.Popen(["socat", *ours]))
        relays.append(subprocess.Popen(["nsenter", "--target", pid, "--net", "socat", *theirs]))
    try:
        yield
    finally:
        for relay in relays:
            relay.terminate()
            relay.wait()


async def _check_dashboard():
    token = (await _inside("grep RAM_MANAGEMENT_TOKEN= .env")).partition("=")[2]
    async with aiohttp.ClientSession("http://127.0.0.1:8001") as browser:
        assert "<script" in await (await browser.get("/")).text()
        async with browser.get("/api/runs") as refused:
            assert refused.status == 401
        async with browser.get("/api/runs", headers={"Authorization": f"Bearer {token}"}) as allowed:
            assert allowed.status == 200
    assert "http://127.0.0.1:8001/#code=" in await _inside("ram dashboard --link")
    listening = await sh("ss --listening --tcp --numeric --no-header sport = 8001 or sport = 8000")
    assert [line.split()[3] for line in listening.splitlines()] == ["127.0.0.1:8001"], listening
    report("The dashboard needs its token, and is published on loopback only")


async def _leave_data(team):
    await team.use("write a note", "bash", command="echo 42 >note.txt")


async def _find_data(team):
    assert "42" in await team.use(
        "read it", "bash", team.asked_earlier("write a note"), command="cat note.txt"
    )
    assert "echo 42" in str(team.requests["read it"].messages)
    report("A new container has the thread's history and files")
