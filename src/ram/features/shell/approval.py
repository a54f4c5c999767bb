"""Asks an admin about a command that the allowlist and the thread's grants do not cover."""

import asyncio
import hashlib
from collections.abc import Sequence

from ram import sandbox, secrets
from ram.agent.tools import Context, ToolError
from ram.features.shell.allowlist import NeedsApproval, allowed_line
from ram.host import Host
from ram.i18n import _, english

# The database stores grants with these prefixes, so never change them.
ONE_COMMAND = "bash:"  # The command's hash follows.
ENTRIES = "bash:allow:"  # Entries of the allowlist follow, with commas between them.
SYNTAX_CHECK_SECONDS = 20


async def approved_line(ctx: Context, host: Host, command: str, allowlist: Sequence[str]) -> str:
    """Return the script to run for `command`. It raises if an admin must decide first, or has refused."""
    earlier = [approval for approval in await ctx.approvals() if approval.grant.startswith(ONE_COMMAND)]
    grants = [approval.grant for approval in earlier if approval.holds_for_thread]
    granted = [
        e for grant in grants if grant.startswith(ENTRIES) for e in grant.removeprefix(ENTRIES).split(",")
    ]
    own_grant = ONE_COMMAND + hashlib.sha256(command.encode(errors="replace")).hexdigest()
    if own_grant in grants:
        return command
    try:
        line = await asyncio.to_thread(allowed_line, command, [*allowlist, *granted])
    except NeedsApproval as needed:
        if allowlist and not needed.missing:  # With an empty list, not even this check runs.
            await _check_syntax(ctx, command)
        reason = _("config.json is broken") if host.config.error else str(needed)
        grant = ENTRIES + ",".join(needed.missing) if needed.missing else own_grant
        await _approve(ctx, command, reason, grant, _scope(needed.missing))
        return command
    if any(approval.step_id == ctx.step_id for approval in earlier):
        # The list has grown since this call asked. A refusal still holds.
        await _approve(ctx, command, _("it was not on the allowlist"), own_grant, _scope([]))
        return command
    return line


async def _check_syntax(ctx: Context, command: str) -> None:
    """A typing mistake is for the model to correct, so no admin is asked about it."""
    box, script = await ctx.sandbox(), command.encode(errors="replace")
    argv = ["bash", "-O", "extglob", "-n"]
    checked = await sandbox.run(box, argv, stdin=script, timeout=SYNTAX_CHECK_SECONDS)
    if checked.code:
        raise ToolError(f"Nothing was run: {checked.stderr.decode(errors='replace')[:500]}")


def _scope(entries: Sequence[str]) -> str:
    names = [
        _("writing files") if entry == ">" else _("any use of `{program}`", program=entry.removesuffix(" *"))
        for entry in entries
    ]
    return _(", ").join(names) or _("this same command")


async def _approve(ctx: Context, command: str, reason: str, grant: str, scope: str) -> None:
    if secrets.clean(command) != command:  # The admin would see it with a part masked.
        raise ToolError("The command needs approval, but holds what looks like a key. Remove that.")
    title = _(
        "Run this command? It needs approval: {reason}. Approving for this thread allows {scope}.",
        reason=reason,
        scope=scope,
    )
    try:
        await ctx.approve(title, command, by="admin", grant=grant)
    except ToolError as error:
        raise ToolError(f"Nothing was run: {english(reason)}. {error}") from None
