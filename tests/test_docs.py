"""The docs' examples run, their commands parse, and their links lead somewhere."""

import inspect
import re
import shlex
import shutil
from contextlib import nullcontext, suppress
from pathlib import Path

import pytest
from cyclopts import MissingArgumentError

from tissuebench import bench, methods, simulators
from tissuebench.bench.commands.main import app, main
from tissuebench.bench.study.tuning.grids import described, variants_in
from tissuebench.bench.util.docstrings import described_parameters
from tissuebench.methods.registry import shipped_methods

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "results/README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PUBLIC = [
    member
    for package in (bench, methods, simulators)
    for name in getattr(package, "__all__", dir(package))
    if inspect.isfunction(member := getattr(package, name))
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def commands(page):
    """The `tissuebench` commands of a page, each with whether it stands on a line of its own."""
    text = page.read_text().replace("\\\n", " ")
    for line in re.findall(r"^ *(?:\$ |- run: )?tissuebench (.*)", text, re.MULTILINE):
        yield line, True
    for mention in re.findall(r"`tissuebench\s([^`]*)`", text):
        yield mention, False


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse(page):
    for text, is_whole in commands(page):
        arguments = shlex.split(text, comments=True)
        # A sentence may name a command without the arguments that it needs.
        with nullcontext() if is_whole else suppress(MissingArgumentError):
            app.parse_args(arguments, exit_on_error=False, print_error=False)


def test_the_listing_shows_each_grid_as_the_guide_says(capsys):
    for name, method in shipped_methods().items():
        assert main(["list", "methods", name]) == 0
        printed = capsys.readouterr().out
        expected = map(described, variants_in(method.tune)) if method.tune else ["It has no grid"]
        assert all(text in printed for text in expected), name


def test_the_docs_show_the_example_files():
    assert (
        blocks("docs/guide/own-method.md", "python")[0]
        == (ROOT / "examples/my_method.py").read_text()
    )
    assert (
        blocks("docs/guide/own-method.md", "toml")[-1]
        in (ROOT / "examples/r-study.toml").read_text()
    )


def test_the_example_study_plans(tmp_path, make_section):
    section = make_section()
    section.obs["domain"] = section.obs["band"]
    section.write_h5ad(tmp_path / "section.h5ad")
    shutil.copy(ROOT / "examples/my_method.py", tmp_path)
    (tmp_path / "study.toml").write_text(blocks("docs/guide/studies.md", "toml")[0])
    assert len(bench.plan_study(tmp_path / "study.toml").runs) == 5 * 5 * 7


def test_the_notebook_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in blocks("docs/guide/python.md", "python"):
        exec(block, names)
    assert set(names["results"].runs["status"]) == {"ok"}
    assert names["annotated"].obsm["embed"].shape == names["run"].obsm["prediction"].shape
    assert (tmp_path / "scores.pdf").exists()


def test_the_users_own_parts_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = "my_metric.py", "my_error.py", "my_clusterer.py", "my_simulator.py"
    for file, code in zip(files, blocks("docs/guide/own-parts.md", "python"), strict=True):
        (tmp_path / file).write_text(code)
    assert Path("my_metric.py").read_text() == (ROOT / "examples/my_metric.py").read_text()
    (tmp_path / "study.toml").write_text(blocks("docs/guide/own-parts.md", "toml")[0])
    results = bench.run_study("study.toml", report=False, quiet=True)
    assert set(results.runs["status"]) == {"ok"}
    assert {"purity", "mean_error"} <= set(results.metrics["metric"])
    assert results.metrics.query("clusterer == 'ward' and metric == 'ari'")["value"].max() > 0.9


@pytest.mark.parametrize("public", PUBLIC, ids=lambda each: each.__name__)
def test_public_functions_describe_their_parameters(public):
    assert set(inspect.signature(public).parameters) <= set(described_parameters(public))


def test_the_first_example_passes_verify():
    verification = bench.verify_method(f"{ROOT / 'examples/my_method.py'}:embed")
    assert {check.status for check in verification.checks} == {"passed"}, verification.log


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
