"""The playground's page: a small chat client for the Slack stand-in."""
