"""Relational graph attention (Busbridge et al. 2019): one head, additive, across relations."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from .graph import Graph

NEGATIVE_SLOPE = 0.2
# Started at 1, as RGATConv starts it, the unweighted sum drowns the attention and training fails.
CARDINALITY_START = 0.01


def glorot(*shape: int) -> nn.Parameter:
    bound = math.sqrt(6 / (shape[-2] + shape[-1]))
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


class RelationalAttention(nn.Module):
    """The function of `RGATConv`, with each spot projected once per relation, not once per edge."""

    def __init__(
        self, inputs: int, outputs: int, *, relations: int, cardinality: bool, dropout: float
    ) -> None:
        super().__init__()
        self.weight = glorot(relations, inputs, outputs)
        self.query = glorot(outputs, 1)
        self.key = glorot(outputs, 1)
        start = torch.full((outputs,), CARDINALITY_START)
        self.cardinality = nn.Parameter(start) if cardinality else None
        self.dropout = dropout

    def forward(self, features: Tensor, graph: Graph) -> Tensor:
        _, inputs, outputs = self.weight.shape
        messages = (features @ self.weight.transpose(0, 1).reshape(inputs, -1)).view(-1, outputs)
        queries, keys = torch.cat([self.query, self.key], dim=1).T @ messages.T
        scores = queries.index_select(0, graph.receiver_slot)
        scores = scores + keys.index_select(0, graph.sender_slot)
        attention = graph.softmax(functional.leaky_relu(scores, NEGATIVE_SLOPE))
        result = graph.gather(messages, functional.dropout(attention, self.dropout, self.training))
        if self.cardinality is None:
            return result
        return torch.addcmul(result, self.cardinality, graph.gather(messages))


class PygAttention(nn.Module):
    """PyTorch Geometric's `RGATConv`, starting from the weights of `like`.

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
                negative_slope=NEGATIVE_SLOPE,
                dropout=0.0 if additive else like.dropout,
                bias=False,
            )
        shared = {"weight": like.weight, "q": like.query, "k": like.key, "w": like.cardinality}
        self.conv.load_state_dict({k: v for k, v in shared.items() if v is not None}, strict=False)

    def forward(self, features: Tensor, graph: Graph) -> Tensor:
        result: Tensor = self.conv(features, graph.edge_index, graph.edge_type)
        return result
