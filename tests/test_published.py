"""The published results open, and the manual's tables and figures are made from them.

To bring the manual up to date, run results/manual.py.
"""

import gzip
import math
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from PIL import Image

from tissuebench.bench.reporting.analysis.findings import Findings
from tissuebench.bench.reporting.figures.cost import cost_plots
from tissuebench.bench.reporting.text.paragraph import methods_paragraph
from tissuebench.bench.study.schema import load_study

RESULTS = Path(__file__).parents[1] / "results"
FOLDERS = [path for path in sorted(RESULTS.glob("[!_]*/[!_]*")) if path.is_dir()]
manual = SimpleNamespace(**runpy.run_path(str(RESULTS / "manual.py")))
each_folder = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


def opened(folder):
    return manual.published(folder.relative_to(RESULTS).as_posix())


def count_variants(method):
    sweeps = {} if isinstance(method, str) else method.get("sweep", {})
    return math.prod(map(len, sweeps.values()))


@each_folder
def test_a_folder_opens_with_its_tables_and_one_version(folder):
    results = opened(folder)
    runs, scores = pd.read_csv(folder / "runs.csv"), pd.read_csv(folder / "metrics.csv.gz")
    assert list(results.runs["status"]) == list(runs["status"])
    assert list(results.runs["wall_s"]) == pytest.approx(list(runs["wall_s"]), nan_ok=True)
    assert list(results.metrics["value"]) == pytest.approx(list(scores["value"]), nan_ok=True)
    assert not results.outdated
    # The authors' packages need different versions of Python and of libraries.
    mixed = ("authors", "real", "real-cellcharter", "repositories", "repository-hergast")
    packages = ["tissuebench"] if folder.name in mixed else results.versions
    assert {len(results.versions[package]) for package in packages} == {1}


@each_folder
def test_a_folder_has_the_study_that_made_it(folder):
    (study,) = folder.glob("*.toml")
    plan, source = opened(folder).manifest.plan, load_study(study)
    assert plan.name == study.stem
    datasets = source.content["datasets"]
    if datasets[0].get("simulator") == "twin":  # whose settings hold a path, so it has no digest
        (dataset,) = datasets
        sections = dataset.get("sweep", {}).get("section", [None])
        assert {run.dataset.swept.get("section") for run in plan.runs} == set(sections)
        variants = sum(map(count_variants, source.content["methods"]))
        assert len(plan.runs) == len(sections) * variants * source.content["replicates"]
    else:
        assert plan.file_digest == source.digest
    assert not [note for note in plan.notes if note.startswith("Changed from")]


@each_folder
def test_a_folder_names_no_place_on_the_machine(folder):
    text = gzip.decompress((folder / "records.json.gz").read_bytes()).decode()
    assert not re.findall(
        r"/(?:tmp|home|root|work|Users)/", text + (folder / "runs.csv").read_text()
    )


def test_the_real_report_is_brief_and_takes_no_ablation_for_a_picked_variant():
    findings = Findings.of(manual.published("accuracy/real"))
    paragraph = methods_paragraph(findings)
    assert findings.full_of == {"hergast-spatial": "hergast"}
    assert "picked" not in paragraph
    assert len(paragraph.split()) < 275


def test_a_stage_has_one_colour_on_every_page_of_the_real_report():
    plots = cost_plots(Findings.of(manual.published("accuracy/real")))
    legends = [plot.figure.legends[0] for plot in plots if plot.title.startswith("Time by stage")]
    keys = {
        (text.get_text(), patch.get_facecolor())
        for legend in legends
        for text, patch in zip(legend.get_texts(), legend.get_patches(), strict=True)
    }
    assert len(legends) > 1
    assert len(keys) == len(dict(keys))


def test_the_folders_stay_small():
    kept = [file for kind in ("*.gz", "*.npz", "runs.csv") for file in RESULTS.rglob(kind)]
    assert 0 < sum(file.stat().st_size for file in kept) < 15e6


def test_the_manuals_tables_are_those_of_the_folders():
    pages = [page.read_text("utf-8") for page in manual.PAGES]
    assert sorted(name for page in pages for _, name in manual.TABLE.findall(page)) == sorted(
        manual.TABLES
    )
    for page in pages:
        assert page == manual.with_tables(page)


@pytest.mark.parametrize("figure", manual.FIGURES, ids=lambda figure: figure.name)
def test_the_manuals_figures_are_drawn_from_the_folders(figure):
    with Image.open(figure) as picture:
        assert picture.text["Source"] == manual.source_of(figure)
