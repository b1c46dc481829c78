"""Estimates how long a study's remaining runs will take, from the runs that its folder holds.

It goes by runs of the same method on other replicates, sections or sizes, including projected ones.
So a new folder gives no estimate.
"""

import math
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from threading import RLock

from ..records.plan import DatasetSpec, Run
from ..records.results import LIMIT_STATUSES, Manifest
from ..records.storage import read_record
from ..scoring.groups import prediction_files
from ..store.earlier import EARLIER
from ..store.folder import MANIFEST, ResultsFolder
from ..util.hashing import digest
from .runner import is_done

STEEPEST = 3  # exponent of growth; more than that between two sizes is noise
# A large study is not estimated anew after every run, which would slow it.
FEW_RUNS = 100
REST_PER_RUN_S = 0.005


@dataclass
class Timings:
    """Holds the seconds that one kind of work took on a family of like datasets."""

    by_size: dict[int, dict[str, float]] = field(default_factory=dict)  # and then by a name

    def at(self, size: int) -> float | None:
        """Estimate the seconds at a size, by a power law between the nearest sizes.

        Beyond the largest size, time grows at least in proportion.
        """
        means = {n: max(fmean(each.values()), 1e-3) for n, each in self.by_size.items()}
        if size in means or not means:
            return means.get(size)
        below = sorted(n for n in means if n < size)
        above = sorted(n for n in means if n > size)
        if not below:
            return means[above[0]] * size / above[0]
        nearest = below[-1]
        if len(means) == 1:
            return means[nearest] * (size / nearest)
        other = above[0] if above else below[-2]
        exponent = math.log(means[other] / means[nearest]) / math.log(other / nearest)
        if not above:
            exponent = min(max(exponent, 1), STEEPEST)
        return float(means[nearest] * (size / nearest) ** exponent)


@dataclass
class Forecast:
    """Estimates the time that is left, and learns from each run as it finishes."""

    folder: ResultsFolder
    series: Sequence[Sequence[Run]]
    jobs: int
    outdated: Collection[str] = ()
    _timings: dict[object, Timings] = field(default_factory=dict)
    _stopped_at: dict[object, int] = field(default_factory=dict)  # the least size to meet a limit
    _began: dict[str, float] = field(default_factory=dict)
    _estimates: dict[str, float | None] = field(default_factory=dict)
    _longest_series: Sequence[Run] = ()
    _is_stale: bool = True
    _rests_until: float = 0
    _lock: RLock = field(default_factory=RLock)

    def sentence(self) -> str:
        """Say how many runs are left, and how long they will take."""
        left = self.left()
        count = len(self._to_do)
        if not count:
            return "Every run is already done."
        text = f"{count:,} still to do"
        if left:
            text += f", in {left}"
        unknown = list(self._estimates.values()).count(None)
        if unknown:
            return f"{text}. The folder has no run like {unknown:,} of them."
        return f"{text}, going by the runs in the folder."

    def left(self) -> str:
        """Word the time that is left, as in "about 5 min".

        It is "at least" that if some runs cannot be estimated, and empty if none can.
        """
        with self._lock:
            if self._is_stale and time.monotonic() >= self._rests_until:
                self._estimate()
                rest = REST_PER_RUN_S * max(len(self._to_do) - FEW_RUNS, 0)
                self._is_stale = False
                self._rests_until = time.monotonic() + rest
            now = time.monotonic()
            known = {
                run_id: max(seconds - (now - self._began.get(run_id, now)), 0)
                for run_id, seconds in self._estimates.items()
                if seconds is not None
            }
            in_a_row = sum(known.get(run.id, 0) for run in self._longest_series)
            seconds = max(sum(known.values()) / self.jobs, in_a_row)
            how = "about" if len(known) == len(self._estimates) else "at least"
        return f"{how} {_roughly(seconds)}" if seconds else ""

    def began(self, run: Run) -> None:
        self._began.setdefault(run.id, time.monotonic())

    def finished(self, run: Run) -> None:
        with self._lock:
            if run.id in self._to_do:
                self._to_do.remove(run.id)
                self._estimates.pop(run.id, None)
                self._learn(run)
                self._is_stale = True

    @cached_property
    def _to_do(self) -> set[str]:
        """Learn from the stored runs, and return the ids of those that are missing or outdated."""
        runs = [run for each in self.series for run in each]
        for run in {run.id: run for run in [*self._earlier_runs(), *runs]}.values():
            self._learn(run)
        return {run.id for run in runs if run.id in self.outdated or not is_done(self.folder, run)}

    def _earlier_runs(self) -> Iterator[Run]:
        files = (self.folder.path / EARLIER / "tables").glob(f"*/{MANIFEST}")
        for file in [*sorted(files), self.folder.path / MANIFEST]:
            manifest = read_record(file, Manifest)
            if manifest:
                yield from manifest.plan.runs

    def _learn(self, run: Run) -> None:
        """Note how long each part of a stored run took."""

        def note(kind: object, seconds: float | None, name: str = run.id) -> None:
            if seconds is not None:
                timings = self._timings.setdefault((kind, _family(run.dataset)), Timings())
                timings.by_size.setdefault(_size(run.dataset), {})[name] = seconds

        record = self.folder.record(run)
        build = self.folder.dataset_build(run)
        if record is None or record.provisional:
            return
        note("dataset", build.seconds if build else None, run.dataset_id)
        method = _method(run)
        cost = record.cost
        size = _size(run.dataset)
        if record.status in LIMIT_STATUSES:
            limited = method, run.project_epochs, record.limits
            note(limited, cost.wall_s)
            key = limited, _family(run.dataset)
            self._stopped_at[key] = min(size, self._stopped_at.get(key, size))
        elif record.status == "ok":
            note((method, "setup"), cost.setup_s)
            calls = len(set(prediction_files(run, record.data).values())) if record.data else 1
            whole = record.projected_wall_s or cost.wall_s
            note((method, None), None if whole is None else whole * max(calls, 1))
            if run.project_epochs:
                note((method, run.project_epochs), cost.wall_s)
            scores = self.folder.scores(run)
            note((method, run.project_epochs, "scores"), scores.seconds if scores else 0)

    def _estimate(self) -> None:
        """Estimate each remaining run, and find the series that will take longest."""
        datasets: set[str] = set()
        longest = 0.0
        for series in self.series:
            is_skipped = False
            total = 0.0
            for run in (run for run in series if run.id in self._to_do):
                seconds, is_stopped = (0.0, True) if is_skipped else self._of_run(run)
                is_new = run.dataset_id not in datasets and not is_skipped
                if seconds and is_new:
                    datasets.add(run.dataset_id)
                    if not self.folder.dataset(run).exists():
                        seconds += self._at("dataset", run) or 0
                self._estimates[run.id] = seconds
                is_skipped = is_stopped
                total += seconds or 0
            if total > longest:
                longest = total
                self._longest_series = series

    def _of_run(self, run: Run) -> tuple[float | None, bool]:
        """Estimate a run's seconds, and whether it will meet a limit and skip larger sizes."""
        method = _method(run)
        size = _size(run.dataset)
        limited = method, run.project_epochs, run.limits
        least = self._stopped_at.get((limited, _family(run.dataset)), math.inf)
        if size >= least:
            return (self._at(limited, run) if size == least else 0), True
        seconds = self._at((method, run.project_epochs), run)
        if seconds is None:
            return None, False
        if run.limits.time and seconds > run.limits.time:
            return run.limits.time, True
        # Starting a process costs much the same at any size.
        setups = self._timings.get(((method, "setup"), _family(run.dataset)), Timings()).by_size
        setup = fmean(setups[min(setups, key=lambda n: abs(n - size))].values()) if setups else 0
        scoring = self._at((method, run.project_epochs, "scores"), run) or 0
        return seconds + setup + scoring, False

    def _at(self, kind: object, run: Run) -> float | None:
        timings = self._timings.get((kind, _family(run.dataset)), Timings())
        return timings.at(_size(run.dataset))


def _method(run: Run) -> object:
    """Return a key for all that a run's time depends on, except its data."""
    own = digest(run.method.settings_for(run.dataset))
    return run.method.fingerprint, own, run.output, run.device, run.threads


def _family(dataset: DatasetSpec) -> object:
    """Return a key that the sizes of one simulation share, or the sections of one collection."""
    if dataset.collection and not dataset.simulator:
        return dataset.task, dataset.collection
    return dataset.task, dataset.series


def _size(dataset: DatasetSpec) -> int:
    """Return the number of spots. Real sections all count as 1, since theirs is not yet known."""
    spots = dataset.settings.get("spots")
    return spots if isinstance(spots, int) and spots > 0 else 1


def _roughly(seconds: float) -> str:
    if seconds < 90:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"
