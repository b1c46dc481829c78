"""Rank methods without labels, by a score that picked good methods where labels were known."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Self

from ...ranking.order import Merit, rank_methods
from ...reporting.wording import MOST_NAMED, listed
from .comparison import SectionClusters
from .metrics import RANKING_SCORES
from .scores import TITLES

FINDINGS_PAGE = "docs/findings/unlabelled.md"
FEWEST_VOTERS = 3  # two methods agree with each other equally
CAUTIONS = {
    "agreement": "It rewards the typical method, so one that is better than all can rank last.",
    "held_out_bits": "It rewards splitting large or deeply counted types over finding rare ones.",
}


@dataclass(frozen=True)
class Advice:
    """The ranking of the methods on the sections of one goal, or the reason why there is none."""

    text: str
    evidence: str
    score: str = ""  # the one that ranks, if any does
    ranks: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, sections: Sequence[SectionClusters]) -> Self:
        """Rank by the first of the goal's scores that these sections allow."""
        scores = RANKING_SCORES[sections[0].dataset.goal]
        refusals = []
        for score in scores:
            refusal = _why_it_cannot_rank(sections, score)
            if refusal:
                refusals.append(refusal)
                continue
            ranks = _ranks(sections, score)
            text = " ".join([_leaders(sections[0], ranks, score), *refusals])
            return cls(text, _evidence(score), score, ranks)
        return cls(" ".join(["No ranking is given.", *refusals]), _evidence(scores[0]))


def _rivals(sections: Sequence[SectionClusters], score: str) -> list[str]:
    """List the methods that this score can rank on every section."""
    by_section = [
        [
            fits.label
            for fits in section.fits
            if fits.is_comparable(section.n_clusters)
            and not fits.is_blind
            and score in section.scores[fits.label]
        ]
        for section in sections
    ]
    return [method for method in by_section[0] if all(method in each for each in by_section)]


def _why_it_cannot_rank(sections: Sequence[SectionClusters], score: str) -> str | None:
    title = TITLES[score]
    if score == "agreement" and min(map(_count_voters, sections)) < FEWEST_VOTERS:
        return (
            f"{title} could rank with at least {FEWEST_VOTERS} methods that are no controls and "
            "find the clusters asked for."
        )
    rivals = _rivals(sections, score)
    if len(rivals) < 2:
        return (
            f"{title} could rank, but fewer than two methods have it with the clusters asked for."
        )
    fooled = [each for each in sections if _is_won_by_blind_control(each, score, rivals)]
    if len(fooled) >= len(sections) / 2:
        return f"{title} cannot rank here: a control that ignores the counts scores as well."
    return None


def _count_voters(section: SectionClusters) -> int:
    comparable = [fits for fits in section.fits if fits.is_comparable(section.n_clusters)]
    return len({fits.name for fits in comparable if fits.votes})


def _is_won_by_blind_control(section: SectionClusters, score: str, rivals: Sequence[str]) -> bool:
    best = max(_value(section, method, score) for method in rivals)
    controls = [fits.label for fits in section.fits if fits.is_blind]
    scored = [control for control in controls if score in section.scores[control]]
    return any(_value(section, control, score) >= best for control in scored)


def _ranks(sections: Sequence[SectionClusters], score: str) -> dict[str, int]:
    merits = {
        method: Merit(fmean(_value(section, method, score) for section in sections))
        for method in _rivals(sections, score)
    }
    return rank_methods(merits)


def _value(section: SectionClusters, method: str, score: str) -> float:
    return round(section.scores[method][score], 9)  # so that rounding error breaks no tie


def _leaders(section: SectionClusters, ranks: dict[str, int], score: str) -> str:
    controls = {fits.label for fits in section.fits if fits.control}
    first = [method for method, rank in ranks.items() if rank == 1]
    names = [f"the control {method}" if method in controls else method for method in first]
    verb = "tie for first" if len(first) > 1 else "comes first"
    text = f"On {TITLES[score].lower()}, {listed(names, MOST_NAMED)} {verb}."
    others = [method for method in ranks if method not in controls]
    if others and set(first) <= controls:
        text += f" The first that is no control is {min(others, key=lambda each: ranks[each])}."
    return f"{text} That is a hint, and the gaps between methods are not tested. {CAUTIONS[score]}"


def _evidence(score: str) -> str:
    return (
        f"On labelled sections with this goal, the first method on {TITLES[score].lower()} had a "
        "better mean ARI than a random pick, but was not always the best. Other methods and "
        f"tissues may behave differently. TissueBench's {FINDINGS_PAGE} has the figures."
    )
