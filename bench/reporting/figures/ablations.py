"""Draw what each ablation changes in its full method's score."""

from collections.abc import Iterator

from matplotlib.axes import Axes

from ...ranking.ablations import Family
from ...ranking.collections import Difference
from ..analysis.findings import Findings
from ..tables.ablations import ALL, ablations_frame, change_of
from .canvas import Plot, label_shared_rows, mark, pages, panels, rows_height, wrapped

MAX_PANELS = 12
MAX_FIGURES = 2  # for each full method


def ablation_plots(findings: Findings) -> Iterator[Plot]:
    """Yield each full method's figure. Over several collections, each ablation has a panel."""
    for task in findings.tasks:
        for family in findings.families(task):
            title = f"Ablations of {family.method}: {task}"
            if len(family.collections) == 1:
                yield _plot(findings, family, [family.ablations], title)
                continue
            for part, shown, omitted in pages(
                family.ablations, MAX_PANELS, MAX_FIGURES, "ablations"
            ):
                yield _plot(findings, family, [[each] for each in shown], title + part, omitted)


def _plot(
    findings: Findings, family: Family, by_panel: list[list[str]], title: str, omitted: str = ""
) -> Plot:
    collections = family.collections
    is_one = len(collections) == 1
    labels = family.ablations if is_one else [each.heading for each in collections]
    across = family.across.differences
    if across:
        labels = [*labels, ALL]
    height = rows_height([labels]) + 0.08 * len(labels)
    figure, grid = panels(len(by_panel), columns=3, height=height, sharex=True, sharey=True)
    label_shared_rows(grid, labels)
    metrics = " or ".join(dict.fromkeys(each.metric.title for each in collections))
    for axes, ablations in zip(grid, by_panel, strict=True):
        axes.axvline(0, color="black", linewidth=0.6)
        for row, collection in enumerate(collections):
            for lead in (each for each in collection.leads if each.second in ablations):
                place = ablations.index(lead.second) if is_one else row
                colour = findings.styles[lead.second].colour
                singles = [
                    sample.scores[lead.second] - sample.scores[lead.first]
                    for sample in collection.samples
                    if lead.first in sample.scores and lead.second in sample.scores
                ]
                axes.plot(singles, [place] * len(singles), "|", color=colour, ms=6, mew=0.6)
                _draw_change(findings, axes, lead, place)
        if ablations[0] in across:
            axes.axhline(len(collections) - 0.5, color="#bbbbbb", linewidth=0.5)
            _draw_change(findings, axes, across[ablations[0]], len(collections))
        axes.set_title(wrapped(collections[0].name if is_one else ablations[0]))
        axes.set_xlabel(wrapped(f"Change in {metrics} from {family.method}"))
        axes.grid(axis="x")
    caption = (
        "Each ablation's score less its full method's. Ticks are single sections or simulated "
        "replicates, and a line is the mean's uncorrected 95% t interval. A filled symbol is "
        "significant at 5% after Holm's correction for the ablations on the same data."
    )
    return Plot(title, caption + omitted, figure, ablations_frame([family]))


def _draw_change(findings: Findings, axes: Axes, lead: Difference, place: int) -> None:
    style = findings.styles[lead.second]
    change = change_of(lead)
    axes.plot(change.interval(), [place, place], color=style.colour, linewidth=1.2)
    axes.plot(change.mean, place, **mark(style, filled=lead.is_significant()))
