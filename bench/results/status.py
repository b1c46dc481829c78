"""Works out the status that the tables give a run, from its record and today's study."""

from ..records.plan import Run
from ..records.results import MIB, RunRecord, Scores
from ..scoring.groups import ScoreGroup
from ..scoring.registry import score_groups
from ..util.units import format_size


def with_final_status(run: Run, record: RunRecord | None, scores: Scores | None) -> RunRecord:
    """Return the record as the tables show it: `ok` only within the limits and fully scored."""
    if record is None:
        return RunRecord(status="skipped", message="not run yet")
    if record.status != "ok" or record.data is None:
        return record
    change: dict[str, object]
    passed = _limit_passed(run, record) if run.limits != record.limits else None
    if passed:
        status, reason = passed
        change = {"status": status, "message": f"finished earlier, but {reason}"}
    elif record.skipped:
        change = {"status": "projected"}
    else:
        change = _change_for_scores(score_groups(run, record.data), scores)
    return record.model_copy(update=change)


def _change_for_scores(groups: list[ScoreGroup], scores: Scores | None) -> dict[str, object]:
    """Give the fields of a finished run's record that change if it lacks scores or clusters."""
    if not all(group.is_complete(scores) for group in groups):
        if scores and scores.error:
            status = "skipped" if scores.interrupted else "error"
            return {"status": status, "message": scores.error, "interrupted": scores.interrupted}
        return {"status": "skipped", "message": "not scored yet"}
    if scores is None:
        return {}
    no_fits = [scores.groups[group.key].no_fit for group in groups]
    reasons = dict.fromkeys(each for each in [*scores.failures.values(), *no_fits] if each)
    return {"message": "; ".join(reasons)} if reasons else {}


def _limit_passed(run: Run, record: RunRecord) -> tuple[str, str] | None:
    """Return the status and the reason for a limit that a finished run is over, if any."""
    cost = record.cost
    limits = run.limits
    gpu_mib = cost.gpu_reserved_mib or cost.gpu_process_mib or 0
    if limits.memory and (cost.peak_rss_mib or 0) * MIB > limits.memory:
        return "out_of_memory", f"needed more than the limit of {format_size(limits.memory)}"
    if limits.gpu_memory and gpu_mib * MIB > limits.gpu_memory:
        return "gpu_out_of_memory", f"passed the GPU limit of {format_size(limits.gpu_memory)}"
    if limits.time and (cost.wall_s or 0) > limits.time:
        return "timeout", f"passed the time limit of {limits.time:g} s"
    return None
