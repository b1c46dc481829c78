"""Opens, merges and shares results, and shows them in a notebook as tables and figures."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..reporting import write_report
from ..reporting.choices import Choices
from ..results.merge import merge_results, plans_in
from ..results.sharing import WITHHELD, copy_records
from ..results.tables import StoredResults, read_results
from ..scoring.registry import task_named
from ..store.shared_folder import open_folder
from ..util.garbage import collecting_rarely

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..reporting.analysis.findings import Findings


@dataclass(frozen=True, repr=False, eq=False)
class Results(StoredResults):
    """A study's results. A notebook shows them as the report's ranked tables.

    Each `plot_` function gives one of the report's figures, as a matplotlib figure.

    Attributes
    ----------
    runs, metrics, stages
        The three tidy tables, as pandas DataFrames.
    slides
        The scores of each slide, where several were fitted together. Empty otherwise.
    tuning
        Each run of a tuned method's variants, and which was chosen. Empty if none is tuned.
    """

    choices: Choices = field(default_factory=Choices)

    def choose(
        self,
        methods: str | Sequence[str] = (),
        rank_by: str = "",
        against: str = "",
        data: str | Sequence[str] = (),
    ) -> "Results":
        """Return these results, to be summarised and drawn otherwise. The tables stay whole.

        Parameters
        ----------
        methods
            Those to show, controls included. A name without settings stands for all its variants.
        rank_by
            A metric to rank by, in place of the headline one.
        against
            The method to compare each of the others with, in place of the first.
        data
            The datasets or collections to show, by their names in the tables.
        """
        choices = Choices(_as_list(methods), rank_by, against, _as_list(data))
        choices.applied_to(self)  # to refuse them now
        return replace(self, choices=choices)

    def collections(self) -> Any:
        """Return a DataFrame of each method's rank, mean, interval and median across sections."""
        from ..reporting.tables.ablations import collections_with_ablations

        return collections_with_ablations(self._findings(shorten=False))

    def curves(self) -> Any:
        """Return a DataFrame of each method's mean and interval at each level of each step."""
        from ..reporting.tables.curves import curves_frame

        findings = self._findings(shorten=False)
        return curves_frame([each for task in findings.tasks for each in findings.curves(task)])

    def ablations(self) -> Any:
        """Return a DataFrame of each ablation's paired difference from its full method."""
        from ..reporting.tables.ablations import ablations_frame

        findings = self._findings(shorten=False)
        return ablations_frame([one for task in findings.tasks for one in findings.families(task)])

    def differences(self) -> Any:
        """Return a DataFrame of the paired comparisons across sections or simulated replicates."""
        from ..reporting.tables.evidence import differences_frame

        return differences_frame(self._findings(shorten=False).every_collection)

    def summary(self) -> Any:
        """Return a DataFrame of each method's rank, and its scores' means and 95% intervals."""
        from ..reporting.tables.summary import summary_frame

        return summary_frame(self._findings(shorten=False))

    def plot_overview(self, title: str = "") -> "Figure":
        """Draw the methods against the collections or sections, with accuracy, time and memory.

        Parameters
        ----------
        title
            Words of the figure's title, if the report has several of this kind.
        """
        return self._figure("Overview", title)

    def consensus(self, section: str = "") -> Any:
        """Return an unlabelled section as AnnData, with the consensus and each method's clusters.

        Parameters
        ----------
        section
            Its name in the report, if there are several.
        """
        runs = self.manifest.plan.runs
        self.require_unchanged(runs)
        for task in (task_named(run.dataset.task) for run in runs):
            if task.without_labels:
                return task.annotated(self, section)
        raise InputError(f"{self.folder.path} has no section that was run with n_clusters")

    def plot_scores(self, title: str = "") -> "Figure":
        """Draw each method's headline score.

        Parameters
        ----------
        title
            Words of the figure's title, if the report has several of this kind. With "paired",
            it shows the first method's lead over the others.
        """
        return self._figure("Scores", title)

    def plot_sweep(self, title: str = "") -> "Figure":
        """Draw the headline score against a swept setting, or a step such as `thin`.

        Parameters
        ----------
        title
            The setting, or other words of the figure's title, if the report has several.
        """
        return self._figure("Settings", title)

    def plot_ablations(self, title: str = "") -> "Figure":
        """Draw what each ablation changes in its full method's score.

        Parameters
        ----------
        title
            The full method, or other words of the figure's title, if the report has several.
        """
        return self._figure("Ablations", title)

    def plot_cost(self, title: str = "") -> "Figure":
        """Draw time and memory: against the number of spots, against accuracy, or by stage.

        Parameters
        ----------
        title
            Words of the figure's title, if the report has several of this kind.
        """
        return self._figure("Cost", title)

    def plot_maps(self, title: str = "") -> "Figure":
        """Draw each method's clusters, or its values of one gene, beside the truth.

        Parameters
        ----------
        title
            Words of the figure's title, if the report has several of this kind.
        """
        self.require_unchanged(self.manifest.plan.runs)
        return self._figure("Maps", title)

    def __repr__(self) -> str:
        from ..reporting.brief import findings_as_text

        return findings_as_text(self._findings())

    def _repr_html_(self) -> str:
        from ..reporting.brief import findings_as_html

        return findings_as_html(self._findings())

    def _figure(self, section: str, title: str) -> "Figure":
        from ..reporting.figures.sections import figure_titled

        return figure_titled(self._findings(), section, title)

    def _findings(self, *, shorten: bool = True) -> "Findings":
        from ..reporting.analysis.findings import Findings

        return Findings.of(self, self.choices, shorten=shorten)


def load_results(path: Path | str) -> Results:
    """Build the tables from the records in a results folder, and write nothing.

    Parameters
    ----------
    path
        The folder. Its study need not be finished.
    """
    return Results(**vars(read_results(path)))


@collecting_rarely()
def make_report(
    folders: Path | str | Sequence[Path | str],
    out: Path | str | None = None,
    *,
    methods: str | Sequence[str] = (),
    rank_by: str = "",
    against: str = "",
    data: str | Sequence[str] = (),
    beside: Path | str | None = None,
) -> Results:
    """Rebuild a folder's tables and report from its records, or merge folders into `out`.

    Parameters
    ----------
    folders
        One results folder, or several.
    out
        The folder to merge them into. Default: the one folder itself.
    methods, rank_by, against, data
        What the report shows, as in `Results.choose`.
    beside
        "real" for our published runs, or a results folder. Its runs of the same datasets are
        merged with these, by default into the subfolder `beside-NAME`.
    """
    paths = [folders] if isinstance(folders, Path | str) else folders
    if not paths or (len(paths) > 1 and out is None):
        raise InputError("give one results folder, or several and --out to merge them into")
    in_place = out is None or [Path(out).resolve()] == [Path(path).resolve() for path in paths]
    if beside is not None:
        from .beside import merge_beside  # which brings the planner and all the readers

        folder = merge_beside(plans_in(paths), beside, None if in_place else out)
    elif in_place:
        folder = open_folder(paths[0])
    else:
        folder = merge_results(paths, str(out))
    with folder.lock("tables"):
        results = Results(**vars(read_results(folder)))
        results.write_tables()
        results = results.choose(methods, rank_by, against, data)
        write_report(results, results.choices)
    return results


@collecting_rarely()
def share_results(
    folder: Path | str, out: Path | str, *, keep: str | Sequence[str] = (), labels: bool = False
) -> Results:
    """Copy a results folder for publishing, without its data, predictions, logs, paths or secrets.

    The copy has the same numbers. Its report has no maps, and others can merge their runs with it.
    Text that could be private is replaced by placeholders, and a line says which.

    Parameters
    ----------
    folder
        The results folder.
    out
        A new folder for the copy.
    keep
        Settings of your own whose text is to be published as you typed it.
    labels
        Also publish each spot's predicted clusters, without its name or place. Whoever has the
        same sections can then draw your methods' maps, and score them by new metrics.
    """
    source = load_results(folder)
    if source.outdated:
        raise InputError(f"{folder} has outdated runs; run its study again before you share it")
    copy = copy_records(source.folder, out, _as_list(keep), labels=labels)
    shared = load_results(copy.path)
    shared.write_tables()
    for note in shared.manifest.plan.notes:
        if note.startswith(WITHHELD):
            print(note, file=sys.stderr)
    return shared


def _as_list(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
