"""Defines xSiGra, with its authors' settings for CosMx and for the DLPFC sections."""

from functools import partial
from typing import Any, Literal

from ...progress import note, stage
from ...recipes import Preprocessing, recipe_for
from ...settings import Count, CountOrZero, NonNegative, Positive
from .. import our_method


def _clusterer(_goal: str, spots_are_cells: bool) -> str:
    return "leiden" if spots_are_cells else "mclust"


@our_method(
    output="embedding",
    needs=[".vgg", "...nn.three_branches"],
    citation="Budhkar et al., Briefings in Bioinformatics 2024",
    clusterer=_clusterer,
    tune={"epochs": [200, 700, 500]},
    tune_source="the authors' settings for CosMx, DLPFC and other Visium sections",
)
def xsigra(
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
    weights: str = "timm/vgg16.tv_in1k",
    hidden: Count = 512,
    latent: Count = 30,
    consistency_weight: NonNegative = 0.001,
    epochs: Count | None = None,
    learning_rate: Positive = 1e-3,
    weight_decay: NonNegative = 1e-4,
    dic: bool = True,
    patch_size: Count = 10_000,
) -> Any:
    """SiGra's network on VGG-16 features of the image, with a loss that makes its branches agree.

    xSiGra (Budhkar et al., Briefings in Bioinformatics 2024). The run is `skipped` without an
    image, and `unavailable` without the weights, which the first run downloads.

    Cells follow the authors' CosMx scripts, which cluster by Leiden. Larger spots follow their
    DLPFC scripts, which use mclust.

    Where we differ from the authors' code: the last epoch's weights are used, where they choose an
    epoch by the true labels, and crops are in RGB order. The graph and the crops' size are as in
    `sigra`. The explanation step, which does not change the embedding, is left out.

    The authors pad their CosMx crops only after training, while ours are always prepared alike.
    Neither applies ImageNet's mean and deviation. Their Leiden graph has as many neighbours as
    there are clusters, and ours has 15.

    The image's features take 16 kB a spot, and count towards the run's time and memory.

    Parameters
    ----------
    neighbors
        Spatial neighbours, made mutual.
    weights
        VGG-16's Hugging Face repository, or a folder with its `model.safetensors`.
    hidden, latent
        Widths of each branch.
    consistency_weight
        Weight of the divergence between the reconstructions.
    epochs
        Training passes. Unset, 200 for cells and 700 for larger spots.
    """
    from ...dic.trainer import Training
    from ...nn.three_branches import Sigra, fit_sigra
    from ...preprocess.image_crops import Crops
    from .vgg import Vgg16, crop_features, find_weights

    if epochs is None:
        epochs = 200 if spots_are_cells else 700
    note(epochs=epochs)
    crops = Crops.of(adata, crop_size)
    weights_file = find_weights(weights)

    @stage("image features")
    def image_features() -> Any:
        return crop_features(Vgg16.load(weights_file), crops, device=device)

    return fit_sigra(
        adata,
        recipe_for(preprocessing, variable_genes=variable_genes, components=components),
        image_features,
        partial(Sigra, hidden=hidden, latent=latent, consistency_weight=consistency_weight),
        Training(epochs, learning_rate, weight_decay, max_gradient_norm=5),
        neighbors=neighbors,
        radius=radius,
        dic=dic,
        patch_size=patch_size,
        seed=seed,
        device=device,
    )
