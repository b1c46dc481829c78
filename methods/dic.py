"""Divide, iterate, conquer (Gong et al. 2025): train any graph model patch by patch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .graphs import Edges, Space
from .nn.graph import Graph
from .patches import divide
from .preprocess import Array
from .progress import note, stage, track

BLOCK_SPOTS = 4096

Layer = Callable[[Tensor, Graph], Tensor]


class GraphModel(torch.nn.Module):
    """What DIC needs from a model."""

    def loss(self, features: Tensor, graph: Graph) -> Tensor:
        raise NotImplementedError

    def layers(self) -> Sequence[Layer]:
        """The steps from features to embedding. Each may look one edge away and no farther."""
        raise NotImplementedError


@dataclass(frozen=True)
class Training:
    epochs: int
    learning_rate: float
    weight_decay: float = 0.0
    max_gradient_norm: float | None = None


def fit_embed(
    model: GraphModel,
    features: Array,
    space: Space,
    edges_among: Callable[[Array, Space], Edges],
    training: Training,
    *,
    dic: bool = True,
    patch_size: int = 10_000,
    seed: int = 0,
    device: str = "cpu",
) -> Array:
    """Train `model`, on patches if `dic` is set, and embed the whole slice.

    `edges_among(features, space)` builds the graph of a patch, or of the whole slice.
    """
    patches = divide(space, patch_size) if dic else []
    note(patches=max(1, len(patches)), patch_size=patch_size if dic else None)
    with stage("graphs"):
        whole = edges_among(features, space)
        graphs: list[tuple[Array | slice, Graph]] = (
            [(rows, Graph.of(edges_among(features[rows], space[rows]))) for rows in patches]
            if len(patches) > 1
            else [(slice(None), Graph.of(whole))]
        )
    with stage("train"):
        iterate(model.to(device), features, graphs, training, seed=seed, device=device)
    del graphs
    with stage("infer"):
        return conquer(model, features, whole, device=device)


def iterate(
    model: GraphModel,
    features: Array,
    patches: Sequence[tuple[Array | slice, Graph]],
    training: Training,
    *,
    seed: int,
    device: str,
) -> None:
    """One optimiser step per patch, in a new order each epoch. One patch is on the device."""
    optimizer = torch.optim.Adam(
        model.parameters(), lr=training.learning_rate, weight_decay=training.weight_decay
    )
    rng = np.random.default_rng(seed)
    model.train()
    loaded = None
    for _ in track(range(training.epochs)):
        for index in rng.permutation(len(patches)):
            if index != loaded:
                rows, graph = patches[index]
                patch = torch.from_numpy(features[rows]).to(device), graph.to(device)
                loaded = index
            step(model, optimizer, *patch, max_gradient_norm=training.max_gradient_norm)


def step(
    model: GraphModel,
    optimizer: torch.optim.Optimizer,
    features: Tensor,
    graph: Graph,
    *,
    max_gradient_norm: float | None,
) -> None:
    optimizer.zero_grad()
    torch.autograd.backward(model.loss(features, graph))
    if max_gradient_norm is not None:
        torch.nn.utils.clip_grad_norm_(model.parameters(), max_gradient_norm)
    optimizer.step()


@torch.no_grad()
def conquer(
    model: GraphModel,
    features: Array,
    edges: Edges,
    *,
    device: str = "cpu",
    block_spots: int = BLOCK_SPOTS,
) -> Array:
    """Infer on the whole graph, layer by layer in blocks of spots; equal to one pass."""
    model.eval()
    for layer in model.layers():
        blocks = []
        for start in range(0, edges.n_spots, block_spots):
            stop = min(start + block_spots, edges.n_spots)
            spots, received = edges.received_by(start, stop)
            inputs = torch.from_numpy(features[spots]).to(device)
            outputs = layer(inputs, Graph.of(received).to(device))
            blocks.append(outputs[: stop - start].cpu().numpy().copy())
        features = np.vstack(blocks)
    return features
