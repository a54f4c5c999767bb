import base64
import gzip

from hypothesis import given
from hypothesis import strategies as st

from ram.features.mcp.elicitation import parse
from ram.playground.slack.directory import ADMIN
from tests.features.mcp.real_servers import (
    ALL_SAFE,
    EVERYTHING,
    METRICS,
    PATIENCE,
    begin,
    call,
    finish,
    start,
    use,
)
from tests.features.shell.test_view_image import colour
from tests.support import calls


def on_saved_file(tool, argument, template="{}"):
    """A call on the file that the latest result names, as a model would make it."""

    def reply(request):
        results = [m["content"] for m in request.messages if m["role"] == "tool"]
        path = str(results[-1]).partition(" is saved as ")[2].split()[0]
        return calls(tool, **{argument: template.format(path)})

    return reply


async def test_images_files_and_resources_arrive(ram, slack, model):
    await start(ram, all=EVERYTHING | ALL_SAFE, metrics=METRICS | ALL_SAFE)
    assert "An image is saved as /workspace/metrics_panel" in await use(ram, "mcp_metrics_panel")
    assert colour(model.last.messages[-1]["content"][-1]["image_url"]["url"]) == (255, 0, 0)
    model.script(call("mcp_all_get-tiny-image"), on_saved_file("upload_file", "path"), "Done")
    await finish(ram, sent := slack.mention("show the logo"))
    assert "not shown" in model.tool_results[0]  # This PNG has a wrong checksum, but can still be posted.
    [file] = [file for message in slack.replies(sent) for file in message.files]
    assert slack.content(file).startswith(b"\x89PNG")

    data = "data:text/plain;base64," + base64.b64encode("订单 42".encode()).decode()
    packed = call("mcp_all_gzip-file-as-resource", name="orders.gz", data=data, outputType="resource")
    model.script(packed, on_saved_file("upload_file", "path"), "Done")
    await finish(ram, sent := slack.mention("pack it"))
    [file] = [file for message in slack.replies(sent) for file in message.files]
    assert gzip.decompress(slack.content(file)).decode() == "订单 42"

    listing = await use(ram, "mcp_all_resources_list")
    assert "demo://resource/static/document/architecture.md" in listing and "/text/{resourceId}" in listing
    assert "Resource 3" in await use(ram, "mcp_all_resources_read", uri="demo://resource/dynamic/text/3")
    assert "saved as" in await use(ram, "mcp_all_resources_read", uri="demo://resource/dynamic/blob/3")
    assert "not found" in await use(ram, "mcp_all_resources_read", uri="demo://nothing")


async def test_python_reads_the_whole_of_large_data_but_no_secret(ram, slack, model):
    await start(ram, metrics=METRICS | ALL_SAFE | {"env": {"METRICS_TOKEN": "metrics-token-1"}})
    count = """python3 -c "import json; print(len(json.load(open('{}'))), 'points')" """
    query = call("mcp_metrics_query", metric="p99", minutes=100_000)
    model.script(query, on_saved_file("bash", "command", count), "Done")
    assert "100000 points" in await finish(ram, slack.mention("count"))
    model.script(call("mcp_metrics_settings"), on_saved_file("bash", "command", "head -1 {} | rev"), "Done")
    assert "[redacted]"[::-1] in await finish(ram, slack.mention("look"))


async def test_a_servers_question_is_asked_field_by_field_and_survives_a_restart(ram, slack):
    await start(ram, metrics=METRICS)
    sent = begin(ram, "mcp_metrics_silence")
    await slack.press(sent, "Approve", user=ADMIN)
    assert "metrics" in await slack.reply(sent, "for how long?", PATIENCE)
    slack.say("500", thread=sent)
    await slack.reply(sent, "at most 120")
    await ram.restart()
    slack.say("30", thread=sent)
    await slack.press(sent, "cluster", user=ADMIN)
    assert await finish(ram, sent) == 'ticket-7: accept {"minutes": 30, "scope": "cluster"}'
    assert (ram.home / "mcp/metrics/calls").read_text().split() == ["None", "ticket-7"]
    assert not [row for row in ram.rows("state") if row.name.startswith("mcp_call")]


async def test_a_servers_question_can_be_declined_in_chinese(ram, slack):
    await start(ram, metrics=METRICS)
    ram.model.script(call("mcp_metrics_silence"), "Done")
    await slack.press(sent := slack.mention("帮我屏蔽这条告警"), "批准", user=ADMIN)
    assert "想问" in await slack.reply(sent, "for how long?", PATIENCE)
    await slack.press(sent, "不回答")
    assert "decline" in await finish(ram, sent)


async def test_an_older_servers_question_is_answered_in_its_open_call(ram, slack):
    await start(ram, all=EVERYTHING | ALL_SAFE | {"timeout_seconds": 20})
    ram.model.script(call("mcp_all_trigger-elicitation-request"))
    await slack.reply(sent := slack.mention("sign me up"), "legal name", PATIENCE)
    assert "42" in await use(ram, "mcp_all_get-sum", a=40, b=2)
    ram.model.script("Done")
    slack.say("王小明", thread=sent)
    await slack.press(sent, "Skip")
    result = await finish(ram, sent)
    assert "王小明" in result and '"integer": 42' in result

    sent = begin(ram, "mcp_all_trigger-elicitation-request")
    await slack.press(sent, "Decline")
    assert "declined" in await finish(ram, sent)

    sent = begin(ram, "mcp_all_trigger-elicitation-request")
    await slack.button(sent, "Decline")
    await ram.restart()
    await slack.press(sent, "Decline")
    assert "no longer open" in await finish(ram, sent)


async def test_a_page_that_a_server_names_is_shown_whole(ram, slack):
    await start(ram, all=EVERYTHING | ALL_SAFE)
    url = "https://pay.example.com/confirm?order=7"
    sent = begin(ram, "mcp_all_trigger-url-elicitation", url=url, errorPath=True)
    await slack.press(sent, "Done")  # The server first refuses the call, and names another page.
    await slack.reply(sent, url)
    await slack.press(sent, "Done")
    await slack.answer(sent)
    assert "completed" in ram.model.tool_results[-1]


async def test_the_model_is_told_of_a_server_that_is_down_after_the_cached_prefix(ram, slack, model):
    await ram.start()
    await slack.answer(slack.mention("hi"))
    ram.configure(mcp_servers={"metrics": {"command": "./missing"}})
    await slack.answer(slack.mention("is checkout slow?"))
    before, after = model.requests
    assert "metrics was down" in after.text
    assert (after.body["tools"], after.messages[0]) == (before.body["tools"], before.messages[0])


@given(st.text(), st.sampled_from(["string", "integer", "number", "boolean"]))
def test_any_reply_gives_a_value_of_the_fields_type_or_says_what_is_expected(reply, kind):
    try:
        value = parse(reply, {"type": kind})
    except ValueError as error:
        assert str(error).startswith(("give a", "choose from"))
    else:
        assert type(value) is {"string": str, "integer": int, "number": float, "boolean": bool}[kind]


def test_choices_are_understood_by_label_or_by_value():
    fish = {
        "type": "array",
        "items": {"anyOf": [{"const": "f1", "title": "Tuna"}, {"const": "f2", "title": "鲈鱼"}]},
    }
    assert parse("tuna，鲈鱼, F1", fish) == ["f1", "f2", "f1"]
    assert parse("Dogs", {"type": "string", "enum": ["p1", "p2"], "enumNames": ["Cats", "Dogs"]}) == "p2"
