"""The page that a browser reaches after a sign-in, if Ram has a public address.

Whoever has a sign-in link can forward it, so reaching this page proves nothing about who is there. The
first time, the person carries the page's address to their own dialog in Slack. A cookie then identifies the
browser, and that person's later sign-ins finish here.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from html import escape
from secrets import token_hex
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from ram.features.mcp.queries import TEAM
from ram.host import Host, Refusal
from ram.i18n import _, current, speaking

if TYPE_CHECKING:
    from ram.features.mcp.accounts.sign_in import SignIns

COOKIE = "ram_browser"
PAGE = """<!doctype html>
<html lang="{language}"><meta charset="utf-8">
<meta name="viewport" content="width=device-width"><title>Ram</title>
<style nonce="{nonce}">
  body {{ max-width: 34em; margin: 15vh auto; padding: 0 1em; font: 16px/1.5 system-ui }}
  input, button {{ box-sizing: border-box; padding: .5em 1em; font: inherit }}
  input {{ width: 100% }}
</style>
<h1>{title}</h1>{body}</html>"""
COPY = """<p>{how}</p>
<input readonly aria-label="{label}" value="{address}"><p><button data-done="{copied}">{copy}</button></p>
<p><strong>{warning}</strong>
{risk}</p>
<script nonce="{nonce}">
  document.querySelector("button").onclick = async ({{ target }}) => {{
    await navigator.clipboard.writeText(document.querySelector("input").value);
    target.textContent = target.dataset.done;
  }};
</script>"""


def router(host: Host, sign_ins: "Callable[[], SignIns]") -> APIRouter:
    routes = APIRouter(include_in_schema=False)

    @routes.get("/oauth/{issuer_hash}/callback")
    async def callback(issuer_hash: str, request: Request) -> HTMLResponse:
        # A browser lists its preferred language first, as in "zh-CN,zh;q=0.9".
        with speaking(request.headers.get("accept-language", "")[:2].lower()):
            try:
                return await _respond(host, sign_ins(), issuer_hash, request)
            except Refusal as refusal:
                return _page(_("Not connected"), f"<p>{escape(str(refusal))}</p>")

    return routes


async def _respond(host: Host, sign_ins: "SignIns", issuer_hash: str, request: Request) -> HTMLResponse:
    if not sign_ins.pool.servers():
        raise Refusal(_("No server here takes a sign-in."))
    oauth = await sign_ins.pool.oauth()
    from ram.features.mcp.accounts.oauth import BROWSER_SECONDS, redirect_address

    address = f"{redirect_address(host.settings, issuer_hash)}?{request.url.query}"
    cookie = request.cookies.get(COOKIE, "")
    user_id = await oauth.user_of(_digest(cookie)) if cookie else None
    if user_id and (done := await _finish_for(host, sign_ins, user_id, address)):
        next_step = _(
            "Go back to Slack, and press <strong>Connect</strong> to choose its tools that need no approval."
        )
        return _page(_("Connected"), f"<p>{escape(done)} {next_step}</p>")
    if "error" in request.query_params:
        raise Refusal(_("The sign-in was declined. Start again in Slack."))
    # Another site could have planted a cookie that Ram does not know, so only a known one is kept.
    cookie = cookie if user_id else token_hex(32)
    response = _copy_page(f"{address}#browser={oauth.seal(_digest(cookie), address)}")
    public = urlsplit(host.settings.ram_public_url)
    path, secure = f"{public.path.rstrip('/')}/oauth", public.scheme == "https"
    response.set_cookie(COOKIE, cookie, BROWSER_SECONDS, path=path, secure=secure, httponly=True)
    return response


async def _finish_for(host: Host, sign_ins: "SignIns", user_id: str, address: str) -> str | None:
    """Finish the sign-in if this person started it. Otherwise return None."""
    from ram.features.mcp.accounts.oauth import OtherSignIn

    owners = [user_id, TEAM] if (await host.team.person(user_id)).admin else [user_id]
    for name in sign_ins.pool.servers():
        for owner in owners:
            with suppress(OtherSignIn):
                return await sign_ins.finish(name, owner, user_id, address)
    return None


def _copy_page(address: str) -> HTMLResponse:
    nonce = token_hex(16)
    body = COPY.format(
        how=_("Copy this address, and paste it into the dialog that is open in Slack."),
        label=_("Address"),
        address=escape(address),
        copy=_("Copy"),
        copied=_("Copied"),
        warning=_("Did somebody send you this link? Then close this page."),
        risk=_("Whoever gets the address gets your account."),
        nonce=nonce,
    )
    return _page(_("One more step"), body, nonce)


def _digest(cookie: str) -> str:
    return hashlib.sha256(cookie.encode(errors="replace")).hexdigest()


def _page(title: str, body: str, nonce: str = "") -> HTMLResponse:
    nonce = nonce or token_hex(16)
    policy = (
        f"default-src 'none'; style-src 'nonce-{nonce}'; script-src 'nonce-{nonce}'; frame-ancestors 'none'"
    )
    headers = {
        "Content-Security-Policy": policy,
        "Cache-Control": "no-store",
        "Referrer-Policy": "no-referrer",
    }
    return HTMLResponse(PAGE.format(language=current(), title=title, body=body, nonce=nonce), headers=headers)
