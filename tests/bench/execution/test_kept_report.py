"""A study with nothing to do keeps its report, and any change has it written again."""

import shutil
from unittest.mock import Mock

import pytest

from tissuebench import bench
from tissuebench.bench.api import run
from tissuebench.bench.execution.runner import Runner

STUDY = {
    "datasets": [{"simulator": "genes", "spots": 50, "genes": 4, "means": False}],
    "methods": ["identity"],
    "controls": False,
    "threads": 1,
}


@pytest.fixture
def is_written(tmp_path, monkeypatch):
    """Run the study, and say whether that wrote a report."""

    def write(results):
        (results.folder.path / "report.html").write_text("ours")

    monkeypatch.setattr(run, "write_report", Mock(wraps=write))

    def run_again(**changes):
        run.write_report.reset_mock()
        bench.run_study(STUDY | changes, tmp_path, quiet=True)
        assert (tmp_path / "report.html").read_text() == "ours"
        return run.write_report.called

    assert run_again()
    return run_again


def test_only_a_change_has_the_report_written_again(is_written, tmp_path):
    assert not is_written()
    changes = [
        (tmp_path / "report.html").unlink,
        lambda: (tmp_path / "report.html").write_text("of some methods"),
        next(tmp_path.glob("runs/*/scores.json")).unlink,
        lambda: shutil.rmtree(tmp_path / "datasets"),
    ]
    for change in changes:
        change()
        assert is_written()
        assert not is_written()
    assert is_written(description="Another study")


def test_an_interrupted_study_leaves_no_earlier_report(is_written, tmp_path, monkeypatch):
    next(tmp_path.glob("runs/*/scores.json")).unlink()
    monkeypatch.setattr(Runner, "run_series", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        is_written()
    assert not (tmp_path / "report.html").exists()
