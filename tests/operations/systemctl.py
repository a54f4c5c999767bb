"""Stands in for systemctl, as `systemctl.py PREFIX ARGUMENTS`. It really runs the unit's command.

Of the unit's hardening it applies only the user, NoNewPrivileges and the empty capability set.
"""

import os
import pwd
import shutil
import subprocess
import sys
from pathlib import Path

import psutil

prefix, action = Path(sys.argv[1]), sys.argv[2]
pid_file, loaded = prefix / "pid", prefix / "loaded.service"


def setting(name):
    return [line.partition("=")[2] for line in loaded.read_text().splitlines() if line.startswith(f"{name}=")]


def running():
    try:
        process = psutil.Process(int(pid_file.read_text()))
        return process if process.status() != psutil.STATUS_ZOMBIE else None
    except (FileNotFoundError, psutil.NoSuchProcess):
        return None


def start():
    user = pwd.getpwnam(*setting("User"))
    (credentials := prefix / "credentials").mkdir(exist_ok=True)
    for line in setting("LoadCredential"):
        name, _, path = line.partition(":")
        os.chown(shutil.copy(path, credentials / name), user.pw_uid, user.pw_gid)
    environment = dict(line.split("=", 1) for line in setting("Environment"))
    environment |= {"PATH": "/usr/local/bin:/usr/bin:/bin", "CREDENTIALS_DIRECTORY": str(credentials)}
    drop = ["setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]
    command = [*drop, "--no-new-privs", "--bounding-set=-all", *setting("ExecStart")[0].split()]
    with (prefix / "journal").open("a") as journal:
        service = subprocess.Popen(
            command,
            cwd=setting("WorkingDirectory")[0],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=journal,
            stderr=journal,
            start_new_session=True,
        )
    pid_file.write_text(str(service.pid))


def stop():
    if process := running():
        process.terminate()
        while running():
            psutil.wait_procs([process], timeout=0.05)
    pid_file.unlink(missing_ok=True)


match action:
    case "daemon-reload":
        shutil.copy(prefix / "etc/systemd/system/ram.service", loaded)
    case "start":
        running() or start()
    case "stop":
        stop()
    case "is-active":
        if "--quiet" not in sys.argv:
            print("active" if running() else "inactive")
        sys.exit(0 if running() else 3)
    case _:
        assert action in ("enable", "list-units"), action
