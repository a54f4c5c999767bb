"""Spans, as a collector on loopback receives them."""

import asyncio
import json
import sys
import time

import pytest
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from ram.config.settings import Settings
from ram.features.tracing.connecting import connect
from ram.features.tracing.spans import Span
from ram.operations.doctor import run_checks
from ram.playground.loopback import LoopbackServer
from tests.support import ADMIN, MEMBER, Reply, calls, free_port, until
from tests.support.cli import ram_command, run

KEY = "collector-key-1234"
CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


class Collector(LoopbackServer):
    """Takes OTLP over HTTP, as protobuf and with a key."""

    def __init__(self):
        super().__init__()
        self.spans, self.accepted, self.services = [], b"", set()
        self.requests, self.status, self.hangs, self.refused_text = 0, 200, False, None
        self.app.router.add_post("/v1/traces", self._take)
        self.variables = {}

    async def _take(self, request):
        body = await request.read()
        self.requests += 1
        if self.hangs:
            await asyncio.Future()
        if request.headers.get("Authorization") != f"Bearer {KEY}":
            raise web.HTTPUnauthorized
        if request.content_type != "application/x-protobuf":
            raise web.HTTPUnsupportedMediaType
        if self.refused_text and self.refused_text in body:
            return web.Response(status=413)
        if self.status == 200:
            self.accepted += body
            for group in ExportTraceServiceRequest.FromString(body).resource_spans:
                self.services.add(attributes(group.resource)["service.name"])
                self.spans += [span for scope in group.scope_spans for span in scope.spans]
        return web.Response(status=self.status)

    async def trace(self, run_id):
        """The run's spans in the order of their start, once its root has arrived."""

        def spans():
            found = [span for span in self.spans if attributes(span)["ram.run.id"] == run_id]
            return found if any(not span.parent_span_id for span in found) else None

        return sorted(await until(spans), key=lambda span: span.start_time_unix_nano)


def attributes(holder):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in holder.attributes}


def outline(spans):
    """Each span's operation, its parent's, and its error."""
    operations = {span.span_id: span.name.split()[0] for span in spans} | {b"": None}
    assert len(operations) == len(spans) + 1
    assert len({span.trace_id for span in spans}) == 1
    return [
        (operations[span.span_id], operations[span.parent_span_id], attributes(span).get("error.type"))
        for span in spans
    ]


@pytest.fixture
async def collector(monkeypatch):
    async with Collector() as collector:
        collector.variables = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
            "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{KEY},x-project-name=engineering",
            "OTEL_BSP_SCHEDULE_DELAY": "50",
        }
        for name, value in collector.variables.items():
            monkeypatch.setenv(name, value)
        yield collector


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
async def test_runs_and_calls_become_spans_without_their_text(ram, slack, model, collector):
    await ram.start({"bash_allowlist": ["echo", "env"]})
    model.script(calls("bash", command="echo plums; env"), Reply("Ripe plums", usage=(900, 7), cached=800))
    await slack.answer(slack.mention("Any plums?"))
    root, _, tool, last = spans = await collector.trace(1)
    assert outline(spans) == [
        ("invoke_agent", None, None),
        ("chat", "invoke_agent", None),
        ("execute_tool", "invoke_agent", None),
        ("chat", "invoke_agent", None),
    ]
    expected = {
        "gen_ai.request.model": model.name,
        "gen_ai.provider.name": "openai",
        "gen_ai.usage.input_tokens": 900,
        "gen_ai.usage.cache_read.input_tokens": 800,
        "gen_ai.usage.output_tokens": 7,
        "gen_ai.conversation.id": attributes(root)["session.id"],
        "user.id": MEMBER,
    }
    assert attributes(last).items() >= expected.items()
    assert (last.kind, tool.name, collector.services) == (last.SPAN_KIND_CLIENT, "execute_tool bash", {"ram"})
    assert root.end_time_unix_nano == int(ram.rows("agent_run")[0].finished_at * 1e9)
    assert "PATH=" in model.tool_results[0]
    assert "OTEL" not in model.tool_results[0]

    model.script(Reply("No plums for you", status=401))
    slack.mention("More plums?")
    failed = await collector.trace(2)
    assert [span.status.code for span in failed] == [root.status.STATUS_CODE_ERROR] * 2
    assert len(collector.spans) == 6
    assert b"plums" not in collector.accepted


async def test_text_is_sent_on_request_without_secrets_or_private_places(
    ram, slack, model, collector, monkeypatch
):
    monkeypatch.setenv(CAPTURE, "true")
    monkeypatch.setenv("OTEL_SERVICE_NAME", "helpdesk")
    await ram.start()
    model.script(calls("bash", command="echo 李子"), "Ripe")
    await slack.answer(slack.mention(f"Is {KEY} for engineering?"))
    root, _, tool, last = map(attributes, await collector.trace(1))
    assert "Is [redacted] for engineering?" in root["gen_ai.input.messages"]
    assert json.loads(tool["gen_ai.tool.call.arguments"]) == {"command": "echo 李子"}
    assert "李子" in tool["gen_ai.tool.call.result"]
    sent = [part["type"] for each in json.loads(last["gen_ai.input.messages"]) for part in each["parts"]]
    assert sent == ["text", "tool_call", "tool_call_response"]
    assert json.loads(last["gen_ai.output.messages"])[0]["parts"] == [{"type": "text", "content": "Ripe"}]

    slack.dm("my salary")
    await collector.trace(2)
    assert b"salary" not in collector.accepted
    ram.configure(otel_private_text=True)
    slack.dm("my holiday")
    await collector.trace(3)
    assert b"holiday" in collector.accepted
    assert KEY.encode() not in collector.accepted
    assert collector.services == {"helpdesk"}


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
async def test_an_old_thread_sends_no_text_once_its_channel_is_private(ram, slack, collector, monkeypatch):
    monkeypatch.setenv(CAPTURE, "true")
    await ram.start()
    await slack.answer(root := slack.mention("the weather"))
    await collector.trace(1)
    slack.workspace.channels[root.channel].kind = "group"
    await slack.acked(slack.say("we are among ourselves now"))
    slack.mention("the layoffs", thread=root)
    await collector.trace(2)
    assert b"weather" in collector.accepted and b"layoffs" not in collector.accepted


async def test_a_run_that_waits_and_is_killed_makes_one_trace(ram, slack, model, collector, monkeypatch):
    for name in collector.variables:
        monkeypatch.delenv(name)
    dotenv = "".join(f"{name}={value}\n" for name, value in collector.variables.items())
    process = await ram.spawn({"bash_allowlist": []}, files={".env": dotenv})
    model.script(calls("bash", command="echo hi"), Reply(["Half", asyncio.Event()]), "Whole")
    sent = slack.mention("hello")
    await slack.press(sent, "Approve", user=ADMIN)
    await until(lambda: len(ram.rows("llm_call")) == 2)
    await until(lambda: "tool:1" in ram.rows("state", scope="tracing")[0].value["sent"])
    await process.kill()
    await process.start()
    assert sorted(outline(await collector.trace(1)), key=str) == [
        ("chat", "invoke_agent", "interrupted"),
        ("chat", "invoke_agent", None),
        ("chat", "invoke_agent", None),
        ("execute_tool", "invoke_agent", None),
        ("invoke_agent", None, None),
        ("wait", "execute_tool", None),
        ("wait", "invoke_agent", None),
    ]


async def test_a_collector_that_hangs_delays_nothing_and_gets_its_spans_later(ram, slack, collector):
    collector.hangs = True
    process = await ram.spawn(env={"OTEL_EXPORTER_OTLP_TIMEOUT": "3600"})
    await slack.answer(slack.mention("one"))
    await until(lambda: collector.requests)
    await slack.answer(slack.mention("two"))
    assert await process.stop() == 0

    collector.hangs, collector.status, collector.requests = False, 500, 0
    await process.start()
    await until(lambda: collector.requests > 2)
    collector.status = 200
    assert len(await collector.trace(1)) == len(await collector.trace(2)) == 2
    assert process.log.count("HTTP 500") == 1


async def test_a_refused_span_does_not_hold_up_the_others(ram, slack, model, collector):
    collector.refused_text = b"execute_tool"
    await ram.start()
    model.script(calls("bash", command="echo hi"), "Done")
    slack.mention("hello")
    assert [operation for operation, *_ in outline(await collector.trace(1))] == [
        "invoke_agent",
        "chat",
        "chat",
    ]


async def test_a_late_commit_is_sent_and_earlier_history_is_not(ram, slack, collector, monkeypatch):
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    await ram.start()
    await slack.answer(slack.mention("before"))
    monkeypatch.delenv("OTEL_SDK_DISABLED")
    await ram.restart()
    earlier = time.time()
    slack.mention("after")
    await collector.trace(2)
    assert len(collector.spans) == 2
    ram.sql("UPDATE agent_run SET finished_at = :earlier WHERE id = 1", earlier=earlier)
    assert len(await collector.trace(1)) == 1


async def test_a_sampler_keeps_or_drops_whole_traces(collector, monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "parentbased_traceidratio")
    monkeypatch.setenv("OTEL_TRACES_SAMPLER_ARG", "0.5")
    pair = [("tool", "run"), ("run", "")]
    await connect().send([Span(str(n), key, parent, key, 1, 2) for n in range(40) for key, parent in pair])
    roots, children = ({s.trace_id for s in collector.spans if s.name == name} for name in ("run", "tool"))
    assert roots == children
    assert 0 < len(roots) < 40


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, "The collector answers. Spans carry no text"),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": ""}, "set OTEL_EXPORTER_OTLP_ENDPOINT"),
        ({"OTEL_EXPORTER_OTLP_HEADERS": "a=b"}, "HTTP 401. Check the credentials"),
        ({"OTEL_EXPORTER_OTLP_HEADERS": f"Authorization: Bearer {KEY}="}, "as name=value"),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "to http/protobuf"),
        ({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "127.0.0.1:4318"}, "TRACES_ENDPOINT is no full address"),
    ],
)
async def test_the_doctor_names_the_fix(collector, monkeypatch, capsys, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    await run_checks(Settings(), ["otel"], "")
    said = capsys.readouterr().out
    assert expected in said
    assert KEY not in said
    assert not collector.spans


async def test_the_doctor_reports_a_dead_collector():
    variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{free_port()}"}
    finished = await ram_command("doctor", "otel", env=variables | {"OTEL_EXPORTER_OTLP_TIMEOUT": "0.5"})
    assert (finished.code, "did not answer (ConnectionError)" in finished.output) == (1, True)


async def test_without_the_extra_ram_says_so_and_still_answers(ram, slack, collector, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['opentelemetry.sdk'] = None")
    process = await ram.spawn(env={"PYTHONPATH": f"{tmp_path}:{':'.join(sys.path)}"})
    await slack.answer(slack.mention("hello"))
    assert "needs the `otel` extra" in process.log


async def test_nothing_is_loaded_while_it_is_off():
    code = (
        "import asyncio, sys, ram.app; from ram.features.tracing import TracingFeature;"
        " asyncio.run(TracingFeature().install(None)); print(*sys.modules)"
    )
    loaded = set((await run(sys.executable, "-c", code)).output.split())
    assert "ram.app" in loaded
    assert not loaded & {"opentelemetry.sdk", "google.protobuf", "ram.features.tracing.install"}
