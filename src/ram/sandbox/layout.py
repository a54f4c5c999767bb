"""What a sandbox sees, and the command line that builds it."""

import os
import shlex
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path

from ram import disk
from ram.disk import MIB
from ram.sandbox import python, system
from ram.sandbox.files import UnsafeFile, read_file
from ram.sandbox.hiding import cover, secret_paths
from ram.sandbox.limits import Limits

WORKSPACE = "/workspace"
HOME = "/home/agent"
MATPLOTLIB_FOLDER = f"{HOME}/.cache/matplotlib"  # for its list of fonts and its styles
PATH = "/usr/local/bin:/usr/bin:/bin"
MAX_FILE = 1 << 40

ISOLATION = shlex.split(
    "--unshare-all --unshare-user --disable-userns --die-with-parent --cap-drop ALL"
    " --uid 1000 --gid 1000 --hostname ram"
    # A program that root starts can change the kernel's settings in /proc, even without capabilities.
    " --proc /proc --remount-ro /proc"
    " --dev /dev"
)
SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64")
SYSTEM_SETTINGS = (
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/ssl/certs",
    "/etc/localtime",
    system.FONT_CACHE,
)
DEVICES = ("/dev", "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty")


@dataclass(frozen=True, slots=True)
class Mount:
    """A folder, file or unix socket of the host.

    Neither end may lie inside a folder that a sandbox can write: a link planted there would be followed.
    The one exception is a target that every sandbox of that folder has mounted, so that none can replace it.
    """

    source: Path
    target: str
    writable: bool = False
    # The operator chose this path, so it may contain the socket of a service on the host.
    granted: bool = False


@dataclass(frozen=True, slots=True)
class Sandbox:
    ram_home: Path  # hidden, with `.env`, from every mount that contains it
    workspace: Path  # the working folder, at /workspace; created if it is writable
    writable: bool = True
    home: Path | None = None  # kept between runs, at /home/agent; without it the home starts empty
    mounts: Sequence[Mount] = ()
    env: Mapping[str, str] = field(default_factory=dict)  # readable inside, so never a real secret
    limits: Limits = field(default_factory=Limits)
    system_python: bool = False  # whether `python3` is the system's, and not Ram's with its libraries
    warning: str = ""  # This tells the model that the workspace's files may be out of date.

    @property
    def unix_sockets(self) -> bool:
        """A sandbox that sees the host's folders gets none: a read-only mount does not stop `connect`."""
        return self.writable and not any(mount.granted for mount in self.mounts)

    @property
    def has_own_python(self) -> bool:
        return not self.system_python and python_is_shown()

    def environment(self) -> dict[str, str]:
        """The sandbox's environment. bubblewrap gets it too, because the sandbox can read bubblewrap's."""
        env = {"PATH": PATH, "HOME": HOME, "LANG": "C.UTF-8"}
        if self.has_own_python:
            env |= {"PATH": f"{system.PYTHON}/bin:{PATH}", "MATPLOTLIBRC": system.PYTHON}
            env |= {"MPLCONFIGDIR": MATPLOTLIB_FOLDER, **python.ENVIRONMENT}
        return {**env, **self.env}

    def all_mounts(self) -> list[Mount]:
        home = [Mount(self.home, HOME, writable=True)] if self.home else []
        return [Mount(self.workspace, WORKSPACE, self.writable), *home, *self.mounts]

    def temporary_folders(self) -> Sequence[str]:
        """The folders whose files are in memory, except where a folder of the host takes their place."""
        mounted = {mount.target for mount in self.all_mounts()}
        return [folder for folder in ("/tmp", "/dev/shm", HOME) if folder not in mounted]

    def command(
        self, argv: Sequence[str], files: Path, options: Sequence[str], *, may_write: bool
    ) -> list[str]:
        """`files` is a built `system.folder`, and `options` are further ones for bubblewrap.

        Without `may_write`, the kernel lets no file grow, but files can still be read and deleted.
        """
        links, mounts = _system()
        mounts = [*mounts, Mount(files, system.MOUNTED_AT)]
        hidden = secret_paths(self.ram_home)
        line = [*_launcher(), bubblewrap(), *ISOLATION, *options, *links]
        # The kernel's limits are higher than the watchdog's, so the watchdog acts first and can say why.
        for folder in self.temporary_folders():
            line += ["--size", str(2 * int(self.limits.memory.amount)), "--tmpfs", folder]
        if self.has_own_python:
            mounts += [Mount(path, str(path)) for path in python.interpreter_paths()]
            mounts += [Mount(folder, place) for place, folder in system.libraries().items()]
            hidden += python.unused_libraries()
            line += [] if self.home else _links(files, "fonts", MATPLOTLIB_FOLDER, set())
        mounts += self.all_mounts()
        line += _etc_links(files, frozenset(m.target for m in mounts if m.target.startswith("/etc")))
        for mount in mounts:
            line += ["--bind" if mount.writable else "--ro-bind", str(mount.source), mount.target]
        line += [*_covers(mounts, hidden), "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", WORKSPACE]
        largest_file = self._largest_file() if may_write else 0
        limits = [f"--nproc={2 * int(self.limits.processes.amount)}", f"--fsize={largest_file}"]
        return [*line, "--", "prlimit", "--core=0", *limits, "--", *argv]

    def _largest_file(self) -> int:
        if not self.writable:
            return MAX_FILE  # only the temporary folders can be written
        spare = disk.spare(self.workspace)
        return int(min(spare, self.limits.disk.amount, MAX_FILE)) + MIB if spare > 0 else 0

    def read(self, path: str, limit: int) -> bytes:
        """Read a file in the workspace, but refuse one that is hidden from the sandbox."""
        for mount in self.mounts:
            if Path(mount.target) == Path(WORKSPACE, path) and Path(mount.target).parent == Path(WORKSPACE):
                return read_file(mount.source.parent, mount.source.name, limit)  # an attachment
        file = self.workspace.resolve() / path
        hidden = secret_paths(self.ram_home)
        if any(file.is_relative_to(s) and s.is_relative_to(self.workspace.resolve()) for s in hidden):
            raise UnsafeFile(f"{path} holds Ram's own secrets")
        return read_file(self.workspace, path, limit)


def _covers(mounts: Sequence[Mount], secrets: Sequence[Path]) -> Iterator[str]:
    """Arguments that put something empty over each secret, wherever a mount would show it."""
    places: dict[str, Path] = {}
    for mount in mounts:
        source = os.path.realpath(mount.source)
        for secret in secrets:
            if f"{secret}/".startswith(f"{source.rstrip('/')}/"):  # `is_relative_to` is slow
                places[str(mount.target / secret.relative_to(source))] = secret
    for place, secret in places.items():
        yield from cover(secret, place)


@lru_cache(maxsize=16)
def _etc_links(files: Path, mounted: frozenset[str]) -> tuple[str, ...]:
    """The settings in a built `files` never change."""
    return tuple(_links(files, "etc", "/etc", mounted))


def _links(files: Path, name: str, place: str, mounted: Collection[str]) -> Iterator[str]:
    """Arguments that link the contents of `files / name` into `place`, except where something is mounted."""
    for entry in sorted((files / name).glob("*")) if place not in mounted else ():
        inner, link = f"{name}/{entry.name}", f"{place}/{entry.name}"
        if any(f"{target}/".startswith(f"{link}/") for target in mounted):
            yield from _links(files, inner, link, mounted)
        else:
            yield from ("--symlink", f"{system.MOUNTED_AT}/{inner}", link)


def bubblewrap() -> str:
    return shutil.which("bwrap") or "bwrap"


def python_is_shown() -> bool:
    """The interpreter must keep its path in the sandbox, and nothing can be mounted inside the workspace."""
    return not any(path.is_relative_to(WORKSPACE) for path in python.interpreter_paths())


@cache
def _system() -> tuple[list[str], list[Mount]]:
    links = [path for path in SYSTEM if os.path.islink(path)]
    shown = [path for path in (*SYSTEM, *SYSTEM_SETTINGS) if path not in links and os.path.exists(path)]
    arguments = [word for path in links for word in ("--symlink", os.readlink(path), path)]
    return arguments, [Mount(Path(path), path) for path in shown]


@cache
def _launcher() -> list[str]:
    # When memory runs out, the kernel should end the sandbox and not Ram.
    script = "echo 1000 >/proc/self/oom_score_adj; "
    if os.geteuid() != 0:
        return ["/bin/sh", "-c", script + 'exec "$@"', "sandbox"]
    # Root also owns the host's device files, which the sandbox shares, and could change their modes.
    # bubblewrap has no read-only mount for devices, but it inherits one.
    script += "".join(f"/bin/mount -o remount,bind,ro {path} && " for path in DEVICES if _is_mount(path))
    unshare = ["/usr/bin/unshare", "--map-root-user", "--mount"]
    return [*unshare, "/bin/sh", "-c", script + 'exec "$@"', "sandbox"]


def _is_mount(path: str) -> bool:
    return f" {path} ".encode() in Path("/proc/self/mounts").read_bytes()
