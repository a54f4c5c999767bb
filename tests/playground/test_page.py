"""The page of a real `ram try`, in a real browser."""

import asyncio
import shutil
from io import BytesIO
from urllib.parse import urlsplit

import aiohttp
import openpyxl
import psutil
import pytest
from playwright.async_api import async_playwright, expect

from tests.support import ADMIN, CHANNEL, Reply, ToolCall, calls, until

expect.set_options(timeout=30_000)


async def address(process):
    line = (await process.stdout.readline()).decode()
    assert line.startswith("Playground"), (await process.stderr.read()).decode()
    return line.split()[1]


@pytest.fixture
def locale():
    return "en-US"


@pytest.fixture
async def visit(ram_try, locale):
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        context = await browser.new_context(timezone_id="Asia/Shanghai", locale=locale)
        page, errors, requests = await context.new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))

        async def visit(**variables):
            await page.goto(await address(await ram_try("--no-browser", **variables)))
            await expect(page.locator("#text")).to_have_value("@Ram ")
            return page

        yield visit
        assert not errors
        assert all(url.removeprefix("blob:").startswith(page.url) for url in requests)
        await browser.close()


async def send(page, text):
    await page.get_by_label("Message", exact=True).fill(text)
    await page.keyboard.press("Enter")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def last_reply(page):
    return page.locator("article.ram:visible").last


async def test_a_newcomer_sees_a_watch_look_into_an_alert(visit, tmp_path):
    page = await visit()
    await button(page, "# alerts").click()
    await button(page, "Watch for alerts").click()
    await expect(last_reply(page)).to_contain_text("Watch 1 looks into")
    await button(page, "Post an alert").click()
    await expect(last_reply(page).locator("pre")).to_contain_text("Filesystem")
    await button(page, "/ram watches").click()
    await expect(last_reply(page)).to_contain_text("each message from an app")
    await page.screenshot(path=tmp_path / "watch.png")
    await button(page, "# general").click()
    await expect(page.locator("#welcome")).to_be_visible()


@pytest.mark.parametrize("locale", ["zh-CN"])
async def test_a_newcomer_finds_the_home_the_shortcut_and_the_prompts_in_chinese(visit, tmp_path):
    page = await visit()
    await button(page, "私信").click()
    await button(page, "每周五 16:00 提醒我写周报").click()
    await expect(last_reply(page)).to_contain_text("我调用了一个真实的工具")
    await button(page, "# general").click()
    await button(page, "让 Ram 提问").click()
    await expect(last_reply(page)).to_contain_text("这个版本先发到哪个环境？")
    await page.locator("article.person:visible").hover()
    await page.locator("article.person:visible").get_by_role("button", name="问 Ram").click()
    await expect(page.get_by_label("你的问题")).to_be_focused()
    await page.screenshot(path=tmp_path / "shortcut.png")
    await page.keyboard.press("Enter")
    await expect(page.locator("dialog")).to_be_hidden()

    await button(page, "私信").click()
    await expect(last_reply(page).locator("pre")).to_contain_text("问我一个有三个选项的问题")
    await page.screenshot(path=tmp_path / "dm.png")

    await button(page, "应用主页").click()
    home = page.get_by_role("region", name="应用主页")
    await expect(home).to_contain_text("提醒我写周报。")
    await page.screenshot(path=tmp_path / "home.png")
    await home.get_by_role("button", name="灰度").click()
    await home.get_by_role("link", name="到消息列里查看进展").click()
    await expect(last_reply(page).locator("pre")).to_contain_text("灰度")


async def test_a_newcomer_tours_the_demo(visit):
    page = await visit()
    await expect(page.locator("#demo")).to_be_visible()
    await button(page, "Show Markdown").click()
    await expect(page.get_by_role("cell", name="密钥无效")).to_be_visible()
    await expect(page.locator("strong", has_text="重点")).to_be_visible()
    async with page.context.expect_page() as opened:
        await page.get_by_role("link", name="Trace").click()
    dashboard = await opened.value
    await expect(dashboard.get_by_role("cell", name="密钥无效").first).to_be_visible()  # It is signed in.
    assert urlsplit(dashboard.url).path == "/runs/1" and "code=" not in dashboard.url
    await dashboard.close()

    await button(page, "Ask me a question").click()
    await button(page, "Canary").click()
    await expect(last_reply(page).locator("pre")).to_contain_text("Canary")

    await button(page, "Get an approval").click()
    await button(page, "Approve").click()
    await expect(last_reply(page).locator("pre")).to_contain_text("uid=1000")

    await button(page, "/ram help").click()
    await expect(last_reply(page)).to_contain_text("Only visible to admin")
    await expect(last_reply(page).locator("code", has_text="help all")).to_be_visible()
    shown = await page.locator("article").all_inner_texts()
    await page.reload()
    await expect(page.locator("article")).to_have_count(len(shown))


async def test_the_demo_totals_and_charts_a_sample_and_a_members_own_table(visit):
    page = await visit()
    await page.get_by_label("Speaking as").select_option("member")
    await button(page, "Chart a workbook").click()
    await expect(page.get_by_text("100,000 rows, with a total")).to_be_visible(timeout=120_000)
    await expect(page.get_by_role("img", name="totals.png")).not_to_have_js_property("naturalWidth", 0)
    async with page.expect_download() as download:
        await page.get_by_role("link", name="sample-orders.xlsx").click()
    sample = openpyxl.load_workbook(
        BytesIO((await (await download.value).path()).read_bytes()), read_only=True
    )
    east = sum(row[3] for row in sample.active.values if row[0] == "华东")
    await expect(page.get_by_role("row", name=f"华东 {east:,.2f}")).to_be_visible()

    table = "一月报表\n城市;件数\n北京;1\n上海;20\n北京;300\n合计;321\n".encode("gb18030")
    await page.locator("#picker").set_input_files(
        {"name": "it's $x.csv", "mimeType": "text/csv", "buffer": table}
    )
    await send(page, "@Ram 看看这个")
    await expect(page.get_by_role("row", name="北京 301.00")).to_be_visible()
    await expect(page.get_by_text("共 3 行，合计 321.00")).to_be_visible()


async def test_a_thread_with_files_a_live_answer_and_stop(visit, model, scripted):
    page = await visit(**scripted)
    await expect(page.locator("#demo")).to_be_hidden()
    markup = "<img src=x onerror=alert(1)> ![pixel](http://127.0.0.1:1/pixel.png)"
    model.script(
        Reply(tool_calls=[ToolCall("bash", {"command": "echo hi"})]),
        markup,
        Reply(["First words", asyncio.Event()]),
    )
    note = {"name": "<b>笔记.txt", "mimeType": "text/plain", "buffer": b"build 4711"}
    await page.locator("#picker").set_input_files(note)
    await send(page, f"@Ram read {markup}")
    await button(page, "Good answer").click()
    assert "build 4711" in model.last.text
    async with page.expect_download() as download:
        await page.get_by_role("link", name="<b>笔记.txt").click()
    assert (await (await download.value).path()).read_bytes() == b"build 4711"
    await expect(last_reply(page)).to_contain_text("Your feedback is saved")
    await expect(page.locator("article.ram").first).to_contain_text("<img src=x onerror=alert(1)>")
    await expect(page.locator(".part img")).to_have_count(0)

    await send(page, "a follow-up needs no mention")
    await expect(last_reply(page)).to_contain_text("First words")
    await button(page, "Stop").locator("visible=true").first.click()
    await until(lambda: model.last.abandoned)
    await expect(button(page, "Stop").locator("visible=true")).to_have_count(0)
    await expect(page.locator("section")).to_have_count(1)


async def test_a_member_cannot_approve(visit, model, scripted):
    page = await visit(**scripted)
    model.script(calls("bash", command="id"), "Made")
    await page.get_by_label("Speaking as").select_option("member")
    await send(page, "@Ram go")
    await button(page, "Approve").click()
    await expect(page.get_by_text("Only visible to member")).to_be_visible()
    await page.get_by_label("Speaking as").select_option("admin")
    await expect(page.get_by_text("Only visible to member")).to_be_hidden()
    await button(page, "Approve").locator("visible=true").click()
    await expect(page.get_by_text("Made", exact=True)).to_be_visible()


async def test_a_failed_answer_can_be_retried(visit, model, scripted):
    page = await visit(**scripted)
    model.script(Reply("Not now", status=400), "At last")
    await send(page, "@Ram hi")
    await button(page, "Retry").click()
    await expect(page.get_by_text("At last", exact=True)).to_be_visible()


async def test_a_reload_keeps_the_person_the_thread_and_the_draft(visit, model, scripted):
    page = await visit(**scripted)
    await page.get_by_label("Speaking as").select_option("member")
    await send(page, "@Ram hi")
    await expect(last_reply(page)).to_contain_text("OK")
    await page.get_by_label("Message", exact=True).fill("half a thought")
    await page.reload()
    await expect(button(page, "In this thread ✕")).to_be_visible()
    await expect(page.get_by_label("Speaking as")).to_have_value("member")
    await expect(page.get_by_label("Message", exact=True)).to_have_value("half a thought")


async def test_a_task_is_set_in_the_browsers_time_zone(visit, model, scripted):
    page = await visit(**scripted, TZ="America/Chicago")
    model.script(calls("schedule", prompt="report", cron="0 9 1 1 *"), "Noted")
    await send(page, "@Ram report at nine")
    await expect(last_reply(page)).to_contain_text("Noted")
    assert "Asia/Shanghai" in model.tool_results[0]


async def test_an_ignored_message_says_why(visit, scripted):
    page = await visit(**scripted)
    await send(page, "hello?")
    await expect(page.locator(".hint")).to_contain_text("mention @Ram")
    await send(page, "@Ram hello")
    await expect(last_reply(page)).to_contain_text("OK")
    await expect(page.locator(".hint")).to_have_count(1)


async def test_a_command_resets_its_thread_and_loses_no_file(visit, model, scripted):
    page = await visit(**scripted)
    await send(page, "@Ram the build is 4711")
    await expect(last_reply(page)).to_contain_text("OK")
    await send(page, "/ram context reset")
    await expect(last_reply(page)).to_contain_text("in this thread")
    await page.locator("#picker").set_input_files(
        {"name": "a.txt", "mimeType": "text/plain", "buffer": b"x9"}
    )
    await send(page, "/ram status")
    await expect(page.get_by_role("alert")).to_contain_text("takes no files")
    model.script("Read")
    await send(page, "read it")
    await expect(last_reply(page)).to_contain_text("Read")
    assert "x9" in model.last.text and "4711" not in model.last.text


async def test_a_reply_in_an_earlier_thread_is_followed_or_offered(visit, model, scripted):
    page = await visit(**scripted)
    long, late = "line\n\n" * 40, asyncio.Event()
    model.script("One", long + "Two", long + "Three", Reply([late, "Four"]))
    await send(page, "@Ram first")
    await expect(last_reply(page)).to_contain_text("One")
    await page.keyboard.press("Escape")
    await send(page, "@Ram second")
    await expect(last_reply(page)).to_contain_text("Two")
    await button(page, "Reply in thread").locator("visible=true").first.click()
    await send(page, "more")
    await expect(page.get_by_text("Three", exact=True)).to_be_in_viewport()
    await send(page, "and more")
    await until(lambda: len(model.requests) == 4)
    await button(page, "Direct message").click()
    late.set()
    await button(page, "Show Ram's new reply").click()
    await expect(page.get_by_text("Four", exact=True)).to_be_in_viewport()


async def test_open_it_leads_to_the_request(visit, model, scripted):
    page = await visit(**scripted)
    model.script(calls("bash", command="id"), "Made")
    await page.get_by_label("Speaking as").select_option("member")
    await button(page, "Direct message").click()
    await send(page, "go")
    await button(page, "Send to admins").click()
    await expect(page.get_by_text("Sent to the admins")).to_be_visible()
    await page.get_by_label("Speaking as").select_option("admin")
    await page.get_by_role("link", name="Open it").click()
    await expect(page.locator(".part").get_by_text("go", exact=True)).to_be_in_viewport()
    assert len(page.context.pages) == 1


async def test_one_double_click_among_many_tabs_sends_once(visit, model, scripted):
    page = await visit(**scripted)
    for _ in range(6):
        tab = await page.context.new_page()
        await tab.goto(page.url)
        await expect(tab.get_by_label("Message", exact=True)).to_have_value("@Ram ")
    await button(page, "Run a command").dblclick()
    await page.get_by_label("Message", exact=True).fill("/ram usage")
    await button(page, "Send").dblclick()
    await expect(page.get_by_text("Only visible to admin")).to_be_visible()
    await expect(page.locator("article.person")).to_have_count(1)


async def test_a_selection_outlasts_streaming(visit, model, scripted):
    page = await visit(**scripted)
    model.script(Reply(["First words", rest := asyncio.Event(), " and the last"]))
    await send(page, "@Ram hi")
    select = "({firstChild: text}) => getSelection().setBaseAndExtent(text, 0, text, 5)"
    await page.get_by_text("First words").evaluate(select)
    rest.set()
    await expect(button(page, "Good answer")).to_be_visible()
    await expect(last_reply(page)).to_contain_text("and the last")
    assert await page.evaluate("String(getSelection())") == "First"


async def test_a_phone_fits_a_long_name_and_a_huge_file_is_explained(visit, scripted, tmp_path):
    page = await visit(**scripted)
    await page.set_viewport_size({"width": 375, "height": 667})
    fits = "[document.documentElement, scroller].every(node => node.scrollWidth <= node.clientWidth)"
    with (huge := tmp_path / "huge.bin").open("wb") as file:
        file.truncate(200 << 20)
    await page.locator("#picker").set_input_files(huge)
    await expect(page.get_by_role("alert")).to_contain_text("at most 100 MB")
    await page.locator("#picker").set_input_files(
        {"name": "n" * 200, "mimeType": "text/plain", "buffer": b"x"}
    )
    assert await page.evaluate(fits)
    await send(page, "@Ram " + "w" * 200)
    await expect(last_reply(page)).to_contain_text("OK")
    assert await page.evaluate(fits)


async def test_the_printed_address_signs_one_browser_in(visit):
    page = await visit()
    link = await page.evaluate("performance.getEntriesByType('navigation')[0].name")
    assert "#code=" in link and "#" not in page.url
    other = await page.context.browser.new_page()
    await other.goto(link)
    await expect(other.get_by_role("alert")).to_contain_text("works once")
    await expect(button(other, "Send")).to_be_hidden()


async def test_only_its_own_page_may_use_it(ram_try):
    process = await ram_try("--no-browser")
    url, code = (await address(process)).split("#code=")
    origin, message = {"Origin": url.rstrip("/")}, {"user": ADMIN, "channel": CHANNEL, "text": "hi"}

    async def status(method, path, headers, data=None):
        async with aiohttp.request(method, url + path, headers=headers, data=data) as response:
            return response.status

    async with aiohttp.ClientSession(headers=origin) as client:
        session = (await (await client.post(url + "sign-in", data=code)).json())["session"]
        socket = await client.ws_connect(url + "changes")
        await socket.send_json({"session": code, "zone": "UTC"})
        assert [list(frame.json()) async for frame in socket] == [["refusal"]]
    for path in ("say", "click", "stop", "dashboard-code", "sign-in"):
        assert await status("POST", path, origin, message) == 401
    assert await status("GET", "files/F0000000", origin) == 401

    signed = {"Authorization": f"Bearer {session}"}
    assert await status("POST", "say", signed | origin, message) == 200
    dashboard = (await process.stdout.readline()).decode().split()[1].partition("#")[0]
    async with aiohttp.ClientSession() as client:
        link = await (await client.post(url + "dashboard-code", headers=signed | origin)).json()
        code = {"Authorization": f"Bearer {link['fragment'].removeprefix('#code=')}"}
        assert (await client.get(dashboard + "api/runs")).status == 401
        assert (await client.post(dashboard + "sign-in", headers=code)).status == 200
    assert await status("POST", "say", signed, message) == 403
    assert await status("POST", "say", signed | {"Origin": "http://127.0.0.1:1"}, message) == 403
    assert await status("GET", "changes", {"Host": "rebound.test"}) == 403
    for bad in ({"text": " "}, {"text": "x" * 40_001}, {"channel": "C0NONE"}, {"thread": "1.2"}):
        assert await status("POST", "say", signed | origin, message | bad) == 400
    process.terminate()
    assert (await process.communicate())[1] == b""
    assert process.returncode == 0


async def test_the_stand_ins_serve_nobody_but_ram(ram_try):
    process = await ram_try("--no-browser")
    printed = [await address(process), (await process.stdout.readline()).decode().split()[1]]
    listening = [each for each in psutil.Process(process.pid).net_connections() if each.status == "LISTEN"]
    ports = {each.laddr.port for each in listening} - {urlsplit(url).port for url in printed}
    assert len(ports) == 3  # the fake Slack, the demo model and Ram's own API
    async with aiohttp.ClientSession() as client:
        for port in ports:
            for path in (
                "api/conversations.history",
                "v1/chat/completions",
                "response/x",
                "api/slack/events",
            ):
                response = await client.post(f"http://127.0.0.1:{port}/{path}", json={"channel": CHANNEL})
                assert response.status in (401, 404) or (await response.json())["error"] == "not_authed"
