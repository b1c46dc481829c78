"""Defines SEDR, in the clustering mode of its 2023 code."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal

from ...progress import note
from ...recipes import Preprocessing, recipe_for
from ...settings import Count, CountOrZero, NonNegative, Positive
from .. import our_method


@our_method(
    output="embedding",
    needs=[".model"],
    citation="Xu et al., Genome Medicine 2024",
    clusterer="mclust",
    tune={"neighbors": [6, 12, 10]},
    tune_source="the authors' Stereo-seq and Visium tutorials, and their 2021 code",
)
def sedr(
    adata: Any,
    *,
    seed: int = 0,
    device: str = "cpu",
    spots_are_cells: bool = True,
    preprocessing: Preprocessing = "sedr",
    variable_genes: CountOrZero | None = None,
    components: CountOrZero | None = None,
    filter_genes: bool | None = None,
    neighbors: Count | None = None,
    radius: Positive | Literal["auto"] | None = None,
    hidden: Count = 64,
    latent: Count = 16,
    graph_hidden: Count = 64,
    graph_latent: Count = 16,
    epochs: Count = 200,
    dec_epochs: CountOrZero | None = None,
    learning_rate: Positive = 0.01,
    weight_decay: NonNegative = 0.01,
    dic: bool = True,
    patch_size: Count = 10_000,
) -> Any:
    """Masked autoencoder and variational graph autoencoder, then deep embedded clustering.

    SEDR (Xu et al., Genome Medicine 2024), in the clustering mode of its authors' 2023 code.

    Cells follow the authors' Stereo-seq tutorial, which neither filters nor selects genes, and
    larger spots follow their Visium tutorial. As in both, mclust clusters the embedding.

    Where we differ from the authors' code: inference adds the mask vector's mean share to every
    spot, where they mask at random; negative pairs come from all spots, not the first rows only;
    and k-means uses the run's seed. With several patches, batch normalisation infers with the whole
    slide's statistics.

    The second stage is deep embedded clustering with 10 centres. With several patches, its centres
    and its target come from the whole slide.

    Parameters
    ----------
    filter_genes
        Drop genes seen in too few spots: under 50 in SEDR's preprocessing. Unset, it does, except
        for cells in SEDR's preprocessing.
    neighbors
        Spatial neighbours, made mutual. Unset, 6 for cells and 12 for larger spots.
    hidden, latent
        Widths of the dense encoder, which sees each spot alone.
    graph_hidden, graph_latent
        Widths of the graph encoder. The embedding joins both latents.
    """
    from ...dic.trainer import Training
    from ...nn.vgae import fit_vgae
    from .model import Sedr

    keeps_all_genes = spots_are_cells and preprocessing == "sedr"
    if variable_genes is None and keeps_all_genes:
        variable_genes = 0
    if filter_genes is None:
        filter_genes = not keeps_all_genes
    if neighbors is None:
        neighbors = 6 if spots_are_cells else 12
    recipe = recipe_for(preprocessing, variable_genes=variable_genes, components=components)
    note(neighbors=neighbors, filter_genes=filter_genes, variable_genes=recipe.variable_genes)
    if not filter_genes:
        recipe = replace(recipe, min_spots=0, min_counts=0)
    return fit_vgae(
        adata,
        recipe,
        partial(
            Sedr, hidden=hidden, latent=latent, graph_hidden=graph_hidden, graph_latent=graph_latent
        ),
        Training(epochs, learning_rate, weight_decay),
        neighbors=neighbors,
        radius=radius,
        dec_epochs=dec_epochs,
        dic=dic,
        patch_size=patch_size,
        seed=seed,
        device=device,
    )
