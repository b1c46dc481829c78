import json
import sys
import textwrap
from pathlib import Path

import pytest

from tissuebench import bench
from tissuebench.bench.commands.main import main
from tissuebench.bench.execution import copy_prediction, prepare
from tissuebench.bench.execution.score import complete_scores
from tissuebench.bench.execution.steps import Steps
from tissuebench.bench.process import isolated
from tissuebench.bench.process.child import StepOutcome
from tissuebench.bench.records.plan import Run
from tissuebench.bench.records.results import DatasetRecord, Scores
from tissuebench.bench.store.folder import ResultsFolder
from tissuebench.bench.worker.blame import message_of

PREAMBLE = """
import os, sys, time
import numpy as np
from tissuebench.methods import *
smoother = method(output="expression", scale="counts")
# This file in the project itself, outside the run's private working folder.
ORIGINAL = "/" + __file__.rpartition("/.partial-")[2].partition("/")[2]
PROJECT = os.path.dirname(ORIGINAL)
"""


def score(request, channel):
    run, scores = Run(**request["run"]), Scores(**request["scores"])
    folder, data = ResultsFolder(Path(request["folder"])), DatasetRecord(**request["data"])
    complete_scores(folder, run, data, scores, str(request["planned_at"]))
    return scores.model_dump()


IN_PROCESS = {
    "execution.prepare:prepare": prepare.prepare,
    "execution.prepare:export_text": prepare.export_text,
    "execution.copy_prediction:take_prediction": copy_prediction.take_prediction,
    "execution.score:score": score,
}
in_a_child, expecting = Steps.child, Steps.expect


def in_this_process(self, step, request, **options):
    if step not in IN_PROCESS or options.get("traced"):
        return in_a_child(self, step, request, **options)
    options["log"].touch()
    try:
        return StepOutcome("ok", value=IN_PROCESS[step](json.loads(json.dumps(request)), None))
    except (ValueError, OSError) as error:
        return StepOutcome("error", message_of(error))


@pytest.fixture(scope="package", autouse=True)
def own_steps_in_process():
    """Datasets and scores are made here, unless users' code has a part. Methods keep a process."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Steps, "child", in_this_process)
        patch.setattr(Steps, "expect", lambda *arguments, **options: None)
        yield


@pytest.fixture
def real_steps(monkeypatch):
    """For tests of what those steps use or cost, or of a study as users run it."""
    monkeypatch.setattr(Steps, "child", in_a_child)
    monkeypatch.setattr(Steps, "expect", expecting)


@pytest.fixture(scope="package", autouse=True)
def own_ledger(tmp_path_factory):
    """What the tests' methods write is not entered in the contributor's own ledger."""
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("user-cache")
        patch.setattr(isolated, "user_cache", lambda: folder)
        yield


@pytest.fixture(autouse=True)
def forget_user_methods(monkeypatch):
    """`apply` imports `mine.py` into this process, where the next test would find it."""
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    sys.modules.pop("mine", None)


@pytest.fixture(scope="session")
def write_methods():
    """Write `mine.py`. `@smoother` declares an imputation method, the quickest kind to score."""

    def write(folder, code):
        (folder / "mine.py").write_text(PREAMBLE + textwrap.dedent(code))
        return str(folder / "mine.py")

    return write


@pytest.fixture(scope="session")
def run_small():
    """Run methods on a tiny `genes` slide, without controls or a report."""

    def run(out, methods, *, options=None, **study):
        slide = {"simulator": "genes", "spots": 50, "genes": 4, "means": False}  # one truth
        study.setdefault("datasets", [slide])
        study = {
            "methods": methods,
            "controls": False,
            "own_pipelines": False,
            "threads": 1,
        } | study
        return bench.run_study(study, out, report=False, quiet=True, **(options or {}))

    return run


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Call the command line in an empty folder; gives the status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return call
