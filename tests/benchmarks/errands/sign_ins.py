"""People ask in a DM who they are at an MCP server, sign in, and ask again once their token has expired."""

import asyncio
import re
import time

import httpx

from tests.benchmarks.crowd import answered
from tests.benchmarks.errands.errand import LOOK_SECONDS, Errand
from tests.features.mcp.vendor import SIGN_IN, WHOAMI, Service
from tests.support import until

PATIENCE = 10  # seconds, after which a person closes a dialog that does not change, and presses again
MAX_TRIES = 60  # on one card


class SignIns(Errand):
    kind, every = "whoami", 30

    async def __aenter__(self):
        self._service = Service()
        self.stack.callback(self._service.close)
        await until(self._service.listens, 90)
        self.config, self.env = self._service.config(), {"RAM_ENCRYPTION_KEY": "0123456789abcdef" * 4}
        self._tokens = []
        return self

    async def run(self, number):
        self.slack.workspace.add_user(user := f"U0SIGNER{number}")
        await self._ask(user)
        await self._service.state(expire="AccessToken")
        await self._ask(user)
        state = await self._service.state()
        self._tokens, self.done["Tokens refreshed"] = state["issued"], state["refreshes"]
        return True

    def next_call(self, job, request):
        job.tool_worked = f"You are {job.sent.user}," in job.result
        return None if "You are" in job.result else (WHOAMI if WHOAMI in request.tools else SIGN_IN, {})

    def expects(self, post):
        return post.only_for and post.markdown.startswith("Slack did not open the dialog")

    def problems(self):
        seen = "".join(post.visible_text for post in self.slack.posts())
        seen += "".join(r.text for r in self.ram.model.requests if "whoami" in r.text)
        return {
            "Sign-ins left open": self.unfinished,
            "Calls without the asker's account": [job.name for job in self.jobs if not job.tool_worked],
            "Tokens in Slack or a prompt": [token for token in self._tokens if token in seen],
        }

    async def _ask(self, user):
        """Nobody signs in again on a card for which Ram has said that they are connected."""
        job = self.crowd.ask(self.kind, user=user, channel=self.slack.workspace.open_dm(user))
        tried = set()
        while not any(map(answered, replies := self.slack.replies(job.sent))):
            for card in replies:
                if "Sign in" in card.buttons and card.ts not in tried:
                    tried.add(card.ts)
                    self.done["Sign-ins"] += 1
                    await self._sign_in(card, user)
            await asyncio.sleep(LOOK_SECONDS)

    async def _sign_in(self, card, user):
        for _ in range(MAX_TRIES):
            if "Sign in" not in card.buttons or await self._go_through_dialog(card, user):
                return
            self.done["Sign-in dialogs opened again"] += 1
            await asyncio.sleep(1)

    async def _go_through_dialog(self, card, user):
        self.slack.modals.close(user)
        click = self.slack.click(card, "Sign in", user=user)
        await asyncio.wait([click.deliveries[0].task])
        if not (dialog := await self._dialog(user)) or not dialog.links:
            return False
        address = await _authorize(dialog.links["Sign in to tracker"], user)
        for _ in range(3):  # Slack keeps the dialog open if a submission is not acknowledged.
            submission = self.slack.submit({"address": address}, user=user)
            await asyncio.wait([submission.task])
            if submission.acked:
                return bool((dialog := await self._dialog(user)) and "is connected" in dialog.visible_text)
            if not dialog.links:
                break
        return False

    async def _dialog(self, user):
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            if (dialog := self.slack.modals.shown.get(user)) and "One moment" not in dialog.visible_text:
                return dialog
            await asyncio.sleep(LOOK_SECONDS)
        return None


async def _authorize(link, login):
    """Fill in the service's two forms as a browser would. Returns the address that it would go to next."""
    async with httpx.AsyncClient(timeout=60) as browser:
        page = await browser.get(link)
        while "/callback?" not in page.headers.get("location", ""):
            if page.next_request:
                page = await browser.send(page.next_request)
            else:
                prompt = re.search(r'name="prompt" value="(\w+)"', page.text)[1]
                page = await browser.post(
                    page.url, data={"prompt": prompt, "login": login, "password": "any"}
                )
        return page.headers["location"]
