"""Signing in to an MCP server: a real OAuth server and a real MCP server on loopback, and a real browser."""

import asyncio
import shutil
from zipfile import ZipFile

import httpx2
import pytest
from mcp.client.oauth import OAuthError
from playwright.async_api import async_playwright, expect

from ram.features.mcp.accounts.guard import GuardedTransport
from ram.features.mcp.accounts.oauth import OAuthClient
from ram.features.mcp.config import McpServerConfig
from ram.features.mcp.connection import FIRST_WAIT_SECONDS
from ram.features.mcp.doctor import check_servers
from ram.features.mcp.setup_page import page_rows
from ram.operations import backup
from tests.features.mcp.real_servers import confirm, open_tools
from tests.features.mcp.vendor import SIGN_IN, WHOAMI, Service
from tests.support import ADMIN, CHANNEL, COLLEAGUE, MEMBER, OTHER_CHANNEL, app_home, dm_channel
from tests.support.model import calls
from tests.support.waiting import free_port, until

KEY = "0123456789abcdef" * 4


@pytest.fixture(scope="module")
def running_service():
    service = Service()
    yield service
    service.close()


@pytest.fixture
async def service(running_service):
    await until(running_service.listens, 90)
    await running_service.state(seconds=3600, issued=[], refreshes=0, refused=0, revoked=0, closed=False)
    return running_service


@pytest.fixture
async def browser():
    # The browser resolves no name, so it reaches only the servers that the test started.
    options = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"), args=options)
        yield browser
        await browser.close()


async def authorize(page, link, login):
    """Sign in at the service, and return the address that the browser is then sent to."""
    await page.goto(link)
    await page.locator("[name=login]").fill(login)
    await page.locator("[name=password]").fill("any")
    await page.get_by_role("button", name="Sign-in").click()
    async with page.expect_request(lambda request: "/callback?" in request.url) as returned:
        await page.get_by_role("button", name="Continue").click(no_wait_after=True)
    return (await returned.value).url


async def link_for(slack, user=MEMBER):
    return (await slack.dialog("Press the button", user)).links["Sign in to tracker"]


@pytest.fixture
def sign_in(slack, browser):
    """Go through the dialog that the person has open."""

    async def sign_in(login, user=MEMBER):
        address = await authorize(await browser.new_page(), await link_for(slack, user), login)
        slack.submit({"address": address}, user=user)
        await slack.dialog("tracker is connected", user)
        return address

    return sign_in


@pytest.fixture
def connect(slack, sign_in):
    async def connect(login, user=MEMBER, channel=None):
        slack.command("connect tracker", user=user, channel=channel or dm_channel(user))
        return await sign_in(login, user)

    return connect


@pytest.fixture
def ask(slack, model):
    """Ask who the account is, as a model would, and return the tool's result."""

    async def ask(user=MEMBER, channel=None):
        model.script(lambda request: calls(WHOAMI if WHOAMI in request.tools else SIGN_IN), "Done")
        await slack.answer(slack.mention("who?", user=user, channel=channel or dm_channel(user)))
        return model.tool_results[-1]

    return ask


@pytest.fixture
def start(ram, service):
    async def start(config=None, **settings):
        await ram.start(service.config(**config or {}), **settings)
        await until(lambda: ram.rows("state", scope="mcp", name="tracker"), 90)

    return start


async def findings(ram):
    return [finding.text async for finding in check_servers(ram.host.settings, ram.host.config.get())]


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
async def test_a_run_waits_for_a_sign_in_across_a_restart_and_no_secret_is_kept_in_the_clear(
    start, ram, slack, model, service, browser, capfd
):
    await start(ram_encryption_key=KEY)
    model.script(calls(SIGN_IN), calls(WHOAMI), "You are Ann")
    sent = slack.dm("who am I in the tracker?")
    await slack.press(sent, "Sign in")
    link = await link_for(slack)
    address = await authorize(await browser.new_page(), link, "ann")
    await ram.restart(ram_encryption_key=KEY)
    slack.submit({"address": address.removeprefix("http://")})  # Some browsers hide the scheme.

    assert await slack.answer(sent) == "You are Ann"
    assert "You are ann, with [redacted]" in model.tool_results[-1]
    assert WHOAMI not in model.requests[0].tools and SIGN_IN not in model.requests[-1].tools
    await slack.reply(sent, "Signed in")
    issued = (await service.state())["issued"]
    tables = ("oauth_secret", "state", "message", "tool_call", "ask", "event", "outgoing", "llm_call")
    written = str([[ram.rows(table) for table in tables], slack.transcript(), capfd.readouterr()])
    assert len(issued) == 3 and not any(secret in written for secret in (*issued, link, KEY))


async def test_a_sign_in_whose_last_write_failed_finishes_when_it_is_sent_again(
    start, ram, slack, model, browser
):
    await start()
    model.script(calls(SIGN_IN), calls(WHOAMI), "You are Ann")
    await slack.press(sent := slack.dm("who am I in the tracker?"), "Sign in")
    address = await authorize(await browser.new_page(), await link_for(slack), "ann")
    dialog = slack.modals.shown[MEMBER]
    view = dialog.view

    async def submit():
        """A slow reply replaces the form, so this puts it back."""
        dialog.view, dialog.errors = view, {}
        slack.submit({"address": address})
        await slack.until(lambda: dialog.errors or not (dialog.links or "One moment" in dialog.visible_text))
        return dialog.visible_text

    ram.sql("CREATE TRIGGER refuse BEFORE INSERT ON mcp_account BEGIN SELECT RAISE(ABORT, 'full'); END")
    assert "is connected" not in await submit()
    ram.sql("DROP TRIGGER refuse")
    assert "is connected" in await submit()
    await slack.answer(sent)
    assert "You are ann" in model.tool_results[-1]

    await slack.reply(slack.command("disconnect tracker", channel=dm_channel(MEMBER)), "disconnected")
    assert "used already" in await submit()


async def test_a_run_gets_the_tools_of_a_server_that_is_slow_after_the_sign_in(
    start, slack, model, service, browser
):
    await start()
    model.script(calls(SIGN_IN), calls(WHOAMI), "You are Ann")
    await slack.press(sent := slack.dm("who am I in the tracker?"), "Sign in")
    address = await authorize(await browser.new_page(), await link_for(slack), "ann")
    await service.state(delay=FIRST_WAIT_SECONDS + 1)
    slack.submit({"address": address})
    await slack.answer(sent, 90)
    assert "You are ann" in model.tool_results[-1]


async def test_a_personal_account_serves_only_its_owner_in_their_dm(start, slack, model, connect, ask):
    await start()
    await connect("ann", channel=CHANNEL)
    await connect("bob", COLLEAGUE)
    assert "You are ann" in await ask()
    assert "You are bob" in await ask(COLLEAGUE)
    assert "no working team account" in await ask(channel=CHANNEL)
    model.script(calls(WHOAMI), "Done")
    await slack.answer(slack.mention("call it anyway"))
    assert "You are" not in model.tool_results[-1]


async def test_a_team_account_serves_the_chosen_channels(start, ram, slack, model, service, connect, ask):
    await start()
    await connect("ops", ADMIN, CHANNEL)
    assert "You are ops" in await ask(channel=CHANNEL)
    assert "no working team account" in await ask(channel=OTHER_CHANNEL)
    await slack.reply(slack.command("connect tracker", user=ADMIN, channel=OTHER_CHANNEL), "can now use")
    assert "You are ops" in await ask(channel=OTHER_CHANNEL)
    await slack.reply(slack.command("disconnect tracker here", user=ADMIN), "no longer used")
    assert "no working team account" in await ask(channel=CHANNEL)

    model.script(calls(SIGN_IN), "Fine")
    await slack.press(sent := slack.dm("and here?"), "Skip")
    await slack.answer(sent)
    assert "Nobody signed in" in model.tool_results[-1]

    [row] = await ram.host.db.read(lambda conn: page_rows(ram.host.settings, ram.host.config.get(), conn))
    assert (row["status"], row["tools"]) == (
        "connected",
        ["close_issue", "resources/list", "resources/read", "whoami"],
    )
    assert row["accounts"][0].startswith("team, by") and "has an account (team" in (await findings(ram))[1]
    assert f"<#{OTHER_CHANNEL}>" in await slack.reply(slack.command("mcp", user=ADMIN), "tracker")
    await slack.reply(slack.command("disconnect tracker", channel=OTHER_CHANNEL), "You have no account")
    await slack.reply(slack.command("disconnect tracker", user=ADMIN), "tokens are revoked")
    assert (await service.state())["revoked"] and not ram.rows("mcp_account")


async def test_a_person_connects_and_disconnects_in_their_home(start, ram, slack, sign_in):
    await start()
    await app_home.visit(slack)
    slack.click_in_home(app_home.buttons(slack)["Connect"])
    await sign_in("ana", MEMBER)
    assert "is connected" in await app_home.visit(slack)
    assert "is connected" not in await app_home.visit(slack, COLLEAGUE)
    slack.click_in_home(app_home.buttons(slack)["Disconnect"])
    await app_home.shown(slack, "tokens are revoked")
    assert not ram.rows("mcp_account")


async def test_a_team_sign_in_resumes_only_the_runs_in_its_channels(start, ram, slack, model, connect):
    await start()
    model.script(calls(SIGN_IN), calls(WHOAMI), "Done")
    await slack.button(sent := slack.mention("who?", user=ADMIN, channel=OTHER_CHANNEL), "Sign in")
    await connect("ops", ADMIN, CHANNEL)
    assert [(row.status, row.answer) for row in ram.rows("ask")] == [("open", "")]
    slack.command("connect tracker", user=ADMIN, channel=OTHER_CHANNEL)
    await slack.answer(sent)
    assert "You are ops" in model.tool_results[-1]


async def test_only_the_person_who_started_a_sign_in_can_finish_it(start, ram, slack, browser):
    await start()
    await slack.press(sent := slack.mention("connect tracker", user=ADMIN), "Sign in")
    await slack.dialog("not yours")
    await slack.press(sent, "Sign in", ADMIN)
    address = await authorize(await browser.new_page(), await link_for(slack, ADMIN), "ops")
    slack.command("connect tracker")
    await link_for(slack)
    slack.submit({"address": "it did not work"})
    await slack.dialog("Paste the whole address")
    slack.submit({"address": address})
    await slack.dialog("from another sign-in")
    await slack.acked(slack.mention(f"status <{address}>"))
    assert not ram.rows("mcp_account") and "code=" not in str(ram.rows("event"))


async def test_a_callback_finishes_only_in_a_browser_that_its_owner_has_confirmed(
    start, ram, slack, browser, ask
):
    port = free_port()
    await start(ram_port=port, ram_public_url=f"http://127.0.0.1:{port}")
    page = await browser.new_page()

    async def visit(user, login):
        slack.modals.close(user)
        slack.command("connect tracker", user=user)
        await page.context.clear_cookies(name="_session")
        await page.context.clear_cookies(name="_session.legacy")
        await authorize(page, await link_for(slack, user), login)
        return page.get_by_role("heading", name="One more step").or_(page.get_by_text("is connected"))

    await expect(await visit(MEMBER, "ann")).to_have_text("One more step", timeout=30_000)
    assert not ram.rows("mcp_account")
    seen = await page.get_by_label("Address").input_value()
    slack.submit({"address": seen})
    await slack.dialog("tracker is connected")
    assert "You are ann" in await ask()

    # A colleague who has seen that address cannot claim its browser with a sign-in of their own.
    slack.command("connect tracker", user=COLLEAGUE)
    own = await authorize(await browser.new_page(), await link_for(slack, COLLEAGUE), "bob")
    slack.submit({"address": f"{own}#{seen.partition('#')[2]}"}, user=COLLEAGUE)
    await slack.dialog("tracker is connected", COLLEAGUE)

    await expect(await visit(COLLEAGUE, "ann")).to_have_text(
        "One more step", timeout=30_000
    )  # a forwarded link
    slack.submit({}, user=COLLEAGUE)
    await slack.dialog("Paste the whole address", COLLEAGUE)
    assert "You are bob" in await ask(COLLEAGUE)

    await expect(await visit(MEMBER, "ann-at-work")).to_contain_text("is connected", timeout=30_000)
    slack.submit({})
    assert (await slack.dialog("tracker is connected")).view["title"]["text"] == "Tools of tracker"
    assert "You are ann-at-work" in await ask()


async def test_a_sign_in_and_its_page_are_chinese(start, slack, model, browser):
    port = free_port()
    await start(ram_port=port, ram_public_url=f"http://127.0.0.1:{port}")
    model.script(calls(SIGN_IN), "好了。")
    await slack.press(sent := slack.dm("帮我看看工单"), "登录")
    page = await browser.new_page(locale="zh-CN")
    await authorize(page, (await slack.dialog("点击按钮并登录")).links["登录 tracker"], "ann")
    await expect(page.get_by_role("heading")).to_have_text("还差一步", timeout=30_000)
    slack.submit({"address": await page.get_by_label("地址").input_value()})
    await slack.dialog("tracker 已连接")
    await slack.reply(sent, "已登录")


async def test_a_token_is_refreshed_and_an_expired_grant_or_a_missing_scope_asks_again(
    start, slack, model, service, connect, sign_in, ask
):
    await start()
    await connect("ann")
    await service.state(expire="AccessToken")
    assert "You are ann" in await ask()
    assert (await service.state())["refreshes"] == 1

    await service.state(expire="AccessToken")
    await service.state(expire="RefreshToken")
    model.script(calls(WHOAMI), calls("mcp_tracker_close_issue"), "Closed")
    await slack.press(sent := slack.dm("close it"), "Sign in")
    await sign_in("ann")
    await slack.until(
        lambda: len(slack.replies(sent)) > 1 and "Signed in" in slack.replies(sent)[0].visible_text
    )
    await slack.press(sent, "Sign in")
    assert "write" in await link_for(slack)
    await sign_in("ann")
    await slack.answer(sent)
    assert "closed" in model.tool_results[-1]


@pytest.mark.parametrize("database", ["postgres"])
async def test_replicas_that_find_a_token_rejected_refresh_it_once(start, ram, service, connect):
    await start(ram_encryption_key=KEY)
    await connect("ann")
    config = McpServerConfig(url=service.url)
    replicas = [OAuthClient(ram.host.settings, ram.host.db).auth("tracker", config, MEMBER) for _ in range(8)]
    old = await replicas[0].get_access_token()
    new = await asyncio.gather(*(replica.get_access_token(rejected_token=old) for replica in replicas))
    assert len(set(new) - {old}) == len(set(new)) == 1
    assert [(await service.state())[count] for count in ("refreshes", "refused")] == [1, 0]


@pytest.mark.parametrize("database", ["postgres"])
async def test_on_postgres_a_sign_in_needs_a_key_that_replicas_share(start, slack):
    await start()
    slack.command("connect tracker")
    await slack.dialog("RAM_ENCRYPTION_KEY")


async def test_leaving_the_workspace_revokes_even_if_the_server_has_left_the_config(
    start, ram, slack, service, connect
):
    await start()
    await connect("ann")
    await connect("bob", COLLEAGUE)
    slack.workspace.users[MEMBER].deleted = True
    await ram.restart({})
    await until(lambda: [row.owner for row in ram.rows("mcp_account")] == [COLLEAGUE])
    assert (await service.state())["revoked"] == 1


async def test_a_backup_lacks_the_key_and_a_lost_key_only_costs_a_sign_in(
    start, ram, slack, model, home, connect, sign_in
):
    await start()
    await connect("ann")
    assert (home / "encryption-key").stat().st_mode & 0o777 == 0o600
    with ZipFile(await asyncio.to_thread(backup.create, ram.host.settings)) as archive:
        assert not [name for name in archive.namelist() if "encryption" in name]
    (home / "encryption-key").unlink()
    await ram.restart()
    assert "under another key" in (await findings(ram))[1]
    model.script(calls(SIGN_IN), calls(WHOAMI), "Done")
    await slack.press(sent := slack.dm("who?"), "Sign in")
    await sign_in("ann")
    await slack.answer(sent)
    assert "You are ann" in model.tool_results[-1]


async def test_closed_registration_says_what_to_register_and_that_client_works(
    start, ram, slack, service, connect, ask, monkeypatch
):
    await service.state(closed=True)
    await start()
    slack.command("connect tracker")
    assert service.redirect in (await slack.dialog("registered beforehand")).visible_text
    monkeypatch.setenv("TRACKER_SECRET", "registered-secret")
    client = {"issuer": service.issuer, "client_id": "registered-app", "client_secret": "${TRACKER_SECRET}"}
    await ram.restart(service.config(oauth=client))
    await connect("ann")
    assert "You are ann" in await ask()


async def test_a_public_server_cannot_send_ram_to_a_name_with_a_private_address(service):
    metadata = service.issuer.replace("127.0.0.1", "localhost") + "/.well-known/openid-configuration"
    # The configured address is only classified. No request goes to it.
    async with httpx2.AsyncClient(transport=GuardedTransport(["https://1.2.3.4/mcp"])) as client:
        with pytest.raises(OAuthError, match="private address"):
            await client.get(metadata)
    async with httpx2.AsyncClient(transport=GuardedTransport([service.url])) as client:
        assert (await client.get(metadata)).is_success


async def test_on_a_persons_own_account_only_that_persons_approvals_count(start, slack, model, connect, ask):
    await start({"safe_tools": []})
    await connect("robot", ADMIN, CHANNEL)
    _, values = await open_tools(slack, "mcp tools tracker")
    await confirm(slack, writing=[values["whoami"]])
    assert "You are robot" in await ask(channel=CHANNEL)

    await connect("ann")
    await confirm(slack, MEMBER)  # The sign-in has led on to the tools, and none of them is ticked.
    model.script(calls(WHOAMI), "Done")
    await slack.press(sent := slack.dm("who?"), "Always allow")
    await slack.answer(sent)
    assert "You are ann" in await ask()
    ticked, _ = await open_tools(slack, "mcp tools tracker", MEMBER, channel=dm_channel(MEMBER))
    assert ticked["whoami"] and not ticked["close_issue"]
