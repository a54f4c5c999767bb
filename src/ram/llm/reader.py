"""The base of the reply readers. It splits server-sent events and builds the final message."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote, urlsplit
from uuid import uuid4

import orjson

from ram.agent.messages import Json, Message, ToolCall
from ram.agent.model import Request
from ram.agent.tools import parse_arguments
from ram.i18n import N_, _
from ram.llm import text_calls, usage
from ram.llm.errors import CHECK_ADDRESS, AttemptError
from ram.llm.markup import MarkupFilter
from ram.secrets import clean_json

MAX_BYTES = 64 * 2**20  # 100,000 tokens with one event each need about half of this
MAX_LINE = 8 * 2**20
MAX_CHARACTERS = 1_000_000  # of text, reasoning and calls; only a model that loops writes more
MEASURE_BYTES = 2**18  # the reply is measured each time the stream has grown by this much
MAX_SOURCES = 10
RAISE_CAP = N_('Ask for less at once, or ask an admin to raise the model\'s "max_output_tokens".')
CHECK_PARSER = N_(
    "Try again. If it lasts, an admin should check the server's tool-call parser for this model."
)


class ReplyReader(ABC):
    """Reads one response. Call `feed` with each chunk, then `end`, then `message`."""

    def __init__(self, markup: MarkupFilter, on_text: Callable[[str], None], cap: int | None) -> None:
        self.markup = markup
        self.events = 0  # comment lines do not count, because a stalled call also sends them
        self.done = False  # nothing more will come
        self.finish = ""
        self.failure: AttemptError | None = (
            None  # it is raised at the end, because the usage may still follow
        )
        self.usage: Json | None = None
        self.searches = 0
        self.sources: dict[str, str] = {}  # titles by URL
        self._on_text = on_text
        self._cap = cap
        self._size = 0
        self._text_size = 0  # with the markup that the filter takes out
        self.is_cut_off = False  # the reply was too long, so the rest must not be read
        self._partial_line = b""
        self._plain_body: list[bytes] = []  # the body, if it is not a stream

    @abstractmethod
    def read_event(self, event: Json) -> str:
        """Read one streamed event, and return its text."""

    @abstractmethod
    def read_body(self, body: Json) -> str:
        """Read a reply that was not streamed, and return its text."""

    @abstractmethod
    def calls(self) -> list[ToolCall]:
        """The tool calls as the provider sent them."""

    @abstractmethod
    def vendor(self) -> Json:
        """The provider's own fields, such as reasoning, that must go back with the message."""

    def feed(self, chunk: bytes) -> None:
        if self.is_cut_off:
            return
        self._size += len(chunk)
        *lines, self._partial_line = (self._partial_line + chunk).split(b"\n")
        if len(self._partial_line) > MAX_LINE or (self._size > MAX_LINE and not self.events):
            raise AttemptError("outage", _("its reply has no end"))
        text = ""
        for line in lines:
            if line.startswith(b"data:"):
                text += self._read(line[5:], self.read_event)
            elif not self.events and not line.startswith((b":", b"event:")):
                self._plain_body.append(line)
        if self.markup.leaked:
            raise AttemptError("outage", _("its reasoning came without an opening tag"))
        if text:
            self._on_text(text)
        if self._size % MEASURE_BYTES < len(chunk) and not self.done and self._is_too_long():
            self.is_cut_off, self.done, self.finish = True, True, "length"

    def _is_too_long(self) -> bool:
        arguments = sum(len(call.arguments) for call in self.calls())
        # Reasoning in tags is counted with the text, and the provider's fields hold it a second time.
        reasoning = len(orjson.dumps(self.vendor()).decode()) - len(self.markup.thought)
        return self._size > MAX_BYTES or self._text_size + arguments + reasoning > MAX_CHARACTERS

    def end(self) -> None:
        """Read the rest of a response that has ended. Raises AttemptError unless the reply is whole."""
        self.feed(b"\n")
        if not self.events and (body := b"\n".join(self._plain_body).strip()):
            if not body.startswith((b"{", b"[")):
                raise AttemptError("bad_request", _("a web page came in place of a reply"), fix=CHECK_ADDRESS)
            if text := self._read(body, self.read_body):
                self._on_text(text)
            self.done = True
        elif not (self.done or self.finish):
            raise AttemptError("outage", _("its reply broke off"))
        if self.failure:
            raise self.failure

    def message(self, request: Request) -> Message:
        """The reply, once `end` has been called. It may be empty, which is no outage."""
        # vLLM, and llama.cpp on Responses, do not report that the output cap cut the reply.
        if self._cap and self.usage and usage.count(self.usage).output >= self._cap:
            self.finish = "length"
        self.finish = "length" if (cut := self.finish == "length") else "stop"
        ending = self.markup.close(cut=cut)
        text, calls = self.markup.text, self.calls()
        if self.markup.call_markup and not calls:
            calls = text_calls.parse(self.markup.call_markup, request.tools)
            if not calls:
                detail = _("it wrote a tool call as text that could not be read")
                raise AttemptError("bad_request", detail, fix=CHECK_PARSER, body="tool_use_failed")
        if cut and not (text or calls):
            raise AttemptError(
                "bad_request", _("it reached its output cap before it answered"), fix=RAISE_CAP
            )
        sources = self._source_list(text)
        if ending or sources:
            self._on_text(ending + sources)
        untrusted = bool(self.sources or self.searches)
        repaired = _repaired(calls, request, cut)
        return Message("assistant", text + sources, calls=repaired, vendor=self.vendor(), untrusted=untrusted)

    def cite(self, annotations: Iterable[Json]) -> None:
        for annotation in annotations:
            cited = annotation.get("url_citation") or annotation
            if (url := cited.get("url") or "").startswith(("http://", "https://")):
                self.sources.setdefault(url, cited.get("title") or urlsplit(url).netloc)

    def _read(self, data: bytes, read: Callable[[Json], str]) -> str:
        try:
            try:
                event = orjson.loads(data)
            except ValueError:
                if data.strip() in (b"", b"[DONE]"):
                    self.done |= b"[DONE]" in data
                    return ""
                # orjson refuses half an emoji, which servers send when a token ends inside one.
                event = clean_json(json.loads(data.decode(errors="replace")))
            self.events += 1
            piece = read(event[0] if isinstance(event, list) else event)
            self._text_size += len(piece)
            return self.markup.feed(piece) if piece else ""
        except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
            raise AttemptError("outage", _("its reply could not be read")) from None

    def _source_list(self, text: str) -> str:
        links = [_link(title, url) for url, title in self.sources.items() if f"]({url})" not in text]
        return "\n\n" + "\n".join(links[:MAX_SOURCES]) if links and text else ""


def as_text(arguments: Any) -> str:
    """A call's arguments as JSON text. Some servers send an object."""
    return arguments or "" if isinstance(arguments, str | None) else orjson.dumps(arguments).decode()


def _link(title: str, url: str) -> str:
    """A Markdown link. The title is untrusted, so characters that could end the link are removed."""
    words = "".join(" " if sign in "[]<>`\\" else sign for sign in str(title)[:120]).split()
    return f"- [{' '.join(words) or 'link'}]({quote(url, safe='%/:?#@!$&+,;=', errors='replace')})"


def _repaired(calls: list[ToolCall], request: Request, cut: bool) -> tuple[ToolCall, ...]:
    """Give each call an id that is unique in the conversation, a plain name and plain arguments."""
    used = {call.id for message in request.messages for call in message.calls} if calls else set()
    for index, call in enumerate(calls):
        # Mistral accepts only ids of nine letters and digits.
        call_id = call.id if call.id and call.id not in used else uuid4().hex[:9]
        used.add(call_id)
        name, arguments = text_calls.offered_name(call.name, request.tools), call.arguments
        if arguments.startswith('"{'):  # the JSON was encoded twice
            with suppress(ValueError):
                arguments = orjson.loads(arguments)
        calls[index] = ToolCall(call_id, name, "{}" if arguments == "null" else arguments, call.vendor)
    # A server may close the JSON of a call that the cap cut short. It must not run as if it were whole.
    if cut and calls and parse_arguments(calls[-1]) is not None:
        calls[-1] = replace(calls[-1], arguments=calls[-1].arguments.rstrip()[:-1] or "{")
    return tuple(calls)
