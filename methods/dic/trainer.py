"""Training on patches, and inference on the whole graph in blocks."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch._dynamo  # or the first optimiser imports it, and its memory counts as training's
from torch import Tensor

from ..graphs.edges import Edges
from ..graphs.space import Space
from ..graphs.tiles import divide
from ..numerics.arrays import Array, Matrix, dense
from ..numerics.devices import can_keep, send
from ..progress import note, stage, track
from . import allocator, products
from .tensor_graph import Graph

BLOCK_SPOTS = 4096
WIDE_BLOCK_SPOTS = 1024  # for inputs of thousands of columns, which a block makes dense

Layer = Callable[[Tensor, Graph], Tensor]


class GraphModel(torch.nn.Module):
    """What DIC needs from a model: subclass it, and give `loss` and `layers`.

    Both methods work on `features`, a tensor with a row per spot, and a `graph`, whose `edge_index`
    and `edge_type` are as PyTorch Geometric takes them.
    """

    def loss(self, features: Tensor, graph: Graph) -> Tensor:
        """The number to minimise, on one patch."""
        raise NotImplementedError

    def layers(self) -> Sequence[Layer]:
        """The steps from features to embedding. Each may look one edge away and no farther."""
        raise NotImplementedError


@dataclass(frozen=True)
class Training:
    """How long and how fast a model is trained, with Adam.

    Parameters
    ----------
    epochs
        Passes over the slice. Each takes one step per patch.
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
    rows: Array  # its spots, as rows of the whole slice
    features: Any  # as the trainer's `load` gave them
    graph: Graph


def dense_tensor(rows: Matrix, device: str) -> Tensor:
    return send(torch.from_numpy(dense(rows)), device)


class Trainer:
    """A model, its optimiser and a slice's patches, for models that train in several stages.

    Parameters
    ----------
    model
        The `GraphModel`. It is trained in place.
    features
        A row per spot: a float32 array, a CSR matrix, or anything that gives one for `[rows]`.
    space
        The spots' positions and slides, from `Space.of(adata)`.
    edges_among
        `edges_among(features, space)` builds the `Edges` of a patch, or of the whole slice.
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
    ) -> None:
        self.model, self.features, self.training = model.to(device), features, training
        self.device, self.load, self.rng = device, load, np.random.default_rng(seed)
        self.optimizer = torch.optim.Adam(
            model.parameters(),
            training.learning_rate,
            weight_decay=training.weight_decay,
            fused=True,
        )
        patches = divide(space, patch_size if dic else len(space.slides))
        self.rows = patches if dic else [np.concatenate(patches)]
        # Most senders of a block of adjacent spots are in the block, and are not worked on twice.
        self._adjacent = np.concatenate(divide(space, WIDE_BLOCK_SPOTS))
        note(patches=len(self.rows), patch_size=patch_size if dic else None)
        with stage("graphs"):
            self.edges = edges_among(features, space)
            self.graphs = (
                [Graph.of(edges_among(features[rows], space[rows])) for rows in self.rows]
                if len(self.rows) > 1
                else [Graph.of(self.edges.reordered(self.rows[0]))]
            )
        is_kept = len(self.rows) == 1 or (device != "cpu" and can_keep(self._bytes(), device))
        self._kept = [self._load(index) for index in range(len(self.rows))] if is_kept else []

    def _bytes(self) -> int:
        """Of all the patches, as dense float32."""
        width = math.prod(self.features[self.rows[0][:1]].shape)
        return int(4 * width * self.edges.n_spots) + sum(graph.nbytes for graph in self.graphs)

    def _load(self, index: int) -> Patch:
        rows = self.rows[index]
        features = self.load(self.features[rows], self.device)
        return Patch(rows, features, self.graphs[index].to(self.device))

    def patches(self) -> Iterator[Patch]:
        """Each patch once, in a new order. Unless all fit on the device, one at a time is there."""
        for index in self.rng.permutation(len(self.rows)):
            yield self._kept[index] if self._kept else self._load(index)

    def epoch(self, loss: Callable[[Patch], Tensor] | None = None) -> None:
        """One optimiser step per patch, on the model's own loss unless another is given."""
        self.model.train()
        sizes = {len(rows) for rows in self.rows}
        with allocator.keeping_freed_memory(), products.repeating(len(sizes)):
            for patch in self.patches():
                value = loss(patch) if loss else self.model.loss(patch.features, patch.graph)
                step(self.optimizer, value, max_gradient_norm=self.training.max_gradient_norm)

    def train(self, loss: Callable[[Patch], Tensor] | None = None) -> None:
        """All the epochs of `training`, as the stage "train"."""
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
        """The embedding of the whole slice, or else `layers` applied to `inputs`."""
        self.model.eval()
        allocator.return_freed_memory()
        features = self.features if inputs is None else inputs
        layers = layers or self.model.layers()
        return conquer(
            layers,
            features,
            self.edges,
            order=self._adjacent,
            device=self.device,
            block_spots=block_spots,
        )


def fit_embed(
    model: GraphModel,
    features: Matrix,
    space: Space,
    edges_among: Callable[[Matrix, Space], Edges],
    training: Training,
    **options: Any,
) -> Array:
    """Train `model` patch by patch, and embed the whole slice.

    Parameters
    ----------
    model
        The `GraphModel`. It is trained in place.
    features
        A row per spot: a float32 array, a CSR matrix, or anything that gives one for `[rows]`.
    space
        The spots' positions and slides, from `Space.of(adata)`.
    edges_among
        `edges_among(features, space)` builds the `Edges` of a patch, or of the whole slice.
    training
        The epochs and the optimiser's settings.
    **options
        `dic`, `patch_size`, `seed`, `device` and `load`, as `Trainer` describes them.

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
    optimizer.zero_grad()
    torch.autograd.backward(loss)
    if max_gradient_norm is not None:
        parameters = [each for group in optimizer.param_groups for each in group["params"]]
        torch.nn.utils.clip_grad_norm_(parameters, max_gradient_norm)
    optimizer.step()


@torch.no_grad()
def conquer(
    layers: Sequence[Layer],
    features: Matrix,
    edges: Edges,
    *,
    order: Array | None = None,
    device: str = "cpu",
    block_spots: int = BLOCK_SPOTS,
) -> Array:
    """Infer on the whole graph, layer by layer in blocks of `order`; equal to one pass."""
    order = np.arange(edges.n_spots) if order is None else order
    for layer in layers:
        for start in range(0, edges.n_spots, block_spots):
            rows = order[start : start + block_spots]
            spots, received = edges.received_by(rows)
            block = layer(dense_tensor(features[spots], device), Graph.of(received).to(device))
            if start == 0:
                outputs = np.empty((edges.n_spots, block.shape[1]), dtype=np.float32)
            outputs[rows] = block[: len(rows)].cpu().numpy()
        features = outputs
    return outputs
