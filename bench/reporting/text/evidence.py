"""Say how sure a ranking is."""

import math
from collections.abc import Iterator, Sequence

from ...ranking.collections import Collection
from ...ranking.selection import picked_variants
from ...ranking.significance import (
    ComparisonAcross,
    Relation,
    Rivals,
    clear_wins,
    compare_across,
    rivals_within,
)
from ...ranking.spread import mean_variances
from ...ranking.standings import overall, ranks_only_one
from ...ranking.statistics import MIN_REPLICATES
from ...results.meanings import common_clusterers
from ...util.words import counted
from ..analysis.findings import Findings
from ..wording import MOST_NAMED, decimals_for, listed, number, sentences

TOO_FEW = f"Too few replicates for intervals or tests: they need at least {MIN_REPLICATES}."
PHRASES: dict[Relation, str] = {
    "behind": "is significantly ahead of {}",
    "ahead": "is significantly behind {}",
    "close": "cannot be told from {}",
    "constant": "differs from {} by the same amount throughout, which leaves no test",
    "untested": "shares too few results with {}",
}


def kind_of(collections: Sequence[Collection]) -> str:
    """Give the noun for these: "collection" if any has several sections, or else "dataset"."""
    return "collection" if any(len(each.boards) > 1 for each in collections) else "dataset"


def extent(collection: Collection) -> str:
    """Say how much evidence it holds, as in "12 sections of 3 donors"."""
    if collection.is_simulated:
        return counted(len(collection.samples), "replicate")
    sections = counted(len(collection.samples), "section")
    if len(collection.units) < len(collection.samples):
        return f"{sections} of {counted(len(collection.units), 'donor')}"
    return sections


def too_few(collection: Collection) -> str:
    """Say why the collection is too small for a test."""
    if collection.is_simulated:
        return TOO_FEW
    return (
        f"Too few independent sections for a test: it needs {MIN_REPLICATES}, and "
        f"{collection.name} is {extent(collection)}."
    )


def interval_note(collection: Collection, *, has_intervals: bool = True) -> str:
    """Say what the collection's means and their intervals are taken over."""
    if collection.is_simulated:
        said = "Means over simulated replicates"
    elif len(collection.boards) == 1:
        return "A lone section's score is the mean over seeds."
    else:
        said = "Seeds are averaged within each section, and sections within each donor"
    if not has_intervals:
        return f"{said}."
    if not collection.can_be_tested:
        return f"{said}; fewer than {MIN_REPLICATES} of those give no interval."
    return f"{said}; ± is half the 95% t interval over those."


def picked_fact(findings: Findings, order: Sequence[str]) -> tuple[str, str]:
    """Say that the first method in `order` with several variants was picked, and what follows."""
    shown = [findings.methods[method] for method in order if method in findings.scored_methods]
    variants = picked_variants(shown, findings.left_out.values())
    if not variants:
        return "", ""
    if variants[-1] in findings.left_out:
        return (
            f"{variants[0]} is one of {len(variants)} variants that were scored on these data, and "
            "not all are shown.",
            "That flatters it, if it was picked by those scores.",
        )
    return (
        f"{variants[0]} is the best of {len(variants)} variants, picked on the data that it is "
        "scored on.",
        "That flatters it against methods that ran once; tune chooses on other data.",
    )


def picked_note(findings: Findings, order: Sequence[str]) -> str:
    """Warn of a method that was picked among its variants. Empty if there is none."""
    return sentences(picked_fact(findings, order))


def omitted_note(findings: Findings, task: str) -> str:
    """Name the datasets that have no part in the ranking."""
    ranked = {board.dataset.label for board in findings.ranked(task)}
    boards = [board for board in findings.tasks[task] if not board.absent]
    scored = [board.dataset.label for board in boards if board.headline]
    apart = [label for label in scored if label not in ranked and label not in findings.harder]
    notes = []
    if apart:
        names = listed(apart, MOST_NAMED)
        notes.append(f"Left out of the ranking, as scored in another way: {names}.")
    return sentences([*notes, unscored_note(findings, task)])


def notices_of_merging(findings: Findings) -> Iterator[str]:
    """Name the datasets and clusterers that rank nothing, since not all methods have them."""
    # Neither shuffled positions nor a harder level would have been ranked anyway.
    unshared = [b for b in findings.headline_boards.values() if b.absent and not b.dataset.shuffled]
    unshared = [b for b in unshared if not (b.dataset.steps and b.dataset.label in findings.harder)]
    if unshared:
        datasets = listed((board.dataset.label for board in unshared), 2 * MOST_NAMED)
        methods = dict.fromkeys(method for board in unshared for method in board.absent)
        shared = counted(len(findings.headline_boards) - len(unshared), "dataset")
        yield (
            f"The ranking is over the {shared} that all methods were run on. It leaves out "
            f"{datasets}, for lack of {listed(methods, MOST_NAMED)}."
        )
    runs = [run for board in findings.headline_boards.values() for run in board.runs]
    planned = {each.label for run in runs if run.output == "embedding" for each in run.clusterers}
    lacking = sorted(planned - {each.label for each in common_clusterers(runs)})
    shown = {board.clusterer for board in findings.boards}
    unused = [label for label in lacking if label not in shown]
    if unused:
        yield (
            f"Nothing is ranked through {listed(unused, MOST_NAMED)}, which not all embeddings "
            "went through. Its scores are in metrics.csv."
        )


def unscored_note(findings: Findings, task: str) -> str:
    """Name the datasets on which no method has a score."""
    unscored = [board.dataset.label for board in findings.tasks[task] if not board.headline]
    return f"No method has a score on {listed(unscored, MOST_NAMED)}." if unscored else ""


def how_sure(collections: Sequence[Collection]) -> str:
    """Say which methods the subject is significantly ahead of, and by which test."""
    if len(collections) == 1:
        return _sure_on(collections[0])
    if ranks_only_one(overall(collections)):
        return "There is no other method to test it against."
    # Only one of the two tests may name a winner, or their errors would add up.
    comparison = compare_across(collections)
    if comparison.obstacle is None:
        return _sure_across(comparison)
    return f"{_why_not_across(comparison)} {_sure_within(collections, comparison.subject)}"


def spread_sentence(findings: Findings, collections: Sequence[Collection]) -> str:
    """Say how much of a method's spread comes from the section, the seed and the clusterer."""
    metric = collections[0].metric
    variances = mean_variances(collections, findings.views)
    total = sum(variances.values())
    if len(variances) < 2 or not total:
        return ""
    decimals = decimals_for(metric, math.sqrt(total))
    parts = (
        f"{number(math.sqrt(value), decimals)} from the {source} ({value / total:.0%})"
        for source, value in variances.items()
    )
    text = (
        f"The standard deviation of a method's {metric.title}, with its share of the variance, is "
        f"{listed(parts)}."
    )
    if "seed" not in variances:
        text += " With one seed, those include the seed's."
    return text


def _said(method: str, rivals: Rivals) -> str:
    parts = [
        phrase.format(listed(rivals[relation], MOST_NAMED))
        for relation, phrase in PHRASES.items()
        if relation in rivals
    ]
    return f"{method} {'; it '.join(parts)}"


def _sure_on(collection: Collection) -> str:
    subject = collection.subject.method
    rivals = rivals_within(collection, subject)
    if not rivals:
        return "No other method finished as many runs, so there is nothing to test."
    if collection.is_simulated and set(rivals) == {"untested"}:
        return TOO_FEW
    if len(collection.samples) == 1:
        return (
            "One section is too few to tell methods apart, and the next may order them otherwise. "
            f"A test needs {MIN_REPLICATES} independent sections; seeds show only a method's own "
            "spread."
        )
    if not collection.can_be_tested:
        return f"{too_few(collection)} {_wins(collection)}".strip()
    text = f"{_said(subject, rivals)} (paired t tests over {extent(collection)}, at 5%, "
    text += "Holm-corrected)."
    if collection.subject.unfinished:
        text += f" {subject} did not finish every run, and is compared only where it has a score."
    if collection.is_simulated:
        return f"{text} Replicates vary {collection.boards[0].replicates_vary}."
    text += f" {_wins(collection)}"
    if not any(board.dataset.group for board in collection.boards):
        text += " The sections count as independent; if some share a donor, say so with group."
    return text


def _wins(collection: Collection) -> str:
    if not collection.leads:
        return ""
    lead = collection.leads[0]
    shared = counted(lead.wins + lead.losses + lead.ties, "section")
    return (
        f"Against {lead.second}, {lead.first} wins {lead.wins} and loses {lead.losses} of {shared}."
    )


def _why_not_across(comparison: ComparisonAcross) -> str:
    if comparison.obstacle == "simulated":
        return "There is no test across simulated datasets, since they are not independent."
    if comparison.obstacle == "unfinished":
        return "There is no test across collections, which needs methods that finished every run."
    if comparison.obstacle == "metrics":
        return "There is no test across collections, since they are ranked by different metrics."
    sets = counted(comparison.blocks, "independent set")
    return f"Too few collections for a test across them: they make {sets} of sections."


def tests_across(comparison: ComparisonAcross) -> str:
    """Name the tests across collections, with their correction."""
    corrected = "for picking the best" if comparison.is_picked else "by Holm's method"
    return (
        f"paired t tests over {comparison.blocks} independent sets of sections, "
        f"corrected {corrected}"
    )


def _sure_across(comparison: ComparisonAcross) -> str:
    return (
        f"Across collections, {_said(comparison.subject, comparison.rivals)} "
        f"({tests_across(comparison)}, at 5%)."
    )


def _sure_within(collections: Sequence[Collection], subject: str) -> str:
    kind = kind_of(collections)
    tested = [each for each in collections if each.can_be_tested]
    if not tested:
        if all(each.is_simulated for each in collections):
            return TOO_FEW
        return (
            f"No {kind} has the {MIN_REPLICATES} independent sections that a test within it needs."
        )
    clear = [each.name for each in clear_wins(collections, subject)]
    testable = f"the {counted(len(tested), kind)} with enough independent results for a test"
    pairs = "its comparisons in all" if subject == collections[0].against else "all pairs and"
    how = f"paired t tests at 5%, corrected for {pairs} {kind}s"
    if not clear:
        return f"On none of {testable} is {subject} clear of all the others ({how})."
    return (
        f"On {len(clear)} of {testable}, {subject} is significantly ahead of every method that "
        f"finished: {listed(clear, MOST_NAMED)} ({how})."
    )
