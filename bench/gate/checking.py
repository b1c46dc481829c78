"""Check results against a baseline."""

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from ..freshness.finished import outdated_methods
from ..records.plan import MetricSpec
from ..reporting.wording import listed
from ..results.tables import StoredResults
from ..util.words import counted
from .baseline import Source, as_results, load_snapshot
from .judging import Judgement, Paired, judge_all
from .outcome import Comparison, Outcome
from .pairing import MOST_LISTED, PairedValues, Pairing, replicates
from .policy import Rule, rules_for


def check_results(
    results: Source,
    baseline: Source,
    *,
    metrics: Sequence[str] = (),
    tolerances: Mapping[str, float | str] | None = None,
    time: bool = False,
    memory: bool = False,
    allow_different_data: bool = False,
    allow_outdated: bool = False,
    strict: bool = False,
) -> Outcome:
    """Compare results with a baseline.

    Parameters
    ----------
    results, baseline
        Either is `Results`, a results folder or a baseline folder.
    metrics
        Gate only these. Default: all but the diagnostics.
    tolerances
        By metric, an amount or a share of the baseline, such as 0.03 or "5%".
    time, memory
        Gate these too, where the setup matches.
    allow_different_data
        Take data that are not the baseline's as another draw of the same kind.
    allow_outdated
        Judge results though their code, files or packages have changed since.
    strict
        Fail on an inconclusive comparison too.
    """
    if isinstance(metrics, str):
        metrics = [metrics]
    results = as_results(results)
    pairing = Pairing(load_snapshot(baseline), load_snapshot(results))
    rules = rules_for(pairing.metrics, metrics, tolerances or {}, time=time, memory=memory)
    if isinstance(results, StoredResults) and not allow_outdated:
        refusals = _outdated(results)
        if refusals:
            return Outcome(pairing.current.study, refusals, [])

    other_data = {} if allow_different_data else pairing.other_data
    redefined = [name for name in pairing.redefined_metrics() if name in rules]
    every = [*pairing.scores(rules), *pairing.costs(rules)]
    series = [s for s in every if s.dataset not in other_data and s.name not in redefined]
    compared = [each for each in series if each.before]
    judgements = judge_all(_paired(compared, rules, pairing.metrics))
    comparisons = [
        *pairing.changed_runs(),
        *_refused(other_data, redefined),
        *_unpaired(series, strict),
        *_with_new_meanings(series, rules, strict),
        *(_judged(*each, rules, strict) for each in zip(compared, judgements, strict=True)),
    ]
    for name, rule in rules.items():
        if rule.required and not any(each.name == name for each in every):
            comparisons.append(_missing(name, "no run can be paired on it"))
    if not compared:
        comparisons.append(_missing("everything", "nothing was compared"))
    notes = _notes(pairing, compared, allow_different_data)
    return Outcome(pairing.current.study, comparisons, list(notes))


def assert_no_regression(results: Source, baseline: Source, **options: Any) -> None:
    """Raise `AssertionError`, with the comparisons, unless `check_results` passes.

    Parameters
    ----------
    results, baseline
        Either is `Results`, a results folder or a baseline folder.
    **options
        Those of `check_results`.
    """
    __tracebackhide__ = True
    outcome = check_results(results, baseline, **options)
    if not outcome.passed:
        raise AssertionError(str(outcome))


def _missing(subject: str, message: str, *, method: str = "") -> Comparison:
    return Comparison("", method, subject, "missing", fails=True, message=message)


def _outdated(results: StoredResults) -> list[Comparison]:
    reasons = outdated_methods(results.folder, results.manifest, results.variants, results.outdated)
    advice = "run the study again, or pass --allow-outdated"
    return [
        _missing("runs are outdated", f"{reason}; {advice}", method=method)
        for method, reason in reasons.items()
    ]


def _refused(other_data: Mapping[str, list[int]], redefined: Sequence[str]) -> Iterator[Comparison]:
    """Fail the datasets and the user's metrics that are not the baseline's."""
    for dataset, numbers in other_data.items():
        message = (
            f"the data differ from the baseline's in {replicates(numbers)}, so no score is "
            "compared; restore the study's seed and datasets, write a new baseline, or pass "
            "--allow-different-data"
        )
        yield Comparison(dataset, "", "data", "inconclusive", fails=True, message=message)
    for name in redefined:
        message = "its function, direction or range is not the baseline's; write a new baseline"
        yield Comparison("", "", name, "inconclusive", fails=True, message=message)


def _unpaired(series: Sequence[PairedValues], strict: bool) -> Iterator[Comparison]:
    """Report the values that are gone, and the costs that were measured on another setup."""
    for each in series:
        where = each.dataset, each.method, each.subject
        if each.lost:
            message = f"no value in {replicates(each.lost)}"
            yield Comparison(*where, "missing", fails=True, message=message)
        if each.elsewhere:
            message = f"not compared in {replicates(each.elsewhere)}: another setup"
            yield Comparison(*where, "inconclusive", fails=strict, message=message)


def _with_new_meanings(
    series: Sequence[PairedValues], rules: Mapping[str, Rule], strict: bool
) -> Iterator[Comparison]:
    """Report the scores that TissueBench has changed since the baseline.

    They fail the check if they were asked for by name, or if they leave a method's headline score
    unguarded. Otherwise the other scores go on guarding the method.
    """
    by_method: dict[tuple[str, str], list[PairedValues]] = {}
    for each in series:
        by_method.setdefault((each.dataset, each.method), []).append(each)
    for each in series:
        if not each.new_meaning:
            continue
        own = by_method[each.dataset, each.method]
        headline = next((name for name in rules if any(s.name == name for s in own)), None)
        is_guarded = any(s.name == headline and s.before for s in own)
        is_required = each.name in rules and rules[each.name].required
        fails = strict or is_required or (each.name == headline and not is_guarded)
        message = f"not compared, as {each.new_meaning}; write a new baseline"
        yield Comparison(each.dataset, each.method, each.subject, "inconclusive", fails, message)


def _paired(
    series: Sequence[PairedValues], rules: Mapping[str, Rule], metrics: Mapping[str, MetricSpec]
) -> list[Paired]:
    """Sign each series so that higher is better, and give it its tolerance and scale."""
    gated: dict[object, set[str]] = {}
    for each in series:
        gated.setdefault((each.dataset, each.method, each.view), set()).add(each.name)
    paired = []
    for each in series:
        rule = rules[each.name]
        level = fmean(each.before)
        beside = gated[each.dataset, each.method, each.view]
        headline = each.name == next((name for name in metrics if name in beside), None)
        paired.append(
            Paired(
                before=rule.sign * np.array(each.before),
                after=rule.sign * np.array(each.after),
                tolerance=rule.tolerance.at(level),
                headline=headline,
                unit=rule.default.at(level),
                worst=_worst(metrics.get(each.name), rule.sign, level),
            )
        )
    return paired


def _worst(metric: MetricSpec | None, sign: int, level: float) -> float:
    """Give a useless output's score, signed. For ARI and correlations it is 0, not the least."""
    if metric is None:
        return -math.inf
    end = min(sign * each for each in metric.range)
    return max(end, 0) if sign > 0 and level > 0 else end


def _judged(
    series: PairedValues, judgement: Judgement, rules: Mapping[str, Rule], strict: bool
) -> Comparison:
    verdict = judgement.verdict
    collapse = judgement.collapse
    message = ""
    if collapse:
        sign = rules[series.name].sign
        worst = "the worst from" if collapse.count > 1 else "from"
        message = (
            f"{counted(collapse.count, 'replicate')} collapsed, {worst} "
            f"{sign * collapse.before:z.4g} to {sign * collapse.after:z.4g} "
            f"(allowed {collapse.allowed:.3g})"
        )
    return Comparison(
        dataset=series.dataset,
        method=series.method,
        subject=series.subject,
        verdict=verdict,
        fails=verdict == "regressed" or (strict and verdict == "inconclusive"),
        message=message,
        before=fmean(series.before),
        after=fmean(series.after),
        allowed=judgement.allowed,
        pairs=len(series.before),
    )


def _notes(
    pairing: Pairing, compared: Sequence[PairedValues], other_data_allowed: bool
) -> Iterator[str]:
    def runs(keys: Sequence[tuple[str, str, int]]) -> str:
        names = dict.fromkeys(f"{method} on {dataset}" for dataset, method, _ in keys)
        return f"{counted(len(keys), 'run')} ({listed(names, MOST_LISTED)})"

    if other_data_allowed and pairing.other_data:
        yield (
            f"The data of {listed(pairing.other_data, MOST_LISTED)} differ from the baseline's, "
            "and were compared as another draw."
        )
    added = [key for key in pairing.new if key not in pairing.old]
    if added:
        yield f"Not in the baseline, so not guarded: {runs(added)}."
    unfinished = [key for key, run in pairing.old.items() if run.status != "ok"]
    if unfinished:
        yield f"Unfinished in the baseline, so not guarded: {runs(unfinished)}."
    if any(len(each.before) == 1 for each in compared):
        yield "With one replicate the spread between seeds is unknown: the tolerance alone decided."
    for then, now in pairing.finished.values():
        if then.setup != now.setup:
            yield f"The baseline ran on ({then.setup}), and this on ({now.setup})."
            break
    old, new = pairing.baseline.versions, pairing.current.versions
    moved = [f"{n} {old[n]} to {new[n]}" for n in old if new.get(n, old[n]) != old[n]]
    if moved:
        yield f"Versions changed: {', '.join(moved)}."
