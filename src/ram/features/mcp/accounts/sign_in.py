"""`/ram connect`, `/ram disconnect`, and the private dialog in which a person signs in."""

import time
from urllib.parse import urldefrag

from ram.agent.dialogs import Dialog, OpenDialog, TextField, Values
from ram.agent.run import Place
from ram.features.mcp import queries
from ram.features.mcp.accounts.pool import AccountPool
from ram.features.mcp.approval_dialog import ApprovalDialog, connected_text
from ram.features.mcp.config import McpConfig, McpServerConfig
from ram.features.mcp.connection import NEEDS_SIGN_IN, SCOPE, report_name
from ram.features.mcp.dialogs import SIGN_IN, sign_in_dialog, tools_dialog
from ram.features.mcp.queries import TEAM, Account
from ram.host import HomeItem, HomeSection, Host, Refusal
from ram.i18n import N_, _
from ram.store import asks, state
from ram.store.database import Connection

SIGNED_IN = N_("Signed in")  # This is stored as the answer to a run's request for a sign-in.


class SignIns:
    def __init__(self, host: Host, pool: AccountPool, approval_dialog: ApprovalDialog) -> None:
        self._approval_dialog = approval_dialog
        self._host = host
        self.pool = pool

    async def home_section(self, place: Place) -> HomeSection:
        """The person's own accounts, and then the servers to which they could sign in."""
        db, connected, others = self._host.db, [], []
        own = {each.server for each in await db.read(queries.accounts) if each.owner == place.user}
        for name, config in self.pool.servers().items():
            if name in own:
                report = await db.read(state.get, SCOPE, report_name(name, place.user)) or {}
                text = _("**{name}** is connected.", name=name)
                button = (_("Disconnect"), f"disconnect {name}")
                if report.get("error") == NEEDS_SIGN_IN:
                    text = _("**{name}** needs a new sign-in.", name=name)
                    button = (_("Connect"), f"connect {name}")
                connected.append(HomeItem(text, button))
            elif (not config.channels or place.channel in config.channels) and (
                config.oauth or await db.read(_challenge, name, place.user) is not None
            ):
                others.append(HomeItem(f"**{name}**", (_("Connect"), f"connect {name}")))
        hint = _("I use your own accounts only in your DMs with me. `/ram connect <server>` adds one.")
        return HomeSection(_("Connections"), connected + others, hint if connected or others else "")

    async def finish(self, name: str, owner: str, user_id: str, address: str) -> str:
        """Finish the sign-in that this person started, and resume the runs that wait for it."""
        oauth = await self.pool.oauth()
        account = await self._host.db.read(queries.account, name, owner)
        connected_at = account.connected_at if account else 0
        if channel := await oauth.finish(name, self._server(name)[1], owner, user_id, address, connected_at):
            await self._host.db.write(_record, name, owner, user_id, channel)
        elif not await self._host.db.read(queries.account, name, owner):
            raise Refusal(_("That sign-in was used already. Start again with /ram connect {name}", name=name))
        return connected_text(name, owner)

    async def connect(self, place: Place, typed: str) -> str | OpenDialog:
        if await self._takes_no_sign_in(place, typed):
            return await self._approval_dialog.command(place, typed)
        name, _config = self._server(typed)
        owner, db = await self._owner_at(place), self._host.db
        self._check_channel(place, name, owner)
        account = await db.read(queries.account, name, owner)
        if account and owner == TEAM and place.channel not in account.channels:
            await db.write(queries.set_channels, name, [*account.channels, place.channel])
            waiting = f"{name}:{TEAM}:"
            await db.write(asks.answer_by_dialog, SIGN_IN, waiting, SIGNED_IN, place.user, [place.channel])
            if (await db.read(state.get, SCOPE, report_name(name, TEAM)) or {}).get("error") != NEEDS_SIGN_IN:
                return _(
                    "Everyone in this channel can now use the team's account on {name}."
                    " `/ram disconnect {name} here` undoes that.",
                    name=name,
                )
        return sign_in_dialog(name, owner, account)

    async def _takes_no_sign_in(self, place: Place, typed: str) -> bool:
        """Whether this is a program, a server with `headers`, or an open server without OAuth."""
        configured = self._host.config.get().section(McpConfig).mcp_servers
        if not (name := next((name for name in configured if name.lower() == typed.lower()), None)):
            return False
        if not (config := configured[name]).uses_oauth:
            return True
        report = await self._host.db.read(state.get, SCOPE, name) or {}
        if config.oauth or not report.get("tools") or report.get("challenge"):
            return False
        return not await self.pool.offers_sign_in(config)

    async def disconnect(self, place: Place, typed: str) -> str:
        account = await self._account(typed, await self._owner_at(place))
        whose = _("The team's account") if account.owner == TEAM else _("Your account")
        name = account.server
        if await self.pool.disconnect(account):
            return _(
                "{account} on {name} is disconnected, and its tokens are revoked.", account=whose, name=name
            )
        return _(
            "{account} on {name} is disconnected, but the service did not confirm that it revoked"
            " the tokens. Remove Ram in the account's settings there.",
            account=whose,
            name=name,
        )

    async def disconnect_here(self, place: Place, typed: str) -> str:
        account = await self._account(typed, TEAM)
        if place.channel not in account.channels:
            raise Refusal(_("The team's account on {name} is not used here.", name=account.server))
        if not (others := [channel for channel in account.channels if channel != place.channel]):
            return await self.disconnect(place, typed)
        await self._host.db.write(queries.set_channels, account.server, others)
        return _("The team's account on {name} is no longer used in this channel.", name=account.server)

    async def open(self, place: Place, key: str) -> Dialog:
        name, config, owner = await self._checked(place, key)
        challenge = await self._host.db.read(_challenge, name, owner)
        link = await (await self.pool.oauth()).start(
            name, config, owner, place.user, place.channel, challenge
        )
        whose = _(
            "This connects **your own** account on {name}. I use it only in your DMs with me.", name=name
        )
        if owner == TEAM:
            account = await self._host.db.read(queries.account, name, TEAM)
            channels = dict.fromkeys([place.channel, *(account.channels if account else ())])
            whose = _(
                "This connects a **team** account on {name}. Everyone in {channels} can then use it"
                " through me. For your own account, run the command in our DM.",
                name=name,
                channels=", ".join(f"<#{channel}>" for channel in channels),
            )
        has_callback = bool(self._host.settings.ram_public_url)
        second = (
            _(
                "If the last page shows an address, paste it below."
                " If it says “Connected”, just press **Connect**."
            )
            if has_callback
            else _(
                "You end on an error page at `localhost`. That is expected. Paste that page's address below."
            )
        )
        text = f"{whose}\n\n1. " + _("Press the button, and sign in.") + f"\n2. {second}"
        hint = _("Only Ram sees it. Send it to nobody else.")
        field = TextField("address", _("Address"), hint, optional=has_callback)
        button = _("Sign in to {name}", name=name), link
        return Dialog(_("Connect {name}", name=name), text, [field], _("Connect"), link=button)

    async def submit(self, place: Place, key: str, values: Values) -> OpenDialog:
        name, _config, owner = await self._checked(place, key)
        pasted = "".join(values["address"]).strip()
        account = await self._host.db.read(queries.account, name, owner)
        if account and not pasted and sign_in_dialog(name, owner, account).key != key:
            return tools_dialog(name, owner)  # The sign-in has finished in the browser.
        if "/callback?" not in pasted or "state=" not in pasted:
            raise Refusal(_("Paste the whole address of the page that you reached after signing in."))
        address, browser = urldefrag(pasted if "://" in pasted.partition("?")[0] else f"http://{pasted}")
        await self.finish(name, owner, place.user, address)
        if browser.startswith("browser="):  # The callback's page added this.
            await (await self.pool.oauth()).remember(browser.removeprefix("browser="), address, place.user)
        return tools_dialog(name, owner)

    async def _checked(self, place: Place, key: str) -> tuple[str, McpServerConfig, str]:
        """The server and the owner that a key names, if this person may sign in for that owner."""
        name, owner, _time = key.split(":")
        if owner not in (place.user, await self._owner_at(place)):
            raise Refusal(
                _("This sign-in is not yours. For your own account, run `/ram connect {name}`.", name=name)
            )
        self._check_channel(place, name, owner)
        return *self._server(name), owner

    async def _owner_at(self, place: Place) -> str:
        """In a channel, an admin acts for the team. Otherwise people act for themselves."""
        is_team = place.kind != "im" and (await self._host.team.person(place.user)).admin
        return TEAM if is_team else place.user

    def _server(self, typed: str) -> tuple[str, McpServerConfig]:
        servers = self.pool.servers()
        for name, config in servers.items():
            if name.lower() == typed.lower():
                return name, config
        if not servers:
            raise Refusal(_("No server of that name takes a sign-in. An admin can add one in config.json."))
        raise Refusal(
            _("No server of that name takes a sign-in. Choose from: {names}.", names=", ".join(servers))
        )

    def _check_channel(self, place: Place, name: str, owner: str) -> None:
        allowed = self._server(name)[1].channels
        if allowed and (place.channel not in allowed or (owner != TEAM and place.kind != "im")):
            channels = ", ".join(f"<#{channel}>" for channel in allowed)
            raise Refusal(
                _(
                    "{name} is limited to {channels}. An admin can connect a team account there.",
                    name=name,
                    channels=channels,
                )
            )

    async def _account(self, typed: str, owner: str) -> Account:
        for account in await self._host.db.read(queries.accounts):
            if (account.server.lower(), account.owner) == (typed.lower(), owner):
                return account
        if owner == TEAM:
            raise Refusal(_("That server has no team account. For your own, run the command in our DM."))
        raise Refusal(_("You have no account on that server. An admin disconnects the team's, in a channel."))


def _record(conn: Connection, name: str, owner: str, user_id: str, channel: str) -> None:
    old = queries.account(conn, name, owner)
    channels = list(dict.fromkeys([*(old.channels if old else ()), channel])) if owner == TEAM else []
    queries.put_account(conn, Account(name, owner, user_id, time.time(), channels))
    asks.answer_by_dialog(conn, SIGN_IN, f"{name}:{owner}:", SIGNED_IN, user_id, channels)


def _challenge(conn: Connection, name: str, owner: str) -> dict[str, str] | None:
    """The server's last `WWW-Authenticate` challenge to this account, or else to a request without one."""
    reports = (state.get(conn, SCOPE, report_name(name, each)) or {} for each in (owner, ""))
    return next((report["challenge"] for report in reports if report.get("challenge")), None)
