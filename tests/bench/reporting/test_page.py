import base64
import csv
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest

from tissuebench import bench
from tissuebench.bench.records.storage import write_record
from tissuebench.bench.reporting import write_report
from tissuebench.bench.reporting.analysis.findings import Findings
from tissuebench.bench.reporting.exports import LIST_OF_OURS, Exports
from tissuebench.bench.reporting.tables.settings import settings_table
from tissuebench.bench.reporting.tables.table import Cell, Table, latex, markdown
from tissuebench.bench.reporting.text.paragraph import methods_paragraph

ODD_NAMES = [r"=<script>$\x{$</script> & 細胞", "_a|b*"]


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed((folder / "report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, attribute):
        return [found[attribute] for _, found in self.tags if attribute in found]


def rendered(results):
    write_report(results)
    return Page(results.folder.path)


@pytest.fixture(scope="module")
def odd(fake_results, tmp_path_factory):
    """A report in which every name is one that some format would take for markup."""
    results = fake_results(
        tmp_path_factory.mktemp("odd"),
        ODD_NAMES,
        lambda run: 0.5 + len(run.method.name) * run.replicate / 1000,
        with_data=True,
        replicates=3,
        description="<img src=x>",
        datasets=[{"simulator": "tissue", "name": "../$_{$ 5%", "spots": 100, "genes": 20}],
    )
    with mpl.rc_context({"text.usetex": True}):  # a user's own setting
        write_report(results)
        assert mpl.rcParams["text.usetex"]
    return results.folder.path


def test_the_page_is_one_offline_file_whose_links_all_lead_somewhere(odd):
    page = Page(odd)
    figures = sorted((odd / "figures").glob("*.png"))
    embedded = [
        base64.b64decode(s.removeprefix("data:image/png;base64,")) for s in page.values("src")
    ]
    assert len(figures) == 7
    assert sorted(embedded) == sorted(file.read_bytes() for file in figures)
    for link in page.values("href"):
        assert link[1:] in page.values("id") if link.startswith("#") else (odd / link).is_file()
    for figure in figures:
        assert figure.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
        assert len(pd.read_csv(figure.with_suffix(".csv")))


def test_users_text_stays_text(odd):
    page = Page(odd)
    assert [tag for tag, _ in page.tags].count("script") == 1  # which sorts the tables
    assert all(text in page.text for text in [*ODD_NAMES, "<img src=x>"])
    for file in (odd / "figures").glob("*.csv"):
        rows = csv.reader(file.read_text(encoding="utf-8").splitlines())
        assert not [cell for row in rows for cell in row if cell.startswith("=")]
    assert r"\_a\textbar{}b{*} &" in (odd / "figures/summary.tex").read_text(encoding="utf-8")
    assert r"| \_a\|b\* |" in (odd / "figures/summary.md").read_text(encoding="utf-8")


def test_escaping():
    assert latex(r"\input{x} 5% a--b") == r"\textbackslash{}input\{x\} 5\% a-{}-b"
    assert latex("−0.1 ± 2 [A]") == r"$-$0.1 $\pm$ 2 {[}A{]}"
    assert latex("é λβ細") == r"é \ifdefined\Umathchar λβ細\else $\lambda$$\beta$(U+7D30)\fi{}"
    assert markdown("<b>[x](y)\n$1$") == r"\<b\>\[x\](y) \$1\$"
    table = Table("T", ["a", "b"], [[Cell("x"), Cell("1", bold=True)]])
    assert table.markdown() == "### T\n\n| a | b |\n|:--|--:|\n| x | **1** |\n"
    assert (
        "\\begin{tabular}{lr}\n\\toprule\na & b \\\\\n\\midrule\nx & \\textbf{1}" in table.latex()
    )


def test_the_summary_file_holds_the_means_and_intervals(odd):
    summary = pd.read_csv(odd / "figures/summary.csv")
    row = summary[(summary["method"] == "_a|b*") & (summary["truth"] == "domain")].iloc[0]
    margin = 4.302653 * 0.005 / np.sqrt(3)
    assert list(row[["rank", "mean", "high"]]) == pytest.approx([2, 0.505, 0.505 + margin])


def test_the_paragraph_and_its_table_name_settings_versions_and_sources(odd):
    paragraph = (odd / "figures/methods.txt").read_text(encoding="utf-8")
    assert "TissueBench 1.2.3" in paragraph
    assert "3 replicates" in paragraph
    for suffix in ("csv", "tex"):
        settings = (odd / f"figures/settings.{suffix}").read_text(encoding="utf-8")
        for fact in ("depth = 100", "Hubert and Arabie", "Test CPU"):
            assert fact in settings


def test_versions_are_those_of_the_runs_and_not_of_the_last_command(tabled):
    results = tabled({"old": [0.5], "new": [0.5]})
    for run, version in zip(results.manifest.plan.runs, ["1.0", "2.0"], strict=True):
        record = results.folder.record(run)
        record.used, record.versions = "unknown", {"tissuebench": "0.9", "wrapped": version}
        write_record(results.folder.run(run) / "record.json", record)
    findings = Findings.of(bench.load_results(results.folder.path))
    assert settings_table(findings).rows[-1][-1].text == "tissuebench 0.9, wrapped 1.0 and 2.0"
    assert "TissueBench 0.9 " in methods_paragraph(findings)


def test_one_run_whose_dataset_was_deleted(tabled):
    results = tabled({"only": [0.42]}, with_data=True)
    shutil.rmtree(results.folder.path / "datasets")
    page = rendered(results)
    assert "only is the only method with a score: ARI 0.420" in page.text
    assert "cannot be mapped" in page.text
    assert page.values("alt") == ["Scores: clustering", "Time by stage: clustering"]


@pytest.mark.parametrize("status", ["error", "timeout", None])
def test_all_runs_failed(tabled, status):
    datasets = [{"simulator": "tissue", "sweep": {"spots": [100, 200]}}]
    page = rendered(tabled({"a": [status] * 2, "b": [status] * 2}, datasets=datasets))
    assert "Nothing is ranked" in page.text
    assert "8 of 8 runs did not finish" in page.text
    assert page.values("alt") == (["Growth: tissue"] if status == "timeout" else [])


@pytest.mark.slow
def test_a_thousand_runs(fake_results, tmp_path):
    rng = np.random.default_rng(0)

    def outcome(run):
        number = int(run.method.name.split()[1])
        return "timeout" if number == 0 and run.replicate else 1 - number / 20 - rng.random() / 99

    methods = [f"method {number}" for number in range(20)]
    datasets = [{"simulator": "tissue", "sweep": {"spots": [1000 * 2**n for n in range(10)]}}]
    results = fake_results(tmp_path, methods, outcome, datasets=datasets, replicates=5)
    page = rendered(results)
    assert "method 1 ranks first over 10 datasets" in page.text
    assert "40 of 1,000 runs did not finish" in page.text
    assert pd.read_csv(tmp_path / "figures/scores-clustering.csv")["dataset"].nunique() == 10
    assert len(pd.read_csv(tmp_path / "figures/summary.csv")) == 10 * 2 * 20
    assert (tmp_path / "report.html").stat().st_size < 8 * 2**20


def test_stale_figures_go_and_users_files_stay(tmp_path):
    (stale,) = Exports(tmp_path).reserve("Old figure", "png")
    stale.write_text("ours")
    theirs = [tmp_path / "figures/scores.pdf", tmp_path / "outside.txt"]
    for file in theirs:
        file.write_text("theirs")
    with (tmp_path / "figures" / LIST_OF_OURS).open("a") as listing:
        listing.write("../outside.txt\n")
    reserved = Exports(tmp_path).reserve("Scores", "png", "pdf")
    assert [file.name for file in reserved] == ["scores-2.png", "scores-2.pdf"]
    Exports(tmp_path)
    assert not stale.exists()
    assert [file.read_text() for file in theirs] == ["theirs", "theirs"]


def test_merged_folders_keep_their_hardware_apart(tabled, cli, tmp_path):
    tabled({"a": [{"wall_s": 1, "cpu": "Fast"}, None]}, "one")
    tabled({"a": [None, {"wall_s": 9, "cpu": "Slow"}]}, "two")
    status, printed, _ = cli("report", "one", "two", "--out", "both")
    assert status == 0
    assert "1.0 s [A]; 9.0 s [B]" in printed
    assert "timed on 2 setups" in Page(tmp_path / "both").text


def test_report_refuses_what_is_no_results_folder(tmp_path):
    with pytest.raises(bench.InputError, match="not a TissueBench results folder"):
        bench.make_report(tmp_path)


def test_the_summary_in_the_terminal_imports_no_matplotlib(tabled):
    code = (
        "import sys; from tissuebench.bench import load_results, reporting;"
        "reporting.print_summary(load_results(sys.argv[1])); assert 'matplotlib' not in sys.modules"
    )
    folder = tabled({"a": [0.5]}, with_data=True).folder.path
    subprocess.run([sys.executable, "-c", code, folder], check=True)
