"""Defines STAGATE's graph and autoencoder."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ...dic.inference import map_spots
from ...dic.layer_checks import Layer
from ...dic.products import product
from ...dic.tensor_graph import Graph
from ...dic.trainer import GraphModel
from ...graphs.build import spatial_graph, with_self_loops
from ...graphs.edges import Edges
from ...graphs.space import Space
from ...nn.elu import elu_
from ...nn.outer_products import transposed_product
from ...nn.sparse_input import Rows
from ...numerics.arrays import Array, Matrix


def stagate_edges(_: Matrix, space: Space, *, neighbors: int, radius: float | None) -> Edges:
    """Let a spot hear itself and the spots that chose it, except those at its own position."""
    received = spatial_graph(space, neighbors, radius).T.tocoo()
    position = np.unique(space.coordinates, axis=0, return_inverse=True)[1].ravel()
    received.data[position[received.row] == position[received.col]] = 0
    received.eliminate_zeros()
    return Edges.from_relations([with_self_loops(received)])


class Stagate(GraphModel):
    """Computes Z = ELU(C X W1) W2 and X̂ = ELU(C Z W2ᵀ) W1ᵀ, with one attention matrix C.

    As in the authors' PyTorch version, the decoder's matrices are parameters of their own in the
    encoder's memory, so each matrix takes one Adam step per role.
    """

    def __init__(self, inputs: int, *, hidden: int = 512, latent: int = 30) -> None:
        super().__init__()
        self.w1 = nn.Parameter(_drawn(inputs, hidden))
        # One column scores a spot as a sender, and one as a receiver.
        columns = [_drawn(1, 1, hidden).ravel() for _ in range(2)]
        self.attention = nn.Parameter(torch.stack(columns, dim=1))
        self.w2 = nn.Parameter(_drawn(hidden, latent))
        self.decoder_w1, self.decoder_w2 = nn.Parameter(self.w1.data), nn.Parameter(self.w2.data)

    def optimizer(self, learning_rate: float, weight_decay: float) -> torch.optim.Adam:
        """Tie the matrices and return their optimiser. Moving the model later would untie them."""
        self.decoder_w1.data, self.decoder_w2.data = self.w1.data, self.w2.data
        # Groups are stepped in turn. Within one, a GPU would write both roles at once.
        roles = [[self.w1, self.w2, self.attention], [self.decoder_w1, self.decoder_w2]]
        groups = [{"params": role} for role in roles]
        return torch.optim.Adam(groups, lr=learning_rate, weight_decay=weight_decay, fused=True)

    def error(self, rows: Rows, graph: Graph) -> Tensor:
        """Return the mean squared error of a patch's reconstruction."""
        projected = rows.times(self.w1)
        n_spots, n_features = rows.shape
        if n_features < n_spots / 2:  # the same scores, by a smaller product
            scores = rows.times(self.w1 @ self.attention)
        else:
            scores = (self.attention.T @ projected.T).T  # a short, wide gradient is the quicker
        attention = _attention(scores, graph)
        embedding = self._encode(projected, attention, graph)
        hidden = self._widen(graph.gather(embedding, attention))
        return rows.error(hidden, self.decoder_w1, projected)

    def layers(self) -> Sequence[Layer]:
        """Return the step that gives Z and each spot's two scores, from which C is rebuilt."""

        def encode(features: Tensor, graph: Graph) -> Tensor:
            projected = features @ self.w1
            scores = projected @ self.attention
            return torch.hstack([self._encode(projected, _attention(scores, graph), graph), scores])

        return [encode]

    @staticmethod
    def mix(encoded: Tensor, graph: Graph) -> Tensor:
        """Return C Z, from what `layers` gave. It is the decoder's only use of the graph."""
        return graph.gather(encoded[:, :-2], _attention(encoded[:, -2:], graph))

    def reconstruct(self, mixed: Array) -> Array:
        """Decode the output of `mix` into expression."""

        def decode(block: Tensor) -> Tensor:
            return self._widen(block) @ self.decoder_w1.T

        out = np.empty((len(mixed), len(self.w1)), dtype=np.float32)
        return map_spots(decode, mixed, out=out, device=str(self.w1.device))

    def _encode(self, projected: Tensor, attention: Tensor, graph: Graph) -> Tensor:
        hidden = elu_(graph.gather(projected, attention))
        return product(hidden, self.w2, transposed=transposed_product)

    def _widen(self, mixed: Tensor) -> Tensor:
        return elu_(product(mixed, self.decoder_w2.T, transposed=transposed_product))


def _drawn(*shape: int) -> Tensor:
    return nn.init.xavier_normal_(torch.empty(shape), gain=1.414)


def _attention(scores: Tensor, graph: Graph) -> Tensor:
    """Return C as a weight for each edge, from each spot's scores as sender and receiver."""
    as_sender = scores[:, 0].index_select(0, graph.sender_slot)
    as_receiver = scores[:, 1].index_select(0, graph.receiver)
    return graph.softmax(torch.sigmoid(as_sender + as_receiver))
