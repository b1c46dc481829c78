"""Defines `tissuebench check`, which compares results with a baseline."""

from pathlib import Path

from ..errors import InputError
from ..util.files import write_text


def check(
    results: Path,
    /,
    *,
    baseline: Path,
    metric: tuple[str, ...] = (),
    tolerance: tuple[str, ...] = (),
    time: bool = False,
    memory: bool = False,
    allow_different_data: bool = False,
    allow_outdated: bool = False,
    strict: bool = False,
    markdown: Path | None = None,
    junit: Path | None = None,
) -> int:
    """Compare results with a baseline, and exit 1 if anything is worse or missing.

    Parameters
    ----------
    results
        A results folder.
    baseline
        A folder from `tissuebench baseline`, or another results folder.
    metric
        Gate only this metric; may be repeated. Default: all but the diagnostics.
    tolerance
        How far a mean may fall, such as ari=0.03 or l2=5%; may be repeated. A diagnostic that is
        given one is gated too.
    time
        Gate time too, where hardware, threads, jobs and device match. It may grow by 25%, or by
        0.5 s if that is more.
    memory
        Gate peak memory too, where they match. It may grow by 10%, or by 20 MiB if that is more.
    allow_different_data
        Take data that are not the baseline's as another draw of the same kind.
    allow_outdated
        Judge results though their code, files or packages have changed since, or are not here.
    strict
        Fail on an inconclusive comparison too.
    markdown
        Write the outcome to this file as Markdown.
    junit
        Write the outcome to this file as JUnit XML.
    """
    from ..gate import check_results

    for file in (markdown, junit):
        if file and file.exists() and not file.is_file():
            raise InputError(
                f"{file} is not a plain file; --markdown and --junit take a file's name"
            )
    outcome = check_results(
        results,
        baseline,
        metrics=metric,
        tolerances=_tolerances(tolerance),
        time=time,
        memory=memory,
        allow_different_data=allow_different_data,
        allow_outdated=allow_outdated,
        strict=strict,
    )
    outcome.print()
    if markdown:
        write_text(markdown, outcome.markdown())
    if junit:
        write_text(junit, outcome.junit())
    return 0 if outcome.passed else 1


def _tolerances(assignments: tuple[str, ...]) -> dict[str, str]:
    tolerances = {}
    for assignment in assignments:
        name, equals, amount = (part.strip() for part in assignment.partition("="))
        if not (name and equals):
            raise InputError(
                f"--tolerance takes METRIC=AMOUNT, such as ari=0.03, not {assignment!r}"
            )
        if name in tolerances:
            raise InputError(f"--tolerance gives {name} twice")
        tolerances[name] = amount
    return tolerances
