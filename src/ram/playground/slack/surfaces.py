"""What the app shows to one person outside of messages: the Home tab, and suggested prompts."""

from ram.playground.loopback import Json
from ram.playground.slack import limits
from ram.playground.slack.arguments import Method, structured
from ram.playground.slack.directory import MethodError
from ram.playground.slack.workspace import FakeWorkspace
from ram.slack.manifest import AGENT_SCOPE

MAX_PROMPTS = 4


class SurfaceMethods:
    def __init__(self, workspace: FakeWorkspace, scopes: set[str]) -> None:
        self.has_home_tab = True
        self.homes: dict[str, Json] = {}  # by user
        self.prompts: dict[str, list[Json]] = {}  # by DM
        self.methods: dict[str, Method] = {
            "views.publish": self._publish,
            "assistant.threads.setSuggestedPrompts": self._suggest,
        }
        self._workspace = workspace
        self._scopes = scopes

    def _publish(self, args: Json) -> Json:
        if not self.has_home_tab:
            raise MethodError("not_enabled")
        user = self._workspace.user(args["user_id"]).id
        limits.check_view(view := structured(args["view"]), "home")
        self.homes[user] = view | {"id": f"V{user}"}
        self._workspace.view_changed()
        return {"view": self.homes[user]}

    def _suggest(self, args: Json) -> Json:
        if AGENT_SCOPE not in self._scopes:
            raise MethodError("missing_scope")
        if not self._workspace.agent_features:
            raise MethodError("not_agent_app")
        if self._workspace.joined(args["channel_id"]).kind != "im":
            raise MethodError("channel_not_found")
        prompts = structured(args["prompts"])
        if not 0 < len(prompts) <= MAX_PROMPTS or not all(p["title"] and p["message"] for p in prompts):
            raise MethodError("invalid_arguments", f"1 to {MAX_PROMPTS} prompts, with a title and a message")
        if not args.get("thread_ts"):  # Slack silently ignores an agent app's call that names a thread.
            self.prompts[args["channel_id"]] = prompts
            self._workspace.view_changed()
        return {}
