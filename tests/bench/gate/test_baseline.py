import shutil

import pytest

from tissuebench import bench

ARI = [0.6, 0.7, 0.8]


@pytest.fixture(scope="module")
def results(run_small, tmp_path_factory):
    """Real runs, under names that a spreadsheet or pandas would take for something else."""
    methods = [{"name": "identity", "alias": '=NA, "é"'}, {"name": "gene-means", "alias": "NA"}]
    return run_small(tmp_path_factory.mktemp("gate") / "results", methods)


def test_a_baseline_is_small_text_that_stands_for_its_results(results, cli, tmp_path):
    assert cli("baseline", results.folder.path, "--out", "kept")[0] == 0
    texts = {file.name: file.read_text(encoding="utf-8") for file in (tmp_path / "kept").iterdir()}
    assert sorted(texts) == ["baseline.json", "runs.csv", "scores.csv"]
    assert sum(map(len, texts.values())) < 2_000
    assert not any("/" in text for text in texts.values())
    assert "'=NA" in texts["scores.csv"]
    exact = {"pearson": 0, "l2": 0, "wall_s": 0}
    for baseline in (tmp_path / "kept", results.folder.path):
        outcome = bench.check_results(results, baseline, tolerances=exact, strict=True)
        assert (outcome.summary, len(outcome.notes)) == ("PASSED: 16 unchanged", 1)


@pytest.mark.parametrize(
    ("lost", "verdict"), [("record.json", "missing"), ("scores.json", "regressed")]
)
def test_an_unfinished_study_fails_and_makes_no_baseline(results, tmp_path, lost, verdict):
    copy = shutil.copytree(results.folder.path, tmp_path / "copy")
    (copy / "runs" / results.runs["run_id"][0] / lost).unlink()
    failing = [each for each in bench.check_results(copy, results).comparisons if each.fails]
    assert [each.verdict for each in failing] == [verdict]
    with pytest.raises(bench.InputError, match="not finished"):
        bench.write_baseline(copy, tmp_path / "kept")


def test_a_baseline_replaces_only_its_own_studys(results, stored, tmp_path):
    old = stored(ari=ARI)
    (old / "README.md").write_text("theirs")
    with pytest.raises(bench.InputError, match=r"cannot stand in for: .* no score of m on slide"):
        bench.write_baseline(results, old)
    bench.write_baseline(results, old, overwrite=True)
    assert bench.check_results(results, bench.write_baseline(results, old)).passed
    runs = (old / "runs.csv").read_text()
    (old / "runs.csv").write_text(runs.replace(results.runs["data_digest"][0], "another sample"))
    with pytest.raises(bench.InputError, match="its genes is other data"):
        bench.write_baseline(results, old)
    assert (old / "README.md").read_text() == "theirs"
    (tmp_path / "scores.csv").write_text("theirs")
    for place in (results.folder.path, tmp_path, tmp_path / "scores.csv"):
        with pytest.raises(bench.InputError, match="other than a baseline"):
            bench.write_baseline(results, place)


def test_files_saved_on_windows_are_read(stored):
    folder = stored(ari=ARI)
    for file in folder.iterdir():
        file.write_text(file.read_text() + "\n", encoding="utf-8-sig", newline="\r\n")
    assert bench.check_results(stored(ari=ARI), folder).summary == "PASSED: 1 unchanged"


@pytest.mark.parametrize(
    ("file", "old", "new", "complaint"),
    [
        ("baseline.json", ": 1,", ": 2,", "newer TissueBench"),
        ("baseline.json", "}", "", "is damaged"),
        ("scores.csv", ",", ";", "line 1: the header must name"),
        ("scores.csv", "0.7", "0,7", "line 3: 8 cells under 7 columns"),
        ("scores.csv", "0.7", "nan", "line 3: value"),
        ("scores.csv", "m,1", "m,0", "line 3: it repeats"),
        (
            "scores.csv",
            "slide,m,2,t,own,ari,0.8\n",
            "",
            "disagree on whether m finished replicate 2",
        ),
        ("runs.csv", "slide,m,1", "<<<<<<< HEAD\nslide,m,1", "line 3: 1 cells"),
        ("runs.csv", "ok", "fine", "line 2: status"),
    ],
)
def test_a_damaged_baseline_is_refused(stored, cli, file, old, new, complaint):
    folder = stored(ari=ARI)
    (folder / file).write_text((folder / file).read_text().replace(old, new))
    status, _, errors = cli("check", stored(ari=ARI), "--baseline", folder)
    assert (status, errors.count("\n")) == (2, 1)
    assert complaint in errors


def test_what_is_no_baseline_is_refused(stored, tmp_path):
    folder = stored(ari=ARI)
    for place, complaint in [(tmp_path / "absent", "no such folder"), (tmp_path, "neither")]:
        with pytest.raises(bench.InputError, match=complaint):
            bench.check_results(folder, place)
    (folder / "scores.csv").unlink()
    with pytest.raises(bench.InputError, match="lacks"):
        bench.check_results(folder, folder)
