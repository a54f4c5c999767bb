"""Writes other people's text into Markdown so that it stays text."""

import re


def block(text: str, language: str = "text") -> str:
    """The fence is longer than any run of backticks inside, so nothing can close it early."""
    fence = "`" * max(3, _longest_run(text) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def code(text: str) -> str:
    """One line, as inline code, which no renderer turns into a link, a mention or an emoji."""
    fence, line = "`" * (_longest_run(text) + 1), " ".join(text.split())
    if not line:
        return ""
    return f"{fence} {line} {fence}" if "`" in line else f"{fence}{line}{fence}"


def facts(values: dict[str, object]) -> str:
    return "\n".join(f"- {name}: {code(str(value))}" for name, value in values.items() if value)


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
