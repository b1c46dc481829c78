"""Word the first screen: which method is best, how sure that is, its cost, and what failed."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ...ranking.collections import Collection, Placing, collect
from ...ranking.leaderboards import Leaderboard
from ...ranking.standings import Standing, overall, ranks_only_one, winners
from ...readers.section import TRANSFERRED
from ...results.meanings import NOT_MERGED
from ...results.tables import StoredResults
from ...study.sections import LEFT_OUT
from ...util.words import counted
from ..analysis.costs import MEASURES
from ..analysis.findings import Findings
from ..tables.cells import NOTHING, cost_cell
from ..tables.tuning import tuning_notices
from ..wording import MOST_NAMED, listed, one_line, score_text, sentences, status_words
from .evidence import (
    extent,
    how_sure,
    kind_of,
    notices_of_merging,
    picked_note,
    spread_sentence,
    unscored_note,
)
from .variations import ablation_lines, robustness_lines


def verdict(findings: Findings, task: str) -> dict[str, str]:
    """Give a heading and its sentences for each question that the study can answer.

    The first is the answer, in one sentence. Each line of the others is an item of a list.
    """
    failed = _failed(findings, task)
    if task in findings.accounts:
        return findings.accounts[task].verdict | {"Failed": failed}
    boards = findings.ranked(task)
    if not boards:
        return {"Best": "Nothing is ranked: no run has a score that can rank.", "Failed": failed}
    collections = findings.counted(task)
    first = winners(collections)
    best, *others = _best_on(collections[0]) if len(collections) == 1 else _best_over(collections)
    cautions = [
        picked_note(findings, findings.order(task)),
        *dict.fromkeys(board.truth_note for board in boards),
    ]
    said = {
        "Best": [best],
        "How sure": how_sure(collections).split("\n"),
        "Caution": cautions,
        "Others": [*others, *_other_winners(findings, task, first)],
        "Robustness": robustness_lines(findings, task),
        "Ablations": ablation_lines(findings, task),
        "Spread": [spread_sentence(findings, collections)],
        "Cost": [_cost(findings, boards, first[0])],
        "Failed": [failed],
    }
    texts = {name: "\n".join(one_line(x) for x in lines if x) for name, lines in said.items()}
    return {heading: text for heading, text in texts.items() if text}


def notices(findings: Findings) -> list[str]:
    """List what a reader must know before trusting any number here."""
    return [
        *_notices_of_selection(findings),
        *notices_of_merging(findings),
        *tuning_notices(findings.results),
        *_notices_of_plan(findings.results),
        *_notices_of_scores(findings),
        *_notices_of_runs(findings),
    ]


def _notices_of_selection(findings: Findings) -> Iterator[str]:
    elsewhere = len(findings.results.manifest.plan.runs) - len(findings.results.runs)
    if elsewhere:
        yield (
            f"This is one shard. It lacks {counted(elsewhere, 'run')} of the study, so its "
            "methods may not have seen the same replicates: merge the shards before comparing."
        )
    if findings.left_out:
        yield f"This report leaves out {listed(findings.left_out, 2 * MOST_NAMED)}."
    subjects = [each.subject.method for own in findings.collections.values() for each in own]
    if findings.against and subjects and findings.against not in subjects:
        yield f"{findings.against} has no score, so methods are compared with the first."


def _notices_of_plan(results: StoredResults) -> Iterator[str]:
    if results.outdated:
        reasons = listed(dict.fromkeys(results.outdated.values()), MOST_NAMED)
        yield (
            f"Marked [outdated]: {counted(len(results.outdated), 'run')} that today's code might "
            f"not repeat, as {reasons}. Run the study again to bring them up to date."
        )
    for note in results.manifest.plan.notes:
        if note.startswith((LEFT_OUT, NOT_MERGED)):
            yield note


def _notices_of_scores(findings: Findings) -> Iterator[str]:
    runs = findings.results.manifest.plan.runs
    added = {metric.name for run in runs for metric in run.added_metrics}
    unused = sorted(added - {metric.name for metric in findings.metrics})
    if findings.results.scoring_failures:
        yield f"Some scores are empty, as {listed(findings.results.scoring_failures, MOST_NAMED)}."
    elif unused:
        yield f"No run has a value of {listed(unused, MOST_NAMED)}."
    for reason, methods in findings.results.without_fit.items():
        names = listed(list(dict.fromkeys(methods)), MOST_NAMED)
        yield f"Some scores of {names} are empty and rank as unfinished: {reason}."
    partial = [run.method.label for run in runs if run.prediction and run.prediction.missing]
    if partial:
        yield (
            f"Some spots have no prediction from {listed(dict.fromkeys(partial), MOST_NAMED)}, and "
            "count as wrong. runs.csv says how many."
        )


def _notices_of_runs(findings: Findings) -> Iterator[str]:
    results = findings.results
    if results.interrupted:
        yield (
            f"The machine cut {counted(len(results.interrupted), 'run')} short, which counts "
            "against no method. Run the study again before comparing."
        )
    projected = int((results.runs["status"] == "projected").sum())
    if projected:
        yield (
            f"Projected from a few epochs: the time of {counted(projected, 'run')}. Those have no "
            "scores, so the ranking says nothing of them."
        )
    if len(findings.setups) > 1:
        yield (
            f"Runs were timed on {len(findings.setups)} setups, marked by letters. Their costs "
            "are never pooled, and do not compare like with like."
        )


def _named(method: str, control: bool) -> str:
    return f"the control {method}" if control else method


def _first_place(leaders: Sequence[Placing | Standing], verb: str = "ranks first") -> str:
    """Start a sentence with the leaders' names, which keep their case."""
    names = listed((_named(each.method, each.control) for each in leaders), MOST_NAMED)
    if leaders[0].control:
        names = "T" + names[1:]
    return f"{names} tie for first" if len(leaders) > 1 else f"{names} {verb}"


def _best_on(collection: Collection) -> list[str]:
    """Give the answer on one collection, and then what must be said of other methods."""
    metric = collection.metric
    scores = {each.method: each.estimate for each in collection.placings if each.estimate}
    leaders = [each for each in collection.placings if each.rank == 1]
    rest = [each for each in collection.placings if each.rank and each.rank > 1]
    top = scores[leaders[0].method]
    verb = "is the only method with a score" if len(scores) == 1 else "ranks first"
    score = f"{metric.title} {score_text(metric, top)} on {collection.name}"
    if len(collection.boards) > 1:
        score = f"mean {score} ({extent(collection)}; {collection.view})"
    else:
        score = f"{score} ({collection.view})"
    lines = [f"{_first_place(leaders, verb)}: {score}."]
    rival = next((each for each in rest if each.control != leaders[0].control), None)
    if rival:
        kind = "The best control" if rival.control else "The best method that is no control"
        lines.append(f"{kind}, {rival.method}, has {score_text(metric, scores[rival.method])}.")
    ahead = [
        each.method for each in rest if metric.sign * (scores[each.method].mean - top.mean) > 0
    ]
    if ahead:
        lines.append(f"{listed(ahead, MOST_NAMED)} scored better, but did not finish every run.")
    cut = [
        each.method
        for each in [*leaders, *rest]
        if each.interrupted and len(each.values) < len(collection.samples)
    ]
    if cut and not collection.is_simulated:
        lines.append(
            f"The mean of {listed(cut, MOST_NAMED)} lacks sections that were cut short, so the "
            "order may come from the sections and not from the methods."
        )
    return lines


def _best_over(collections: Sequence[Collection]) -> list[str]:
    """Give the answer over several collections, and then what must be said of other methods."""
    standings = overall(collections)
    leaders = [standing for standing in standings if standing.rank == 1]
    if ranks_only_one(standings):
        return [f"{_first_place(leaders, 'is the only method that can be ranked')}."]
    top = leaders[0].mean_rank
    firsts = sorted((each for each in standings if each.firsts), key=lambda each: -each.firsts)
    places = (f"{_named(each.method, each.control)} on {each.firsts}" for each in firsts)
    lines = [
        f"{_first_place(leaders)} over {counted(len(collections), kind_of(collections))}, "
        f"with a mean rank of {top:.2f}.",
        f"First places: {listed(places, MOST_NAMED)}.",
    ]
    ahead = [each.method for each in standings if each.mean_rank < top]
    if ahead:
        lines.append(
            f"{listed(ahead, MOST_NAMED)} had a better mean rank, but left more unfinished."
        )
    return lines


def _other_winners(findings: Findings, task: str, first: list[str]) -> list[str]:
    """Say where another goal, truth or clusterer has a winner that is not among the `first`."""
    by_goal: dict[str, list[Collection]] = {}
    for collection in findings.counted(task):
        by_goal.setdefault(collection.goal.replace("-", " "), []).append(collection)
    # Each case is the start of a sentence, its own winners, and those that they are set against.
    cases = [(f"For {goal} alone", winners(own), first) for goal, own in by_goal.items()]
    ranked = {board.dataset.label for board in findings.ranked(task)}
    for view, collections in findings.other_views[task].items():
        boards = [board for each in collections for board in each.boards]
        if not boards[0].ranks_accuracy or boards[0].truth == TRANSFERRED:
            continue
        labels = [board.dataset.label for board in boards]
        if ranked <= set(labels):
            cases.append((f"With {view}", winners(collections), first))
        else:  # compare on the same datasets, or other data would pass for another view
            usual = winners(collect([findings.headline_boards[label] for label in labels]))
            names = listed(each.name for each in collections)
            if len(collections) > MOST_NAMED:
                names = counted(len(collections), kind_of(collections))
            cases.append((f"With {view} on {names}", winners(collections), usual))
    differing = [
        f"{start}, first place goes to {listed(leaders, MOST_NAMED)}."
        for start, leaders, usual in cases
        if leaders and set(leaders).isdisjoint(usual)
    ]
    return differing[:MOST_NAMED]


def _cost(findings: Findings, boards: Sequence[Leaderboard], winner: str) -> str:
    """Say what the winner costs on the largest dataset that it finished."""
    method = findings.methods[winner]
    if method.prediction:
        return f"{winner} was run elsewhere, so its time and memory are not known."
    costs = findings.costs
    done = costs[(costs["method"] == winner) & (costs["status"] == "ok")]
    done = done[done["dataset"].isin([board.dataset.label for board in boards])]
    largest = done.loc[done["spots"].idxmax()]
    medians = findings.median_costs.get((largest["dataset"], winner), [])
    parts = []
    for measure in MEASURES:
        amount = cost_cell(medians, measure).text
        title = measure.title if measure.title.startswith("GPU") else measure.title.lower()
        if amount != NOTHING:
            parts.append(f"{title} {amount}")
    text = f"{winner} at {largest['spots']:,.0f} spots: {', '.join(parts) or 'not measured'}."
    if method.implementation == "tissuebench" and not method.control:
        text += " That is TissueBench's implementation, not the authors'."
    return text


def _failed(findings: Findings, task: str) -> str:
    entries = [
        entry for board in findings.tasks[task] for entry in findings.with_ablations(board).entries
    ]
    total = sum(len(entry.runs) for entry in entries)
    failures: dict[str, Counter[str]] = {}
    for entry in entries:
        failed = entry.failures
        del failed["projected"]  # those were cut short on purpose
        if failed:
            failures.setdefault(entry.method, Counter()).update(failed)
    if not failures:
        return f"Nothing: {total:,} of {counted(total, 'run')} finished."
    parts = (
        f"{counts.total()} of {method} ({', '.join(map(status_words, counts))})"
        for method, counts in failures.items()
    )
    lost = sum(counts.total() for counts in failures.values())
    text = f"{lost:,} of {counted(total, 'run')} did not finish: {listed(parts, MOST_NAMED)}."
    if any(board.headline for board in findings.tasks[task]):
        return sentences([text, unscored_note(findings, task)])
    return text
