"""Defines additive graph attention across relations, with one head (Busbridge et al. 2019)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...dic.products import product
from ...dic.tensor_graph import Graph
from ...nn.kernels import suits_kernels
from ...nn.outer_products import transposed_product
from .attention_kernels import NEGATIVE_SLOPE, attend

# Started at 1, as RGATConv starts it, the unweighted sum drowns the attention and training fails.
CARDINALITY_START = 0.01
ALIGNMENT = 4  # MKL takes half as long again over 2 × 102 columns as over 2 × 104


def glorot(*shape: int) -> nn.Parameter:
    """Return a parameter that starts uniform, within Glorot's bound for its last two axes."""
    bound = math.sqrt(6 / (shape[-2] + shape[-1]))
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


class RelationalAttention(nn.Module):
    """Attends across relations, projecting each spot once per relation and not once per edge.

    With `shared`, all relations have one query and one key, and this is the function of `RGATConv`.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        *,
        relations: int,
        shared: bool,
        cardinality: bool,
        dropout: float,
    ) -> None:
        super().__init__()
        self.weight = glorot(relations, inputs, outputs)
        shape = (outputs, 1) if shared else (relations, outputs, 1)
        self.query, self.key = glorot(*shape), glorot(*shape)
        start = torch.full((outputs,), CARDINALITY_START)
        self.cardinality = nn.Parameter(start) if cardinality else None
        self.dropout = dropout

    def forward(self, features: Tensor, graph: Graph) -> Tensor:
        projected = self.project(features)
        kept = features.new_empty(len(graph.receiver))
        if self.training and self.dropout:
            kept.uniform_().ge_(self.dropout).div_(1 - self.dropout)
        else:
            kept.fill_(1)
        cardinality: Tensor | None = self.cardinality
        if cardinality is None:
            cardinality = features.new_zeros(self.weight.shape[2])
        if suits_kernels(features):
            return attend(projected, cardinality, kept, graph)
        return attend_in_torch(projected, cardinality, kept, graph)

    def project(self, features: Tensor) -> Tensor:
        """Return each slot's message, query score and key score, from one product."""
        weight = torch.cat([self.weight, self.weight @ self.query, self.weight @ self.key], dim=2)
        weight = functional.pad(weight, (0, -weight.shape[2] % ALIGNMENT))
        flat = weight.transpose(0, 1).flatten(1)
        return product(features, flat, transposed=transposed_product).view(-1, weight.shape[2])


def attend_in_torch(projected: Tensor, cardinality: Tensor, kept: Tensor, graph: Graph) -> Tensor:
    """Compute what `attend` does, on any device."""
    width = len(cardinality)
    messages = projected[:, :width].contiguous()
    queries, keys = projected.T[width : width + 2]
    scores = queries.index_select(0, graph.receiver_slot) + keys.index_select(0, graph.sender_slot)
    attention = graph.softmax(functional.leaky_relu(scores, float(NEGATIVE_SLOPE)))
    weighted = graph.gather(messages, attention * kept)
    return torch.addcmul(weighted, cardinality, graph.gather(messages))


class PygAttention(nn.Module):
    """Runs PyTorch Geometric's `RGATConv`, starting from the weights of a `shared` layer.

    It copies a weight matrix for every edge, and has no dropout with the cardinality term.
    """

    def __init__(self, like: RelationalAttention) -> None:
        from torch_geometric.nn import RGATConv

        super().__init__()
        relations, inputs, outputs = like.weight.shape
        additive = like.cardinality is not None
        with torch.random.fork_rng(devices=[]):  # later layers start as they would without PyG
            self.conv = RGATConv(
                inputs,
                outputs,
                num_relations=relations,
                mod="additive" if additive else None,
                negative_slope=float(NEGATIVE_SLOPE),
                dropout=0.0 if additive else like.dropout,
                bias=False,
            )
        shared = {"weight": like.weight, "q": like.query, "k": like.key, "w": like.cardinality}
        self.conv.load_state_dict({k: v for k, v in shared.items() if v is not None}, strict=False)

    def forward(self, features: Tensor, graph: Graph) -> Tensor:
        result: Tensor = self.conv(features, graph.edge_index, graph.edge_type)
        return result
