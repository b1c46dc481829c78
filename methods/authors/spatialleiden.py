"""The PyPI package `spatialleiden`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..contract import method
from ..progress import note, stage
from .layout import HEXAGONAL, SQUARE, grid_neighbors
from .requirements import require_one_slide

if TYPE_CHECKING:
    from ..settings import Count, NonNegative

MIN_SPOTS_PER_GENE, TOTAL, SPOT_GENES, SPOT_COMPONENTS = 3, 10_000, 3_000, 30
# By the grid's neighbours: the authors' weights for their guide, for Visium and for Stereo-seq.
LAYER_RATIOS = {0: 1.8, HEXAGONAL: 0.7, SQUARE: 0.8}


@method(
    name="spatialleiden-authors",
    output="labels",
    needs=("spatialleiden", "squidpy", "multispaeti", "pynndescent", "umap"),
    requires=("python==3.11", "spatialleiden==0.4.0", "scanpy", "squidpy", "multispaeti"),
    implementation="authors",
    citation="Müller-Bötticher et al., Genome Biology 2025",
    tune={"layer_ratio": [1.8, 0.8, 0.7]},
    tune_source="the authors' weights in their guide, for Stereo-seq and for Visium",
)
def spatialleiden_authors(
    adata: Any,
    *,
    seed: int = 0,
    n_clusters: int,
    spots_are_cells: bool = True,
    neighbors: Count = 10,
    layer_ratio: NonNegative | None = None,
) -> Any:
    """The authors' spatialleiden package: Leiden on an expression graph and a spatial one at once.

    SpatialLeiden (Müller-Bötticher et al., Genome Biology 2025), with its own search for both
    resolutions. Cells follow the authors' guide. Other spots follow their paper, with spatially
    variable genes and MULTISPATI-PCA. It takes one slide.

    For spots that are not cells, it takes 30 components of 3,000 genes. The paper has a
    `layer_ratio` for each imaging platform, from 1.2 to 1.8.

    Parameters
    ----------
    n_clusters
        The number of domains to search for.
    neighbors
        Nearest spots in the spatial graph. Spots on a grid are joined to the ring around them.
    layer_ratio
        The spatial graph's weight against the expression graph's. Default: 0.7 on a hexagonal
        grid, 0.8 on a square one, and 1.8 otherwise.
    """
    import scanpy as sc
    import spatialleiden  # type: ignore[import-not-found]
    import squidpy  # type: ignore[import-not-found]

    require_one_slide(adata)
    grid = 0 if spots_are_cells else grid_neighbors(adata)
    layer_ratio = LAYER_RATIOS[grid] if layer_ratio is None else layer_ratio
    adata = adata.copy()
    with stage("graphs"):
        kind = "grid" if grid else "generic"
        squidpy.gr.spatial_neighbors(adata, coord_type=kind, n_neighs=grid or neighbors)
        if not grid:
            weights = spatialleiden.distance2connectivity(adata.obsp["spatial_distances"])
            adata.obsp["spatial_connectivities"] = weights
    with stage("embed"):
        if spots_are_cells:
            sc.pp.log1p(adata)
            sc.pp.pca(adata, random_state=seed)
            sc.pp.neighbors(adata, random_state=seed)
        else:
            adata.obsm["X_mspca"] = _spatial_components(adata)
            sc.pp.neighbors(adata, use_rep="X_mspca", random_state=seed)
    with stage("cluster"):
        spatialleiden.search_resolution(
            adata,
            n_clusters,
            latent_kwargs={"random_state": seed},
            spatial_kwargs={
                "random_state": seed,
                "layer_ratio": layer_ratio,
                "directed": (False, not grid),
            },
        )
    note(grid_neighbors=grid, layer_ratio=layer_ratio)
    return adata.obs["spatialleiden"].to_numpy()


def _spatial_components(adata: Any) -> Any:
    import scanpy as sc
    import squidpy
    from multispaeti import MultispatiPCA  # type: ignore[import-not-found]

    sc.pp.filter_genes(adata, min_cells=MIN_SPOTS_PER_GENE)
    sc.pp.normalize_total(adata, target_sum=TOTAL)
    sc.pp.log1p(adata)
    moran = squidpy.gr.spatial_autocorr(adata, genes=adata.var_names, mode="moran", copy=True)
    values = adata[:, moran["I"].dropna().nlargest(SPOT_GENES).index].to_df().to_numpy()
    components = min(SPOT_COMPONENTS, min(values.shape) - 1)
    graph = adata.obsp["spatial_connectivities"]
    return MultispatiPCA(components, connectivity=graph).fit_transform(values)
