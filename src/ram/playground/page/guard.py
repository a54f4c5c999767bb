"""Decides who may use the page. Anyone who can post here acts as an admin, with the operator's real keys."""

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from ram.i18n import N_, _
from ram.playground.loopback import HOST
from ram.sign_in import SignIn, bearer

# These hold no data. The socket checks the session itself, as a browser cannot give it a header.
PUBLIC = ("/", "/static", "/sign-in", "/changes")
SIGNED_OUT = N_(
    "Open the address that `ram try` printed. It works once; start `ram try` again for a new one."
)
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def guard(sign_in: SignIn) -> Middleware:
    """Keep out other web sites, also those that point their own DNS here, and other accounts."""

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.host.lower().split(":")[0] not in (HOST, "localhost"):
            raise web.HTTPForbidden(text=_("Open the playground at {host} or localhost.", host=HOST))
        own = f"http://{request.host}"
        if request.headers.get("Origin", own if request.method in ("GET", "HEAD") else "") != own:
            raise web.HTTPForbidden(text=_("Only the playground's own page may do this."))
        resource = request.match_info.route.resource
        is_public = resource is not None and resource.canonical in PUBLIC
        if not (is_public or sign_in.allows(bearer(request.headers.get("Authorization", "")))):
            raise web.HTTPUnauthorized(text=_(SIGNED_OUT))
        return await handler(request)

    return check


async def add_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
