"""Replays a run with the real engine, in a throwaway installation.

That installation has its own database and workspaces, and no connection to Slack. So whatever the engine
writes, such as the trace, the answer's post or an upload, reaches nobody and is deleted afterwards.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, cast

from ram import disk
from ram.agent.model import Model
from ram.agent.run import Run
from ram.agent.tools import Context
from ram.agent.triggers import Trigger
from ram.config import Config
from ram.config.core import Budgets
from ram.config.files import WatchedFile
from ram.config.settings import Settings
from ram.evaluation import prompts
from ram.evaluation.tools import FILE_TOOLS, ReplayTools
from ram.feature_list import watch_config
from ram.features.memory import MemoryFeature
from ram.features.profiles import ProfilesFeature
from ram.features.shell import ShellFeature
from ram.features.skills import SkillsFeature
from ram.file_store import FileStore
from ram.host import Host, Models, Plan, Team
from ram.prompts import Prompts
from ram.runs.chat import Chat, HiddenProgress
from ram.runs.execution import Execution
from ram.runs.journal import CLEARED
from ram.runs.planning import make_plan
from ram.runs.transitions import lifecycle
from ram.sandbox import Sandbox
from ram.store import conversations, inbox, migrations, recordings, runs, state
from ram.store.database import Connection, Database, skip_disk_syncs
from ram.store.images import ImageLoader
from ram.store.recordings import Recording, Transcript
from ram.store.reports.evaluations import Outcome, outcomes

# The planners of these features only read files.
FEATURES = ProfilesFeature(), ShellFeature(), MemoryFeature(), SkillsFeature()


class ReplayTrigger(Trigger):
    """`ram eval` answers a stored run again. Nobody reads the answer in Slack."""

    type: Literal["replay"] = "replay"
    run: int


@dataclass(frozen=True)
class ReplayPlan:
    """A stored run, with the instructions that it would get today."""

    recording: Recording
    plan: Plan
    changes_prompt: bool


@dataclass(frozen=True)
class Replayed:
    outcome: Outcome
    error_kind: str
    traceback: str
    divergence: str


class _NoSlack:
    """The part of `Chat` that a run uses once its question is in the history."""

    async def check_sources(self, run: Run) -> bool:
        return False

    async def check_edits(self, conversation: conversations.Conversation) -> bool:
        return False

    async def attachments_may_have_come(self, channel: str, ts: str) -> bool:
        return False


class _OnlyModel:
    """Implements `Models`, and gives the same model for every name."""

    error = transcriber = None

    def __init__(self, model: Model, models: Models) -> None:
        self._model, self.catalog, self.wait_for_prices = model, models.catalog, models.wait_for_prices

    def get(self, name: str = "") -> Model:
        return self._model


@asynccontextmanager
async def replayer(
    settings: Settings, folder: Path, prompt_files: Mapping[str, str], models: Models
) -> AsyncIterator["Replayer"]:
    """Set the throwaway installation up in `folder`."""
    # The bot's budgets are not for replays, and a model that is down ends the replay at once.
    config = watch_config(settings.ram_home).get()
    config = config.model_copy(update={"budgets": Budgets(), "model_wait_seconds": 0})
    async with AsyncExitStack() as stack:
        stack.callback(disk.remove_tree, folder)
        await asyncio.to_thread(_fill, folder, settings.ram_home, prompt_files)
        db = await stack.enter_async_context(aclosing(Database(f"sqlite:///{folder / 'ram.db'}")))
        skip_disk_syncs(db.engine)
        await asyncio.to_thread(migrations.upgrade, db.engine)
        fixed: WatchedFile[Config] = WatchedFile(folder / "config.json", lambda _: config)
        shared = settings.model_copy(update={"ram_home": folder}), fixed, Prompts(folder), db
        files, images = FileStore(folder), ImageLoader(db)

        def new_host(models: Models) -> Host:
            # Only commands and the tools of other features ask about the team.
            return Host(*shared, models, cast(Team, None), folder, files, images, "replay", stack)

        planning = new_host(models)
        for feature in FEATURES:
            await feature.install(planning)
        yield Replayer(settings.ram_home, planning, new_host)


def _fill(folder: Path, home: Path, prompt_files: Mapping[str, str]) -> None:
    disk.remove_tree(folder)  # A killed evaluation has left it.
    folder.mkdir(parents=True)
    (folder / "skills").symlink_to((home / "skills").absolute())
    for name, text in prompt_files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


class Replayer:
    def __init__(self, home: Path, planning: Host, new_host: Callable[[Models], Host]) -> None:
        self.prompts = planning.prompts
        self._prompts_in_use = Prompts(home)  # These have no drafts.
        self._home = home
        self._planning = planning
        self._new_host = new_host

    async def plan(self, recording: Recording) -> ReplayPlan:
        plan = await make_plan(self._planning, recording.run)
        instructions = list(prompts.instructions(recording, plan, self._prompts_in_use.render("system")))
        system = "\n\n".join((self.prompts.render("system"), *instructions))
        return ReplayPlan(recording, replace(plan, instructions=instructions), system != recording.system)

    async def replay(
        self,
        today: ReplayPlan,
        transcript: Transcript,
        model: Model,
        check: Callable[[], Awaitable[None]],
    ) -> Replayed:
        """`check` runs before each request, and may raise a Refusal to end the replay."""
        host, recording = self._new_host(_OnlyModel(model, self._planning.models)), today.recording
        real = [tool for tool in today.plan.tools if tool.name in FILE_TOOLS and not _in_project(recording)]
        tools = ReplayTools(recording.tools, transcript, real, self.prompts.render("replay_not_made"))

        async def sandbox(ctx: Context) -> Sandbox:
            return await asyncio.to_thread(self._sandbox, recording, transcript, ctx.workspace)

        async def planner(_run: Run, plan: Plan) -> None:
            plan.instructions, plan.tools = today.plan.instructions, tools.tools()
            plan.context, plan.sandbox, plan.mounts = today.plan.context, sandbox, today.plan.mounts

        async def no_events() -> list[inbox.StoredEvent]:
            await check()
            return []

        host.add_planner(planner)
        begun = await host.db.write(_begin, recording, transcript)
        lease = conversations.Lease(begun.conversation.id, begun.conversation.epoch)
        await Execution(host, cast(Chat, _NoSlack()), lease, begun, no_events).run(HiddenProgress())
        outcome = (await host.db.read(outcomes, [begun.run.id]))[begun.run.id]
        error_kind, traceback = await host.db.write(recordings.discard, begun.run)
        await asyncio.to_thread(disk.remove_tree, host.workspace(begun.conversation.id))
        return Replayed(outcome, error_kind, traceback, tools.divergence)

    def _sandbox(self, recording: Recording, transcript: Transcript, workspace: Path) -> Sandbox:
        """An empty workspace, with the thread's attachments read-only. A later one could give the answer."""
        files, thread = FileStore(self._home), recording.run.place.conversation_id
        mounts = files.mounts(thread, files.workspace(thread))
        attachments = [mount for mount in mounts if transcript.mentions(mount.source.name)]
        if not workspace.exists():
            workspace.mkdir(parents=True)
            for mount in attachments:
                (workspace / mount.source.name).touch()
        # A file that came since the first command has no mount point, and a link may have its name.
        points = ((mount, workspace / mount.source.name) for mount in attachments)
        return Sandbox(
            self._home, workspace, mounts=[m for m, at in points if at.is_file() and not at.is_symlink()]
        )


def _in_project(recording: Recording) -> bool:
    """Whether the run's commands saw a project. An older trace shows that only by its tools."""
    if "instructions" in recording.context:
        return bool(recording.context.get("project"))
    return any(tool["name"] == "read_file" for tool in recording.tools)


def _begin(conn: Connection, recording: Recording, transcript: Transcript) -> lifecycle.RunState:
    """Write a run that has read the recorded history, and is about to ask the model for the first time."""
    run, window, key = recording.run, recording.window, f"replay:{recording.run.id}"
    event = inbox.Event.of(ReplayTrigger(run=run.id), key, run.place.user, run.question)
    thread = inbox.open_conversation(conn, inbox.Thread(key, run.place.channel, run.place.kind), "", "")
    inbox.submit(conn, thread, event)
    joined = [replace(m, seq=window.last + n) for n, m in enumerate(transcript.joined, 1)]
    recordings.add_history(conn, thread, transcript.history + joined)
    bounds = {"first_seq": window.first, "summary_seq": window.summary, "last_seq": window.last + len(joined)}
    conversations.change(conn, thread, **bounds)
    state.put(conn, state.conversation(thread), CLEARED, [window.results_from, window.images_from])
    conversation = conversations.get(conn, thread)
    run_id = lifecycle.begin(conn, conversation, inbox.pending(conn, thread)[0], None).run.id
    runs.change(conn, run_id, context={"question": recording.question_seq})
    return lifecycle.resume(conn, conversation, run_id)
