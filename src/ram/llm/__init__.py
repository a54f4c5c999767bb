"""Language models behind OpenAI-compatible endpoints. Only `transport` imports the SDK."""
