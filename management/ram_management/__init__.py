"""The read-only management API and the dashboard that it serves."""
