import click


@click.command()
@click.pass_context
def start(context: click.Context) -> None:
    """Serve on Slack if a token is set, else open the playground."""
    from ram.config.settings import load_settings

    settings = load_settings()
    on_slack = settings.slack_bot_token or settings.slack_app_token or settings.slack_signing_secret
    context.find_root().command.main(["serve" if on_slack else "try"], "ram")


COMMANDS: list[click.Command] = [start]
