"""Trains a graph model on the patches of a slide, and embeds the whole slide."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch._dynamo  # or the first optimiser imports it, and its memory counts as training's
from torch import Tensor

from ..graphs.edges import Edges
from ..graphs.space import Space
from ..graphs.tiles import divide
from ..numerics import allocator, subnormals
from ..numerics.arrays import Array, Matrix
from ..numerics.devices import dense_tensor
from ..progress import note, stage, track
from . import products
from .inference import BLOCK_SPOTS, conquer
from .layer_checks import Layer
from .tensor_graph import Graph

WIDE_BLOCK_SPOTS = 1024  # for inputs of thousands of columns, which a block makes dense


class GraphModel(torch.nn.Module):
    """Declares what DIC needs from a model: subclass it, and give `loss` and `layers`.

    Both methods work on `features`, a tensor with a row per spot, and a `graph`, whose `edge_index`
    and `edge_type` are as PyTorch Geometric takes them.
    """

    def loss(self, features: Tensor, graph: Graph) -> Tensor:
        """Return the number to minimise, on one patch.

        Parameters
        ----------
        features
            The patch's input, with a row per spot.
        graph
            The edges among the patch's spots.
        """
        raise NotImplementedError

    def layers(self) -> Sequence[Layer]:
        """Return the steps from features to embedding, each a function of `features` and `graph`.

        A step may reach any number of hops, but inference is cheapest if each reaches one.
        """
        raise NotImplementedError


@dataclass(frozen=True)
class Training:
    """Says how long and how fast a model is trained, with Adam.

    Parameters
    ----------
    epochs
        Passes over the slide. Each takes one step per patch.
    learning_rate
        Adam's step size.
    weight_decay
        Adam's penalty on large weights.
    max_gradient_norm
        If given, a longer gradient is scaled down to this length.
    """

    epochs: int
    learning_rate: float
    weight_decay: float = 0.0
    max_gradient_norm: float | None = None


@dataclass(frozen=True)
class Patch:
    """Holds one patch on the device, as a loss gets it."""

    rows: Array  # its spots, as rows of the whole slide
    features: Any  # as the trainer's `load` gave them
    graph: Graph


class Trainer:
    """Holds a model, its optimiser and a slide's patches, to train in several stages.

    Parameters
    ----------
    model
        The `GraphModel`. It is trained in place.
    features
        A row per spot: a float32 array, a CSR matrix, or anything that gives one for `[rows]`.
    space
        The spots' positions and slides, from `Space.of(adata)`.
    edges_among
        `edges_among(features, space)` builds the `Edges` of a patch, or of the whole slide.
    training
        The epochs and the optimiser's settings.
    dic
        Whether to train patch by patch. If not, each step sees all spots.
    patch_size
        A slide of n spots is cut into m × m patches, with m = round(√(n / `patch_size`)).
    seed
        Seeds the order of the patches. Seed torch yourself, before making the model.
    device
        `"cpu"` or `"cuda"`.
    load
        `load(rows, device)` makes what the loss gets of a patch's features; by default, a dense
        tensor.
    keep_order
        Whether a lone patch has the spots in their given order. If not, neighbours lie near each
        other in memory, which is quicker.
    """

    def __init__(
        self,
        model: GraphModel,
        features: Matrix,
        space: Space,
        edges_among: Callable[[Matrix, Space], Edges],
        training: Training,
        *,
        dic: bool = True,
        patch_size: int = 10_000,
        seed: int = 0,
        device: str = "cpu",
        load: Callable[[Matrix, str], Any] = dense_tensor,
        keep_order: bool = False,
    ) -> None:
        _turn_off_caches(model)
        self.model = model.to(device)
        self.features = features
        self.training = training
        self.device = device
        self.load = load
        self.rng = np.random.default_rng(seed)
        self.optimizer = torch.optim.Adam(
            model.parameters(),
            training.learning_rate,
            weight_decay=training.weight_decay,
            fused=True,
        )
        if dic:
            self.rows = divide(space, patch_size)
        else:
            self.rows = [np.concatenate(divide(space, len(space.slides)))]
        if keep_order and len(self.rows) == 1:
            self.rows = [np.sort(self.rows[0])]
        # Most senders of a block of adjacent spots are in the block, and are not worked on twice.
        self._adjacent = np.concatenate(divide(space, WIDE_BLOCK_SPOTS))
        note(patches=len(self.rows), patch_size=patch_size if dic else None)
        with stage("graphs"):
            self.edges = edges_among(features, space)
            if len(self.rows) == 1:
                patch_edges: Iterable[Edges] = [self.edges.reordered(self.rows[0])]
            else:
                patch_edges = (edges_among(features[rows], space[rows]) for rows in self.rows)
            self.graphs = [Graph.of(edges) for edges in patch_edges]
        self._lone_patch = self._load(0) if len(self.rows) == 1 else None

    def _load(self, index: int) -> Patch:
        rows = self.rows[index]
        features = self.load(_take(self.features, rows), self.device)
        return Patch(rows, features, self.graphs[index].to(self.device))

    def patches(self) -> Iterator[Patch]:
        """Yield each patch once, in a new order. They go to the device one at a time."""
        for index in self.rng.permutation(len(self.rows)):
            yield self._load(index) if self._lone_patch is None else self._lone_patch

    def epoch(self, loss: Callable[[Patch], Tensor] | None = None) -> None:
        """Take one optimiser step on each patch.

        Parameters
        ----------
        loss
            `loss(patch)` replaces the model's own. A patch has `features`, a `graph`, and the
            `rows` of its spots in the slide.
        """
        self.model.train()
        sizes = {len(rows) for rows in self.rows}
        with allocator.keeping_freed_memory(), products.repeating(len(sizes)), subnormals.flushed():
            for patch in self.patches():
                value = loss(patch) if loss else self.model.loss(patch.features, patch.graph)
                step(self.optimizer, value, max_gradient_norm=self.training.max_gradient_norm)

    def train(self, loss: Callable[[Patch], Tensor] | None = None) -> None:
        """Run all the epochs of `training`, as the stage "train".

        Parameters
        ----------
        loss
            As for `epoch`.
        """
        with stage("train"), allocator.keeping_freed_memory():
            for _ in track(range(self.training.epochs)):
                self.epoch(loss)

    def infer(
        self,
        layers: Sequence[Layer] | None = None,
        inputs: Matrix = None,
        *,
        block_spots: int = BLOCK_SPOTS,
    ) -> Array:
        """Return the whole slide's embedding, which equals one pass over its graph.

        Parameters
        ----------
        layers
            Steps to apply in place of the model's `layers`.
        inputs
            A row per spot, in place of the features.
        block_spots
            How many spots are embedded at a time, not counting their margin.
        """
        self.model.eval()
        allocator.return_freed_memory()
        features = self.features if inputs is None else inputs
        if layers is None:
            layers = self.model.layers()
        return conquer(
            layers,
            features,
            self.edges,
            order=self._adjacent,
            device=self.device,
            block_spots=self._block_spots(block_spots),
        )

    def _block_spots(self, wanted: int) -> int:
        """On a GPU, keep a block small enough that with its margin it needs less than a patch."""
        if self.device == "cpu":
            return wanted
        return min(wanted, max(len(rows) for rows in self.rows) // 4 + 1)


def fit_embed(
    model: GraphModel,
    features: Matrix,
    space: Space,
    edges_among: Callable[[Matrix, Space], Edges],
    training: Training,
    **options: Any,
) -> Array:
    """Train `model` patch by patch, and embed the whole slide.

    Parameters
    ----------
    model
        The `GraphModel`. It is trained in place.
    features
        A row per spot: a float32 array, a CSR matrix, or anything that gives one for `[rows]`.
    space
        The spots' positions and slides, from `Space.of(adata)`.
    edges_among
        `edges_among(features, space)` builds the `Edges` of a patch, or of the whole slide.
    training
        The epochs and the optimiser's settings.
    **options
        Those of `Trainer`, such as `dic`, `patch_size`, `seed` and `device`.

    Returns
    -------
    ndarray
        The last layer's output, spots × dimensions.
    """
    trainer = Trainer(model, features, space, edges_among, training, **options)
    trainer.train()
    with stage("infer"):
        return trainer.infer()


def step(
    optimizer: torch.optim.Optimizer, loss: Tensor, *, max_gradient_norm: float | None
) -> None:
    """Take one step of `optimizer` down `loss`."""
    optimizer.zero_grad()
    torch.autograd.backward(loss)
    if max_gradient_norm is not None:
        parameters = [each for group in optimizer.param_groups for each in group["params"]]
        torch.nn.utils.clip_grad_norm_(parameters, max_gradient_norm)
    optimizer.step()


def _take(features: Matrix, rows: Array) -> Matrix:
    """Return `features[rows]`. torch copies a plain array's rows on all threads, NumPy on one."""
    if type(features) is np.ndarray and features.dtype == np.float32 and features.flags.carray:
        return torch.from_numpy(features).index_select(0, torch.from_numpy(rows)).numpy()
    return features[rows]


def _turn_off_caches(model: torch.nn.Module) -> None:
    """Undo PyG's `cached=True`, with which a layer would use its first patch's graph for all."""
    for module in model.modules():
        attributes = vars(module)
        caches = [name for name in attributes if name.startswith("_cached_")]
        if caches and "cached" in attributes:
            attributes["cached"] = False
            attributes.update(dict.fromkeys(caches))
