"""Writes a comparison as a table for the terminal, or as Markdown."""

from collections.abc import Iterator, Sequence

from ram.agent.truncation import one_line
from ram.store.reports.evaluations import Comparison, Evaluation, Figures, Outcome, Pair, Share
from ram_management.markdown import block, code

HEADER = "Run", "Result", "Verdict", "Steps", "Tokens", "Cost", "Model time"
LEGEND = "Each figure is original → replay. The total covers the replays that answered or failed."
SAME_MODEL = "the same model"
PREVIEW = 100  # The table shows this many characters of a text.


def dollars(cost: float | None) -> str:
    if cost is None:
        return "?"
    decimals = 2 if cost >= 1 or not cost else 4 if cost >= 0.001 else 6
    return f"${cost:,.{decimals}f}"


def title(evaluation: Evaluation) -> str:
    return f"Evaluation {evaluation.id}: {evaluation.model or SAME_MODEL}"


def counts(evaluation: Evaluation) -> str:
    return (
        ", ".join(f"{count} {status}" for status, count in sorted(evaluation.statuses.items())) or "no runs"
    )


def shortfall(comparison: Comparison, bar: float) -> str:
    """Why the comparison fails `--fail-under`. The result is empty if it passes."""
    evaluation = comparison.evaluation
    name, share = "answered", comparison.answered
    if evaluation.judge:
        name, share = "at least as good", comparison.at_least_as_good
    if share.low < bar:
        return f"the interval for “{name}” starts at {share.low:.1%}, under {bar:.1%}."
    # Identical answers need no judge, so they alone could pass a job whose judge decides nothing.
    if (unclear := evaluation.verdicts.get("unclear", 0)) > share.total:
        return f"most verdicts are unclear ({unclear} of {unclear + share.total}). Use a more capable judge."
    return ""


def table(comparison: Comparison) -> str:
    rows = _rows(comparison)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    header, *body, total = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    lines = [title(comparison.evaluation), "", header]
    for line, pair in zip(body, comparison.pairs, strict=True):
        texts = {"asked": pair.question, "original": _text(pair.original), "replay": _text(pair.replay)}
        texts |= {pair.status: pair.reason}
        lines += [line, *(f"    {name:<9}{_printable(text)}" for name, text in texts.items() if text)]
    return "\n".join(
        [*lines, total, "", LEGEND, *_findings(comparison, _printable(comparison.evaluation.judge))]
    )


def markdown(comparison: Comparison) -> str:
    """Whatever a person or a model wrote is put in code, so that it stays text."""
    header, *rows = (f"| {' | '.join(row)} |" for row in _rows(comparison))
    evaluation = comparison.evaluation
    parts = [
        f"# Evaluation {evaluation.id}",
        "\n".join(f"- {line}" for line in _findings(comparison, code(evaluation.judge))),
        "\n".join([header, "|---" * len(HEADER) + "|", *rows]),
        LEGEND,
    ]
    return "\n\n".join([*parts, *(part for pair in comparison.pairs for part in _section(pair))]) + "\n"


def _section(pair: Pair) -> Iterator[str]:
    yield from (f"## Run {pair.run_id}: {pair.status}", block(pair.question))
    if pair.reason:
        yield f"Why it is {pair.status}: {code(pair.reason)}"
    for name, outcome in (("Original", pair.original), ("Replay", pair.replay)):
        if outcome:
            yield f"### {name}, by {code(outcome.model)}"
            if outcome.calls:
                lines = (f"- {code(f'{c.name} {c.label}')} {c.replayed}".rstrip() for c in outcome.calls)
                yield "\n".join(lines)
            yield block(_text(outcome))
    for vote in pair.feedback:
        yield f"### Feedback on the original: thumbs {'up' if vote.score > 0 else 'down'}"
        for name, text in (("What was wrong:", vote.comment), ("The correction:", vote.correction)):
            yield from (name, block(text)) if text else ()
    if pair.verdict:
        yield from (f"### Model-labelled verdict: {pair.verdict}", block(pair.verdict_reason))


def _rows(comparison: Comparison) -> list[Sequence[str]]:
    rows = [(str(p.run_id), p.status, p.verdict, *_figures(p.original, p.replay)) for p in comparison.pairs]
    rows = [HEADER, *rows, ("Total", "", "", *_figures(comparison.original, comparison.replay))]
    return list(rows)


def _figures(original: Figures, replay: Figures | None) -> Iterator[str]:
    sides = [
        (str(f.steps), f"{f.input_tokens + f.output_tokens:,}", dollars(f.cost), f"{f.seconds:.1f} s")
        for f in (original, replay)
        if f
    ]
    return map(" → ".join, zip(*sides, strict=True))


def _findings(comparison: Comparison, judge: str) -> Iterator[str]:
    evaluation, wins = comparison.evaluation, comparison.wins
    yield f"Replays: {counts(evaluation)}."
    if evaluation.statuses.get("diverged"):
        yield "A diverged replay wanted a call that cannot be made. It is not wrong, and is not compared."
    yield f"Answered: {_share(comparison.answered)}."
    if judge:
        verdicts = (f"{evaluation.verdicts.get(v, 0)} {v}" for v in ("better", "same", "worse", "unclear"))
        yield f"Verdicts on the replays, model-labelled by {judge}: {', '.join(verdicts)}."
        yield f"At least as good: {_share(comparison.at_least_as_good)}."
        yield f"Better, where one answer was: {_share(wins)}."
        if wins.low > 0.5 or wins.high < 0.5:
            yield f"By these verdicts, the replays are {'better' if wins.low > 0.5 else 'worse'}."
        else:
            yield "These verdicts do not show that either side is better."
    else:
        yield "No judge compared the answers, so this says nothing about their quality."
    cost = f" and {dollars(evaluation.spent_cost)}" if evaluation.spent_cost is not None else ""
    yield f"The evaluation used {evaluation.spent_tokens:,} tokens{cost}."


def _share(share: Share) -> str:
    if not share.total:
        return "none to count"
    interval = f"95% interval {share.low:.0%} to {share.high:.0%}"
    return f"{share.count} of {share.total}, {share.count / share.total:.0%} ({interval})"


def _text(outcome: Outcome | None) -> str:
    return (f"[Failed] {outcome.error}" if outcome.error else outcome.answer) if outcome else ""


def _printable(text: str) -> str:
    """Drop control characters, with which a text could rewrite the terminal."""
    return "".join(filter(str.isprintable, one_line(text, PREVIEW)))
