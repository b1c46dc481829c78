"""GraphST's spatial clustering model."""

from functools import partial
from typing import Any, Literal

from ...advice import graphst_clusterer
from ...progress import note, stage
from ...recipes import Preprocessing, recipe_for
from ...settings import Count, CountOrZero, NonNegative, Positive
from .. import our_method


@our_method(
    output="embedding",
    needs=[".model", "...preprocess.pipeline"],
    citation="Long et al., Nature Communications 2023",
    clusterer=graphst_clusterer,
    tune={"mode": ["visium", "stereo-seq"]},
    tune_source="the two modes of the authors' code",
)
def graphst(
    adata: Any,
    *,
    seed: int = 0,
    device: str = "cpu",
    preprocessing: Preprocessing = "graphst",
    variable_genes: CountOrZero | None = None,
    components: CountOrZero | None = None,
    neighbors: Count = 3,
    mode: Literal["visium", "stereo-seq"] = "visium",
    latent: Count = 64,
    output_components: Count = 20,
    reconstruction_weight: NonNegative = 10.0,
    contrast_weight: NonNegative = 1.0,
    epochs: Count = 600,
    learning_rate: Positive = 1e-3,
    weight_decay: NonNegative = 0.0,
    dic: bool = True,
    patch_size: Count = 10_000,
) -> Any:
    """Linear graph autoencoder with a local contrastive loss.

    GraphST (Long et al., Nature Communications 2023) learns to tell a spot from a shuffled one,
    given its neighbourhood.

    The embedding is the principal components of the reconstruction, which the authors cluster. We
    compute them exactly from its low-rank factors, and hold every graph sparse. In a patch, the
    corrupted view comes from the whole slice.

    As in the authors' tutorials, mclust clusters the embedding. Their DLPFC tutorial then refines
    the labels by 50 neighbours, which we do for domains of spots that are not cells, on slides of
    at least 1,000 spots.

    The authors' code has no patches. In ours, each patch has its own graph. Without patches the
    result is theirs, apart from the choice among equally near spots.

    Parameters
    ----------
    neighbors
        Nearest spots in the graph.
    mode
        `"stereo-seq"` is the authors' form for Stereo-seq and Slide-seq: self-loops are added
        before the graph is normalised, and each spot's reconstruction is scaled to unit length.
    latent
        Width of the hidden layer.
    output_components
        Principal components in the embedding.
    reconstruction_weight, contrast_weight
        The loss's weights for squared error and contrast.
    """
    import torch

    from ...dic.trainer import WIDE_BLOCK_SPOTS, Trainer, Training
    from ...graphs.space import Space
    from ...nn.sparse_input import Rows
    from ...preprocess.pipeline import prepare
    from .model import Graphst, graphst_edges, patch_loss

    recipe = recipe_for(preprocessing, variable_genes=variable_genes, components=components)
    values = prepare(adata, recipe, seed=seed, device=device).values

    torch.manual_seed(seed)
    model = Graphst(
        values.shape[1],
        latent=latent,
        reconstruction_weight=reconstruction_weight,
        contrast_weight=contrast_weight,
    )
    trainer = Trainer(
        model,
        values,
        Space.of(adata),
        partial(graphst_edges, neighbors=neighbors, mode=mode),
        Training(epochs, learning_rate, weight_decay),
        dic=dic,
        patch_size=patch_size,
        seed=seed,
        device=device,
        load=Rows,
    )
    trainer.train(patch_loss(model, values, seed=seed, device=device))
    with stage("infer"):
        factor = trainer.infer(block_spots=WIDE_BLOCK_SPOTS)
        embedding = model.principal_components(
            factor, output_components, unit_rows=mode == "stereo-seq"
        )
    note(output_components=embedding.shape[1])
    return embedding
