"""The PyPI package `cellcharter`, with `scvi-tools` for its first step."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..contract import method
from ..progress import note, stage
from .layout import grid_neighbors
from .requirements import has_slides

if TYPE_CHECKING:
    from ..settings import Count

MIN_COUNTS_PER_GENE, SPOT_GENES, LINK_PERCENTILE = 3, 5_000, 99


@method(
    name="cellcharter-authors",
    output="labels",
    needs=("cellcharter", "scvi", "squidpy", "skmisc.loess"),
    requires=("python==3.12", "cellcharter==0.3.8", "scvi-tools", "scikit-misc"),
    implementation="authors",
    citation="Varrone et al., Nature Genetics 2024",
    tune=[{"latent": 10, "layers": 3}, {"latent": 5, "layers": 4}],
    tune_source="the authors' CosMx tutorial and Visium benchmark",
)
def cellcharter_authors(
    adata: Any,
    *,
    seed: int = 0,
    device: str = "cpu",
    n_clusters: int,
    spots_are_cells: bool = True,
    latent: Count | None = None,
    layers: Count | None = None,
    epochs: Count | None = None,
) -> Any:
    """The authors' cellcharter package: scVI, means over rings of neighbours, and a mixture.

    CellCharter (Varrone et al., Nature Genetics 2024). Cells follow the authors' CosMx tutorial,
    and other spots their Visium benchmark. Several slides each get their own graph, and are
    batches to scVI.

    Cells are joined by a Delaunay graph without its longest 1% of links. Other spots keep 5,000
    variable genes, and are joined by their grid if they lie on one.

    Parameters
    ----------
    n_clusters
        Components of the Gaussian mixture.
    latent
        Dimensions of scVI's embedding. Default: 10 for cells, and 5 for other spots.
    layers
        Rings of neighbours whose means are joined to it. Default: 3 for cells, and 4 otherwise.
    epochs
        The most passes that scVI trains for; it can stop early. Default: scVI's, which is 400 up
        to 20,000 spots and fewer above.
    """
    import cellcharter  # type: ignore[import-not-found]
    import scanpy as sc
    import scvi  # type: ignore[import-not-found]

    latent = latent or (10 if spots_are_cells else 5)
    layers = layers or (3 if spots_are_cells else 4)
    slide = "slide" if has_slides(adata) else None
    hardware = {"accelerator": "cpu" if device == "cpu" else "gpu", "devices": 1}
    scvi.settings.seed = seed
    adata = adata.copy()
    with stage("preprocess"):
        sc.pp.filter_genes(adata, min_counts=MIN_COUNTS_PER_GENE)
        if not spots_are_cells and adata.n_vars > SPOT_GENES:
            sc.pp.highly_variable_genes(
                adata, flavor="seurat_v3", n_top_genes=SPOT_GENES, subset=True
            )
    with stage("train"):
        scvi.model.SCVI.setup_anndata(adata, batch_key=slide)
        model = scvi.model.SCVI(adata, n_latent=latent)
        plan = {} if spots_are_cells else {"optimizer": "AdamW", "reduce_lr_on_plateau": True}
        model.train(
            epochs, early_stopping=True, plan_kwargs=plan, enable_progress_bar=False, **hardware
        )
        adata.obsm["X_scVI"] = model.get_latent_representation().astype("float32")
    with stage("graphs"):
        _link(adata, slide, 0 if spots_are_cells else grid_neighbors(adata))
        cellcharter.gr.aggregate_neighbors(adata, layers, use_rep="X_scVI", sample_key=slide)
    with stage("cluster"):
        mixture = cellcharter.tl.Cluster(n_clusters, random_state=seed, trainer_params=hardware)
        mixture.fit(adata)
        labels = mixture.predict(adata)
    note(latent=latent, layers=layers, epochs=len(model.history["elbo_train"]))
    return labels.codes


def _link(adata: Any, slide: str | None, grid: int) -> None:
    import squidpy  # type: ignore[import-not-found]

    if slide:
        adata.obs[slide] = adata.obs[slide].astype("category")
    if grid:
        squidpy.gr.spatial_neighbors(adata, library_key=slide, coord_type="grid", n_neighs=grid)
    else:
        squidpy.gr.spatial_neighbors(
            adata,
            library_key=slide,
            coord_type="generic",
            delaunay=True,
            percentile=LINK_PERCENTILE,
        )
