"""A strict stand-in for Slack. Where Slack's behaviour is in doubt, it takes the harsher reading."""
