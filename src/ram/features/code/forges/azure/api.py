"""The REST API of one Azure DevOps collection. It uses the newest version that the server supports."""

import re
from contextlib import AsyncExitStack
from typing import Any
from urllib.parse import quote

from ram.agent.messages import Json
from ram.config.settings import Settings
from ram.features.code.forges.api import ApiClient, ApiResponse, basic
from ram.features.code.forges.forge import ForgeError
from ram.i18n import N_, _

VERSIONS = "7.1", "7.0", "6.0", "5.1", "5.0"
HEADS = "refs/heads/"
NEWEST, OLDEST = VERSIONS[0], VERSIONS[-1]
BAD_TOKEN = N_(
    "Azure DevOps did not accept the token: AZURE_DEVOPS_PAT is wrong, has expired or lacks the scope"
    " for this. An admin must replace it."
)


def segment(name: str) -> str:
    """Quotes a name as one path segment. A name of dots alone is refused, as it would leave the path."""
    if not name.strip("."):
        raise ForgeError(f"{name!r} is no name in Azure DevOps. Give the full name.")
    return quote(name, safe="")


class AzureApi(ApiClient):
    service = "Azure DevOps"
    url_setting = "AZURE_DEVOPS_URL"
    follow_redirects = False  # A redirect only leads to the sign-in page.

    def __init__(self, settings: Settings, cleanup: AsyncExitStack) -> None:
        token = settings.azure_devops_pat.get_secret_value().strip()
        if not (token and settings.azure_devops_url):
            raise ForgeError(_("Azure DevOps is not set up. Set AZURE_DEVOPS_URL and AZURE_DEVOPS_PAT."))
        authorization = basic("", token)
        headers = {"Authorization": authorization, "Accept": "application/json"}
        super().__init__(headers | {"X-TFS-FedAuthRedirect": "Suppress"}, cleanup)
        self.url = settings.azure_devops_url.strip().rstrip("/")
        self.git_config = {f"http.{self.url}/.extraHeader": f"Authorization: {authorization}"}
        self.version = NEWEST

    def link(self, project: str, path: str) -> str:
        """With no project, the path is the collection's."""
        return f"{self.url}/{segment(project)}/{path}" if project else f"{self.url}/{path}"

    async def request(
        self,
        method: str,
        project: str,
        path: str,
        params: Json | None = None,
        *,
        preview: dict[str, int] | None = None,
        repeatable: bool = False,
        **options: Any,
    ) -> ApiResponse:
        """For a preview route, `preview` maps API versions to the route's revision from then on."""
        url = self.link(project, f"_apis/{path}")
        given = {name: value for name, value in (params or {}).items() if value not in (None, "")}
        while True:
            version = self.version
            revisions = [revision for since, revision in (preview or {}).items() if since <= version]
            query = given | {"api-version": f"{version}-preview.{max(revisions)}" if revisions else version}
            again = repeatable or method == "GET"
            reply = await self.send(method, url, repeatable=again, params=query, **options)
            if reply.status < 300 and reply.status != 203:
                return reply
            problem = reply.data or {}
            # A server may have its latest version only as a preview, as 2020 has 6.1.
            previewed = problem.get("typeKey") == "VssInvalidPreviewVersionException" and not preview
            if not previewed and problem.get("typeKey") != "VssVersionOutOfRangeException":
                raise _error(reply.status, problem)
            self._use_older_version(version, problem["message"])

    async def call(
        self, method: str, project: str, path: str, params: Json | None = None, **options: Any
    ) -> Any:
        reply = await self.request(method, project, path, params, **options)
        if (data := reply.data) is None and reply.body:
            raise ForgeError(_("That address does not answer like Azure DevOps. Check AZURE_DEVOPS_URL."))
        return data or {}

    async def values(self, project: str, path: str, params: Json | None = None, *, most: int) -> list[Json]:
        """Up to `most` entries of a list that is paged by continuation tokens."""
        found: list[Json] = []
        token = None
        while len(found) < most:
            page = (params or {}) | {"$top": most - len(found), "continuationToken": token}
            reply = await self.request("GET", project, path, page)
            found += (reply.data or {}).get("value", ())
            if not (token := reply.headers.get("x-ms-continuationtoken")):
                break
        return found[:most]

    async def patch_work_item(self, item: int, path: str, value: object) -> None:
        change = [{"op": "add", "path": path, "value": value}]
        headers = {"Content-Type": "application/json-patch+json"}
        await self.request("PATCH", "", f"wit/workitems/{item}", json=change, headers=headers)

    def _use_older_version(self, tried: str, message: str) -> None:
        # The message is in the server's language, but it names the latest version that it has.
        named = min(re.findall(r"\d\.\d", message), default=tried)
        if not (older := [version for version in VERSIONS if version < tried and version <= named]):
            raise ForgeError(
                _("Ram needs Azure DevOps Server 2019 or later. This one says: {message}", message=message)
            )
        self.version = min(self.version, older[0])


def _error(status: int, problem: Json) -> ForgeError:
    if status in (203, 302, 401):
        return ForgeError(_(BAD_TOKEN), 401)
    reason = problem.get("message") or _(
        "Check the project's name, and that AZURE_DEVOPS_URL is the collection's."
    )
    return ForgeError(_("Azure DevOps answered {status}: {reason}", status=status, reason=reason), status)
