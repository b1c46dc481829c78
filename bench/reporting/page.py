"""Write `report.html`, and the files in `figures` that it links to."""

import base64
import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ..results.allowed_text import PLACEHOLDER
from ..results.tables import write_csv
from ..util.files import write_text
from .analysis.findings import Findings
from .analysis.names import with_stored_labels
from .exports import Exports
from .figures.canvas import SCREEN_DPI, Plot, theme
from .figures.saving import save_figure
from .figures.sections import SECTIONS
from .figures.slides import Slide
from .tables.ablations import ablation_tables, ablations_frame, collections_with_ablations
from .tables.by_slide import slide_tables
from .tables.curves import curves_frame, robustness_tables
from .tables.evidence import (
    collection_table,
    differences_frame,
    leads_table,
    spread_table,
)
from .tables.failures import failures_table
from .tables.grids import grid_tables
from .tables.overall import false_signal_table, overall_table, paper_tables
from .tables.published import published_table
from .tables.settings import settings_frame, settings_latex, settings_table
from .tables.summary import board_tables, summary_frame
from .tables.table import Table
from .tables.tuning import tuning_table
from .templates import SCRIPT, SCRIPT_HASH, render
from .text.paragraph import methods_paragraph
from .text.verdicts import notices, verdict

MAX_FAILURES = 200
MAX_SWEEP_FIGURES = 24
MAX_EMBEDDED = 20 * 2**20  # bytes of one section's figures; those past it are only linked
MAX_OPEN = 3  # datasets whose maps and tables are not folded away
MOST_FIGURES = {"Settings": MAX_SWEEP_FIGURES}
LATEX_FLOATS = 16
LATEX_PREAMBLE = "% Needs \\usepackage{booktabs,graphicx}.\n"


@dataclass(frozen=True)
class SavedFigure:
    """A figure that has been written to its files, as the page needs it."""

    title: str
    caption: str
    png: str  # in base 64, so that the page is one file; empty if there was no room
    width: int
    files: list[Path]
    dataset: str


def write_page(findings: Findings) -> None:
    """Write the page, with its figures, tables and methods paragraph as files too."""
    folder = findings.results.folder.path
    exports = Exports(folder)
    with theme():
        plots = {name: draw(findings) for name, draw in SECTIONS.items()}
        figures = {
            name: _saved(itertools.islice(each, MOST_FIGURES.get(name)), exports, findings)
            for name, each in plots.items()
        }
        gaps = _gaps(findings, more_sweeps=next(plots["Settings"], None) is not None)
    overall = _overall_tables(findings)
    ablations = [table for task in findings.tasks for table in ablation_tables(findings, task)]
    grids = [table for task in findings.tasks for table in robustness_tables(findings, task)]
    grids += grid_tables(findings)
    by_collection = _by_collection(findings, shown_above=overall)
    by_dataset = _by_dataset(findings)
    groups = [*by_collection.values(), *by_dataset.values()]
    detailed = [table for group in groups for table in group]
    every = [table for table in overall if table not in detailed] + ablations + grids + detailed
    paragraph = methods_paragraph(findings)
    settings = settings_table(findings)
    texts = [paragraph, *(cell.text for row in settings.rows for cell in row)]
    messages = findings.results.runs["message"]
    page = render(
        "report.html.jinja",
        plan=findings.results.manifest.plan,
        findings=findings,
        notices=notices(findings),
        verdicts={task: verdict(findings, task) for task in findings.tasks},
        overall=overall,
        failures=failures_table(findings, MAX_FAILURES),
        figures=figures,
        gaps=gaps,
        tables={"Ablations": ablations, "Settings": grids},
        by_collection=by_collection,
        most_open=MAX_OPEN,
        script=SCRIPT,
        script_hash=SCRIPT_HASH,
        by_dataset=by_dataset,
        table_files=_export_tables(findings, every, exports),
        paragraph=paragraph,
        has_placeholders=any(PLACEHOLDER.search(text) for text in [*texts, *messages]),
        paragraph_file=_export_text(exports, "methods", "txt", paragraph + "\n"),
        settings=settings,
        settings_files=_export_settings(settings, exports),
    )
    write_text(folder / "report.html", page)


def _overall_tables(findings: Findings) -> list[Table]:
    """List the tables that stand under the verdicts."""
    tables: list[Table | None] = []
    for task in findings.tasks:
        if task not in findings.accounts:
            tables += [overall_table(findings, task), false_signal_table(findings, task)]
    for account in findings.accounts.values():
        tables += account.tables
    tables.append(tuning_table(findings.results))
    return [table for table in tables if table]


def _by_collection(findings: Findings, shown_above: list[Table]) -> dict[str, list[Table]]:
    """Give the tables that compare methods across sections, under each collection's name."""
    found: dict[str, list[Table]] = {}
    for task, headlines in findings.collections.items():
        suffix = f", {task}" if len(findings.tasks) > 1 else ""
        others = [each for own in findings.other_views[task].values() for each in own]
        for place, each in enumerate([*headlines, *others]):
            tables: list[Table | None] = []
            if len(each.boards) > 1:
                tables.append(collection_table(findings, each))
            tables.append(leads_table(findings, each))
            if place < len(headlines):
                tables += [spread_table(findings, each), published_table(findings, each)]
            new = [table for table in tables if table and table not in shown_above]
            found.setdefault(each.name + suffix, []).extend(new)
    return {name: group for name, group in found.items() if group}


def _by_dataset(findings: Findings) -> dict[str, list[Table]]:
    found: dict[str, list[Table]] = {}
    for account in findings.accounts.values():
        found |= {name: list(tables) for name, tables in account.details.items()}
    for board in findings.boards:
        if board.dataset.task in findings.accounts:
            continue
        ranked, *further = board_tables(findings, board)
        tables = [ranked, *slide_tables(findings, findings.with_ablations(board)), *further]
        found.setdefault(board.dataset.label, []).extend(tables)
    for detail in findings.details:
        found[detail.dataset].append(detail.table)
    return found


def _saved(plots: Iterable[Plot], exports: Exports, findings: Findings) -> list[SavedFigure]:
    shown = []
    room = MAX_EMBEDDED
    for plot in plots:
        files = exports.reserve(plot.title, "png", "pdf", "csv")
        png, pdf, csv = files
        save_figure(plot.figure, png=png, pdf=pdf)
        write_csv(csv, with_stored_labels(plot.table, findings.stored_labels))
        room -= png.stat().st_size
        encoded = base64.b64encode(png.read_bytes()).decode() if room > 0 else ""
        width = round(plot.figure.get_figwidth() * SCREEN_DPI)
        shown.append(SavedFigure(plot.title, plot.caption, encoded, width, files, plot.dataset))
    return shown


def _gaps(findings: Findings, *, more_sweeps: bool) -> dict[str, str]:
    """Say why a section of the page lacks figures that the study would support."""
    gaps = {}
    scored = [board for board in findings.headline_boards.values() if board.truth]
    lost = sum(Slide.of(findings, board) is None for board in scored)
    if lost:
        gaps["Maps"] = (
            f"{lost} of {len(scored)} datasets cannot be mapped: their data are no longer in the "
            "results folder's datasets/."
        )
    if more_sweeps:
        gaps["Settings"] = f"Only the first {MAX_SWEEP_FIGURES} figures of sweeps are drawn."
    return gaps


def _export_tables(findings: Findings, tables: list[Table], exports: Exports) -> list[Path]:
    paper = [table for task in findings.tasks for table in paper_tables(findings, task)]
    files = [_export_text(exports, "table", "tex", _latex(paper))] if paper else []
    files += [
        _export_text(exports, "summary", "tex", _latex(tables)),
        _export_text(exports, "summary", "md", "\n".join(table.markdown() for table in tables)),
    ]
    frames = {
        "summary": summary_frame(findings),
        "collections": collections_with_ablations(findings),
        "curves": curves_frame([one for task in findings.tasks for one in findings.curves(task)]),
        "ablations": ablations_frame(
            [f for task in findings.tasks for f in findings.families(task)]
        ),
        "differences": differences_frame(findings.every_collection),
    }
    for account in findings.accounts.values():
        frames |= account.frames
    frames |= {detail.file_title: detail.frame for detail in findings.details}
    for name, frame in frames.items():
        if len(frame):
            files += exports.reserve(name, "csv")
            write_csv(files[-1], with_stored_labels(frame, findings.stored_labels))
    return files


def _export_settings(table: Table, exports: Exports) -> list[Path]:
    csv, tex = exports.reserve("settings", "csv", "tex")
    write_csv(csv, settings_frame(table))
    write_text(tex, settings_latex(table))
    return [csv, tex]


def _latex(tables: list[Table]) -> str:
    # LaTeX gives up if too many tables wait for a place.
    batches = (tables[n : n + LATEX_FLOATS] for n in range(0, len(tables), LATEX_FLOATS))
    pages = ("\n".join(map(Table.latex, batch)) for batch in batches)
    return LATEX_PREAMBLE + "\\clearpage\n".join(pages)


def _export_text(exports: Exports, name: str, suffix: str, text: str) -> Path:
    (file,) = exports.reserve(name, suffix)
    write_text(file, text)
    return file
