"""Tabulate a collection's means, its paired tests, and the sources of its spread."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from ...ranking.collections import Collection, Difference
from ...ranking.significance import ComparisonAcross
from ...ranking.spread import SOURCES, spreads
from ...ranking.standings import overall
from ...util.words import counted
from ..analysis.costs import MEMORY, TIME, median_over
from ..analysis.findings import Findings
from ..text.evidence import extent, interval_note, picked_note, too_few
from ..wording import decimals_for, number, p_text, sentences, with_direction
from .cells import NOTHING, cost_cell, mean_cells, method_cell
from .table import Cell, Table


def collection_table(findings: Findings, collection: Collection) -> Table:
    """Tabulate each method's rank, mean, median, range and cost over the sections."""
    metric = collection.metric
    placings = collection.placings
    decimals = _decimals(collection)
    firsts = [entry.method for board in collection.boards for entry in board.leaders]
    labels = [board.dataset.label for board in collection.boards]
    columns = {
        "#": [Cell(str(each.rank or NOTHING)) for each in placings],
        "Method": [method_cell(findings, each.method) for each in placings],
        f"Mean {with_direction(metric)}": list(mean_cells(collection).values()),
        "Median": [
            Cell(NOTHING if each.median is None else number(each.median, decimals))
            for each in placings
        ],
        "Range": [
            Cell(_span([min(each.values), max(each.values)], decimals) if each.values else NOTHING)
            for each in placings
        ],
        "First on": [Cell(str(firsts.count(each.method))) for each in placings],
    }
    for measure in (TIME, MEMORY):
        medians = (median_over(findings.median_costs, labels, each.method) for each in placings)
        columns[measure.title] = [cost_cell(each, measure) for each in medians]
    notes = [
        interval_note(collection),
        "The median, the range and the costs' medians are over sections.",
        picked_note(findings, [each.method for each in placings]),
    ]
    if any(each.rank and each.unfinished for each in placings):
        notes.append("A method with unfinished runs ranks below those with fewer.")
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    title = f"{collection.name}, {extent(collection)}: {collection.view}"
    return Table(title, list(columns), rows, words=(1,), note=sentences(notes))


def leads_table(findings: Findings, collection: Collection) -> Table | None:
    """Tabulate one method's lead over each other. A lone section has no such table."""
    is_shown = len(collection.boards) > 1 or collection.can_be_tested
    if not (is_shown and collection.leads):
        return None
    rows = [_lead_row(findings, lead, _decimals(collection)) for lead in collection.leads]
    difference = f"Difference in {with_direction(collection.metric)}"
    header = ["Against", difference, "Wins", "Losses", "95% interval", "Independent pairs", "p"]
    tests = sum(each.adjusted_p is not None for each in collection.differences)
    samples = "replicates" if collection.is_simulated else "sections"
    note = f"Wins and losses count the {samples} on which both have a score. "
    if collection.can_be_tested:
        note += (
            f"Paired t tests over {extent(collection)}, with Holm's correction over "
            f"{counted(tests, 'tested pair')} of methods. The intervals are not corrected."
        )
        if collection.tuned:
            note += " Tests and intervals with a tuned method allow for its cross-validation."
    else:
        untested = header.index("95% interval")
        header = header[:untested]
        rows = [row[:untested] for row in rows]
        note += too_few(collection)
    title = f"{collection.title}; {collection.subject.method} less each other method"
    return Table(title, header, rows, note=note)


def _lead_row(findings: Findings, lead: Difference, decimals: int) -> list[Cell]:
    estimate = lead.estimate
    if estimate.margin is None:
        interval = NOTHING
        verdict = "too few"
    else:
        interval = _span(estimate.interval(), decimals, signed=True)
        verdict = "no spread to test" if lead.adjusted_p is None else p_text(lead.adjusted_p)
    return [
        method_cell(findings, lead.second),
        Cell(number(estimate.mean, decimals, signed=True)),
        Cell(str(lead.wins)),
        Cell(str(lead.losses)),
        Cell(interval),
        Cell(str(estimate.count)),
        Cell(verdict, bold=lead.is_significant()),
    ]


def leads_across(
    comparison: ComparisonAcross, collections: Sequence[Collection]
) -> dict[str, dict[str, Cell]]:
    """Make the columns of the subject's lead over each method across collections, and of its p."""
    leads = {standing.method: Cell(NOTHING) for standing in overall(collections)}
    p_values = dict(leads)
    decimals = _decimals(collections[0])
    for method, lead in comparison.differences.items():
        mean = number(lead.estimate.mean, decimals, signed=True)
        leads[method] = Cell(f"{mean} ± {number(lead.estimate.margin or 0, decimals)}")
        if lead.adjusted_p is not None:
            p_values[method] = Cell(p_text(lead.adjusted_p), bold=lead.is_significant())
    return {f"Lead of {comparison.subject}": leads, "p": p_values}


def spread_table(findings: Findings, collection: Collection) -> Table | None:
    """Tabulate each method's spread by its source, if at least two sources vary."""
    found = spreads(collection, findings.views)
    sources = [source for source in SOURCES if any(source in each.variances for each in found)]
    if len(sources) < 2:
        return None
    decimals = _decimals(collection)
    rows = []
    for spread in found:
        texts = {source: number(math.sqrt(v), decimals) for source, v in spread.variances.items()}
        cells = [Cell(texts.get(source, NOTHING)) for source in sources]
        rows.append([method_cell(findings, spread.method), *cells])
    note = f"The standard deviation of {collection.metric.title} that each source gives. "
    if "seed" in sources:
        note += "The others' are less what the seeds alone would give."
    else:
        note += "With one seed, the others include the seed's."
    header = ["Method", *(source.capitalize() for source in sources)]
    return Table(f"{collection.name}: where the spread comes from", header, rows, note=note)


def differences_frame(collections: Sequence[Collection]) -> Any:
    """Make a DataFrame with a row for each compared pair of methods in each collection."""
    rows = []
    for collection in collections:
        for pair in collection.differences:
            low, high = pair.estimate.interval()
            rows.append(
                {
                    **collection.keys,
                    "metric": collection.metric.name,
                    "first": pair.first,
                    "second": pair.second,
                    "difference": pair.estimate.mean,
                    "low": low,
                    "high": high,
                    "pairs": pair.estimate.count,
                    "p": pair.p,
                    "p_holm": pair.adjusted_p,
                    "wins": pair.wins,
                    "losses": pair.losses,
                    "ties": pair.ties,
                }
            )
    return pd.DataFrame(rows)


def collections_frame(collections: Sequence[Collection]) -> Any:
    """Make a DataFrame of each method's rank, mean and median in each collection."""
    rows = []
    for collection in collections:
        for placing in collection.placings:
            if placing.estimate is None:
                continue
            low, high = placing.estimate.interval(collection.metric.range)
            rows.append(
                {
                    **collection.keys,
                    "goal": collection.goal,
                    "rank": placing.rank,
                    "method": placing.method,
                    "control": placing.control,
                    "metric": collection.metric.name,
                    "mean": placing.estimate.mean,
                    "low": low,
                    "high": high,
                    "median": placing.median,
                    "scored": len(placing.values),
                    "planned": len(collection.samples),
                    "independent": placing.estimate.count,
                }
            )
    return pd.DataFrame(rows)


def _decimals(collection: Collection) -> int:
    return decimals_for(collection.metric, collection.subject.median or 0)


def _span(ends: Sequence[float], decimals: int, *, signed: bool = False) -> str:
    return " to ".join(number(end, decimals, signed=signed) for end in ends)
