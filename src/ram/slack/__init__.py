"""Taking events, reading threads and showing runs: the only place with Slack's SDK."""
