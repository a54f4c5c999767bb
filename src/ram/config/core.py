"""Who is answered, with how much context, and within which limits."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from ram.config.files import Section
from ram.i18n import N_


def _slack_id(text: str) -> str:
    """Refuse a name in place of an id. A name would match nobody, so a deny list would deny nobody."""
    if not re.fullmatch(r"[A-Z][A-Z0-9]{2,}|[a-z]0[a-z0-9]{2,}", text.strip()):
        raise ValueError("this is no Slack id. Copy the id, such as U012AB3CD, from the profile or channel")
    return text.strip().upper()


SlackId = Annotated[str, AfterValidator(_slack_id)]
EarlierMessages = Annotated[int, Field(ge=0, le=100)]  # what Ram keeps of a channel


class Access(Section):
    allow_users: list[SlackId] = Field([], description="If set, only these people (and admins) are answered")
    deny_users: list[SlackId] = Field([], description="Never answered")
    allow_channels: list[SlackId] = Field([], description="If set, the only channels; DMs stay open")
    deny_channels: list[SlackId] = Field([], description="Ram does not answer here")
    allow_guests: list[SlackId] = Field([], description="Guests and outside people who are answered")
    allow_bots: list[SlackId] = Field(
        [], description="Bots and workflows that may call Ram, by bot or app id"
    )
    max_bot_turns: PositiveInt = Field(3, description="Runs that bots may start in one thread")


class ContextPolicy(Section):
    dm_messages: EarlierMessages = Field(
        20, description=N_("Earlier DM messages given to a new top-level one")
    )
    private_messages: EarlierMessages = Field(
        15, description=N_("The same for a private channel or group DM")
    )
    public_messages: EarlierMessages = Field(10, description=N_("The same for a public channel"))
    public_minutes: NonNegativeInt = Field(120, description=N_("How far back to look in a public channel"))
    thread_messages: PositiveInt = Field(1000, description=N_("Unread messages of a thread given to a run"))
    images: NonNegativeInt = Field(
        4, description=N_("The most images in a request; beyond it, the newest half stay")
    )

    def earlier_messages(self, channel_kind: str) -> int:
        return {"im": self.dm_messages, "channel": self.public_messages}.get(
            channel_kind, self.private_messages
        )


class Budget(Section):
    tokens: NonNegativeInt | None = Field(None, description="Tokens a day (UTC)")
    cost: Annotated[float, Field(ge=0)] | None = Field(None, description="US dollars a day (UTC)")


class Budgets(Section):
    person: Budget = Field(default_factory=Budget)
    channel: Budget = Field(default_factory=Budget)
    workspace: Budget = Field(default_factory=Budget)


class CoreConfig(Section):
    access: Access = Field(default_factory=Access)
    context: ContextPolicy = Field(default_factory=ContextPolicy)
    budgets: Budgets = Field(default_factory=Budgets)
    max_steps: PositiveInt = Field(50, description="Model calls in one run")
    max_run_seconds: PositiveFloat = Field(1800, description="Working time of a run between waits for people")
    max_run_tokens: PositiveInt = Field(2_000_000, description="Tokens in one run")
    model_wait_seconds: Annotated[float, Field(ge=0)] = Field(
        600, description="How long a run keeps trying a model that is down"
    )
    max_concurrent_runs: PositiveInt = Field(200, description="Runs at work at once; more of them queue")
    ask_timeout_seconds: PositiveFloat = Field(86400, description="When a question or approval expires")
    catch_up_hours: Annotated[float, Field(ge=0)] = Field(24, description="Look-back for missed messages")
    language: Literal["auto", "en", "zh"] = Field(
        "auto", description="The language of Ram's own texts; `auto` follows each person"
    )
    live_answers: bool = Field(True, description="Show the answer while the model writes it")
    slack_agent_features: bool = Field(
        True, description="Use native streaming and status where Slack has them"
    )
