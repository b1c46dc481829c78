"""Relational attention on the CPU, as compiled kernels with a hand-written backward pass.

`projected` has one row per slot: its message, its query score, its key score, and any padding.
Threads take fixed chunks of rows, so the result does not depend on how many there are.
"""

from typing import Any

import numba
import numpy as np
import torch
from numba import prange
from torch import Tensor

from ..compiled import INDICES, ROWS, VALUES, chunk_count, chunk_rows, inner, parallel
from ..preprocess import Array
from .graph import Graph

NEGATIVE_SLOPE = np.float32(0.2)


@inner
def _softmax_rows(rows: Any, scores: Array, offsets: Array, slope: Array, attention: Array) -> None:
    for spot in rows:
        edges = range(offsets[spot], offsets[spot + 1])
        largest, total = np.float32(-np.inf), np.float32(0)
        for edge in edges:
            slope[edge] = np.float32(1) if scores[edge] > 0 else NEGATIVE_SLOPE
            largest = max(largest, scores[edge] * slope[edge])
        for edge in edges:
            attention[edge] = np.exp(scores[edge] * slope[edge] - largest)
            total += attention[edge]
        for edge in edges:
            attention[edge] /= total


@parallel(VALUES, INDICES, VALUES, VALUES)
def _softmax(scores: Array, offsets: Array, slope: Array, attention: Array) -> None:
    for chunk in prange(chunk_count(len(offsets) - 1)):
        _softmax_rows(chunk_rows(chunk, len(offsets) - 1), scores, offsets, slope, attention)


@inner
def _sum_rows(
    rows: Any, values: Array, shared: Array, weights: Array, offsets: Array, of: Array, out: Array
) -> None:
    for row in rows:
        for column in range(len(shared)):
            out[row, column] = 0
        for edge in range(offsets[row], offsets[row + 1]):
            weight, source = weights[edge], of[edge]
            for column in range(len(shared)):
                out[row, column] += (weight + shared[column]) * values[source, column]


@parallel(ROWS, VALUES, VALUES, INDICES, INDICES, ROWS)
def _sum(
    values: Array, shared: Array, weights: Array, offsets: Array, of: Array, out: Array
) -> None:
    for chunk in prange(chunk_count(len(out))):
        _sum_rows(chunk_rows(chunk, len(out)), values, shared, weights, offsets, of, out)


@inner
def _product_rows(
    rows: Any,
    upstream: Array,
    projected: Array,
    offsets: Array,
    sender_slot: Array,
    by_edge: Array,
    by_column: Array,
) -> None:
    for spot in rows:
        for edge in range(offsets[spot], offsets[spot + 1]):
            total, slot = np.float32(0), sender_slot[edge]
            for column in range(len(by_column)):
                product = upstream[spot, column] * projected[slot, column]
                by_column[column] += product
                total += product
            by_edge[edge] = total


@parallel(ROWS, ROWS, INDICES, INDICES, VALUES, ROWS)
def _products(
    upstream: Array,
    projected: Array,
    offsets: Array,
    sender_slot: Array,
    by_edge: Array,
    by_column: Array,
) -> None:
    """The gradient times the message on every edge, summed over columns and over edges."""
    for chunk in prange(len(by_column)):
        rows = chunk_rows(chunk, len(upstream))
        _product_rows(rows, upstream, projected, offsets, sender_slot, by_edge, by_column[chunk])


def attend(projected: Tensor, cardinality: Tensor, kept: Tensor, graph: Graph) -> Tensor:
    """For each spot, the sum of (attention × `kept` + `cardinality`) × message over its edges."""
    result: Tensor = _Attend.apply(projected, cardinality, kept, graph)  # type: ignore[no-untyped-call]
    return result


def edge_scores(projected: Tensor, width: int, graph: Graph) -> Tensor:
    queries, keys = projected[:, width : width + 2].T.contiguous().unbind()
    return queries.index_select(0, graph.receiver_slot) + keys.index_select(0, graph.sender_slot)


def _run(kernel: Any, *tensors: Tensor) -> None:
    numba.set_num_threads(min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS))
    arrays = [tensor.detach().numpy() for tensor in tensors]
    kernel(*(each.view(np.uint32) if each.dtype == np.int32 else each for each in arrays))


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, projected: Tensor, cardinality: Tensor, kept: Tensor, graph: Graph
    ) -> Tensor:
        slope, attention = torch.empty_like(kept), torch.empty_like(kept)
        scores = edge_scores(projected, len(cardinality), graph)
        _run(_softmax, scores, graph.offsets, slope, attention)
        weights, result = attention * kept, projected.new_empty(graph.n_spots, len(cardinality))
        _run(_sum, projected, cardinality, weights, graph.offsets, graph.sender_slot, result)
        ctx.save_for_backward(projected, cardinality, weights, attention, slope)
        ctx.graph = graph
        return result

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None, None]:
        projected, cardinality, weights, attention, slope = ctx.saved_tensors
        graph, upstream = ctx.graph, upstream.contiguous()
        gradient, order = torch.empty_like(projected), graph.transposed_order
        by_sender = graph.transposed_offsets, graph.receiver.index_select(0, order)
        _run(_sum, upstream, cardinality, weights.index_select(0, order), *by_sender, gradient)

        by_edge = torch.empty_like(weights)
        by_column = upstream.new_zeros(chunk_count(graph.n_spots), len(cardinality))
        _run(_products, upstream, projected, graph.offsets, graph.sender_slot, by_edge, by_column)
        by_edge *= weights
        totals = by_edge.new_zeros(graph.n_spots).index_add_(0, graph.receiver, by_edge)
        by_edge.addcmul_(attention, totals.index_select(0, graph.receiver), value=-1).mul_(slope)
        tail = by_edge.new_zeros(gradient.shape[1] - len(cardinality), len(gradient))
        tail[0].index_add_(0, graph.receiver_slot, by_edge)
        tail[1].index_add_(0, graph.sender_slot, by_edge)
        gradient[:, len(cardinality) :] = tail.T
        return gradient, by_column.sum(dim=0), None, None
