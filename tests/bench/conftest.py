import sys
import textwrap

import pytest

from tissuebench import bench
from tissuebench.bench.commands.main import main

PREAMBLE = """
import os, sys, time
import numpy as np
from tissuebench.methods import *
smoother = method(output="expression", scale="counts")
"""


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
        study.setdefault("datasets", [{"simulator": "genes", "spots": 50, "genes": 4}])
        study = {"methods": methods, "controls": False, "threads": 1} | study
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
