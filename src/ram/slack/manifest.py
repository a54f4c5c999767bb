"""The Slack app's manifest, in its variants."""

import json
from urllib.parse import quote

from ram.agent.messages import Json
from ram.config import BUNDLED

AGENT_SCOPE = "assistant:write"  # Only an agent app has it.
SHORTCUT = "ask_about_message"  # This is the message shortcut's callback id.
# An app that lacks one of these goes on working. Each names what is off without it, and its event, if any.
OPTIONAL_SCOPES = {
    "search:read.public": ("Slack's own search of all public channels", ""),
    "pins:read": ("Reading pins", ""),
    "bookmarks:read": ("Reading bookmarks", ""),
    "canvases:read": ("Reading a channel's canvases, or a linked one,", ""),
    "reactions:read": ("Watching for an emoji reaction", "reaction_added"),
}


def build(*, public_url: str = "", agent: bool = False) -> Json:
    """With `public_url`, Slack sends events there over HTTP; without it, over Socket Mode."""
    import yaml

    manifest: Json = yaml.safe_load((BUNDLED / "config" / "slack-manifest.yaml").read_bytes())
    features, settings = manifest["features"], manifest["settings"]
    if public_url:
        routes = f"{public_url.rstrip('/')}/api/slack"
        settings["socket_mode_enabled"] = False
        settings["event_subscriptions"]["request_url"] = f"{routes}/events"
        settings["interactivity"]["request_url"] = f"{routes}/interactions"
        features["slash_commands"][0]["url"] = f"{routes}/commands"
    if agent:
        features["agent_view"] = {"agent_description": manifest["display_information"]["description"]}
        manifest["oauth_config"]["scopes"]["bot"].append(AGENT_SCOPE)
        settings["event_subscriptions"]["bot_events"].append("agent_session_stopped")
    return manifest


def all_scopes() -> set[str]:
    return set(build()["oauth_config"]["scopes"]["bot"])


def required_scopes() -> set[str]:
    return all_scopes() - OPTIONAL_SCOPES.keys()


def how_to_add(scope: str) -> str:
    """Say what is off without this optional scope, and how to switch it on."""
    purpose, event = OPTIONAL_SCOPES[scope]
    subscribe = f" subscribe to the bot event `{event}` under Event Subscriptions," if event else ""
    return (
        f"{purpose} needs the scope `{scope}`. An admin can add it on the app's OAuth & Permissions page,"
        f"{subscribe} and reinstall the app."
    )


def creation_link(manifest: Json) -> str:
    encoded = quote(json.dumps(manifest, separators=(",", ":")), safe="")
    return f"https://api.slack.com/apps?new_app=1&manifest_json={encoded}"
