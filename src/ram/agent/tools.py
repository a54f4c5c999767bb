"""A tool is a typed function. Its signature gives the schema and the validation."""

import inspect
import json
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Protocol

from pydantic import BaseModel, ConfigDict, ValidationError, WithJsonSchema, create_model

from ram.agent.dialogs import OpenDialog
from ram.agent.messages import Excerpt, Image, Json, Message, ToolCall
from ram.agent.run import Run
from ram.i18n import english

if TYPE_CHECKING:
    from ram.sandbox import Sandbox

ADMIN_ANSWERED = "[An admin answered, not the person who asked] "  # `Context.ask` puts this first.


class ToolError(Exception):
    """Expected trouble. The model reads the message, so say what to do next."""

    def __str__(self) -> str:
        return english(self.for_people)

    @property
    def for_people(self) -> str:
        """The message in the language in which it was raised. `str(error)` is always English."""
        return super().__str__()


class Waiting(Exception):
    """A person has been asked. The tool runs again from its start once they answer."""


@dataclass(frozen=True, slots=True)
class Result:
    """What a tool returns. A plain string counts as an untrusted result."""

    text: str  # The model reads this. Do not cut it: `ram.agent.results` previews a large one.
    details: Json = field(default_factory=dict)  # Only the trace shows these.
    failed: bool = False
    untrusted: bool = True  # False only for text that Ram or a member of the team wrote
    pinned: bool = False
    final: bool = False  # It ends the run with `text` as the answer. An empty answer is not posted.
    excerpts: tuple[Excerpt, ...] = ()  # where `text` quotes Slack messages
    images: tuple[Image, ...] = ()  # from `ram.documents.read_image`; a model that sees none is told so
    transient: str = ""  # This replaces `text` for the model, but may not be stored. Bound it.

    def as_message(self, call: ToolCall) -> Message:
        return Message(
            "tool",
            self.text,
            images=self.images,
            call_id=call.id,
            untrusted=self.untrusted,
            pinned=self.pinned,
            final=self.final,
            excerpts=self.excerpts,
            transient=self.transient,
        )


@dataclass(frozen=True, slots=True)
class Approval:
    """A request that a tool made earlier in the thread, whatever became of it."""

    step_id: int
    grant: str
    holds_for_thread: bool


class Context(Protocol):
    """What a tool can do in its run. Ask before any side effect: asking restarts the tool."""

    @property
    def run(self) -> Run: ...

    @property
    def step_id(self) -> int:
        """The id of this call's trace row. It is the same after a wait or a restart."""

    @property
    def history(self) -> Sequence[Message]: ...

    @property
    def holds_untrusted_text(self) -> bool: ...

    @property
    def workspace(self) -> Path:
        """The conversation's own folder. Whoever needs it creates it."""

    async def sandbox(self) -> "Sandbox":
        """The sandbox that this run's tools work in. Planners choose it: see `ram.host.Plan`."""

    async def result(self, number: int) -> Message:
        """The whole of an earlier result in this thread. Raises ToolError if there is none."""

    async def ask(
        self, question: str, options: Sequence[str] = (), *, dialog: OpenDialog | None = None
    ) -> str:
        """The asker's answer. Raises ToolError if the question expires.

        With `dialog`, the card also offers that, and its handler answers with `store.asks.answer_by_dialog`.
        """

    async def approve(
        self,
        title: str,
        detail: str,
        *,
        by: Literal["admin", "asker", "asker_only"],
        grant: str = "",
        once: bool = True,
        always: bool = False,
    ) -> str:
        """Return once `detail`, shown verbatim, is approved; raise ToolError if it is not.

        An admin may decide for the asker, except with `asker_only`, which is for words in the asker's name.

        With `grant`, it can be approved for the whole thread, which then passes every request
        with the same `grant`. `once=False` makes that the only kind of approval.

        `always` adds "Always allow". The result is who chose that, or else empty. The tool must store it.
        """

    async def approvals(self) -> Sequence[Approval]:
        """The thread's requests for approval, for a tool whose grants add up."""

    async def send_file(self, name: str, content: bytes) -> None: ...


@dataclass(frozen=True)
class Tool:
    """A function that the model can call. Make one with the `tool` decorator."""

    name: str
    description: str
    parameters: Callable[[], Json]  # the JSON Schema, built when first offered
    function: Callable[[Context, Json], Awaitable[Result | str]]
    # A read-only call may run in parallel, and again after a crash. A function can decide by the arguments.
    read_only: bool | Callable[[Json], bool] = False
    repeatable: bool = False  # It has effects, but running it twice is the same as once.
    confirms_repeat: bool = True  # The asker must approve a repeat of a call whose outcome is unknown.
    needs_vision: bool = False  # It is offered only to a model that sees images.
    open_ended: bool = False  # It takes arguments that its schema does not list.
    deferred: bool = False  # No request lists it. The model looks it up, and calls it through `call_tool`.

    @cached_property
    def schema(self) -> Json:
        return {"name": self.name, "description": self.description, "parameters": self.parameters()}


def tool(
    *, read_only: bool | Callable[[Json], bool] = False, repeatable: bool = False
) -> Callable[[Callable[..., Awaitable[Result | str]]], Tool]:
    """Make a tool of `async def name(ctx, argument: type, ...)`. The docstring is for the model."""

    def decorate(function: Callable[..., Awaitable[Result | str]]) -> Tool:
        signature = _Signature(function)

        async def call(ctx: Context, arguments: Json) -> Result | str:
            return await function(ctx, **signature.check(arguments))

        description = " ".join((function.__doc__ or "").split())
        return Tool(function.__name__, description, signature.schema, call, read_only, repeatable)

    return decorate


class _Signature:
    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function

    @cached_property
    def _model(self) -> type[BaseModel]:
        _, *parameters = inspect.signature(self._function, eval_str=True).parameters.values()
        fields: Json = {
            p.name: (p.annotation, ... if p.default is p.empty else p.default) for p in parameters
        }
        return create_model("Arguments", __config__=ConfigDict(coerce_numbers_to_str=True), **fields)

    def schema(self) -> Json:
        return _trimmed(self._model.model_json_schema())

    def check(self, arguments: Json) -> Json:
        # Models write null for "leave this out".
        given = {name: value for name, value in arguments.items() if value is not None}
        try:
            return dict(self._model.model_validate(given))
        except ValidationError as error:
            problems = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise ToolError(f"Bad arguments ({problems}). Correct them and call again.") from None


def _trimmed(schema: Json) -> Json:
    """Every request carries the schemas, so drop what tells the model nothing."""
    choices = [choice for choice in schema.get("anyOf", ()) if choice.get("type") != "null"]
    if len(choices) == 1:
        schema = choices[0] | {key: value for key, value in schema.items() if key != "anyOf"}
    kept = {key: value for key, value in schema.items() if key != "title" and (key != "default" or value)}
    if "properties" in kept:
        kept["properties"] = {name: _trimmed(child) for name, child in kept["properties"].items()}
    return kept


def parse_arguments(call: ToolCall) -> Json | None:
    """None unless the model wrote a JSON object (or nothing, for a tool without parameters)."""
    try:
        arguments: Any = json.loads(call.arguments or "{}")
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None


def _refuse_unknown(arguments: Json, schema: Json) -> None:
    """An argument that is ignored would make the tool do something other than what the model meant."""
    known = schema.get("properties") or {}
    if unknown := [name for name, value in arguments.items() if name not in known and value is not None]:
        takes = ", ".join(known) or "no arguments"
        problem = f"This tool has no argument {', '.join(map(repr, unknown))[:200]}, so nothing was done."
        raise ToolError(f"{problem} It takes: {takes}.")


@tool(read_only=True)
async def call_tool(
    ctx: Context, name: str, arguments: Annotated[Any, WithJsonSchema({"type": "string"})] = ""
) -> Result:
    """Call a tool that find_tools has shown. arguments: a JSON object that fits its schema."""
    # `Toolbox.resolve` turns a call with a known name into that tool's call, so only others come here.
    raise ToolError(f"There is no tool {name[:200]!r} to call. Get its exact name from find_tools.")


class Toolbox:
    """The tools of one run. It checks each call, and decides which calls may run together."""

    def __init__(self, tools: Iterable[Tool]) -> None:
        self._tools: dict[str, Tool] = {}
        for tool in tools:
            if tool.name in self._tools:
                raise ValueError(f"Two tools are named {tool.name!r}. Rename one of them.")
            self._tools[tool.name] = tool
        self.schemas = [tool.schema for tool in self._tools.values() if not tool.deferred]
        self._deferred = {tool.name for tool in self._tools.values() if tool.deferred}

    def resolve(self, call: ToolCall) -> ToolCall:
        """The call that a `call_tool` call stands for. Guards and the trace then see the real tool."""
        outer = parse_arguments(call) if call.name == call_tool.name else None
        if not outer or (name := str(outer.pop("name", ""))) not in self._deferred:
            return call
        # The schema asks for a string, as some providers refuse an object without properties. Models also
        # send an object, or put the arguments beside the name.
        inner = outer.pop("arguments", None) or {}
        if outer:
            inner = outer | {"arguments": inner} if inner else outer
        arguments = inner if isinstance(inner, str) else json.dumps(inner, ensure_ascii=False)
        return ToolCall(call.id, name, arguments)

    def batches(self, calls: Iterable[ToolCall]) -> Iterator[list[ToolCall]]:
        """Keep the model's order, with neighbouring read-only calls in one batch."""
        batch: list[ToolCall] = []
        for call in calls:
            if batch and not (self.is_read_only(batch[-1]) and self.is_read_only(call)):
                yield batch
                batch = []
            batch.append(call)
        if batch:
            yield batch

    def may_repeat(self, call: ToolCall) -> bool:
        return self.is_read_only(call) or self._tools[self.resolve(call).name].repeatable

    def confirms_repeat(self, call: ToolCall) -> bool:
        return not self.may_repeat(call) and self._tools[call.name].confirms_repeat

    def parameters(self, call: ToolCall) -> Json:
        parameters: Json = self._tools[call.name].schema["parameters"]
        return parameters

    async def call(self, call: ToolCall, ctx: Context) -> Result:
        try:
            if call.name not in self._tools:
                names = ", ".join(schema["name"] for schema in self.schemas)
                raise ToolError(f"There is no tool {call.name!r} here. Use: {names}.")
            if (arguments := parse_arguments(call)) is None:
                raise ToolError("The arguments are not a complete JSON object. Call again, more briefly.")
            if not self._tools[call.name].open_ended:
                _refuse_unknown(arguments, self.parameters(call))
            result = await self._tools[call.name].function(ctx, arguments)
        except ToolError as error:
            return Result(str(error), failed=True)
        return Result(result) if isinstance(result, str) else result

    def is_read_only(self, call: ToolCall) -> bool:
        call = self.resolve(call)
        read_only = self._tools[call.name].read_only if call.name in self._tools else True
        return read_only if isinstance(read_only, bool) else read_only(parse_arguments(call) or {})
