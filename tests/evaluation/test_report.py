import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ram.evaluation import report
from ram.store.reports.evaluations import Call, Comparison, Evaluation, Figures, Outcome, Pair, Share
from ram.store.reports.feedback import Vote

PIECES = ["`", "```", "~~~", "\n", "\r", "|", " ", "# ", "<img src=x>", "[a](b)", "\x1b[2J", "\u202e", "中"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=8).map(lambda pieces: "x" + "".join(pieces))


def comparison(text):
    outcome = Outcome(model=text, answer=text, calls=[Call(name=text, label=text)])
    vote = Vote(run_id=1, user_id="U1", score=-1, comment=text, correction=text, created_at=0)
    texts = {"question": text, "reason": text, "verdict_reason": text}
    sides = {"original": outcome, "replay": outcome}
    pair = Pair(run_id=1, channel="C1", status="diverged", verdict="same", feedback=[vote], **sides, **texts)
    evaluation = Evaluation(id=1, model="m", judge=text, created_at=0, spent_tokens=0, spent_cost=None)
    shares = dict.fromkeys(("answered", "at_least_as_good", "wins"), Share.of(0, 0))
    return Comparison(evaluation=evaluation, original=Figures(), replay=Figures(), pairs=[pair], **shares)


def structure(markdown):
    tokens = MarkdownIt().enable("table").parse(markdown)
    return [(token.type, [child.type for child in token.children or ()]) for token in tokens]


@given(TEXTS)
def test_what_people_and_models_wrote_stays_text(text):
    assert structure(report.markdown(comparison(text))) == structure(report.markdown(comparison("plain")))
    lines = report.table(comparison(text)).split("\n")
    assert len(lines) == len(report.table(comparison("plain")).split("\n"))
    assert all(line.isprintable() for line in lines)


@pytest.mark.parametrize(
    ("count", "total", "low", "high"),
    [(81, 263, 0.2553, 0.3662), (0, 20, 0, 0.1611), (1, 29, 0.0061, 0.1718), (0, 0, 0, 1)],
)
def test_the_interval_is_wilsons(count, total, low, high):
    share = Share.of(count, total)
    assert (round(share.low, 4), round(share.high, 4)) == (low, high)


def test_identical_answers_do_not_pass_a_job_whose_judge_decides_nothing():
    judged = comparison("judge")
    judged.at_least_as_good = Share.of(16, 16)
    judged.evaluation.verdicts = {"same": 16, "unclear": 16}
    assert not report.shortfall(judged, 0.8)
    judged.evaluation.verdicts = {"same": 16, "unclear": 84}
    assert "most verdicts are unclear (84 of 100)" in report.shortfall(judged, 0.8)


def test_a_small_cost_is_not_shown_as_nothing():
    assert [report.dollars(cost) for cost in (0, 0.00004, 0.2, None)] == [
        "$0.00",
        "$0.000040",
        "$0.2000",
        "?",
    ]
