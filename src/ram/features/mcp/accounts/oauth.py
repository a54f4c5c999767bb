"""Signs in to a server, and revokes a sign-in, through the SDK's `OAuthApp`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx2
from mcp.client.oauth import (
    AuthorizationFailedError,
    Challenge,
    InMemoryOAuthStore,
    OAuthApp,
    OAuthError,
    OAuthStore,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    StoreKey,
    UserAuth,
)

from ram.agent.messages import Json
from ram.config.settings import Settings
from ram.features.mcp.accounts.guard import GuardedTransport
from ram.features.mcp.accounts.store import Cipher, EncryptedStore
from ram.features.mcp.config import McpServerConfig, OAuthConfig
from ram.features.mcp.launching import expand, expand_values
from ram.features.mcp.queries import Secret
from ram.host import Refusal
from ram.i18n import _
from ram.store.database import Database

# Nothing listens here. The browser ends on an error page, and the person pastes that page's address.
NO_ADDRESS = "http://localhost:47816"
BROWSER_SECONDS = 90 * 86400


class OtherSignIn(Refusal):
    """The address ends a sign-in that was started by somebody else, or for another server."""


class OAuthClient:
    """The constructor reads the encryption key from the disk."""

    def __init__(self, settings: Settings, db: Database) -> None:
        self._settings = settings
        self._cipher = Cipher(settings, is_sqlite=db.is_sqlite)
        self._store = EncryptedStore(db, self._cipher)

    def auth(self, name: str, config: McpServerConfig, owner: str) -> UserAuth:
        return self._app(config).auth(expand(config.url), user_id=owner, account=name)

    async def start(
        self,
        name: str,
        config: McpServerConfig,
        owner: str,
        user_id: str,
        channel: str,
        challenge: Json | None,
    ) -> str:
        """Return the link to the service's sign-in page. Only `user_id` can finish this sign-in."""
        auth = self.auth(name, config, owner)
        asked = None if challenge is None else Challenge(server_url=auth.server_url, params=challenge)
        with explained(name):
            request = await auth.start_authorization(
                asked, session_id=f"{user_id}:{name}", data={"channel": channel, "at": time.time()}
            )
        return request.url

    async def finish(
        self, name: str, config: McpServerConfig, owner: str, user_id: str, address: str, connected_at: float
    ) -> str | None:
        """Store the tokens, and return the channel where the sign-in began. None if it was done before.

        `connected_at` is when the account was last recorded, or 0. Ram may have died after it stored the
        tokens and before that record. Such a sign-in still counts as new.
        """
        with explained(name):
            done = await self._app(config).finish_authorization(
                address, user_id=owner, session_id=f"{user_id}:{name}"
            )
        if done.repeated and not (
            done.data.get("at", 0) > connected_at and await self._store.grants(name, owner)
        ):
            return None
        return str(done.data["channel"])

    async def revoke(self, name: str, config: McpServerConfig | None, owner: str) -> bool:
        """Delete the tokens. Return whether the service also confirmed that it revoked them."""
        revoked = []
        for grant in await self._store.grants(name, owner):
            app = oauth_app(self._settings, grant.server_url, config.oauth if config else None, self._store)
            with explained(name):
                revoked.append(await app.auth(grant.server_url, user_id=owner, account=name).delete_tokens())
        return bool(revoked) and all(revoked)

    async def user_of(self, browser: str) -> str | None:
        """The person who has finished a sign-in from this browser before."""
        return await self._store.get(StoreKey(kind="browser", id=browser))

    def seal(self, browser: str, address: str) -> str:
        """Encrypt the browser's id, so that it is valid only together with this address.

        Otherwise whoever saw an old address could claim that browser, and receive its next sign-in.
        """
        return self._cipher.encrypt(urlsplit(address).query, browser)

    async def remember(self, sealed: str, address: str, user_id: str) -> None:
        """Tie the browser that `seal` named to the person who has just finished that sign-in."""
        if not (browser := self._cipher.decrypt(Secret(urlsplit(address).query, sealed, None))):
            return
        key = StoreKey(kind="browser", id=browser)
        await self._store.compare_and_set(key, await self.user_of(browser), user_id, BROWSER_SECONDS)

    def _app(self, config: McpServerConfig) -> OAuthApp:
        return oauth_app(self._settings, expand(config.url), config.oauth, self._store)


def oauth_app(settings: Settings, url: str, config: OAuthConfig | None, store: OAuthStore) -> OAuthApp:
    """Each server has its own app, because the address guard depends on where that server is."""
    config = config or OAuthConfig()
    given = expand_values({"client_id": config.client_id, "client_secret": config.client_secret})
    client = None
    if config.client_id:
        client = RegisteredClient(
            issuer=config.issuer, client_id=given["client_id"], client_secret=given["client_secret"] or None
        )
    configured = [url, config.issuer] if config.issuer else [url]
    return OAuthApp(
        "Ram",
        store=store,
        redirect_uri=redirect_address(settings, "{issuer_hash}"),
        server_settings={
            url: ServerSettings(client=client, issuer=config.issuer or None, scopes=config.scopes)
        },
        http_client_factory=lambda: httpx2.AsyncClient(transport=GuardedTransport(configured)),
    )


async def offers_sign_in(settings: Settings, config: McpServerConfig) -> bool:
    """Whether the server names an authorization server. This stores nothing, so it needs no key."""
    url = expand(config.url)
    try:
        await oauth_app(settings, url, config.oauth, InMemoryOAuthStore()).auth(url, user_id="-").discover()
    except OAuthError:
        return False
    return True


def redirect_address(settings: Settings, issuer_hash: str) -> str:
    return f"{settings.ram_public_url.rstrip('/') or NO_ADDRESS}/oauth/{issuer_hash}/callback"


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn the SDK's errors into messages that say what to do next."""
    try:
        yield
    except PreRegistrationRequiredError as error:
        raise Refusal(
            _(
                "{name} takes only apps that were registered beforehand. An admin must register one at"
                " `{issuer}` with the redirect address `{address}`, and put its `issuer`,"
                " `client_id` and `client_secret` under `mcp_servers.{name}.oauth` in config.json.",
                name=name,
                issuer=error.issuer,
                address=error.redirect_uri,
            )
        ) from None
    except AuthorizationFailedError as error:
        if error.reason in ("wrong_user", "wrong_session"):
            raise OtherSignIn(
                _("That address is from another sign-in. Use the button in this dialog.")
            ) from None
        raise Refusal(
            _("{error}. Close this, and start again with /ram connect {name}", error=error, name=name)
        ) from None
    except OAuthError as error:
        raise Refusal(
            _("{error}. Try again later, or ask an admin to run `ram doctor mcp`.", error=error)
        ) from None
