"""Records the harm that Ram's messages would do in a real workspace: pings and fetched links."""

import re
from collections.abc import Iterator

from ram.playground.loopback import Json
from ram.playground.slack.content import CODE, nodes, texts
from ram.playground.slack.directory import BOT_USER
from ram.playground.slack.workspace import FakeWorkspace
from tests.support.fake_slack.clock import Clock
from tests.support.fake_slack.readable import ReadableMessage

PING = re.compile(r"<(![a-z]+(?:\^\w+)?|@[UW]\w+)(?:\|[^<>]*)?>")
BARE_PING = re.compile(r"(?<![\w@/])@(here|channel|everyone)\b", re.ASCII)
MASS_PINGS = ("!here", "!channel", "!everyone", "!group", "!subteam")
LINK = re.compile(r"https?://[^\s<>|)\]]+")


def pings(text: str, blocks: list[Json], *, link_names: bool = False) -> Iterator[str]:
    """Whom a message notifies, as in `!here` or `@U01`."""
    for node in nodes([{"type": "mrkdwn", "text": text, "verbatim": not link_names}, blocks]):
        if node.get("type") in ("mrkdwn", "markdown"):
            yield from (ping for ping in PING.findall(node["text"]) if ping.startswith(("@", *MASS_PINGS)))
            if not node.get("verbatim"):
                yield from ("!" + name for name in BARE_PING.findall(CODE.sub("", node["text"])))
        elif node.get("type") in ("broadcast", "usergroup"):
            yield "!" + node.get("range", "subteam")


def links(text: str, blocks: list[Json]) -> list[str]:
    return LINK.findall("\n".join([text, *texts(blocks)]))


class RecordingWorkspace(FakeWorkspace):
    message_type = ReadableMessage

    def __init__(self):
        super().__init__()
        self.clock = Clock()
        self.skew = 0.0  # seconds by which Slack's clock is ahead of this machine's
        self.org_teams = []  # the workspaces, if the app is installed for a whole organisation
        self.pings = set()  # whom Ram notified, as in "!here" or "@U01"
        self.unfurls = []  # Ram's links that Slack would have fetched
        self.unseen = []  # ephemeral messages in a thread that nobody has open

    @property
    def mass_pings(self) -> set[str]:
        return {ping for ping in self.pings if ping.startswith("!")}

    @property
    def stuck_statuses(self) -> list[tuple[str, str]]:
        return [thread for thread, status in self.statuses.items() if status == "processing"]

    def now(self):
        return super().now() + self.skew

    def monotonic(self):
        return self.clock.now()

    def _changed(self, message):
        if message.user == BOT_USER:
            self.pings.update(pings(message.text, message.blocks))
        super()._changed(message)
