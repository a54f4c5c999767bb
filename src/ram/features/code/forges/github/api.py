"""GitHub's REST API."""

import asyncio
import time
from contextlib import AsyncExitStack
from typing import Any

from ram import clock
from ram.agent.messages import Json
from ram.config.settings import Settings
from ram.features.code.forges.api import ApiClient, ApiResponse, basic
from ram.features.code.forges.forge import ForgeError
from ram.i18n import N_, _, join

PAGE_SIZE = 100
MAX_PAGES = 30
CACHE_BYTES, CACHE_REPLIES = 4_000_000, 1000
ADVICE = {
    401: N_("GITHUB_TOKEN is wrong or has expired. An admin must replace it."),
    403: N_(
        "GITHUB_TOKEN needs write access to Issues, Pull requests and Contents, and read access to"
        " Actions and Commit statuses."
    ),
    404: N_("Check the name or number, and that GITHUB_TOKEN can see the repository."),
}


class GitHubApi(ApiClient):
    service = "GitHub"
    url_setting = "GITHUB_API_URL"
    follow_redirects = True  # Logs and renamed repositories redirect. httpx sends other hosts no token.

    def __init__(self, settings: Settings, cleanup: AsyncExitStack) -> None:
        if not (token := settings.github_token.get_secret_value().strip()):
            raise ForgeError(_("Ram has no GitHub token. An admin must set GITHUB_TOKEN and restart Ram."))
        headers = {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"}
        super().__init__(headers | {"X-GitHub-Api-Version": "2022-11-28", "User-Agent": "ram-agent"}, cleanup)
        self.url = settings.github_api_url.rstrip("/")
        hosted = self.url.startswith("https://api.") and not self.url.endswith("/api/v3")
        self.web_url = self.url.replace("//api.", "//", 1) if hosted else self.url.removesuffix("/api/v3")
        self.git_config = {
            f"http.{self.web_url}/.extraHeader": f"Authorization: {basic('x-access-token', token)}"
        }
        self._write_gap = 1.0 if hosted else 0.0  # GitHub's hosted API asks for a gap between writes.
        self._next_write = 0.0
        self._cache: dict[str, ApiResponse] = {}  # The least recently used reply is first.

    def throttled(self, reply: ApiResponse) -> bool:
        return reply.status == 429 or (reply.status == 403 and "rate limit" in reply.text.lower())

    def pause(self, reply: ApiResponse) -> float:
        if "retry-after" not in reply.headers and reply.headers.get("x-ratelimit-remaining") == "0":
            return float(reply.headers.get("x-ratelimit-reset", 0)) - clock.now()
        return super().pause(reply)

    async def request(self, method: str, path: str, **options: Any) -> ApiResponse:
        if method != "GET":
            turn = max(self._next_write, time.monotonic())
            self._next_write = turn + self._write_gap
            await asyncio.sleep(turn - time.monotonic())
        reply = await self.send(method, f"{self.url}/{path}", repeatable=method != "POST", **options)
        if reply.status >= 400:
            answer = _(
                "GitHub answered {status} for {path}: {reason}.",
                status=reply.status,
                path=path,
                reason=_error_message(reply),
            )
            advice = [_(ADVICE[reply.status])] if reply.status in ADVICE else []
            raise ForgeError(join(" ", [answer, *advice]), reply.status)
        return reply

    async def get(self, path: str, **params: object) -> ApiResponse:
        """Sends a GET with the last ETag, because a 304 response does not count against the rate limit.

        The ETag covers only the body, so the other headers of a cached response may be out of date.
        """
        key = f"{path} {params}"
        cached = self._cache.pop(key, None)
        headers = {"If-None-Match": cached.headers["etag"]} if cached else {}
        reply = await self.request("GET", path, params=params, headers=headers)
        if cached and reply.status == 304:
            self._cache[key] = cached
            return cached
        if "etag" in reply.headers:
            self._cache[key] = reply
        while (
            len(self._cache) > CACHE_REPLIES or sum(len(r.body) for r in self._cache.values()) > CACHE_BYTES
        ):
            del self._cache[next(iter(self._cache))]
        return reply

    async def login(self) -> str:
        """The account that the token belongs to."""
        return str(data_of(await self.get("user"))["login"])

    async def page(self, path: str, page: int, size: int, **params: object) -> tuple[Any, bool]:
        """One page of a list, and whether there may be a further one.

        A full page counts as having a next one, because the `Link` header of a cached page may be old.
        """
        reply = await self.get(path, **params, per_page=size, page=page)
        data = data_of(reply)
        is_full = isinstance(data, list) and len(data) >= size  # A reply with a total is never stale.
        return data, is_full or 'rel="next"' in reply.headers.get("link", "")

    async def pages(self, path: str, key: str = "", **params: object) -> list[Json]:
        """Reads all pages of a list. If the reply is an object, `key` is the field that holds the list."""
        found: list[Json] = []
        for page in range(1, MAX_PAGES + 1):
            data, more = await self.page(path, page, PAGE_SIZE, **params)
            found += data[key] if key else data
            if not more:
                break
        return found


class RepositoryApi:
    """Sends requests to the paths below one repository."""

    def __init__(self, api: GitHubApi, name: str) -> None:
        self.api = api
        self.name = name
        self.path = f"repos/{name}"

    async def get(self, path: str, **params: object) -> Any:
        return data_of(await self.api.get(f"{self.path}/{path}", **params))

    async def all(self, path: str, key: str = "", **params: object) -> list[Json]:
        return await self.api.pages(f"{self.path}/{path}", key, **params)

    async def write(self, method: str, path: str, **body: object) -> Any:
        return data_of(await self.api.request(method, f"{self.path}/{path}", json=body or None))


def data_of(reply: ApiResponse) -> Any:
    if (data := reply.data) is None:
        raise ForgeError(_("That address does not answer like GitHub's API. Check GITHUB_API_URL."))
    return data


def _error_message(reply: ApiResponse) -> str:
    problem = reply.data or {}
    details = (
        error.get("message") or error.get("code") if isinstance(error, dict) else error
        for error in problem.get("errors", ())
    )
    return "; ".join(map(str, [problem.get("message", "no reason given"), *details])).rstrip(".")
