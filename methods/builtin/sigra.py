"""Defines SiGra, with its authors' settings for CosMx and for Visium."""

from functools import partial
from typing import Any, Literal

from ..progress import note
from ..recipes import Preprocessing, recipe_for
from ..settings import Count, CountOrZero, NonNegative, Positive
from . import our_method


def _clusterer(_goal: str, spots_are_cells: bool) -> str | dict[str, Any]:
    return {"name": "leiden", "neighbors": 8} if spots_are_cells else "mclust"


@our_method(
    output="embedding",
    needs=["..nn.three_branches", "..preprocess.image_crops"],
    citation="Tang et al., Nature Communications 2023",
    clusterer=_clusterer,
    tune={"epochs": [900, 600, 1000]},
    tune_source="the authors' settings for CosMx, Visium and MERSCOPE",
)
def sigra(
    adata: Any,
    *,
    seed: int = 0,
    device: str = "cpu",
    spots_are_cells: bool = True,
    preprocessing: Preprocessing = "sigra",
    variable_genes: CountOrZero | None = None,
    components: CountOrZero | None = None,
    neighbors: Count = 6,
    radius: Positive | Literal["auto"] | None = None,
    crop_size: Count | None = None,
    crop_resolution: Count = 50,
    hidden: Count = 512,
    latent: Count = 30,
    branch_weight: NonNegative | None = None,
    epochs: Count | None = None,
    learning_rate: Positive = 1e-3,
    weight_decay: NonNegative = 1e-4,
    dic: bool = True,
    patch_size: Count = 10_000,
) -> Any:
    """Graph transformers on expression, on the image's pixels, and on their fusion.

    SiGra (Tang et al., Nature Communications 2023) rebuilds expression in three branches, and the
    fused one gives the embedding. Without an image the run is `skipped`.

    Cells follow the authors' CosMx scripts, which cluster by Leiden on 8 neighbours. Larger spots
    follow their Visium scripts, which use mclust.

    Where we differ from the authors' code: their radii and crops are in the pixels of their own
    images, so by default we join six nearest neighbours and size crops by the spots' spacing. Spots
    near the image's edge are kept, and inference runs on the whole graph. The loss has all three
    terms, which their latest Visium script leaves in an ablation's state.

    The authors' crops are 30 to 200 pixels wide, or 0.16 to 1.5 times their radius. Where a crop
    passes the image's edge, we repeat the edge's pixels. All slides of a dataset are cropped from
    its one image.

    Parameters
    ----------
    neighbors
        Spatial neighbours, made mutual.
    crop_resolution
        Larger crops are averaged down to this side. For the authors' CosMx crops, set it and
        `crop_size` to 120.
    hidden, latent
        Widths of each branch.
    branch_weight
        Weight of the expression and image branches' losses. Unset, 0.1 for cells and 1 for larger
        spots.
    epochs
        Training passes. Unset, 900 for cells and 600 for larger spots.
    """
    from ..dic.trainer import Training
    from ..nn.three_branches import Sigra, fit_sigra
    from ..preprocess.image_crops import Crops, PixelRows

    if branch_weight is None:
        branch_weight = 0.1 if spots_are_cells else 1.0
    if epochs is None:
        epochs = 900 if spots_are_cells else 600
    note(branch_weight=branch_weight, epochs=epochs)
    return fit_sigra(
        adata,
        recipe_for(preprocessing, variable_genes=variable_genes, components=components),
        partial(PixelRows, Crops.of(adata, crop_size), max_side=crop_resolution),
        partial(Sigra, hidden=hidden, latent=latent, branch_weight=branch_weight),
        Training(epochs, learning_rate, weight_decay, max_gradient_norm=5),
        neighbors=neighbors,
        radius=radius,
        dic=dic,
        patch_size=patch_size,
        seed=seed,
        device=device,
    )
