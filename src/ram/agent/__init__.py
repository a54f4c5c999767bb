"""The loop and what it works with. Knows no Slack, SQL or provider."""
