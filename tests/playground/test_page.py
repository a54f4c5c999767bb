"""The page of a real `ram try`, in a real browser."""

import asyncio
import shutil

import aiohttp
import pytest
from playwright.async_api import async_playwright, expect

from tests.support import ADMIN, CHANNEL, Reply, ToolCall, calls, until

expect.set_options(timeout=30_000)


async def address(process):
    line = (await process.stdout.readline()).decode()
    assert line.startswith("Playground"), (await process.stderr.read()).decode()
    return line.split()[1]


@pytest.fixture
async def visit(ram_try):
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, errors, requests = await browser.new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))

        async def visit(**variables):
            await page.goto(await address(await ram_try("--no-browser", **variables)))
            await expect(page.get_by_label("Message", exact=True)).to_have_value("@Ram ")
            return page

        yield visit
        assert not errors
        assert all(url.startswith(page.url) for url in requests)
        await browser.close()


async def send(page, text):
    await page.get_by_label("Message", exact=True).fill(text)
    await page.keyboard.press("Enter")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def last_reply(page):
    return page.locator("article.ram:visible").last


async def test_a_newcomer_tours_the_demo(visit):
    page = await visit()
    await expect(page.locator("#demo")).to_be_visible()
    await button(page, "Show Markdown").click()
    await expect(page.get_by_role("cell", name="密钥无效")).to_be_visible()
    await expect(page.locator("strong", has_text="重点")).to_be_visible()
    trace = await page.get_by_role("link", name="Trace").get_attribute("href")
    run = await page.request.get(trace.replace("/runs/", "/api/runs/"))
    assert "密钥无效" in await run.text()

    await button(page, "Ask me a question").click()
    await button(page, "Canary").click()
    await expect(last_reply(page).locator("pre")).to_contain_text("Canary")

    await button(page, "Get an approval").click()
    await button(page, "Approve").click()
    await expect(last_reply(page).locator("pre")).to_contain_text("-rw")

    await button(page, "/ram help").click()
    await expect(last_reply(page)).to_contain_text("Only visible to admin")
    shown = await page.locator("article").all_inner_texts()
    await page.reload()
    await expect(page.locator("article")).to_have_count(len(shown))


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
    await expect(page.get_by_role("link", name="<b>笔记.txt")).to_be_visible()
    await expect(last_reply(page)).to_contain_text("<img src=x onerror=alert(1)>")
    await expect(page.locator(".part img")).to_have_count(0)

    await send(page, "a follow-up needs no mention")
    await expect(last_reply(page)).to_contain_text("First words")
    await button(page, "Stop").locator("visible=true").first.click()
    await until(lambda: model.last.abandoned)
    await expect(button(page, "Stop").locator("visible=true")).to_have_count(0)
    await expect(page.locator("section")).to_have_count(1)


async def test_a_member_cannot_approve(visit, model, scripted):
    page = await visit(**scripted)
    model.script(calls("bash", command="touch x"), "Made")
    await page.get_by_label("Speaking as").select_option("member")
    await send(page, "@Ram go")
    await button(page, "Approve").click()
    await expect(page.get_by_text("Only visible to member")).to_be_visible()
    await page.get_by_label("Speaking as").select_option("admin")
    await button(page, "Approve").locator("visible=true").click()
    await expect(page.get_by_text("Made", exact=True)).to_be_visible()


async def test_only_its_own_page_may_use_it(ram_try):
    process = await ram_try("--no-browser")
    url = await address(process)
    own, message = {"Origin": url.rstrip("/")}, {"user": ADMIN, "channel": CHANNEL, "text": "hi"}

    async def status(method, path, headers, data=None):
        async with aiohttp.request(method, url + path, headers=headers, data=data) as response:
            return response.status

    assert await status("POST", "say", own, message) == 200
    assert await status("POST", "say", {}, message) == 403
    assert await status("POST", "say", {"Origin": "http://127.0.0.1:1"}, message) == 403
    assert await status("GET", "changes", {"Host": "rebound.test"}) == 403
    for bad in ({"text": " "}, {"text": "x" * 40_001}, {"channel": "C0NONE"}, {"thread": "1.2"}):
        assert await status("POST", "say", own, message | bad) == 400
    process.terminate()
    assert (await process.communicate())[1] == b""
    assert process.returncode == 0
