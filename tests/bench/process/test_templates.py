"""A copy of a template must be as good as a fresh interpreter."""

import os
import signal
from dataclasses import replace
from threading import Event

import pandas as pd
import psutil
import pytest

from tissuebench import bench
from tissuebench.bench.process import templates
from tissuebench.bench.process.child import Child
from tissuebench.bench.process.machine import Slot
from tissuebench.bench.usage.entries import read_journal

pytestmark = pytest.mark.linux

SLOT = Slot((), 1, 2**32, 1)
HELPER = "import os\nimported_by, calls = os.getpid(), []\n"
METHOD = """
import os, time
import helper
from tissuebench.methods import method
helper.calls.append(1)
{}
@method(output="labels")
def f(adata, pid=os.getpid(), by=helper.imported_by, calls=len(helper.calls),
      edited=hasattr(helper, "edited")): ...
"""


@pytest.fixture
def step(tmp_path, monkeypatch):
    """Run some code in a copy of a template that has imported `helper`."""
    (code := tmp_path / "code").mkdir()
    (code / "helper.py").write_text(HELPER)
    paths = [str(code), os.environ.get("PYTHONPATH")]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(filter(None, paths)))
    pool = templates.Templates(SLOT)

    def run(line="", preload=("helper",), **options):
        (tmp_path / "mine.py").write_text(METHOD.format(line))
        (journal := tmp_path / "journal").write_bytes(b"")
        request = {"reference": "mine.py:f", "base": str(tmp_path)}
        request["kind"] = ["tissuebench.methods", "Method"]
        options |= {"journal": journal, "templates": pool, "preload": preload, "cancel": Event()}
        return Child("worker.steps:describe", request, SLOT, tmp_path / "log", **options).run()

    yield run
    pool.close()


def facts(outcome):
    assert outcome.status == "ok", outcome.message
    return outcome.value["defaults"]


def test_copies_share_imports_and_nothing_else(step, tmp_path):
    first, second = facts(step()), facts(step("print('said')"))
    assert first["by"] == second["by"]
    assert len({first["pid"], second["pid"], first["by"]}) == 3
    assert first["calls"] == second["calls"] == 1
    assert str(tmp_path / "code/helper.py") in {e.path for e in read_journal(tmp_path / "journal")}
    assert (tmp_path / "log").read_text() == "said\n"


def test_an_edit_to_what_was_imported_starts_a_new_template(step, tmp_path):
    before = facts(step())
    (tmp_path / "code/helper.py").write_text(HELPER + "edited = True\n")
    assert facts(step())["edited"]
    assert not psutil.pid_exists(before["by"])


def test_a_template_that_was_started_early_is_the_one_that_is_used(tmp_path):
    pool = templates.Templates(SLOT)
    spec = Child("", {}, SLOT, tmp_path / "log", preload=("json",)).template_spec
    others = set(psutil.Process().children())
    pool.start(spec, tmp_path)
    started = set(psutil.Process().children()) - others
    pool.settle(Event())
    assert pool.ready(spec, tmp_path, Event())
    assert set(psutil.Process().children()) - others == started
    pool.start(replace(spec, modules=("csv",)), tmp_path)
    pool.close()
    assert set(psutil.Process().children()) <= others
    assert not list(tmp_path.iterdir())


def test_a_copy_dies_alone(step):
    template = facts(step())["by"]
    assert "signal 11" in step("os.kill(os.getpid(), 11)").message
    assert "status 3" in step("os._exit(3)").message
    assert step("time.sleep(60)", memory=2**20).status == "out_of_memory"
    assert facts(step())["by"] == template


def test_a_killed_template_is_the_machines_doing(step):
    assert step("os.kill(helper.imported_by, 9); time.sleep(60)").interrupted
    os.kill(template := facts(step())["by"], signal.SIGKILL)
    assert facts(step())["by"] != template


def test_without_a_template_there_is_a_fresh_interpreter(step):
    found = facts(step(preload=("no_such_module",)))
    assert found["pid"] == found["by"]


@pytest.mark.usefixtures("real_steps")
@pytest.mark.slow
def test_a_study_comes_out_as_with_fresh_interpreters(tmp_path, monkeypatch):
    study = {"datasets": [{"simulator": "tissue", "spots": 200, "genes": 30}], "threads": 1}
    study |= {"methods": ["pca"], "controls": False, "own_pipelines": False}
    study["clusterers"] = ["leiden", "kmeans"]
    others = set(psutil.Process().children(recursive=True))
    monkeypatch.setattr(templates, "LEAST_SLOT_MEMORY", 0)
    copied = bench.run_study(study, tmp_path / "copied", report=False, quiet=True)
    assert set(psutil.Process().children(recursive=True)) <= others
    monkeypatch.setattr(templates, "LEAST_SLOT_MEMORY", 2**60)
    fresh = bench.run_study(study, tmp_path / "fresh", report=False, quiet=True)

    pd.testing.assert_frame_equal(copied.metrics, fresh.metrics, check_exact=True)
    for column in ("baseline_rss_mib", "peak_rss_mib"):
        assert copied.runs[column][0] == pytest.approx(fresh.runs[column][0], rel=0.03)

    def used(results):
        folder, (run,) = results.folder, results.manifest.plan.runs
        names = folder.dataset_build(run).used, folder.record(run).used, *folder.scores(run).used
        return [set(folder.usage(name).files.items()) for name in names]

    for ours, theirs in zip(used(copied), used(fresh), strict=True):
        assert theirs <= ours
        extra = {place.removeprefix("<tissuebench>/bench/worker/") for place, _ in ours - theirs}
        assert extra == {"template.py", "pages.py"}
