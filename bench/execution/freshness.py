"""Whether a stored record still stands.

A run's id covers its settings, data and the code known when it was planned. This covers the rest.
"""

from pathlib import Path

from ..hashing import file_digest
from ..results.records import LIMIT_STATUSES, RunRecord
from ..study.specs import Run
from .meter import MIB


def is_stale(run: Run, record: RunRecord, *, jobs: int, retry: bool) -> bool:
    if record.provisional or (retry and record.status != "ok"):
        return True
    if changed_source(run, record.sources):
        return True
    if record.status in LIMIT_STATUSES:
        # Jobs share out the cores and the default memory limit.
        return record.limits != run.limits or jobs < (record.jobs or 1)
    return record.status == "ok" and _exceeds_new_limits(run, record)


def changed_source(run: Run, sources: dict[str, str]) -> str | None:
    for name, digest in sources.items():
        file = Path(run.method.base, name)
        if not file.is_file() or file_digest(file) != digest:
            return name
    return None


def edited_since_planning(run: Run, loaded: dict[str, str], planned_at: float) -> str | None:
    """A file of the method that is no longer what the study's other runs may have used."""
    if changed := changed_source(run, loaded | run.method.sources):
        return changed
    # What a method imports only once it runs had no digest when the study was planned.
    late = (name for name in loaded if name not in run.method.sources)
    return next((n for n in late if Path(run.method.base, n).stat().st_mtime > planned_at), None)


def _exceeds_new_limits(run: Run, record: RunRecord) -> bool:
    cost, limits = record.cost, run.limits
    gpu_mib = max(cost.gpu_reserved_mib or 0, cost.gpu_process_mib or 0)
    used = [cost.wall_s or 0, (cost.peak_rss_mib or 0) * MIB, gpu_mib * MIB]
    allowed = [limits.time, limits.memory, limits.gpu_memory]
    changed = limits != record.limits
    return changed and any(a is not None and u > a for u, a in zip(used, allowed, strict=True))
