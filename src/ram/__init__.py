"""Ram: a self-hosted AI agent for Slack."""
