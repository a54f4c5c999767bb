"""Lets a test make canvases, and take an optional scope away from the app."""

import secrets

from ram.playground.loopback import Json
from ram.playground.slack.arguments import Method
from ram.playground.slack.browsing import CANVAS, URL, BrowsingMethods
from ram.playground.slack.directory import MethodError

SCOPES = {
    "assistant.search.context": "search:read.public",
    "pins.list": "pins:read",
    "bookmarks.list": "bookmarks:read",
    "canvases.getContent": "canvases:read",
}


class ScopedBrowsing(BrowsingMethods):
    def __init__(self, workspace, events, files):
        super().__init__(workspace, events, files)
        self.missing_scopes: set[str] = set()
        self.methods |= {name: self._with_scope(scope, self.methods[name]) for name, scope in SCOPES.items()}

    def add_canvas(self, title: str, markdown: str, *channels: str) -> Json:
        """Make a canvas that is shared in these channels."""
        info = self._files.add(secrets.token_hex(4), markdown.encode(), CANVAS)
        info |= {"title": title, "mode": "quip", "permalink": f"{URL}/docs/T0HOME/{info['id']}"}
        for channel in channels:
            key = {"channel": "channels", "im": "ims"}.get(self._workspace.channels[channel].kind, "groups")
            info.setdefault(key, []).append(channel)
        return info

    def _with_scope(self, scope: str, method: Method) -> Method:
        def checked(args: Json) -> Json:
            if scope in self.missing_scopes:
                raise MethodError("missing_scope", scope)
            return method(args)

        return checked
