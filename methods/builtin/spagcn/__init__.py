"""Defines SpaGCN's spatial domain detection."""

from typing import Annotated, Any, Literal

from annotated_types import Ge

from ...advice import domains_of_spots
from ...contract import BadSetting
from ...progress import note, stage, track
from ...recipes import Preprocessing, recipe_for
from ...settings import Count, CountOrZero, NonNegative, Positive, Share
from .. import our_method

TRIAL_EPOCHS = 20


@our_method(
    output="labels",
    needs=[
        ".model",
        ".graph",
        "...preprocess.pipeline",
        "...preprocess.image_crops",
        "sklearn.cluster",
    ],
    citation="Hu et al., Nature Methods 2021",
    tune=[
        {},
        {"start": "kmeans"},
        {"resolution": 0.4, "tolerance": 0.001, "epochs": 2000, "learning_rate": 0.005},
    ],
    tune_source="the authors' tutorial, their other start, and the defaults of their class",
)
def spagcn(
    adata: Any,
    *,
    seed: int = 0,
    device: str = "cpu",
    n_clusters: int | None = None,
    goal: str = "cell-types",
    spots_are_cells: bool = True,
    preprocessing: Preprocessing = "spagcn",
    variable_genes: CountOrZero | None = None,
    components: CountOrZero | None = None,
    neighbor_weight: Positive = 0.5,
    histology: bool = False,
    histology_weight: Positive = 1.0,
    window: Count = 49,
    latent: Count = 50,
    start: Literal["louvain", "kmeans"] = "louvain",
    start_neighbors: Annotated[int, Ge(2)] = 10,
    resolution: Positive = 0.7,
    tolerance: Share = 0.005,
    refine: bool | None = None,
    neighbors: Count | None = None,
    epochs: Count = 200,
    learning_rate: Positive = 0.05,
    weight_decay: NonNegative = 0.0,
    dic: bool = True,
    patch_size: Count = 10_000,
) -> Any:
    """One graph convolution trained by deep embedded clustering; gives its own labels.

    SpaGCN (Hu et al., Nature Methods 2021). Its search stops after 13 trials and clusters can empty
    in training, so it may return another number of clusters than was asked for. As in the
    authors' tutorial, domains on a Visium or ST array are refined.

    We follow the authors' code, which keeps the centres fixed and has no activation. Gaussian
    weights under 1.6e-8 are dropped, and their length is solved for exactly, in any units and
    without counting coincident spots. Louvain is igraph's, and its resolution stays positive.
    Histology is used only if asked for, and refinement measures in the spots' coordinates.

    The authors search for the length between 0.01 and 1000, which fails outside pixel-like units,
    and they refine by the array's rows and columns. We omit their guards against zeros, which are
    1e-8 in the kernel and 1e-6 in the loss. Their code has no patches. Ours are batches of spots
    that share the whole slide's graph, centres and target.

    Parameters
    ----------
    neighbor_weight
        The authors' p: the mean total weight of a spot's neighbours, beside its own 1.
    histology
        Add the image's colour as a coordinate. Without an image the run is `skipped`.
    histology_weight
        The authors' s. Colour spreads this many times as far as the tissue does, so lower it on
        large slides.
    window
        Side, in pixels of the attached image, of the square whose colour is averaged.
    latent
        Width of the convolution, at most that of its input.
    start
        First clusters come from `"louvain"` or `"kmeans"`.
    start_neighbors
        Neighbours in Louvain's graph, counting the spot.
    resolution
        Where the search for Louvain's resolution starts. Used as it is when the number of clusters
        is unknown.
    tolerance
        Training stops before `epochs` when a smaller share of labels changes in one.
    refine
        Give a spot that is outvoted by its neighbours their label. Unset, only for domains of spots
        that lie on a lattice and are not cells.
    neighbors
        Used only by `refine`: the spots that vote. Unset, 4 on a square lattice and otherwise 6.
    """
    import numpy as np
    import torch
    from sklearn.cluster import KMeans

    from ...dic.trainer import Trainer, Training
    from ...graphs.lattice import lattice_shape
    from ...graphs.leiden import neighbour_graph
    from ...graphs.space import Space
    from ...preprocess.image_crops import Crops
    from ...preprocess.pipeline import prepare
    from . import graph
    from .model import Fits, Spagcn, no_edges

    if start == "kmeans" and n_clusters is None:
        raise BadSetting('start = "kmeans" needs the number of clusters')
    space = Space.of(adata)
    placed = space  # with histology, colour becomes one more coordinate
    with stage("weights"):
        if histology:
            crops = Crops.of(adata, window)
            colours = graph.window_means(crops.pixels, crops.corners, window)
            placed = graph.with_colour(space, colours, histology_weight)
        weights, length = graph.gaussian_graph(placed, neighbor_weight)
    recipe = recipe_for(preprocessing, variable_genes=variable_genes, components=components)
    smoothed = weights @ prepare(adata, recipe, seed=seed, device=device).values

    torch.manual_seed(seed)
    model = Spagcn(smoothed.shape[1], min(latent, smoothed.shape[1]))
    trainer = Trainer(
        model,
        smoothed,
        space,
        no_edges,
        Training(epochs, learning_rate, weight_decay),
        dic=dic,
        patch_size=patch_size,
        seed=seed,
        device=device,
    )
    with stage("start"):
        fits = Fits(model, trainer, tolerance=tolerance)
        if start == "kmeans":
            kmeans = KMeans(n_clusters, n_init=20, random_state=seed)
            groups = kmeans.fit_predict(fits.untrained_embedding)
        else:
            alike = neighbour_graph(fits.untrained_embedding, start_neighbors)

            def count_at(resolution: float) -> int:
                trial = graph.louvain(alike, resolution, seed)
                trial_labels, _ = fits.run(trial, range(min(epochs, TRIAL_EPOCHS)))
                return len(np.unique(trial_labels))

            if n_clusters is not None:
                resolution = graph.search_resolution(count_at, n_clusters, resolution)
            note(start_resolution=resolution)
            groups = graph.louvain(alike, resolution, seed)
    with stage("train"):
        labels, epochs_run = fits.run(groups, track(range(epochs), in_full=True))
    if refine is None:
        refine = domains_of_spots(goal, spots_are_cells) and lattice_shape(space) is not None
    note(length=length, epochs_run=epochs_run, refine=refine)
    if not refine:
        return labels
    with stage("refine"):
        if neighbors is None:
            neighbors = 4 if lattice_shape(space) == "square" else 6
        note(neighbors=neighbors)
        return graph.refined(labels, space, neighbors)
