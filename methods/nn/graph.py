"""A graph as tensors, and weighted sums over its edges that store no message per edge."""

import warnings
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from ..graphs import Edges


@dataclass(frozen=True)
class Graph:
    """Edges as a CSR matrix of receivers × slots, with its transpose for the backward pass.

    A slot is one spot under one relation: `spot * n_relations + relation`.
    """

    n_spots: int
    n_relations: int
    offsets: Tensor
    receiver: Tensor
    receiver_slot: Tensor
    sender_slot: Tensor
    transposed_offsets: Tensor
    transposed_order: Tensor

    @classmethod
    def of(cls, edges: Edges) -> Self:
        slots = edges.sender * edges.n_relations + edges.relation
        order = np.lexsort((slots, edges.receiver))
        receiver, slots = edges.receiver[order], slots[order]
        transposed_order = np.argsort(slots, kind="stable")
        n_slots = edges.n_spots * edges.n_relations
        indices = {
            "offsets": np.searchsorted(receiver, np.arange(edges.n_spots + 1)),
            "receiver": receiver,
            "receiver_slot": receiver * edges.n_relations + edges.relation[order],
            "sender_slot": slots,
            "transposed_offsets": np.searchsorted(slots[transposed_order], np.arange(n_slots + 1)),
            "transposed_order": transposed_order,
        }
        tensors = {name: torch.from_numpy(v.astype(np.int32)) for name, v in indices.items()}
        return cls(edges.n_spots, edges.n_relations, **tensors)

    def to(self, device: str) -> Self:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        moved: dict[str, Any] = {k: v.to(device) for k, v in values.items() if torch.is_tensor(v)}
        return replace(self, **moved)

    @property
    def edge_index(self) -> Tensor:
        """Senders and receivers, as PyTorch Geometric takes them."""
        return torch.stack([self.sender_slot // self.n_relations, self.receiver]).long()

    @property
    def edge_type(self) -> Tensor:
        return (self.sender_slot % self.n_relations).long()

    def softmax(self, scores: Tensor) -> Tensor:
        """Normalise one score per edge over each receiver's edges, of all relations together."""
        largest = torch.segment_reduce(scores.detach(), "max", offsets=self.offsets, unsafe=True)
        weights = (scores - largest.index_select(0, self.receiver)).exp()
        totals = scores.new_zeros(self.n_spots).index_add(0, self.receiver, weights)
        return weights / totals.index_select(0, self.receiver)

    def gather(self, messages: Tensor, weights: Tensor | None = None) -> Tensor:
        """For each spot, the weighted sum of its senders' messages. Messages are one per slot."""
        gathered: Tensor = _Gather.apply(messages, weights, self)  # type: ignore[no-untyped-call]
        return gathered


def _sum_rows(rows: Tensor, indices: Tensor, offsets: Tensor, weights: Tensor | None) -> Tensor:
    # embedding_bag is a CSR product, and torch's fastest on the CPU. Detached inputs select its
    # kernel that keeps nothing for a backward pass.
    return embedding_bag(
        indices,
        rows.detach().contiguous(),
        offsets,
        mode="sum",
        per_sample_weights=None if weights is None else weights.detach(),
        include_last_offset=True,
    )


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, messages: Tensor, weights: Tensor | None, graph: Graph) -> Tensor:
        ctx.save_for_backward(messages, weights)
        ctx.graph = graph
        return _sum_rows(messages, graph.sender_slot, graph.offsets, weights)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, None]:
        messages, weights = ctx.saved_tensors
        graph: Graph = ctx.graph
        order = graph.transposed_order
        message_gradient = _sum_rows(
            gradient,
            graph.receiver.index_select(0, order),
            graph.transposed_offsets,
            None if weights is None else weights.index_select(0, order),
        )
        if not ctx.needs_input_grad[1]:
            return message_gradient, None, None
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")
            pattern = torch.sparse_csr_tensor(
                graph.offsets,
                graph.sender_slot,
                torch.zeros_like(weights),
                (graph.n_spots, len(messages)),
                check_invariants=False,
            )
        products = torch.sparse.sampled_addmm(pattern, gradient.contiguous(), messages.T, beta=0)
        return message_gradient, products.values(), None
