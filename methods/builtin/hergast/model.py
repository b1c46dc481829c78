"""Defines HERGAST's graph and autoencoder."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...dic.inference import map_spots
from ...dic.layer_checks import Layer
from ...dic.products import Linear
from ...dic.tensor_graph import Graph
from ...dic.trainer import GraphModel
from ...graphs import cell_knn  # noqa: F401, so that its kernel compiles before a run is timed
from ...graphs.build import knn_graph, spatial_graph, with_self_loops
from ...graphs.edges import Edges
from ...graphs.space import Space
from ...nn.elu import elu_
from ...nn.sparse_input import Rows
from ...numerics.arrays import Array
from .attention import PygAttention, RelationalAttention


def relational_edges(
    features: Array,
    space: Space,
    *,
    neighbors: int,
    expression_neighbors: int,
    radius: float | None = None,
    direction: str = "gather",
    device: str = "cpu",
) -> Edges:
    """Join similar spots as relation 0, and nearby spots as relation 1, each with self-loops."""
    alike = knn_graph(features, expression_neighbors, device)
    chosen = [alike, spatial_graph(space, neighbors, radius)]
    received = chosen if direction == "gather" else [graph.T for graph in chosen]
    return Edges.from_relations([with_self_loops(graph) for graph in received])


class Hergast(GraphModel):
    """Encodes spots by two attention layers, and decodes them linearly.

    With `non_negative`, the output goes through a ReLU. If `bias` is given, the decoder's starts
    there and not at random.
    """

    def __init__(
        self,
        inputs: int,
        *,
        hidden: int = 100,
        latent: int = 32,
        shared_query_key: bool = False,
        cardinality: bool = True,
        decoder_layers: int = 1,
        dropout: float = 0.3,
        layer: str = "sparse",
        non_negative: bool = False,
        bias: Array | None = None,
    ) -> None:
        super().__init__()
        attention = [
            RelationalAttention(
                *widths,
                relations=2,
                shared=shared_query_key,
                cardinality=cardinality,
                dropout=dropout,
            )
            for widths in [(inputs, hidden), (hidden, latent)]
        ]
        if layer == "pyg":
            self.encoder = nn.ModuleList(PygAttention(each) for each in attention)
        else:
            self.encoder = nn.ModuleList(attention)
        if decoder_layers == 2:
            self.decoder = nn.Sequential(Linear(latent, hidden), Linear(hidden, inputs))
        else:
            self.decoder = nn.Sequential(Linear(latent, inputs))
        if bias is not None:
            self.decoder[-1].bias = nn.Parameter(torch.tensor(bias, dtype=torch.float32))
        if non_negative:
            self.decoder.append(nn.ReLU())

    def layers(self) -> Sequence[Layer]:
        return [partial(_activated, attention) for attention in self.encoder]

    def forward(self, features: Tensor, graph: Graph) -> Tensor:
        for layer in self.layers():
            features = layer(features, graph)
        return features

    def loss(self, features: Tensor, graph: Graph) -> Tensor:
        embedding: Tensor = self(features, graph)
        if isinstance(self.decoder[-1], nn.ReLU):
            return functional.mse_loss(self.decoder(embedding), target=features)
        weight, bias = self._affine_decoder()
        # The bias adds to the error only through the means, so the output need not be formed.
        mean_residual = weight @ embedding.mean(dim=0) - features.mean(dim=0)
        return Rows(features).error(embedding, weight) + (bias * (bias + 2 * mean_residual)).mean()

    def _affine_decoder(self) -> tuple[Tensor, Tensor]:
        """Return the weight and the bias of the decoder's linear layers taken together."""
        first, *later = (layer for layer in self.decoder if isinstance(layer, Linear))
        weight: Tensor = first.weight
        bias: Tensor = first.bias
        for layer in later:
            weight, bias = layer.weight @ weight, layer.weight @ bias + layer.bias
        return weight, bias

    def reconstruct(self, embedding: Array, *, out: Array) -> Array:
        """Decode `embedding` into `out`."""
        device = str(next(self.parameters()).device)
        return map_spots(self.decoder, embedding, out=out, device=device)


def _activated(attention: nn.Module, features: Tensor, graph: Graph) -> Tensor:
    return elu_(attention(features, graph))
