from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tissuebench.bench.tasks.unlabelled.advice import Advice
from tissuebench.bench.tasks.unlabelled.scores import TITLES, Fits
from tissuebench.bench.tasks.unlabelled.tables import trial_table
from tissuebench.bench.tasks.unlabelled.trial import Trial, shipped_trial
from tissuebench.bench.tasks.unlabelled.trial.summary import outcome

MEASURED = Path(__file__).parents[4] / "docs/findings/unlabelled"
ARIS = [0.1, 0.2, 0.3, 0.4, 0.7]


def trial_in_which(rng, *, good=(), fooled=(), groups=10, copies=1):
    """The `good` scores follow ARI but for one swap in one group. The others are noise."""
    rows = []
    for group in range(groups):
        order = [1, 0, 2, 3, 4] if group == 0 else range(5)
        scores = {
            key: [*(order if key in good else rng.random(5)), 9 if key in fooled else -1]
            for key in TITLES
        }
        shared = {"ari": [*ARIS, 0], "blind": np.arange(6) == 5, "comparable": True, "votes": True}
        for copy in range(copies):
            rows.append(
                pd.DataFrame(scores | shared | {"group": group, "section": f"{group} {copy}"})
            )
    methods = pd.concat(rows, ignore_index=True)
    joint = methods.drop_duplicates("section").assign(wrong_if_certain=0.1, wrong_if_uncertain=0.5)
    found = outcome(
        methods, joint[["group", "section", "ari", "wrong_if_certain", "wrong_if_uncertain"]]
    )
    return Trial(procedure="", methods=list("abcde"), goals={"domains": found})


def section(score, **values):
    """Of four clusters. `many` found eight, and `broken` left a run unfinished."""
    fits = [
        Fits(
            *(name, name, name == "coordinates", [np.arange(80) % (8 if name == "many" else 4)]),
            is_complete=name != "broken",
        )
        for name in values
    ]
    return SimpleNamespace(
        dataset=SimpleNamespace(goal="domains"),
        n_clusters=4,
        fits=fits,
        scores={name: {score: value} for name, value in values.items()},
    )


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_scores_record_has_the_known_answer(rng):
    picking = trial_in_which(rng, good=["halves"]).goals["domains"].scores["halves"]
    assert picking.spearman.mean == pytest.approx(0.99)
    assert picking.spearman.mean - picking.spearman.low == pytest.approx(2.262 * 0.01, rel=1e-3)
    assert (picking.gained.mean, picking.lost.mean) == pytest.approx((0.7 - np.mean(ARIS), 0))
    assert picking.can_rank


def test_more_sections_of_one_donor_are_no_more_evidence():
    once, often = (
        trial_in_which(np.random.default_rng(0), groups=4, copies=copies).goals["domains"].scores
        for copies in (1, 3)
    )
    for key in TITLES:
        assert often[key].p_holm == pytest.approx(once[key].p_holm)
        assert often[key].spearman.low == pytest.approx(once[key].spearman.low)


def test_there_is_no_ranking_if_no_score_beat_chance(rng):
    trial = trial_in_which(rng)
    advice = Advice.of([section("halves", a=0.9, b=0.1)], trial)
    assert not advice.ranks
    assert advice.text.startswith("No ranking is given. No score without labels")
    best = max(each.spearman.mean for each in trial.goals["domains"].scores.values())
    assert f"was {best:.2f} (" in advice.evidence


def test_a_score_that_position_alone_wins_never_ranks(rng):
    sections = [section("halves", a=0.9, b=0.1, coordinates=0)]
    assert not Advice.of(sections, trial_in_which(rng, good=["halves"], fooled=["halves"])).ranks
    trial = trial_in_which(rng, good=["halves"])
    assert Advice.of(sections, trial).ranks == {"a": 1, "b": 2}
    advice = Advice.of([section("halves", a=0.9, b=0.1, coordinates=0.9)], trial)
    assert not advice.ranks
    assert "ignores the counts" in advice.text


def test_neither_more_clusters_nor_a_failure_wins(rng):
    sections = [section("held_out_bits", many=0.9, broken=0.8, b=0.1, a=0.2)]
    advice = Advice.of(sections, trial_in_which(rng, good=["held_out_bits"]))
    assert advice.ranks == {"a": 1, "b": 2}
    assert "0.99 (0.97 to 1.00)" in advice.evidence


def test_agreement_needs_three_methods(rng):
    trial = trial_in_which(rng, good=["agreement"])
    two = section("agreement", a=0.5, b=0.4, many=0.1)
    assert "at least 3 methods" in Advice.of([two], trial).text
    assert Advice.of([section("agreement", a=0.5, b=0.4, c=0.6)], trial).ranks["c"] == 1


def test_the_shipped_table_follows_from_the_measured_scores():
    methods, consensus = (
        pd.read_csv(MEASURED / f"{name}.csv") for name in ("methods", "consensus")
    )
    for goal, shipped in shipped_trial().goals.items():
        found = outcome(methods[methods["goal"] == goal], consensus[consensus["goal"] == goal])
        flat = [pd.json_normalize(each.model_dump()) for each in (found, shipped)]
        pd.testing.assert_frame_equal(*flat, atol=1e-6)


def test_the_manual_shows_the_shipped_table():
    page, trial = MEASURED.with_suffix(".md").read_text(), shipped_trial()
    for row in (row for goal in trial.goals for row in trial_table(trial, goal).rows):
        assert " | ".join(cell.text for cell in row) in page
