"""Comparisons across sections, donors and collections."""

import numpy as np
import pytest
from scipy import stats

from tissuebench import bench
from tissuebench.bench.catalogue import sections_named
from tissuebench.bench.catalogue.published import benchmarks
from tissuebench.bench.ranking.collections import collect
from tissuebench.bench.ranking.significance import compare_across
from tissuebench.bench.ranking.spread import components, spreads
from tissuebench.bench.ranking.standings import independent, overall
from tissuebench.bench.reporting.analysis.findings import Findings
from tissuebench.bench.reporting.figures.canvas import theme
from tissuebench.bench.reporting.figures.sections import SECTIONS
from tissuebench.bench.reporting.tables.overall import overall_table, paper_tables
from tissuebench.bench.reporting.tables.published import published_table
from tissuebench.bench.reporting.text.evidence import how_sure
from tissuebench.bench.reporting.text.paragraph import methods_paragraph
from tissuebench.bench.reporting.text.verdicts import notices, verdict
from tissuebench.methods.registry import shipped_methods

HEADLINE = "truth == 'cell_type'"  # the first of the made-up records' two


def said(results, **choices):
    return verdict(Findings.of(results, results.choose(**choices).choices), "clustering")


def texts(table):
    return [[cell.text for cell in row] for row in table.rows]


def test_table_text_and_paragraph_agree_on_whether_there_is_a_test_across(on_sections):
    def score(run, section):
        if run.method.name == "mine" and section == 0:
            return "error"
        return {"mine": 0.9, "a": 0.5, "b": 0.3}[run.method.name]

    results = on_sections({name: ["", ""] for name in "stuvwx"}, ["mine", "a", "b"], score)
    for against, subject in [("", "a"), ("b", "b"), ("mine", None)]:
        findings = Findings.of(results, results.choose(against=against).choices)
        tested = [name for name in overall_table(findings, "clustering").header if "Lead" in name]
        assert tested == ([f"Lead of {subject}"] if subject else [])
        start = f"Across collections, {subject} " if subject else "There is no test across"
        assert verdict(findings, "clustering")["How sure"].startswith(start)
        assert ("Across collections" in methods_paragraph(findings)) == bool(subject)


def test_seeds_are_averaged_within_sections_and_sections_within_donors(on_sections):
    a, b = np.random.default_rng(0).random((2, 6, 2)) * 0.1 + [[[0.5]], [[0.3]]]
    donors = ["x", "x", "x", "y", "z", "z"]
    scores = {"a": a, "b": b, "c": b[::-1]}
    results = on_sections(
        {"s": donors},
        list(scores),
        lambda r, n: scores[r.method.name][n, r.replicate],
        replicates=2,
    )
    by_donor = [[each[np.equal(donors, d)].mean() for d in "xyz"] for each in (a, b)]
    row = results.collections().query(HEADLINE).set_index("method").loc["a"]
    assert row["mean"] == pytest.approx(np.mean(by_donor[0]))
    assert row["median"] == pytest.approx(np.median(a.mean(axis=1)))
    expected = stats.ttest_1samp(by_donor[0], 0).confidence_interval()
    assert [row["low"], row["high"]] == pytest.approx(list(expected))
    pair = results.differences().query(HEADLINE).set_index(["first", "second"]).loc["a", "b"]
    assert pair["p"] == pytest.approx(stats.ttest_rel(*by_donor).pvalue)
    assert list(pair[["pairs", "wins", "losses"]]) == [3, 6, 0]
    assert "paired t tests over 6 sections of 3 donors" in said(results)["How sure"]


@pytest.mark.parametrize(
    ("donors", "words"),
    [
        ([""], "One section is too few"),
        (["", ""], "Too few independent sections"),
        (["mouse"] * 5, "5 sections of 1 donor. Against b, a wins 5 and loses 0 of 5"),
    ],
)
def test_seeds_and_one_donors_sections_never_make_a_winner(on_sections, donors, words):
    def score(run, n):
        return {"a": 0.8 + run.replicate / 1000 + n / 500, "b": 0.2}[run.method.name]

    results = on_sections({"s": donors}, ["a", "b"], score, replicates=4)
    assert words in said(results)["How sure"]
    assert "significant" not in str(said(results))
    assert results.differences()["p"].isna().all()
    assert "too few independent" in methods_paragraph(Findings.of(results))


def redrawn(boards, rng, *, gain=0.0):
    """Equal methods, each of which suits some donors and some sections better."""
    suits = {}
    for board in boards:
        hard = rng.normal(0, 0.1)
        for entry in board.entries:
            donor = suits.setdefault((entry.runs[0].unit, entry.method), rng.normal(0, 0.05))
            mean = 0.5 + hard + donor + rng.normal(0, 0.02) + gain * (entry.method == "m0")
            entry.scores = {"ari": {r: mean + rng.normal(0, 0.005) for r in entry.runs}}
    return collect(boards)


@pytest.mark.parametrize(
    ("donors", "count"),
    [
        ({"s": [*"aaaabbbbcccc"]}, 2),
        ({"s": [*"aaaabcdef"]}, 4),
        ({name: [f"{name}{n}" for n in range(3)] for name in "pqrstu"}, 2),
        ({name: [f"{name}{n}" for n in range(4)] for name in "pqr"}, 2),
        ({name: [name] * 2 for name in "pqrst"}, 5),
    ],
)
def test_among_equal_methods_a_winner_is_seldom_declared(on_sections, donors, count):
    methods = [f"m{n}" for n in range(count)]
    results = on_sections(donors, methods, lambda run, n: 0.5, replicates=2)
    boards, rng = Findings.of(results).boards[::2], np.random.default_rng(0)
    declared = ["significantly" in how_sure(redrawn(boards, rng)) for _ in range(300)]
    assert 0 < np.mean(declared) <= 0.07
    found = [
        "m0 is significantly ahead" in how_sure(redrawn(boards, rng, gain=0.6)) for _ in "12345"
    ]
    assert all(found)


def test_differences_across_collections_are_paired_over_independent_sets(on_sections):
    donors = {"p": [*"aab"]} | {name: [name] * 2 for name in "bcdef"}
    scores = np.random.default_rng(0).random((3, 13)) * 0.2 + [[0.6], [0.45], [0.1]]
    results = on_sections(donors, [*"xyz"], lambda r, n: scores["xyz".index(r.method.name), n])
    first = (scores[:, :2].mean(axis=1) + scores[:, 2]) / 2
    others = scores[:, 3:].reshape(3, 5, 2).mean(axis=2)
    x, y, _ = np.column_stack([(first + others[:, 0]) / 2, others[:, 1:]])
    for choices in ({}, {"against": "x"}, {"methods": ["x", "y"]}):
        comparison = compare_across(results.choose(**choices)._findings().counted("clustering"))
        lead = comparison.differences["y"]
        assert (comparison.blocks, lead.wins + lead.losses) == (5, 6)
        assert lead.estimate.mean == pytest.approx((x - y).mean())
        assert lead.adjusted_p == pytest.approx(stats.ttest_rel(x, y).pvalue)


def test_collections_weigh_alike_and_those_of_one_donor_are_not_independent(on_sections):
    donors = {"big": [*"abcd"], "near": ["d", "e"], "far": ["f", "g"]}
    results = on_sections(
        donors, ["a", "b"], lambda r, n: 0.4 + 0.2 * ((n < 4) == (r.method.name == "a"))
    )
    collections = Findings.of(results).counted("clustering")
    assert [(s.method, round(s.mean_rank, 2)) for s in overall(collections)] == [
        ("b", 1.33),
        ("a", 1.67),
    ]
    assert [[each.name for each in own] for own in independent(collections)] == [
        ["big", "near"],
        ["far"],
    ]
    assert said(results)["How sure"].startswith("Too few collections for a test across")
    (table,) = paper_tables(Findings.of(results), "clustering")
    assert table.header == ["Method", "big (4)", "near (2)", "far (2)", "Mean rank"]


def test_failing_on_the_hard_section_does_not_pay(on_sections):
    def score(run, n):
        return "error" if (run.method.name, n) == ("picky", 0) else n / 10

    findings = Findings.of(on_sections({"s": [*"mmmmm"]}, ["picky", "steady"], score))
    assert [row[:4] for row in texts(overall_table(findings, "clustering"))] == [
        ["1", "steady", "0.200", "0.200"],
        ["2", "picky", "0.250 (4/5)", "0.250"],
    ]
    (table,) = paper_tables(findings, "clustering")
    assert table.header == ["Method", "0", "1", "2", "3", "4", "Mean"]
    assert r"\label{tab:clustering}" in table.latex()


def test_the_parts_of_the_spread_are_recovered():
    rng = np.random.default_rng(0)
    scores = (rng.normal(0, 0.1, (2000, 1, 1)) + rng.normal(0, 0.05, (2000, 3, 1))) + rng.normal(
        0, 0.08, (2000, 3, 2)
    )
    found = components(scores[:, 0].tolist(), scores.tolist())
    # A section's headline scores carry what suits their clusterer there.
    expected = {"section": 0.1**2 + 0.05**2, "seed": 0.08**2, "clusterer": 0.05**2}
    assert found == pytest.approx(expected, rel=0.12)
    assert components([[0.5]], [[[0.5]]]) == {}


def test_the_spread_is_told_by_source(on_sections):
    def score(run, n):
        return {"score": lambda group, _: n / 10 + 0.2 * (group.clusterer_label == "kmeans")}

    methods = [{"name": "a", "output": "embedding"}]
    results = on_sections(
        {"s": [*"xyz"]}, methods, score, replicates=2, clusterers=["leiden", "kmeans"]
    )
    findings = Findings.of(results)
    (spread,) = spreads(findings.counted("clustering")[0], findings.views)
    assert spread.variances == pytest.approx({"section": 0.01, "seed": 0, "clusterer": 0.02})
    assert "0.141 from the clusterer (67%)" in said(results)["Spread"]


def test_variants_without_scores_have_no_best(on_sections):
    methods = [{"name": "new", "sweep": {"k": [1, 2]}}, "old"]
    results = on_sections({"s": ["", ""]}, methods, lambda r, n: "timeout" if r.settings else 0.5)
    assert said(results)["Best"].startswith("old")
    assert "Caution" not in said(results)


def test_the_best_of_several_variants_is_said_to_be_picked(on_sections):
    methods = [{"name": "new", "sweep": {"k": [1, 2, 3]}}, "old"]
    results = on_sections({"s": ["", ""]}, methods, lambda r, n: r.settings.get("k", 2.5) / 10)
    findings, words = (
        Findings.of(results),
        "new (k=3) is the best of 3 variants, picked on the data",
    )
    assert words in said(results)["Caution"]
    assert words in methods_paragraph(findings)
    assert words in paper_tables(findings, "clustering")[0].latex()
    assert "Caution" not in said(results, methods=["old"])
    alone = Findings.of(results, results.choose(["new (k=3)", "old"]).choices)
    for text in (methods_paragraph(alone), paper_tables(alone, "clustering")[0].note):
        assert "new (k=3) is one of 3 variants" in text
    with theme():
        sweep = next(SECTIONS["Settings"](findings))
    assert [[0, 0.25], [1, 0.25]] in [
        line.get_xydata().tolist() for line in sweep.figure.axes[0].lines
    ]


def test_a_reader_chooses_the_methods_the_metric_and_the_rival(on_sections):
    def score(run, n):
        level = {"a": 0.9, "b": 0.5, "c": 0.1}[run.method.name]
        noise = n % 2 * level / 100
        return {"score": lambda _, metric: noise + (1 - level if metric == "nmi" else level)}

    results = on_sections({"s": [*"wxyz"]}, [*"abc"], score, metrics=["ari", "nmi", "pas"])
    assert said(results, rank_by="nmi")["Best"].startswith("c ranks first: mean NMI")
    sure = said(results, against="b")["How sure"]
    assert sure.startswith("b is significantly ahead of c; it is significantly behind a")
    assert list(results.choose(against="b").differences().query(HEADLINE)["first"]) == ["b", "b"]
    chosen = results.choose("c", against="b")
    assert set(chosen.summary()["method"]) == {"b", "c"}
    assert notices(Findings.of(chosen, chosen.choices)) == ["This report leaves out a."]
    for wrong, message in [
        ({"rank_by": "pas"}, "is a diagnostic"),
        ({"rank_by": "nmii"}, "did you mean 'nmi'"),
        ({"against": "d"}, "choose from: a, b, c"),
    ]:
        with pytest.raises(bench.InputError, match=message):
            results.choose(**wrong)


def test_no_section_is_left_out_of_the_figures(on_sections):
    donors = {name: ["", ""] for name in "pqrstuv"}
    results = on_sections(donors, ["a", "b"], lambda r, n: n / 20 if r.method.name == "a" else 0.3)
    with theme():
        (overview,), (boxes,) = (
            list(SECTIONS[s](Findings.of(results))) for s in ("Overview", "Scores")
        )
    assert set(overview.table["dataset"]) == set(donors)
    assert set(boxes.table["section"]) == set(results.runs["dataset"])
    assert len({(*axes.get_xlim(), *axes.get_ylim()) for axes in boxes.figure.axes}) == 1
    points = [line for line in boxes.figure.axes[6].lines if line.get_linestyle() == "None"]
    assert sorted(list(line.get_xdata()) for line in points) == [[0.3, 0.3], [0.6, 0.65]]


def test_published_scores_stand_beside_ours_only_for_that_method_and_section(on_sections):
    findings = Findings.of(on_sections({"s": ["", ""]}, ["one", "two"], lambda r, n: 0.4))
    (collection,) = findings.counted("clustering")
    assert published_table(findings, collection) is None
    for board, name in zip(collection.boards, ["dlpfc-151673-5000genes", "her2-A1"], strict=True):
        board.dataset = board.dataset.model_copy(update={"catalogue": name})
    theirs = findings.methods["two"].model_copy(update={"reference": "sedr"})  # a user's namesake
    findings.methods["two"] = theirs
    assert published_table(findings, collection) is None
    ours = {"reference": "stagate", "implementation": "tissuebench"}
    findings.methods["one"] = findings.methods["one"].model_copy(update=ours)
    table = published_table(findings, collection)
    assert texts(table)[0] == ["one", "This study", "0.400", "0.400", "0.400"]
    assert texts(table)[1][1:3] == [
        "BenchmarkST",
        f"{benchmarks()[0].ari['dlpfc-151673']['stagate']:.3f}",
    ]
    assert texts(table)[2][3:] == ["–", "–"]
    assert "not comparable" in table.note
    assert "github.com/maiziezhoulab/BenchmarkST" in table.note


def test_published_scores_name_known_sections_and_methods():
    ours = {name.removesuffix("-authors") for name in shipped_methods()}
    for section, scores in (item for each in benchmarks() for item in each.ari.items()):
        assert len(sections_named(section)) == 1
        assert set(scores) <= ours
