"""`/ram connect`, `/ram disconnect`, and the private dialog in which a person signs in."""

import time
from urllib.parse import urldefrag

from ram.agent.dialogs import Dialog, DialogHandler, OpenDialog, TextField, Values
from ram.agent.run import Place
from ram.features.mcp import queries
from ram.features.mcp.accounts.pool import AccountPool
from ram.features.mcp.approval_dialog import ApprovalDialog, tools_dialog
from ram.features.mcp.config import McpConfig, McpServerConfig
from ram.features.mcp.connection import NEEDS_SIGN_IN, SCOPE, report_name
from ram.features.mcp.queries import TEAM, Account
from ram.host import Command, HomeItem, HomeSection, Host, Person, Refusal
from ram.i18n import _
from ram.store import asks, state
from ram.store.database import Connection

DIALOG = "mcp_sign_in"
SIGNED_IN = "Signed in"
AFTER_ERROR_PAGE = (
    "You end on an error page at `localhost`. That is expected. Paste that page's address below."
)
AFTER_CALLBACK = (
    "If the last page shows an address, paste it below. If it says “Connected”, just press **Connect**."
)


def sign_in_dialog(name: str, owner: str, account: Account | None) -> OpenDialog:
    """The key changes with each sign-in, so a run that needs a second one can ask for it."""
    return OpenDialog(DIALOG, f"{name}:{owner}:{account.connected_at if account else 0}", "Sign in")


class SignIns:
    def __init__(self, host: Host, pool: AccountPool, approving: ApprovalDialog) -> None:
        self._approving = approving
        self._host = host
        self._pool = pool

    def install(self) -> None:
        self._host.dialogs[DIALOG] = DialogHandler(self._open, self._submit)
        self._host.commands += [
            Command("connect <server>", "Sign in to an MCP server", self._connect, offered=self._has_servers),
            Command(
                "disconnect <server>", "Revoke that sign-in", self._disconnect, offered=self._has_servers
            ),
            Command(
                "disconnect <server> here",
                "Take a team account from this channel",
                self._leave,
                admin=True,
                offered=self._has_servers,
            ),
        ]
        self._host.home_sections.append(self._home_section)

    def _has_servers(self, _place: Place, _person: Person) -> bool:
        return bool(self._pool.servers())

    async def _home_section(self, place: Place) -> HomeSection:
        """The person's own accounts, and then the servers to which they could sign in."""
        db, connected, others = self._host.db, [], []
        own = {each.server for each in await db.read(queries.accounts) if each.owner == place.user}
        for name, config in self._pool.servers().items():
            if name in own:
                report = await db.read(state.get, SCOPE, report_name(name, place.user)) or {}
                text, button = (
                    _("**{name}** is connected.", name=name),
                    (_("Disconnect"), f"disconnect {name}"),
                )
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
        oauth = await self._pool.oauth()
        if channel := await oauth.finish(name, self._server(name)[1], owner, user_id, address):
            await self._host.db.write(_record, name, owner, user_id, channel)
        elif not await self._host.db.read(queries.account, name, owner):
            raise Refusal(f"That sign-in was used already. Start again with /ram connect {name}")
        where = "as the team's account" if owner == TEAM else "for your DMs with Ram"
        return f"{name} is connected {where}."

    async def _connect(self, place: Place, typed: str) -> str | OpenDialog:
        if await self._takes_no_sign_in(place, typed):
            return await self._approving.command(place, typed)
        name, _config = self._server(typed)
        owner, db = await self._owner_at(place), self._host.db
        self._check_channel(place, name, owner)
        account = await db.read(queries.account, name, owner)
        if account and owner == TEAM and place.channel not in account.channels:
            await db.write(queries.set_channels, name, [*account.channels, place.channel])
            waiting = f"{name}:{TEAM}:"
            await db.write(asks.answer_by_dialog, DIALOG, waiting, SIGNED_IN, place.user, [place.channel])
            if (await db.read(state.get, SCOPE, report_name(name, TEAM)) or {}).get("error") != NEEDS_SIGN_IN:
                undo = f"`/ram disconnect {name} here` undoes that."
                return f"Everyone in this channel can now use the team's account on {name}. {undo}"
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
        return not await self._pool.offers_sign_in(config)

    async def _disconnect(self, place: Place, typed: str) -> str:
        account = await self._account(typed, await self._owner_at(place))
        whose = "The team's account" if account.owner == TEAM else "Your account"
        if await self._pool.disconnect(account):
            return f"{whose} on {account.server} is disconnected, and its tokens are revoked."
        return (
            f"{whose} on {account.server} is disconnected, but the service did not confirm that it revoked"
            " the tokens. Remove Ram in the account's settings there."
        )

    async def _leave(self, place: Place, typed: str) -> str:
        account = await self._account(typed, TEAM)
        if place.channel not in account.channels:
            raise Refusal(f"The team's account on {account.server} is not used here.")
        if not (others := [channel for channel in account.channels if channel != place.channel]):
            return await self._disconnect(place, typed)
        await self._host.db.write(queries.set_channels, account.server, others)
        return f"The team's account on {account.server} is no longer used in this channel."

    async def _open(self, place: Place, key: str) -> Dialog:
        name, config, owner = await self._checked(place, key)
        challenge = await self._host.db.read(_challenge, name, owner)
        link = await (await self._pool.oauth()).start(
            name, config, owner, place.user, place.channel, challenge
        )
        whose = f"This connects **your own** account on {name}. I use it only in your DMs with me."
        if owner == TEAM:
            account = await self._host.db.read(queries.account, name, TEAM)
            channels = dict.fromkeys([place.channel, *(account.channels if account else ())])
            whose = (
                f"This connects a **team** account on {name}. Everyone in"
                f" {', '.join(f'<#{channel}>' for channel in channels)} can then use it through me."
                " For your own account, run the command in our DM."
            )
        has_callback = bool(self._host.settings.ram_public_url)
        after = AFTER_CALLBACK if has_callback else AFTER_ERROR_PAGE
        text = f"{whose}\n\n1. Press the button, and sign in.\n2. {after}"
        hint = "Only Ram sees it. Send it to nobody else."
        field = TextField("address", "Address", hint, optional=has_callback)
        return Dialog(f"Connect {name}", text, [field], "Connect", link=(f"Sign in to {name}", link))

    async def _submit(self, place: Place, key: str, values: Values) -> OpenDialog:
        name, _config, owner = await self._checked(place, key)
        pasted = "".join(values["address"]).strip()
        account = await self._host.db.read(queries.account, name, owner)
        if account and not pasted and sign_in_dialog(name, owner, account).key != key:
            return tools_dialog(name, owner)  # The sign-in has finished in the browser.
        if "/callback?" not in pasted or "state=" not in pasted:
            raise Refusal("Paste the whole address of the page that you reached after signing in.")
        address, browser = urldefrag(pasted if "://" in pasted.partition("?")[0] else f"http://{pasted}")
        await self.finish(name, owner, place.user, address)
        if browser.startswith("browser="):  # The callback's page added this.
            await (await self._pool.oauth()).remember(browser.removeprefix("browser="), address, place.user)
        return tools_dialog(name, owner)

    async def _checked(self, place: Place, key: str) -> tuple[str, McpServerConfig, str]:
        """The server and the owner that a key names, if this person may sign in for that owner."""
        name, owner, _time = key.split(":")
        if owner not in (place.user, await self._owner_at(place)):
            raise Refusal(f"This sign-in is not yours. For your own account, run `/ram connect {name}`.")
        self._check_channel(place, name, owner)
        return *self._server(name), owner

    async def _owner_at(self, place: Place) -> str:
        """In a channel, an admin acts for the team. Otherwise people act for themselves."""
        is_team = place.kind != "im" and (await self._host.team.person(place.user)).admin
        return TEAM if is_team else place.user

    def _server(self, typed: str) -> tuple[str, McpServerConfig]:
        servers = self._pool.servers()
        for name, config in servers.items():
            if name.lower() == typed.lower():
                return name, config
        known = f"Choose from: {', '.join(servers)}." if servers else "An admin can add one in config.json."
        raise Refusal(f"No server of that name takes a sign-in. {known}")

    def _check_channel(self, place: Place, name: str, owner: str) -> None:
        allowed = self._server(name)[1].channels
        if allowed and (place.channel not in allowed or (owner != TEAM and place.kind != "im")):
            channels = ", ".join(f"<#{channel}>" for channel in allowed)
            raise Refusal(f"{name} is limited to {channels}. An admin can connect a team account there.")

    async def _account(self, typed: str, owner: str) -> Account:
        for account in await self._host.db.read(queries.accounts):
            if (account.server.lower(), account.owner) == (typed.lower(), owner):
                return account
        if owner == TEAM:
            raise Refusal("That server has no team account. For your own, run the command in our DM.")
        raise Refusal("You have no account on that server. An admin disconnects the team's, in a channel.")


def _record(conn: Connection, name: str, owner: str, user_id: str, channel: str) -> None:
    old = queries.account(conn, name, owner)
    channels = list(dict.fromkeys([*(old.channels if old else ()), channel])) if owner == TEAM else []
    queries.put_account(conn, Account(name, owner, user_id, time.time(), channels))
    asks.answer_by_dialog(conn, DIALOG, f"{name}:{owner}:", SIGNED_IN, user_id, channels)


def _challenge(conn: Connection, name: str, owner: str) -> dict[str, str] | None:
    """What the server demanded when it last refused this account, or else a request without one."""
    reports = (state.get(conn, SCOPE, report_name(name, each)) or {} for each in (owner, ""))
    return next((report["challenge"] for report in reports if report.get("challenge")), None)
