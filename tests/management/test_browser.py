"""The built dashboard in Chromium, on what the real app wrote."""

import asyncio
import re
import shutil
import subprocess
import time
from contextlib import AsyncExitStack
from pathlib import Path

import httpx
import pytest
import uvicorn
from playwright.async_api import async_playwright, expect
from sqlalchemy import insert

from ram.config.settings import Settings
from ram.sign_in import SignIn
from ram.store import state
from ram.store.tables import feedback
from ram_management.app import create_app
from ram_management.listener import listen
from tests.management.history import CHANNELS, PEOPLE, History, add_evaluation
from tests.management.test_messages import picture
from tests.support import ADMIN, GUEST, Reply, ToolCall, calls

WEB = Path(__file__).parents[2] / "management/web"
SELECTED = ".step[aria-current=true]"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("static")
    subprocess.run(["npm", "run", "build", "--", "--outDir", folder], cwd=WEB, check=True)
    return folder


@pytest.fixture
async def serve(home, database_url):
    """Starts the service for the app in a folder, and returns its address."""
    async with AsyncExitStack() as stack:

        def start(static, **options):
            settings = Settings(
                ram_home=home, ram_database_url=database_url, ram_management_port=0, **options
            )
            listener = stack.enter_context(listen(settings))
            server = uvicorn.Server(uvicorn.Config(create_app(settings, static), log_config=None, ws="none"))
            task = asyncio.create_task(server.serve([listener]))
            stack.push_async_callback(lambda: task)
            stack.callback(setattr, server, "should_exit", True)
            return f"http://127.0.0.1:{settings.ram_management_port}"

        yield start


@pytest.fixture
def settings():
    return {}


@pytest.fixture
async def page(serve, built, settings, home):
    """Fails the test on a script error, a breach of the content policy or a request to another host."""
    address, faults = serve(built, **settings), []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = await browser.new_page(base_url=address, viewport={"width": 1400, "height": 800})
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: address in request.url or faults.append(request.url))
        if "ram_management_token" not in settings:
            await page.goto(SignIn(Settings(ram_home=home)).link("/why"))
            await expect(page.get_by_role("navigation")).to_be_visible()
        yield page
        await browser.close()
    assert not faults


@pytest.fixture
def history(engine):
    with engine.begin() as conn:
        history = History(conn, runs=120, days=5)
        history.add_run(time.time() - 500, 251)
        history.write()


async def test_a_run_is_followed_live_to_its_answer(page, ram, slack, model):
    await ram.start()
    model.script(
        calls("ask_user", question="Which branch?", options=["main", "next"]), "**注意：**要3~5天或7~9天"
    )
    sent = slack.mention("构建怎么样了")
    await slack.button(sent, "main")
    await ram.host.db.write(state.put, state.SLACK, "workspace", {"url": "https://team.slack.com/"})
    await page.goto("/conversations")
    await page.get_by_role("link", name="构建怎么样了").click()
    await expect(page.get_by_role("link", name="Slack")).to_have_attribute("href", re.compile(sent.ts[:10]))
    await page.get_by_role("link", name="Run 1").click()
    await page.get_by_role("button", name="ask_user").click()
    await expect(page.locator(".detail")).to_contain_text("None yet.")

    await slack.press(sent, "next")
    await expect(page.locator(".exchange strong")).to_have_text("注意：")
    await expect(page.locator(".exchange")).to_contain_text("要3~5天或7~9天")
    await expect(page.locator(".detail")).not_to_contain_text("None yet.")
    await page.keyboard.press("ArrowDown")
    await expect(page.locator(SELECTED)).to_contain_text("Wait for an answer")
    await page.keyboard.press("ArrowDown")
    await page.get_by_role("button", name="Raw JSON").click()
    await page.reload()
    assert page.url.endswith("/runs/1?step=model-2&view=raw")
    await expect(page.locator(".detail")).to_contain_text('"stream": true')


async def test_a_playground_run_shows_its_preparing_and_reasoning_but_no_slack_link(page, ram, slack, model):
    await ram.start()
    model.script(Reply("Four.", reasoning="Two and two."))
    await slack.answer(slack.mention("sum?"))
    await ram.idle()
    ram.sql("UPDATE agent_run SET started_at = started_at - 2")
    await page.goto("/runs/1?step=model-1")
    await expect(page.locator(".waterfall")).to_contain_text("Preparing")
    await expect(page.locator(".detail")).to_contain_text("Four.")
    await expect(page.locator(".detail")).not_to_contain_text("Two and two.")
    await page.locator("summary", has_text="Reasoning").click()
    await expect(page.locator(".detail")).to_contain_text("Two and two.")
    await expect(page.get_by_role("link", name="Slack")).to_have_count(0)


async def test_a_failed_run_opens_on_the_step_that_failed(page, ram, slack, model):
    await ram.start()
    model.script(Reply("Incorrect API key", status=401))
    await slack.reply(slack.mention("hello"))
    await page.goto("/runs/1")
    await expect(page.locator(SELECTED)).to_contain_text(model.name)
    await expect(page.locator(".detail").get_by_role("alert")).to_contain_text("LLM_API_KEY")


async def test_markup_from_people_and_models_stays_text(page, ram, slack, model):
    await ram.start()
    html = "<img src=x onerror=alert(1)><script>alert(2)</script>"
    model.script(f"Look: {html} ![chart](/leak.png) [run](javascript:alert(3))")
    await slack.answer(slack.mention(html))
    for path in ("/runs", "/conversations/1", "/runs/1?step=model-1"):
        await page.goto(path)
        await expect(page.locator("main")).to_contain_text(f"Look: {html}")
        assert not await page.locator("main :is(img:not(.avatar), script, [href^=javascript])").count()


async def test_filters_and_the_place_in_a_list_survive_a_visit_to_a_run(page, history):
    await page.goto("/runs")
    await page.get_by_role("button", name="Answered").click()
    await page.keyboard.press("/")
    await page.keyboard.insert_text("数据库")
    await expect(page).to_have_url(re.compile("status=answered&q=%E6"))
    await expect(page.locator("[aria-busy=false] .row-link")).to_have_count(50)
    listed, links = page.url, await page.locator(".row-link").evaluate_all("all => all.map(a => a.href)")
    await page.keyboard.press("Escape")
    for key in [*"j" * 30, "Enter"]:
        await page.keyboard.press(key)
    await expect(page).to_have_url(links[29])
    await expect(page.locator(SELECTED)).to_be_visible()
    await page.keyboard.press("j")
    await expect(page.get_by_role("heading", level=1)).to_have_text(f"Run {links[30].rpartition('/')[2]}")
    await page.keyboard.press("Escape")
    await expect(page).to_have_url(listed)
    await expect(page.locator(".row-link").nth(29)).to_be_in_viewport()


async def test_a_link_to_the_last_of_500_steps_shows_it(page, history, engine):
    await page.goto("/runs/121")
    await expect(page.locator(".step")).to_have_count(502)
    await page.locator(".step").last.click()
    await page.reload()
    await expect(page.locator(SELECTED)).to_be_in_viewport()
    await expect(page.locator(".detail")).to_contain_text("earlier messages")


async def test_the_overview_leads_to_the_failed_runs(page, history, get):
    await page.goto("/")
    await page.get_by_role("link", name="of runs").click()
    failed = (await get("/api/overview"))["total"]["failed"]
    await expect(page.locator("tbody .badge")).to_have_text(["Failed"] * failed)


async def test_a_pasted_link_is_explained(page, ram, slack):
    await ram.start()
    sent = slack.mention("hello", user=GUEST)
    await ram.row("event", decision="refused")
    await page.goto("/why")
    await page.get_by_role("textbox").fill("not a link")
    await expect(page.get_by_role("alert")).to_contain_text("choose Copy link")
    await page.get_by_role("textbox").fill(
        f"https://x.slack.com/archives/{sent.channel}/p{sent.ts.replace('.', '')}"
    )
    await expect(page.locator(".verdict")).to_contain_text("Ram refused the message")


@pytest.mark.parametrize("settings", [{"ram_management_token": "management-token"}])
async def test_the_page_asks_for_the_token_and_downloads_with_it(page, history):
    await page.goto("/runs/5")
    for token in ("令牌", "management-token"):
        await page.get_by_label("Token").fill(token)
        await page.keyboard.press("Enter")
        await expect(
            page.get_by_text("That is not the token" if token == "令牌" else "Whole run")
        ).to_be_visible()
    async with page.expect_download() as download:
        await page.get_by_role("button", name="Full trace").click()
    assert (await (await download.value).path()).read_text().startswith("# Run 5")


@pytest.mark.parametrize("settings", [{"ram_management_token": ""}])
async def test_a_link_signs_one_browser_in_and_leaves_no_cookie(page, history):
    link = SignIn(Settings()).link("/runs/5")
    await page.goto("/runs/5")
    await expect(page.get_by_text("ram dashboard --link")).to_be_visible()
    await page.goto(link)
    await expect(page.get_by_text("Whole run")).to_be_visible()
    assert page.url.endswith("/runs/5")
    assert not await page.context.cookies()
    await page.reload()
    await expect(page.get_by_text("Whole run")).to_be_visible()

    stranger = await page.context.browser.new_page(base_url=page.url)
    await stranger.goto(link)
    await expect(stranger.get_by_role("alert")).to_contain_text("used already")


async def test_files_are_shown_and_numbers_are_exact(page, ram, slack, model):
    await ram.start()
    numbers = '{"id": 1234567890123456789, "more": [0.12345678901234567890, 1.10]}'
    model.script(Reply(tool_calls=[ToolCall("look_up", numbers)]), "Done")
    await slack.answer(slack.dm("", files=[picture(slack, "teal", "screen.png")]))
    await page.goto("/conversations")
    await page.get_by_role("link", name="screen.png").click()
    await expect(page.locator(".files")).to_have_text("screen.png")
    await expect(page.locator(".files img")).to_have_js_property("naturalWidth", 320)
    await page.goto("/runs/1?step=tool-1")
    await expect(page.locator(".arguments pre")).to_have_text(
        ["1234567890123456789", "[\n  0.12345678901234567890,\n  1.10\n]"]
    )


async def test_long_names_push_no_column_out_of_sight(page, history, engine):
    with engine.begin() as conn:
        for slack_id in (*PEOPLE, *CHANNELS):
            state.put(conn, state.NAMES, slack_id, "W" * 75)
    await page.set_viewport_size({"width": 1280, "height": 800})
    for path in ("/", "/runs", "/conversations", "/conversations/1", "/runs/1", f"/runs?user={PEOPLE[0]}"):
        await page.goto(path)
        await expect(page.locator("main")).to_contain_text("W" * 75)
        too_wide = "all => all.filter(box => box.scrollWidth > box.clientWidth).length"
        assert not await page.locator(".page, .table").evaluate_all(too_wide), path


async def test_addresses_that_people_type(page, history):
    for path, text in {
        "/runs?since=2020-01-04": "Since Jan 4",
        "/runs?until=2020-01-04": "Nothing matches",
        "/runs?since=soon": "Correct since in the address",
        "/conversations?until=1e20": "Correct until in the address",
        "/nope": "There is no such page",
    }.items():
        await page.goto(path)
        await expect(page.locator("main")).to_contain_text(text)


async def test_back_and_escape_undo_one_thing(page, history):
    await page.goto("/runs")
    for number in (2, 3):
        await page.get_by_role("button", name="Older").click()
        await expect(page.get_by_text(f"Page {number}")).to_be_visible()
    await page.go_back()
    await expect(page.get_by_text("Page 2")).to_be_visible()

    await page.goto("/runs/5")
    await expect(page.locator(SELECTED)).to_be_visible()
    await page.keyboard.press("?")
    await expect(page.locator("#shortcuts")).to_be_visible()
    await page.keyboard.press("Escape")
    await expect(page.locator("#shortcuts")).to_be_hidden()
    assert page.url.endswith("/runs/5")


async def test_the_liked_tile_opens_the_liked_runs(page, history, get):
    assert (await get("/api/overview"))["disliked"]
    await page.goto("/")
    await page.get_by_role("link", name="Liked").click()
    await expect(page.get_by_label("Feedback")).to_have_value("liked")


async def test_a_new_installation_says_what_to_do_on_each_page(page):
    for path, text in {
        "/": "Ram is not running",
        "/conversations": "Mention Ram in Slack",
        "/runs?q=word": "Clear the filters",
        "/runs?status=wrong": "Correct status in the address",
        "/runs/9": "There is no run 9",
        "/feedback": "Press a thumb",
        "/evaluations": "ram eval",
        "/evaluations/9": "There is no evaluation 9",
        "/setup/models": "ram init",
        "/setup/context": "context.dm_messages",
    }.items():
        await page.goto(path)
        await expect(page.locator("main")).to_contain_text(text)


async def test_the_theme_is_remembered_and_help_opens(page):
    await page.goto("/why")
    light = await page.evaluate("getComputedStyle(document.body).backgroundColor")
    await page.get_by_title("Light or dark").click()
    await page.reload()
    await expect(page.get_by_role("navigation")).to_be_visible()
    await expect(page.locator("body")).not_to_have_css("background-color", light)
    await page.keyboard.press("?")
    await expect(page.get_by_role("heading", name="Keyboard shortcuts")).to_be_visible()


async def test_without_a_build_the_page_says_what_to_install(serve, tmp_path):
    async with httpx.AsyncClient(base_url=serve(tmp_path / "missing")) as client:
        assert "Install Node.js" in (await client.get("/")).text
        assert (await client.get("/assets/app.js")).status_code == 404
        assert (await client.get("/metrics")).status_code == 200


async def test_a_run_shows_what_filled_its_prompts_and_the_overview_the_cached_share(page, ram, slack, model):
    await ram.start()
    model.script(
        Reply("", [ToolCall("bash", {"command": "seq 5000"})], usage=(4000, 10)),
        Reply("", [ToolCall("read_channel", {})], usage=(16000, 10), cached=4000),
        Reply("Done", usage=(20000, 10), cached=16000),
    )
    await slack.answer(slack.mention("count", files=[picture(slack, "red")]))
    await page.goto("/runs/1")
    await expect(page.locator(".strip")).to_contain_text("Cached50%")
    await expect(page.locator(".composition tbody tr")).to_contain_text(["4K0%", "16K25%", "20K80%"])
    await page.locator(".composition").get_by_role("link", name="3").click()
    await expect(page.locator(".composition")).to_contain_text("Results of bash")
    await page.get_by_role("button", name="seq 5000").click()
    await expect(page.locator(".detail h3")).to_contain_text(["What the model saw", "Whole result"])
    await page.goto("/")
    await expect(page.locator(".tile", has_text="Cached")).to_contain_text("50%")


async def test_the_language_follows_the_config_then_the_browser_and_can_be_switched(page, home):
    heading = page.get_by_role("heading", level=1)
    chinese = await page.context.browser.new_page(base_url=page.url, locale="zh-CN")
    await chinese.goto("/")
    await expect(chinese.get_by_role("heading", level=1)).to_have_text("登录")
    for config, text in {'{"language": "en"}': "Sign in", "{": "登录"}.items():
        (home / "config.json").write_text(config)
        await chinese.reload()
        await expect(chinese.get_by_role("heading", level=1)).to_have_text(text)

    (home / "config.json").write_text('{"language": "zh"}')
    await page.goto("/runs")
    await expect(heading).to_have_text("运行")
    await page.get_by_role("button", name="English").click()
    await expect(heading).to_have_text("Runs")
    await page.goto("/runs/9")
    await expect(page.get_by_role("alert")).to_contain_text("There is no run 9")


async def test_in_chinese_no_label_is_left_in_english(page, history, engine):
    with engine.begin() as conn:
        add_evaluation(conn, range(1, 10))
    await page.get_by_role("button", name="中文").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("为什么没回复？")
    for path in ("/", "/feedback", "/runs/5", "/evaluations/1", "/setup/agents", "/setup/skills"):
        await page.goto(path)
        await expect(page.locator("th").first).to_be_visible()
        labels = await page.locator("nav a, h1, h3, th, dt, .badge, .page-title p").all_text_contents()
        assert [
            label for label in labels if label.isascii() and label.strip() not in ("Ram", "Token", "ID")
        ] == []


async def test_an_explanation_is_listed_and_shown_with_its_run(page, history, engine, api):
    comment = "<b>wrong</b> branch"
    with engine.begin() as conn:
        vote = {"run_id": 5, "user_id": "U0NEW", "score": -1, "created_at": time.time()}
        conn.execute(insert(feedback), vote | {"comment": comment, "correction": "应该是 main"})
    await page.goto("/feedback")
    await page.get_by_label("Explanation").select_option("true")
    explained = (await api.get("/api/feedback?explained=true")).json()["items"]
    assert all(each["vote"]["comment"] for each in explained)
    await expect(page.locator("tbody tr")).to_have_count(len(explained))
    await expect(page.locator("tbody tr").first).to_contain_text(comment)
    await page.locator(".row-link").first.click()
    await expect(page.locator(".votes dd")).to_have_text([comment, "应该是 main"])
    assert comment in (await api.get("/api/runs/5/export.md")).text


async def test_an_evaluation_leads_to_both_answers_side_by_side(page, history, engine):
    with engine.begin() as conn:
        add_evaluation(conn, range(1, 19))
    await page.goto("/evaluations")
    await page.get_by_role("link", name="Evaluation 1").click()
    await expect(page.locator(".findings")).to_contain_text("no clear difference")
    await expect(page.locator(".findings")).to_contain_text("14 of 16; 95% interval 64% to 96.5%")
    await page.get_by_role("button", name="Worse 2").click()
    await expect(page.locator(".row-link")).to_have_count(2)
    await page.locator(".row-link").first.click()
    await expect(page.get_by_role("region", name="Replay")).to_contain_text("第二个回答 11")
    await page.keyboard.press("j")
    await expect(page.get_by_role("region", name="Replay")).to_contain_text("第二个回答 3")
    await expect(page.locator(".replay-facts")).to_contain_text("Verdict (model-labelled)Worse")
    await page.goto("/evaluations/1/replays/8")
    await expect(page.get_by_role("region", name="Replay")).to_contain_text("Not made")
    await expect(page.get_by_role("region", name="Original")).to_contain_text("ticket")


async def test_a_run_says_whether_it_waits_for_the_askers_consent_or_for_an_admin(page, ram, slack, model):
    await ram.start({"bash_allowlist": []})
    model.script(calls("bash", command="echo hi"), calls("bash", command="echo hi"))
    card = await slack.button(slack.dm("go"), "Send to admins")
    await page.goto("/runs/1")
    await expect(page.locator(".waterfall")).to_contain_text("Wait for the asker's consent")
    await expect(page.locator(".exchange")).to_contain_text("No admin has seen it yet")
    slack.click(card, "Send to admins")
    await expect(page.locator(".exchange")).to_contain_text("waits for an admin")

    await slack.button(slack.dm("go", user=ADMIN), "Approve")  # With an admin present, no consent is needed.
    await page.goto("/runs/2")
    await expect(page.locator(".waterfall")).to_contain_text("Wait for an admin")
