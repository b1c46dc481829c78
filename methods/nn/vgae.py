"""Defines the variational graph autoencoder that SEDR and conST train in two stages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import torch
from sklearn.cluster import KMeans
from torch import Tensor, nn

from ..contract import NotApplicable
from ..dic.layer_checks import Layer
from ..dic.products import Linear, product
from ..dic.tensor_graph import Graph
from ..dic.trainer import GraphModel, Patch, Trainer, Training
from ..graphs.build import (
    degree_normalized,
    resolve_radius,
    spatial_graph,
    undirected,
    with_self_loops,
)
from ..graphs.edges import Edges
from ..graphs.space import Space
from ..numerics.arrays import Array, Matrix
from ..preprocess.pipeline import prepare
from ..progress import stage, track
from ..recipes import Recipe
from .dec import divergence, soft_assignment, target_distribution
from .dropout import dropout
from .elu import elu_

DROPOUT = 0.2
CENTRES = 10
TARGET_INTERVAL = 20

# Gets a patch and, in the second stage, its rows of a target that is made on the whole slide.
PatchLoss = Callable[[Patch, Tensor | None], Tensor]


def convolution_edges(
    _features: Matrix, space: Space, *, neighbors: int, radius: float | None = None
) -> Edges:
    """Return the spatial graph with self-loops, weighted for a graph convolution."""
    joined = with_self_loops(undirected(spatial_graph(space, neighbors, radius)))
    return Edges.from_relations([degree_normalized(joined)], weighted=True)


class DenseBlock(nn.Module):
    """Applies a linear layer, batch normalisation, an ELU and dropout."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear = Linear(inputs, outputs)
        self.norm = nn.BatchNorm1d(outputs, momentum=0.01, eps=0.001)

    def forward(self, values: Tensor) -> Tensor:
        self.norm.train(self.training and len(values) > 1)  # a lone spot has no spread
        activated = elu_(self.norm(self.linear(values)))
        return dropout(activated, DROPOUT, self.training)


class GraphLayer(nn.Module):
    """Applies dropout and a graph convolution without a bias."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, outputs)))

    def forward(self, values: Tensor, graph: Graph) -> Tensor:
        values = dropout(values, DROPOUT, self.training)
        inputs, outputs = self.weight.shape
        if inputs < outputs:
            return product(graph.propagate(values), self.weight)
        return graph.propagate(product(values, self.weight))


@dataclass(frozen=True)
class Encoding:
    """Holds what the encoders give in one training pass."""

    dense: Tensor  # the part of the embedding that has not seen the graph
    embedding: Tensor
    prior_loss: Tensor


class Vgae(GraphModel):
    """Embeds spots by a dense encoder and a variational graph encoder, side by side."""

    def __init__(
        self, inputs: int, *, hidden: int, latent: int, graph_hidden: int, graph_latent: int
    ) -> None:
        super().__init__()
        self.blocks = [DenseBlock(inputs, hidden), DenseBlock(hidden, latent)]
        self.dense_encoder = nn.Sequential(*self.blocks)
        self.convolution = GraphLayer(latent, graph_hidden)
        self.mean = GraphLayer(graph_hidden, graph_latent)
        self.log_deviation = GraphLayer(graph_hidden, graph_latent)
        self.centres = nn.Parameter(torch.zeros(CENTRES, latent + graph_latent))
        self.widths = [latent, graph_latent]

    def encode(self, features: Tensor, graph: Graph) -> Encoding:
        """Encode a patch for training, with a sample of the graph encoder's distribution."""
        dense = self.dense_encoder(features)
        hidden = self.convolution(dense, graph).relu()
        mean, log_deviation = self.mean(hidden, graph), self.log_deviation(hidden, graph)
        deviation = log_deviation.exp()
        sample = mean + deviation * torch.randn_like(mean)
        from_prior = (mean.square() + deviation.square() - 1) / 2 - log_deviation
        # The authors divide the mean over spots by the number of spots once more.
        prior_loss = from_prior.sum(dim=1).mean() / len(features)
        return Encoding(dense, torch.cat([dense, sample], dim=1), prior_loss)

    def patch_loss(self, trainer: Trainer, seed: int) -> PatchLoss:
        """Return the loss of both stages, for the patches of `trainer`."""
        raise NotImplementedError

    def clustering_loss(self, embedding: Tensor, target: Tensor) -> Tensor:
        """Return the divergence from `target`, as a mean over centres as well as spots."""
        return divergence(soft_assignment(embedding, self.centres), target=target) / CENTRES

    def inference_input(self, features: Tensor) -> Tensor:
        """Return the features as the encoder gets them outside training."""
        return features

    def layers(self) -> Sequence[Layer]:
        # The mean's matrix is applied a step early, so that the slide is never held at full width.
        def first_hop(features: Tensor, graph: Graph) -> Tensor:
            dense = self.dense_encoder(self.inference_input(features))
            return torch.cat([dense, self.convolution(dense, graph).relu() @ self.mean.weight], 1)

        def second_hop(values: Tensor, graph: Graph) -> Tensor:
            dense, messages = torch.split(values, self.widths, dim=1)
            return torch.cat([dense, graph.propagate(messages)], dim=1)

        return [first_hop, second_hop]


def link_factor(n_spots: int, n_links: int) -> float:
    """Return the link loss's weight: just over ½, or ½ where a complete graph makes it diverge."""
    unlinked = n_spots**2 - n_links
    return n_spots**2 / (2 * unlinked) if unlinked else 0.5


def fit_vgae(
    adata: Any,
    recipe: Recipe,
    model_of_width: Callable[[int], Vgae],
    training: Training,
    *,
    neighbors: int,
    radius: float | Literal["auto"] | None,
    dec_epochs: int | None,
    seed: int,
    device: str,
    **options: Any,
) -> Array:
    """Train an autoencoder, go on with deep embedded clustering, and embed the slide."""
    values = prepare(adata, recipe, seed=seed, device=device).values
    space = Space.of(adata)
    radius = resolve_radius(space, neighbors, radius)
    edges_among = partial(convolution_edges, neighbors=neighbors, radius=radius)
    torch.manual_seed(seed)
    model = model_of_width(values.shape[1])
    trainer = Trainer(
        model, values, space, edges_among, training, seed=seed, device=device, **options
    )
    if dec_epochs is None:
        dec_epochs = training.epochs
    if dec_epochs and adata.n_obs < CENTRES:
        raise NotApplicable(f"deep embedded clustering needs at least {CENTRES} spots")
    patch_loss = model.patch_loss(trainer, seed)
    target: Tensor | None = None

    def loss(patch: Patch) -> Tensor:
        if target is None:
            return patch_loss(patch, None)
        return patch_loss(patch, target[patch.rows].to(trainer.device))

    with stage("train"):
        for _ in track(range(training.epochs)):
            trainer.epoch(loss)
        if dec_epochs:
            with stage("centres"):
                _place_centres(model, _embed(trainer, model), seed)
        for epoch in track(range(dec_epochs), every=TARGET_INTERVAL):
            if epoch % TARGET_INTERVAL == 0:
                target = slide_target(trainer, model)
            trainer.epoch(loss)
    with stage("infer"):
        return _embed(trainer, model)


def slide_target(trainer: Trainer, model: Vgae) -> Tensor:
    """Return the target of deep embedded clustering, made on the whole slide."""
    first_hop, second_hop = model.layers()

    def assign(values: Tensor, graph: Graph) -> Tensor:
        return soft_assignment(second_hop(values, graph), model.centres)

    q = torch.from_numpy(_embed(trainer, model, [first_hop, assign]))
    return target_distribution(q, q.sum(dim=0))


def _embed(trainer: Trainer, model: Vgae, layers: Sequence[Layer] | None = None) -> Array:
    if len(trainer.rows) > 1:
        pool_batch_statistics(trainer, model)
    return trainer.infer(layers)


@torch.no_grad()
def pool_batch_statistics(trainer: Trainer, model: Vgae) -> None:
    """Replace batch normalisation's running averages, which are of patches, by the slide's own."""
    model.eval()
    n_spots = trainer.edges.n_spots
    for depth, block in enumerate(model.blocks):
        sums = torch.zeros(2, block.norm.num_features, dtype=torch.float64)
        for patch in trainer.patches():
            values = model.dense_encoder[:depth](model.inference_input(patch.features))
            if depth > 0:  # as in training, and so in the running averages of a single patch
                values = dropout(values, DROPOUT)
            values = block.linear(values).double()
            sums += torch.stack([values.sum(dim=0), values.square().sum(dim=0)]).cpu()
        mean, mean_square = (sums / n_spots).to(trainer.device)
        block.norm.running_mean = mean.float()
        block.norm.running_var = (mean_square - mean.square()).clamp(min=0).float()


@torch.no_grad()
def _place_centres(model: Vgae, embedding: Array, seed: int) -> None:
    k_means = KMeans(CENTRES, n_init=20, random_state=seed).fit(embedding)
    model.centres.copy_(torch.from_numpy(k_means.cluster_centers_))
