"""The trial of scores without labels, and the rule and the manual's page that follow from it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from unlabelled.__main__ import fits_of
from unlabelled.fits import Case
from unlabelled.records import Trial
from unlabelled.summary import method_rows, outcome

from tissuebench.bench.reporting.wording import number, p_text
from tissuebench.bench.tasks.unlabelled.advice import FINDINGS_PAGE
from tissuebench.bench.tasks.unlabelled.metrics import RANKING_SCORES
from tissuebench.bench.tasks.unlabelled.scores import TITLES

ROOT = Path(__file__).parents[1]
MEASURED = ROOT / "results/unlabelled"
TRIAL = Trial.model_validate_json((MEASURED / "trial.json").read_bytes())
ARIS = [0.1, 0.2, 0.3, 0.4, 0.7]


def outcome_in_which(*, good=(), fooled=(), groups=10, copies=1):
    """The `good` scores follow ARI but for one swap in one group. The others are noise."""
    rng, rows = np.random.default_rng(0), []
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
    return outcome(
        methods, joint[["group", "section", "ari", "wrong_if_certain", "wrong_if_uncertain"]]
    )


def test_a_scores_record_has_the_known_answer():
    found = outcome_in_which(good=["halves"])
    picking = found.scores["halves"]
    assert picking.spearman.mean == pytest.approx(0.99)
    assert picking.spearman.mean - picking.spearman.low == pytest.approx(2.262 * 0.01, rel=1e-3)
    assert (picking.gained.mean, picking.lost.mean) == pytest.approx((0.7 - np.mean(ARIS), 0))
    assert found.ranking_scores == ["halves"]


def test_neither_noise_nor_a_score_that_position_alone_wins_can_rank():
    assert not outcome_in_which(good=["halves"], fooled=["halves"]).ranking_scores


def test_more_sections_of_one_donor_are_no_more_evidence():
    once, often = (outcome_in_which(groups=4, copies=copies).scores for copies in (1, 3))
    for key in TITLES:
        assert often[key].p_holm == pytest.approx(once[key].p_holm)
        assert often[key].spearman.low == pytest.approx(once[key].spearman.low)


def test_the_trial_follows_from_the_measured_scores():
    methods, consensus = (
        pd.read_csv(MEASURED / f"{name}.csv") for name in ("methods", "consensus")
    )
    for goal, published in TRIAL.goals.items():
        found = outcome(methods[methods["goal"] == goal], consensus[consensus["goal"] == goal])
        flat = [pd.json_normalize(each.model_dump()) for each in (found, published)]
        pd.testing.assert_frame_equal(*flat, atol=1e-6)


def test_the_reports_rule_and_claims_are_the_trials_conclusion():
    assert {goal: found.ranking_scores for goal, found in TRIAL.goals.items()} == RANKING_SCORES
    for found in TRIAL.goals.values():
        assert round(found.wrong_if_uncertain.mean / found.wrong_if_certain.mean) == 2
        for score in found.ranking_scores:
            assert found.scores[score].gained.low > 0  # "better than a random pick"
            assert found.scores[score].lost.mean > 0  # "not always the best"


def test_the_manual_shows_the_trial():
    def interval(mean, signed=False):
        values = (number(each, 2, signed=signed) for each in (mean.mean, mean.low, mean.high))
        return "{} ({} to {})".format(*values)

    page = (ROOT / FINDINGS_PAGE).read_text("utf-8")
    for found in TRIAL.goals.values():
        for score, picking in found.scores.items():
            cells = [TITLES[score], interval(picking.spearman), p_text(picking.p_holm)]
            cells += [interval(picking.gained, signed=True), interval(picking.lost)]
            assert " | ".join([*cells, "yes" if picking.can_rank else "no"]) in page


def test_the_trials_runner_finds_plain_bands(make_section, tmp_path, monkeypatch):
    monkeypatch.setattr("unlabelled.__main__.METHODS", ["pca"])
    adata = make_section()
    truth = adata.obs.pop("band").cat.codes.to_numpy()
    case = Case("bands", "cell-types", "donor", True, truth, adata)
    rows = method_rows(case, list(fits_of(case, tmp_path))).set_index("method")
    assert rows.loc["pca", "ari"] > 0.95
    assert rows.loc["pca", "held_out_bits"] > rows.loc["coordinates", "held_out_bits"]
