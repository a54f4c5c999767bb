"""The cases of `speed` that use tools and files. A tool's time runs from one model request to the next."""

import json
from io import BytesIO
from itertools import pairwise

from PIL import Image

from tests.benchmarks.stopwatch import ms, words
from tests.documents.samples import pdf, scan, word, zipped
from tests.features.mcp.real_servers import confirm, open_tools
from tests.features.mcp.test_servers import STDIO, HttpServer
from tests.features.web.servers import Site
from tests.support import ADMIN, calls
from tests.support.projects import git
from tests.support.waiting import until

LINE = "2030-01-31 09:00:00 INFO 订单已经创建 and the payment was taken without any trouble at all.\n"
PARAGRAPH = f"<p>{LINE * 10}<a href='/more'>More</a></p>"


def log(size):
    return LINE * (size // len(LINE.encode()))


async def use(watch, tool, /, *, count=5, asking="hello", **arguments):
    """In new threads. The first use may load a library, so the median leaves it out."""
    turns = await watch.turns(count, calls(tool, **arguments), words(5), text=asking)
    assert watch.ram.rows("tool_call")[-1].status == "ok", watch.model.tool_results
    return ms(turn.to_requests[-1] - turn.to_requests[0] for turn in turns)


async def approve(watch, tool, /, *, count=3, **arguments):
    """A tool that asks first. The time is from the mention to the card, and from the click to the answer."""
    cards, clicks = [], []
    for _ in range(count):
        watch.model.script(calls(tool, **arguments), "It is done.")
        cards.append(await watch.until_shown("Approve", watch.mention))
        clicks.append(await watch.click("Approve", "It is done."))
        assert watch.ram.rows("tool_call")[-1].status == "ok", watch.model.tool_results
    return f"{ms(cards)}, {ms(clicks)}"


async def steps(watch, times):
    count = 30 * times
    await watch.start({"max_steps": count + 1, "max_run_tokens": 10**9})
    cpu = watch.cpu()
    turn = await watch.turn(*(calls("recall", query=f"step{n}") for n in range(count)), words(5))
    yield "Mention to full answer", f"{count} steps", ms([turn.to_answer])
    yield "CPU for a step", "", ms([(watch.cpu() - cpu) / count])
    yield (
        "One of the last steps",
        "",
        ms(later - earlier for earlier, later in pairwise(turn.to_requests[-10:])),
    )


async def tools(watch, times):
    skills, memories, size = 10 * times, 20 * times, 4000 * times
    for number in range(skills):
        head = f"---\nname: skill-{number}\ndescription: Releases service {number}\n---\n"
        watch.ram.write(f"skills/skill-{number}/SKILL.md", head + log(4000))
    async with Site() as site:
        results = [{"url": f"{site.url}/{n}", "content": log(size // 4)} for n in range(6)]
        site.serve("/search", json.dumps({"results": results}), "application/json")
        await watch.start(tavily_api_url=site.url, tavily_api_key="benchmark-key")
        # First, as these two need an approval once the channel holds a tool's text.
        yield "`schedule`", "", await use(watch, "schedule", prompt="Report the build", cron="0 9 1 1 *")
        facts = (calls("remember", text=f"Service {n} is released on 星期{n % 7}") for n in range(memories))
        for fact in facts:
            await watch.turn(fact, words(5), pause=0)
        yield (
            "`remember`",
            f"{memories} memories",
            await use(watch, "remember", text="Releases need a review"),
        )
        forgotten = [await watch.turn(calls("forget", number=str(n)), words(5)) for n in range(1, 6)]
        assert watch.model.tool_results == ["Forgotten."]
        yield "`forget`", "", ms(turn.to_requests[1] - turn.to_requests[0] for turn in forgotten)
        yield "`web_search`", f"{6 * size // 4000} KB", await use(watch, "web_search", query="release")
    yield "`bash`", f"{size // 1000} KB", await use(watch, "bash", command=f"seq 10000 | head -c {size}")
    writing = f"seq 10000 | head -c {size} > numbers"
    yield "`bash` that writes a file", "", await use(watch, "bash", command=writing)
    yield (
        "`upload_file`",
        f"{size // 1000} KB",
        await use(watch, "upload_file", path="a.log", content=log(size)),
    )
    yield "`load_skill`", f"{skills} skills", await use(watch, "load_skill", name="skill-1")
    yield "`recall`", f"{memories} memories", await use(watch, "recall", query="service released")
    yield "`read_channel`", "", await use(watch, "read_channel", count=1)
    sending = await approve(watch, "send_message", to="#random", text=log(300 * times))
    yield "`send_message`: to the card, from the click", f"{300 * times:,} bytes", sending
    turns = await watch.turns(9, text="When is service 7 released?")
    yield "Mention to model request, with all these", "", ms(turn.to_requests[0] for turn in turns)
    watch.model.script(calls("ask_user", question="Which colour?", options=["Blue"]), words(5))
    turn = watch.mention()
    click = await watch.slack.press(watch.sent, "Blue")
    await watch.end_of(turn)
    yield "`ask_user`, from the click", "", ms([watch.model.last.at - click.deliveries[0].sent_at])


async def mcp(watch, _times):
    """A tool in `safe_tools` is called at once. Before an approved one, Ram reads the list of tools again."""
    await (http := HttpServer()).start()
    try:
        over_http = http.config | {"headers": {"Authorization": "Bearer notes-token-1"}}
        servers = {
            f"{transport}-{how}": config | {"tools": ["add"], "safe_tools": ["add"] * (how == "safe")}
            for transport, config in (("stdio", STDIO), ("http", over_http))
            for how in ("safe", "approved")
        }
        await watch.start({"mcp_servers": servers})
        await until(lambda: sum(row.scope == "mcp" for row in watch.ram.rows("state")) == len(servers), 90)
        for name in servers:
            if name.endswith("approved"):
                await open_tools(watch.slack, f"mcp tools {name}")
                await confirm(watch.slack)
            yield (
                f"An MCP call: {name}",
                "",
                await use(watch, f"mcp_{name}_add", count=9, a=2, b=3),
            )
    finally:
        http.kill()


async def project(watch, times):
    count, root = 1000 * times, watch.ram.home.parent / "shop"
    for number in range(count):
        (path := root / f"part{number // 50}" / f"file{number}.py").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"def total_{number}():\n    return {number}\n" * 50)
    identity = "-c", "user.name=member", "-c", "user.email=member@example.com", "-c", "gc.auto=0"
    for command in (("init", "-q"), ("add", "."), (*identity, "commit", "-qm", "Begin")):
        git(root, *command)
    await watch.start({"project_roots": [str(root.parent)]})
    await watch.slack.reply(watch.slack.command(f"bind {root}", user=ADMIN), "now bound")
    yield "`read_file`", f"{count:,} files", await use(watch, "read_file", path="part1/file50.py")
    yield "`search_code`", "", await use(watch, "search_code", pattern=r"total_777\(")
    yield "`list_files`", "", await use(watch, "list_files")
    yield "`bash` in the project", "", await use(watch, "bash", command="git log")
    yield "Mention to model request", "", ms(turn.to_requests[0] for turn in await watch.turns(9))


async def pages(watch, times):
    html = f"<html><body><article>{PARAGRAPH * 200 * times}</article></body></html>"
    bodies = {
        "HTML": (html.encode(), "text/html"),
        "text": (log(1_000_000 * times).encode(), "text/plain"),
        "PDF": (pdf(*["The release is ready"] * 50 * times), "application/pdf"),
    }
    await watch.start({"fetch_allowed_hosts": ["localhost"]})
    async with Site() as site:
        for name, (body, mime) in bodies.items():
            url = site.serve(f"/{name}", body, mime)
            took = await use(watch, "web_fetch", count=3, asking=url, url=url)
            yield f"`web_fetch` of {name}", f"{len(body) // 1000:,} KB", took


async def files(watch, times):
    side = int(1500 * times**0.5)
    Image.effect_noise((side, side), 20).convert("RGB").save(photo := BytesIO(), "JPEG")
    await watch.start()
    for name, content in {
        "server.log": log(2_000_000 * times).encode(),
        "photo.jpg": photo.getvalue(),
        "scan.pdf": scan(3 * times),
        "contract.docx": word(log(50_000 * times)),
        "sources.zip": zipped({f"src/{n}.py": log(1000) for n in range(1000 * times)}),
    }.items():
        channel, size = f"C0FILE{len(content)}", f"{len(content) // 1000:,} KB"
        turn = watch.mention(files=[watch.slack.files.add(name, content)], channel=channel)
        others = await watch.beside(turn)
        assert not any("could not be read" in row.text for row in watch.ram.rows("message"))
        yield f"{name}: mention to full answer", size, ms([turn.to_answer])
        yield f"{name}: the slowest answer beside it", "", ms([max(others)])
    attached = [watch.slack.files.add("photo.jpg", photo.getvalue())]
    turn = await watch.turn(calls("view_image", path="photo.jpg"), words(5), files=attached)
    assert watch.ram.rows("tool_call")[-1].status == "ok", watch.model.tool_results
    yield "`view_image` of the photo", "", ms([turn.to_requests[1] - turn.to_requests[0]])
