import re

import numpy as np
import pytest
from matplotlib.colors import to_hex
from scipy import sparse
from scipy.spatial.distance import pdist

from tissuebench.bench import load_results, plan_study
from tissuebench.bench.reporting.analysis.axes import along
from tissuebench.bench.reporting.analysis.findings import Findings
from tissuebench.bench.reporting.figures.canvas import panels, theme
from tissuebench.bench.reporting.figures.cost import cost_plots
from tissuebench.bench.reporting.figures.raster import EMPTY, Raster
from tissuebench.bench.reporting.figures.saving import save_figure
from tissuebench.bench.reporting.figures.scaling import scaling_plots
from tissuebench.bench.reporting.figures.scores import score_plots
from tissuebench.bench.reporting.figures.sections import SECTIONS
from tissuebench.bench.reporting.figures.sweeps import sweep_plots
from tissuebench.bench.reporting.palette import USERS, styles_of
from tissuebench.bench.reporting.tables.settings import settings_table
from tissuebench.bench.results.merge import merge_results
from tissuebench.bench.scoring.registry import task_named
from tissuebench.bench.tasks.clustering.maps import class_colours, matched_colours
from tissuebench.bench.tasks.imputation.maps import comparable_genes
from tissuebench.methods.graphs.space import Space
from tissuebench.methods.registry import shipped_methods


def draw(plots, results):
    with theme():
        return list(plots(Findings.of(results)))


def legend(plot):
    return [text.get_text() for text in plot.figure.legends[0].get_texts()]


def test_growth_is_fitted_to_finished_sizes_and_failures_are_marked(fake_results, tmp_path):
    def outcome(run):
        n = run.dataset.settings["spots"] / 1000
        if run.method.name == "crashes":
            return "error" if n == 4 else {"wall_s": 1e-3 * n, "peak_rss_mib": 101}
        if n == 16:
            # The replicate that finished was a cheap one, and must not bend the line.
            return {"status": "timeout", "wall_s": 60} if run.replicate else {"wall_s": 20}
        return {"wall_s": n**2, "peak_rss_mib": 100 + 50 * n, "gpu_allocated_mib": 10 * n**0.5}

    study = {"replicates": 2, "limits": {"time": "60 s"}}
    study["datasets"] = [{"simulator": "tissue", "sweep": {"spots": [1000, 2000, 4000, 16000]}}]
    (plot,) = draw(scaling_plots, fake_results(tmp_path, ["square", "crashes"], outcome, **study))
    assert legend(plot)[:2] == ["square: 2.00, 1.00, 0.50; timeout at 16k", "crashes: error at 4k"]
    time, memory, gpu = plot.figure.axes
    assert {axes.get_xscale() for axes in (time, memory, gpu)} | {time.get_yscale()} == {"log"}
    drawn = [(line.get_marker(), line.get_xydata().tolist()) for line in time.lines]
    assert ("X", [[16000, 60]]) in drawn
    assert ("x", [[4000, 1]]) in drawn
    assert ("None", [[0, 60], [1, 60]]) in drawn


@pytest.mark.parametrize("sweeping", [2, 6])
def test_many_lines_are_drawn_apart_by_the_setting_they_sweep(fake_results, tmp_path, sweeping):
    names = ["hergast", "stagate", "graphst", "sedr", "const", "spagcn"][:sweeping]
    methods = [
        "pca",
        *({"name": name, "sweep": {"dic": [False, True]}} for name in names),
    ]
    datasets = [{"simulator": "tissue", "sweep": {"spots": [1000, 2000]}}]
    results = fake_results(tmp_path, methods, lambda run: 0.5, datasets=datasets)
    drawn = {plot.title: set(plot.table["method"]) for plot in draw(scaling_plots, results)}
    patched = {"pca", *(f"{name} (dic=true)" for name in names)}
    whole = {f"{name} (dic=false)" for name in names}
    apart = {"Growth: tissue": patched, "Growth: tissue, dic=false": whole}
    assert drawn == (apart if sweeping == 6 else {"Growth: tissue": patched | whole})


def test_crowded_lines_are_named_at_their_ends_in_order(fake_results, tmp_path):
    names = [*"abcdefghijkl"]

    def outcome(run):
        spots = run.dataset.settings["spots"]
        if run.method.name == "c" and spots > 1000:
            return "error"
        return {"wall_s": spots * (1 + names.index(run.method.name) / 100)}

    datasets = [{"simulator": "tissue", "sweep": {"spots": [1000, 2000]}}]
    (plot,) = draw(scaling_plots, fake_results(tmp_path, names[::-1], outcome, datasets=datasets))
    plot.figure.draw_without_rendering()
    texts = plot.figure.axes[0].texts
    assert [text.get_text() for text in texts] == [*"abdefghijkl"]
    assert texts[-1].xy == pytest.approx((2000, 2220))
    places = [text.get_position()[1] for text in texts]
    points = np.diff(places) * plot.figure.axes[0].bbox.height * 72 / plot.figure.dpi
    assert points.min() > texts[0].get_fontsize()
    assert 0 <= places[0] < places[-1] <= 1 + 1e-9


def test_the_task_alone_tells_its_slides_from_those_of_another():
    sizes = {"simulator": "tissue", "sweep": {"spots": [1000, 2000]}}
    datasets = [sizes | {"stain": True}, sizes | {"task": "imputation", "genes": 300}]
    plan = plan_study({"datasets": datasets, "methods": ["pca", "eags"]})
    titles = along(["spots"], [run.dataset for run in plan.runs], lambda dataset: dataset)
    assert list(titles) == ["tissue (task=clustering)", "tissue (task=imputation)"]


def test_marks_at_a_limit_do_not_hide_each_other(fake_results, tmp_path):
    def outcome(run):
        is_small = run.dataset.settings["spots"] == 1000
        return 0.5 if is_small else {"status": "timeout", "wall_s": 60}

    datasets = [{"simulator": "tissue", "sweep": {"spots": [1000, 2000]}}]
    (plot,) = draw(scaling_plots, fake_results(tmp_path, [*"abcdefg"], outcome, datasets=datasets))
    time = plot.figure.axes[0]
    marks = [line for line in time.lines if line.get_marker() == "X"]
    places = [line.get_transform().transform(line.get_xydata())[0] for line in marks]
    assert len(places) == 7
    assert pdist(places).min() * 72 / plot.figure.dpi > 5.9
    assert time.get_ylim()[1] > 60


def test_a_limit_that_only_some_methods_had_is_not_drawn_across_all(fake_results, tmp_path):
    datasets = [{"simulator": "tissue", "sweep": {"spots": [1000, 2000]}}]
    folders = {"free": {"memory": "1 GiB"}, "timed": {"memory": "1 GiB", "time": "30 s"}}
    for name, limits in folders.items():
        fake_results(tmp_path / name, [name], lambda run: 0.5, datasets=datasets, limits=limits)
    merged = merge_results([tmp_path / name for name in folders], tmp_path / "both")
    results = load_results(merged.path)
    (plot,) = draw(scaling_plots, results)
    time, memory = ([line.get_xydata().tolist() for line in a.lines] for a in plot.figure.axes)
    assert [[0, 30], [1, 30]] not in time
    assert [[0, 1024], [1, 1024]] in memory
    assert "the limits differed" in settings_table(Findings.of(results)).markdown()


def test_growth_is_not_fitted_across_hardware(fake_results, tmp_path):
    def outcome(run):
        spots = run.dataset.settings["spots"]
        return {"wall_s": spots / 100, "cpu": "new" if spots > 2000 else "old"}

    datasets = [{"simulator": "tissue", "sweep": {"spots": [1000, 2000, 4000, 8000]}}]
    (plot,) = draw(scaling_plots, fake_results(tmp_path, ["a"], outcome, datasets=datasets))
    assert legend(plot) == ["a [A]", "a [B]"]


def test_a_dataset_that_could_not_be_made_is_not_held_against_the_method(fake_results, tmp_path):
    def outcome(run):
        too_large = run.dataset.settings["spots"] > 1000
        return {"status": "out_of_memory", "cpu": None} if too_large else 0.5

    datasets = [{"simulator": "tissue", "sweep": {"spots": [1000, 2000]}}]
    (plot,) = draw(scaling_plots, fake_results(tmp_path, ["a"], outcome, datasets=datasets))
    assert legend(plot) == ["a"]
    assert list(plot.table["status"]) == ["ok", "not started"]


def test_sizes_with_drawings_of_their_own_form_a_series_and_say_so(fake_results, tmp_path):
    datasets = [{"simulator": "tissue", "spots": 1000 * n, "pattern": n} for n in (1, 2, 3)]
    (plot,) = draw(scaling_plots, fake_results(tmp_path, ["a"], lambda run: 0.5, datasets=datasets))
    assert "also differ in pattern" in plot.caption


def test_a_sweep_varies_one_setting_in_each_panel(fake_results, tmp_path):
    def outcome(run):
        return run.dataset.swept["depth"] / 1000 + run.method.swept["k"] / 100

    datasets = [{"simulator": "tissue", "sweep": {"depth": [300, 100]}}]
    methods = [{"name": "a", "sweep": {"k": [1, 2, 5]}}]
    depth, k = draw(sweep_plots, fake_results(tmp_path, methods, outcome, datasets=datasets))
    assert depth.figure.axes[0].lines[0].get_xydata() == pytest.approx(
        np.array([[100, 0.15], [300, 0.35]])
    )
    assert k.figure.axes[0].get_title().startswith("tissue (depth=300)")
    assert k.figure.axes[0].lines[0].get_xydata() == pytest.approx(
        np.array([[1, 0.31], [2, 0.32], [5, 0.35]])
    )


def test_fixed_resolutions_form_a_line_without_the_other_clusterers(fake_results, tmp_path):
    def score(group, metric):
        share = group.clusterer.settings.get("resolution") or 0.9
        return share if group.truth == "cell_type" else share / 2

    fixed = [{"name": "leiden", "resolution": each} for each in (0.5, 0.1)]
    wider = {"name": "leiden", "resolution": 0.3, "neighbors": 30}
    methods = [{"name": "a", "output": "embedding"}]
    clusterers = ["leiden", "kmeans", wider, *fixed]
    results = fake_results(tmp_path, methods, lambda run: {"score": score}, clusterers=clusterers)
    (plot,) = draw(sweep_plots, results)
    lines = [axes.lines[0].get_xydata().tolist() for axes in plot.figure.axes]
    assert lines == [[[0.1, 0.1], [0.5, 0.5]], [[0.1, 0.05], [0.5, 0.25]]]


def test_a_method_has_one_colour_in_every_figure_and_study(tabled):
    results = tabled({"first": [0.1, 0.2, 0.3], "second": [0.7, 0.9, 0.8]})
    other = Findings.of(tabled({"third": [0.1], "second": [0.2], "first": [0.3]}, "other")).styles
    scores, _ = draw(score_plots, results)
    tradeoff, stages = draw(cost_plots, results)
    for plot, axis in ((scores, 0), (tradeoff, 1)):
        points = [line for line in plot.figure.axes[0].lines if len(line.get_xydata()) == 1]
        colours = {round(p.get_xydata()[0, axis], 6): to_hex(p.get_color()) for p in points}
        assert colours == {0.2: other["first"].colour, 0.8: other["second"].colour}
    assert list(stages.table["mean_wall_s"]) == pytest.approx([0.5, 1.5] * 2)


@pytest.mark.parametrize(
    ("task", "output"), [("clustering", "embedding"), ("imputation", "expression")]
)
def test_each_published_method_of_a_task_has_a_colour_of_its_own(task, output):
    kinds = {output, "labels"} if task == "clustering" else {output}
    names = [name for name, each in shipped_methods().items() if kinds & set(each.outputs)]
    study = {"datasets": [{"simulator": "tissue", "task": task}], "methods": names}
    methods = {run.method.label: run.method for run in plan_study(study).runs}
    styles = styles_of(methods.values())
    assert len(set(styles.values())) == len(methods)
    published = {
        m.removesuffix("-authors"): styles[m].colour for m in names if not methods[m].control
    }
    assert len(set(published.values()) - set(USERS)) == len(published)
    blues = {"hergast", "hergast-released", "spagcn", "scimpute"} & set(names)
    assert len({styles[name].marker for name in blues}) == 3


def test_clusters_take_the_colours_of_their_classes():
    truth, predicted = np.array([0, 0, 2, 2, 2, -1, -1]), np.array([9, 9, 4, 4, 7, 9, 1])
    colours = class_colours(3)
    painted = matched_colours(truth=truth, predicted=predicted, colours=colours)
    assert painted[[0, 2, 5]] == pytest.approx(colours[[0, 2, 0]])
    assert np.ptp(painted[[4, 6]], axis=1) == pytest.approx([0, 0])  # grey


def test_renumbered_truth_is_mapped_like_the_truth_and_a_failure_is_named(tabled):
    results = tabled({"perfect": [1.0], "slow": ["timeout"]}, with_data=True)
    maps, classes, _ = draw(SECTIONS["Maps"], results)
    truth, perfect, slow = maps.figure.axes
    assert np.array_equal(truth.images[0].get_array(), perfect.images[0].get_array())
    assert [text.get_text() for text in slow.texts] == ["timeout"]
    assert set(classes.table["f1: perfect"]) == {1}
    adata = results.to_anndata(results.runs["run_id"][0])
    assert list(maps.table["truth"]) == list(adata.obs.loc[maps.table["spot"], "cell_type"])


def test_a_gene_is_shown_on_the_scale_that_it_is_scored_on(tabled):
    slide = {"simulator": "tissue", "task": "imputation", "spots": 99, "genes": 20, "dropout": 0.5}
    results = tabled(
        {"rooted": [0.5]},
        methods=[{"name": "rooted", "output": "expression", "scale": "sqrt"}],
        datasets=[slide],
        with_data=True,
    )
    (plot,) = draw(SECTIONS["Maps"], results)
    adata = results.to_anndata(results.runs["run_id"][0])
    gene = list(adata.var_names).index(plot.title.rpartition(": ")[2])
    total = np.median(adata.layers["counts"].toarray().sum(axis=1))
    sources = {"rooted": adata.layers["prediction"] ** 2, "The input": adata.X.toarray()}
    for name, counts in sources.items():
        expected = np.log1p(total * counts[:, gene] / counts.sum(axis=1))
        assert plot.table[f"value: {name}"].to_numpy() == pytest.approx(expected, rel=1e-5)


def test_a_pattern_brings_a_gene_without_it_and_the_distributions(tabled):
    results = tabled(
        {"a": [0.5]},
        methods=[{"name": "a", "output": "expression", "scale": "counts"}],
        datasets=[{"simulator": "genes", "spots": 300, "genes": 4}],
        with_data=True,
    )
    patterned, flat, violins = draw(SECTIONS["Maps"], results)
    assert patterned.title.endswith("with the pattern")
    assert flat.title.endswith("without the pattern")
    truth = violins.table[violins.table["source"] == "Truth: means"]
    means = truth.groupby(["gene", "side"], sort=False)["value"].mean()
    assert list(means) == pytest.approx([15, 3, 3, 3], abs=1.2)


def test_a_raster_fills_a_lattice_keeps_its_holes_and_is_bounded():
    points = np.indices((40, 20)).reshape(2, -1).T.astype(float)
    raster = Raster.of(Space(points, np.zeros(800)))
    assert raster.aspect == pytest.approx(0.5, abs=0.01)
    assert set(raster.spot_of_pixel.flat) == set(range(800))
    assert (raster.spot_of_pixel[0, 0], raster.spot_of_pixel[0, -1]) == (0, 780)
    holed = points[np.linalg.norm(points - [20, 10], axis=1) > 4]
    image = Raster.of(Space(holed, np.zeros(len(holed)))).spot_of_pixel
    assert image[len(image) // 2, image.shape[1] // 2] == EMPTY
    many = np.random.default_rng(0).random((200_000, 2))
    assert max(Raster.of(Space(many, np.zeros(len(many)))).spot_of_pixel.shape) < 810


@pytest.mark.parametrize("positions", [[[3, 3]], [[0, 0], [0, 5]], [[0, 0], [9, 0], [9, 9]]])
def test_slides_at_the_same_coordinates_are_drawn_apart(positions):
    points = np.array(positions * 2, dtype=float)
    raster = Raster.of(Space(points, np.repeat([0, 1], len(positions))))
    assert set(raster.spot_of_pixel.flat) - {EMPTY} == set(range(len(points)))


def test_the_controls_of_a_task_differ_in_their_markers():
    for task in ("clustering", "imputation", "spatial-genes"):
        outputs = task_named(task).outputs
        shipped = shipped_methods().items()
        names = [n for n, each in shipped if each.control and set(outputs) & set(each.outputs)]
        study = {
            "datasets": [{"simulator": "genes" if "genes" in task else "tissue", "task": task}]
        }
        methods = {
            run.method.label: run.method for run in plan_study(study | {"methods": names}).runs
        }
        markers = {style.marker for style in styles_of(methods.values()).values()}
        assert len(markers) == len(names) > 2


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize(("scale", "undo"), [("counts", np.array), ("log1p", np.expm1)])
def test_chosen_genes_are_normalised_by_the_totals_of_all_genes(form, scale, undo):
    stored = np.random.default_rng(0).normal(size=(2_500, 60)).round()
    stored[0] = 0
    counts = undo(stored)
    levels = counts.clip(0)
    expected = np.log1p(100 * levels / levels.sum(axis=1, keepdims=True).clip(1e-9))
    for total, whole in ((100, expected), (None, counts)):
        values = comparable_genes(form(stored), [7, 2], spot_total=total, scale=scale)
        np.testing.assert_allclose(values, whole[:, [7, 2]])


def test_many_classes_have_distinct_colours():
    assert pdist(class_colours(40)).min() > 0.05


def test_a_pdf_embeds_bold_text_and_letters_that_the_latin_font_lacks(tmp_path):
    with theme():
        figure, (axes,) = panels(1, columns=1, height=1)
        axes.set_title("TGF-\N{GREEK SMALL LETTER BETA}")
        axes.set_xlabel("Best", weight="bold")
        save_figure(figure, png=tmp_path / "figure.png", pdf=tmp_path / "figure.pdf")
    fonts = re.findall(rb"/FontName /\w+\+([\w-]+)", (tmp_path / "figure.pdf").read_bytes())
    assert sorted(fonts) == [b"DejaVuSans", b"DejaVuSans", b"DejaVuSans-Bold"]
