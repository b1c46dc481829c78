"""Turn results into words, tables and figures: the report, and its summary for a terminal."""

from ..results.tables import StoredResults
from ..util.garbage import collecting_rarely
from .choices import Choices


@collecting_rarely()
def write_report(results: StoredResults, choices: Choices | None = None) -> None:
    """Write `report.html` and `figures/` into the results folder.

    People send these on, so they are made without the text that could be a credential.
    """
    from ..results.withholding import for_report
    from .analysis.findings import Findings
    from .page import write_page

    shown = for_report(results)
    write_page(Findings.of(shown, choices.relabelled(results, shown) if choices else None))


@collecting_rarely()
def print_summary(results: StoredResults, choices: Choices | None = None) -> None:
    """Print the ranked tables, the verdicts and the runs that did not finish."""
    from .analysis.findings import Findings
    from .brief import print_findings

    print_findings(Findings.of(results, choices))
