"""Downloads and uploads. The bot's token goes to Slack's own hosts and nowhere else."""

import aiohttp
from yarl import URL

from ram import net
from ram.agent.messages import Json
from ram.documents import Unreadable
from ram.slack.api import Api, Refused, SlackError, Unsure

MAX_BYTES = 50 * 2**20
MAX_REDIRECTS = 4
TIMEOUT = aiohttp.ClientTimeout(total=180, sock_connect=10, sock_read=30)
SLACK_DOMAINS = (".slack.com", ".slack-edge.com", ".slack-files.com", ".slack-gov.com")
TOO_LARGE = f"it is larger than {MAX_BYTES // 2**20} MB"


def is_slack(api: Api, url: URL) -> bool:
    if not url.is_absolute():
        return False
    own = url.scheme == "https" and f".{url.host}".endswith(SLACK_DOMAINS)
    return own or url.origin() == URL(api.client.base_url).origin()


async def download(api: Api, file: Json) -> tuple[Json, bytes]:
    """The file's description, completed if it was a stub, and its content."""
    try:
        if file.get("is_external"):
            raise Unreadable("it is stored outside Slack")
        if not (file.get("url_private_download") or file.get("url_private")):
            file = (await api.persistently("files.info", tries=2, file=file.get("id")))["file"]
        if file.get("size", 0) > MAX_BYTES:
            raise Unreadable(TOO_LARGE)
        return file, await _fetch(
            api, URL(file.get("url_private_download") or file.get("url_private") or ""), file
        )
    except SlackError as error:
        raise Unreadable(f"Slack answered {error.code}") from None
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        raise Unreadable(f"the download failed ({type(error).__name__})") from None


async def _fetch(api: Api, url: URL, file: Json) -> bytes:
    headers = {"Authorization": f"Bearer {api.client.token}"}
    for _ in range(MAX_REDIRECTS):
        if not is_slack(api, url):
            raise Unreadable("it is not on one of Slack's hosts")
        proxy = net.proxy_for(str(url))
        async with api.session.get(
            url, headers=headers, allow_redirects=False, proxy=proxy, timeout=TIMEOUT
        ) as reply:
            if "Location" in reply.headers:
                url = url.join(URL(reply.headers["Location"]))
                continue
            if reply.status != 200:
                raise Unreadable(f"Slack answered HTTP {reply.status}")
            if (
                reply.content_type == "text/html"
                and "html" not in f"{file.get('mimetype')}{file.get('name')}"
            ):
                raise Unreadable(
                    "Slack sent its sign-in page; the app needs the files:read scope and a reinstall"
                )
            content = bytearray()
            async for chunk in reply.content.iter_any():
                content += chunk
                if len(content) > MAX_BYTES:
                    raise Unreadable(TOO_LARGE)
            return bytes(content)
    raise Unreadable("Slack redirected too often")


async def upload(api: Api, name: str, content: bytes) -> str:
    """Returns the id of a file that nobody sees until it is shared, so this may be repeated."""
    ticket = await api.persistently("files.getUploadURLExternal", filename=name, length=len(content))
    url = URL(ticket["upload_url"])
    if not is_slack(api, url):
        raise Refused("upload_url_not_slack")
    try:
        async with api.session.post(
            url, data=content, proxy=net.proxy_for(str(url)), timeout=TIMEOUT
        ) as reply:
            if reply.status != 200:
                raise (Unsure if reply.status >= 500 else Refused)(f"HTTP {reply.status}")
    except (TimeoutError, aiohttp.ClientError) as error:
        raise Unsure(type(error).__name__) from None
    return str(ticket["file_id"])
