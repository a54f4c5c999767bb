"""The tools of a replay. They look like the run's own, but none of them has an effect."""

import json
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from ram.agent.messages import Json, ToolCall
from ram.agent.results import read_result
from ram.agent.tools import Context, Result, Tool, Toolbox, Waiting, parse_arguments
from ram.runs.silence import stay_silent
from ram.runs.transitions.editing import WITHDRAWN
from ram.store.recordings import RecordedCall, Transcript

FILE_TOOLS = ("bash", "upload_file", "view_image")
MAX_REPEATED = 100  # A workspace that takes more commands than this to rebuild is not rebuilt.
MAX_NOT_MADE = 3  # A diverged replay is not compared, so a model that keeps trying would only waste the cap.


class Diverged(Exception):
    """The call cannot be made in a replay. The message says why, for the operator."""


class ReplayTools:
    """Answers a call from the recording if it can, and otherwise in the throwaway sandbox, or not at all."""

    def __init__(
        self, schemas: list[Json], transcript: Transcript, real: Iterable[Tool], refusal: str
    ) -> None:
        """`real` are the file tools that may run. The model reads `refusal` for a call that is not made."""
        self.divergence = ""  # This describes the first call that was not made.
        self._schemas = {schema["name"]: schema for schema in schemas}
        self._real = {tool.name: tool for tool in real}
        self._toolbox = Toolbox(self._real.values())
        self._refusal = refusal
        self._recorded: dict[str, list[RecordedCall]] = {}
        for recorded in filter(_has_result, transcript.calls):
            self._recorded.setdefault(self._key(recorded.call), []).append(recorded)
        self._deferred = {recorded.call.name for recorded in transcript.calls} - self._schemas.keys()
        self._not_run = list(transcript.earlier_commands)  # The workspace lacks the files of these.
        self._has_new_files = False
        self._not_made = 0

    def tools(self) -> list[Tool]:
        """`read_result` is left out, because the plan adds the real one."""
        hidden = [{"name": name, "description": "", "parameters": {}} for name in sorted(self._deferred)]
        offered = [schema for name, schema in self._schemas.items() if name != read_result.name]
        return [stay_silent if s["name"] == stay_silent.name else self._tool(s) for s in offered + hidden]

    def _tool(self, schema: Json) -> Tool:
        name = schema["name"]
        return Tool(
            name,
            schema["description"],
            lambda: schema["parameters"],
            partial(self._call, name),
            read_only=name not in FILE_TOOLS,
            repeatable=True,
            needs_vision=name == "view_image",
            open_ended=True,
            deferred=name in self._deferred,
        )

    async def _call(self, name: str, ctx: Context, arguments: Json) -> Result:
        call = ToolCall("", name, json.dumps(arguments))
        # Once the replay has written files of its own, a recorded result would describe other files.
        if not (name in FILE_TOOLS and self._has_new_files) and (result := self._from_recording(call)):
            return result
        try:
            result = await self._run(call, ctx)
        except Diverged as reason:
            self.divergence = self.divergence or f"{name}: {reason}"
            self._not_made += 1
            is_last = self._not_made >= MAX_NOT_MADE
            text = f"[Ended after {self._not_made} calls that were not made.]" if is_last else self._refusal
            return Result(text, {"replayed": "not made"}, failed=True, untrusted=False, final=is_last)
        return replace(result, details={"replayed": "sandbox"})

    def _from_recording(self, call: ToolCall) -> Result | None:
        """Equal calls get their results in order. The last one is given again, unless the call can run."""
        if not (matches := self._recorded.get(self._key(call))):
            return None
        recorded = matches.pop(0) if matches[1:] or call.name in FILE_TOOLS else matches[0]
        self._not_run.append(recorded)
        old = recorded.result
        assert old
        result = Result(old.text, {"replayed": "recorded"}, recorded.status == "error", images=old.images)
        return replace(result, untrusted=old.untrusted, pinned=old.pinned, final=old.final)

    async def _run(self, call: ToolCall, ctx: Context) -> Result:
        if call.name not in FILE_TOOLS:
            raise Diverged("the run has no result for this call")
        if call.name not in self._real:
            raise Diverged("there is no sandbox with this run's files")
        try:
            await self._rebuild_workspace(ctx)
            result = await self._toolbox.call(call, ctx)
        except Waiting:
            raise Diverged("a command needs an admin's approval") from None
        self._has_new_files |= self._writes(call)
        return result

    async def _rebuild_workspace(self, ctx: Context) -> None:
        """Repeat the commands that the model has seen results of. The real workspace holds later work too."""
        commands = [old for old in self._not_run if "exit_code" in old.details and self._writes(old.call)]
        if len(commands) > MAX_REPEATED:
            raise Diverged(f"the thread's files came from over {MAX_REPEATED} commands")
        for done, old in enumerate(commands):
            self._not_run = commands[done:]
            if (await self._toolbox.call(old.call, ctx)).details.get("exit_code") != old.details["exit_code"]:
                self._real.clear()
                raise Diverged(
                    "an earlier command ended differently, so the thread's files cannot be rebuilt"
                )
        self._not_run = []

    def _writes(self, call: ToolCall) -> bool:
        return call.name == "bash" and not self._toolbox.is_read_only(call)

    def _key(self, call: ToolCall) -> str:
        """Two calls are equal if only the order of their arguments, nulls and defaults differ."""
        known = self._schemas.get(call.name, {}).get("parameters", {}).get("properties") or {}
        arguments = (parse_arguments(call) or {}).items()
        given = {name: value for name, value in arguments if not _is_default(value, known.get(name))}
        return json.dumps([call.name, given], sort_keys=True)


def _is_default(value: object, schema: object) -> bool:
    """The schemas of Ram's tools leave out a default such as false, 0 or the empty text."""
    if value is None or not isinstance(schema, dict):
        return value is None
    return value == schema["default"] if "default" in schema else not value


def _has_result(recorded: RecordedCall) -> bool:
    """Whether the trace holds what the model read."""
    return (
        recorded.result is not None
        and recorded.status != "interrupted"
        and recorded.result.text != WITHDRAWN
        and not recorded.details.get("transient")
        and parse_arguments(recorded.call) is not None
    )
