"""Stand-ins for Slack and the model that speak the real protocols, for `ram try` and the tests."""
