"""Whether the sandbox works on this machine, and how to get one if it does not."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from ram.sandbox.layout import Sandbox
from ram.sandbox.process import run

REMEDIES = {
    ("Unknown option",): "Install bubblewrap 0.8 or later, as in Debian 12 and Ubuntu 24.04.",
    ("RTM_NEWADDR", "uid map"): (
        "AppArmor restricts user namespaces. Install apparmor-profiles, copy bwrap-userns-restrict from"
        " /usr/share/apparmor/extra-profiles to /etc/apparmor.d, and reload AppArmor."
    ),
    ("mount proc",): (
        "Under systemd, turn off ProtectKernelTunables, ProtectKernelLogs and ProtectHostname."
        " In Docker, add --security-opt systempaths=unconfined."
    ),
}
GENERAL_REMEDY = (
    "Allow user namespaces: set the sysctl user.max_user_namespaces above 0; under systemd, turn off"
    " RestrictNamespaces; in Docker, use the options under security_opt in Ram's compose.yaml."
)
_verdicts: dict[str, str | None] = {}


async def problem() -> str | None:
    """Start a real sandbox once. Return None if it works, and otherwise the cause and the fix."""
    if sys.platform != "linux":
        return "The sandbox needs Linux. Run Ram on a Linux server or in a virtual machine."
    if not (program := shutil.which("bwrap")):
        return "bubblewrap is not installed. Run `sudo apt-get install bubblewrap`."
    if program not in _verdicts:
        _verdicts[program] = await _try()
    return _verdicts[program]


async def _try() -> str | None:
    with TemporaryDirectory() as folder:
        try:
            finished = await run(Sandbox(Path(folder), Path(folder, "workspace")), ["true"], timeout=30)
        except OSError as error:
            return (
                f"The sandbox does not start ({error}). Check that util-linux and libseccomp2 are installed."
            )
    if finished.code == 0:
        return None
    said = finished.stderr.decode(errors="replace").strip()[-300:] or "no message"
    known = (remedy for signs, remedy in REMEDIES.items() if any(sign in said for sign in signs))
    return f"The sandbox does not start ({said}). {next(known, GENERAL_REMEDY)} Then restart Ram."
