"""Sign-in links for the dashboard, as `ram dashboard --link` and `/ram dashboard` give them."""

from ram.agent.run import Place
from ram.config.settings import Settings
from ram.host import Command, Refusal
from ram.i18n import N_, _
from ram.sign_in import LINK_MINUTES, SignIn

# "localhost" may also mean ::1, where another account could listen on the same port.
TO_REACH = {"0.0.0.0": "127.0.0.1", "::": "::1", "localhost": "127.0.0.1"}


def address(settings: Settings) -> str:
    """The dashboard's host and port."""
    host = TO_REACH.get(settings.ram_management_host.lower(), settings.ram_management_host)
    return f"{f'[{host}]' if ':' in host else host}:{settings.ram_management_port}"


def link(settings: Settings) -> str:
    return SignIn(settings).link(f"http://{address(settings)}/")


def instructions(settings: Settings) -> str:
    tunnel = f"ssh -N -L {address(settings)}:{address(settings)} your-server"
    return _(
        "The link signs one browser in, within {minutes} minutes."
        " From another computer, open a tunnel first: `{tunnel}`",
        minutes=LINK_MINUTES,
        tunnel=tunnel,
    )


def command(settings: Settings) -> Command:
    async def dashboard(place: Place) -> str:
        # The reply to a message is stored and posted. Only a slash command's reply is neither.
        if place.conversation_id:
            raise Refusal(_("Type `/ram dashboard` outside a thread, so that only you see the sign-in link."))
        label = _("Open the dashboard")
        return f"[{label}]({link(settings)})\n\n{instructions(settings)}"

    return Command(
        N_("dashboard"), N_("Get a link that signs you in to the dashboard"), dashboard, admin=True
    )
