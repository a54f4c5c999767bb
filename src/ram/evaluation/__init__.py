"""`ram eval` answers stored runs again, with another model or other prompts, and compares the answers."""
