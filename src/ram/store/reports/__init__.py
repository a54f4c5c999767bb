"""What the dashboard, the export and the metrics read. The bot itself imports only `totals`."""
