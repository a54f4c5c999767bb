"""Opens and reads a person's App Home."""

from ram.playground.slack import content
from ram.playground.slack.directory import MEMBER
from tests.support.fake_slack.readable import visible_text


async def shown(slack, containing="", user=MEMBER):
    def text():
        return visible_text(slack.surfaces.homes.get(user))

    await slack.until(lambda: text() and containing in text())
    return text()


async def visit(slack, user=MEMBER):
    slack.surfaces.homes.pop(user, None)
    slack.open_app("home", user=user)
    return await shown(slack, user=user)


def buttons(slack, user=MEMBER):
    return {button["text"]["text"]: button for button in content.buttons(slack.surfaces.homes[user])}
