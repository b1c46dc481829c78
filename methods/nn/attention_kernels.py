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

from ..compiled import (
    INDICES,
    ROWS,
    VALUES,
    chunk_count,
    chunk_rows,
    inner,
    parallel,
    prefetch,
    serial,
)
from ..preprocess import Array
from .graph import Graph

NEGATIVE_SLOPE = np.float32(0.2)
AHEAD = 8  # edges; the rows that they lead to lie anywhere in a matrix larger than the cache


@inner
def _softmax_rows(rows: Any, ends: Array, edges: Any, slope: Array, attention: Array) -> None:
    offsets, receiver_slot, sender_slot = edges
    for spot in rows:
        received = range(offsets[spot], offsets[spot + 1])
        largest, total = np.float32(-np.inf), np.float32(0)
        for edge in received:
            score = ends[receiver_slot[edge], 0] + ends[sender_slot[edge], 1]
            slope[edge] = np.float32(1) if score > 0 else NEGATIVE_SLOPE
            attention[edge] = score * slope[edge]
            largest = max(largest, attention[edge])
        for edge in received:
            attention[edge] = np.exp(attention[edge] - largest)
            total += attention[edge]
        for edge in received:
            attention[edge] /= total


@parallel(ROWS, INDICES, INDICES, INDICES, VALUES, VALUES)
def _softmax(
    ends: Array,
    offsets: Array,
    receiver_slot: Array,
    sender_slot: Array,
    slope: Array,
    attention: Array,
) -> None:
    """`ends` holds each slot's query and key score."""
    for chunk in prange(chunk_count(len(offsets) - 1)):
        rows = chunk_rows(chunk, len(offsets) - 1)
        _softmax_rows(rows, ends, (offsets, receiver_slot, sender_slot), slope, attention)


@inner
def _sum_rows(
    rows: Any, values: Array, shared: Array, weights: Array, offsets: Array, of: Array, out: Array
) -> None:
    for row in rows:
        for column in range(out.shape[1]):
            out[row, column] = 0
        for edge in range(offsets[row], offsets[row + 1]):
            prefetch(values, of[min(edge + AHEAD, len(of) - 1)])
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
            prefetch(projected, sender_slot[min(edge + AHEAD, len(sender_slot) - 1)])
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


@serial(*[VALUES] * 4, INDICES, INDICES, INDICES, ROWS)
def _softmax_backward(
    by_edge: Array,
    weights: Array,
    attention: Array,
    slope: Array,
    offsets: Array,
    receiver_slot: Array,
    sender_slot: Array,
    ends: Array,
) -> None:
    for spot in range(len(offsets) - 1):
        received = range(offsets[spot], offsets[spot + 1])
        total = np.float32(0)
        for edge in received:
            total += by_edge[edge] * weights[edge]
        for edge in received:
            by_score = (by_edge[edge] * weights[edge] - attention[edge] * total) * slope[edge]
            ends[receiver_slot[edge], 0] += by_score
            ends[sender_slot[edge], 1] += by_score


def attend(projected: Tensor, cardinality: Tensor, kept: Tensor, graph: Graph) -> Tensor:
    """For each spot, the sum of (attention × `kept` + `cardinality`) × message over its edges."""
    result: Tensor = _Attend.apply(projected, cardinality, kept, graph)  # type: ignore[no-untyped-call]
    return result


def _run(kernel: Any, *tensors: Tensor) -> None:
    numba.set_num_threads(min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS))
    arrays = [tensor.detach().numpy() for tensor in tensors]
    kernel(*(each.view(np.uint32) if each.dtype == np.int32 else each for each in arrays))


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, projected: Tensor, cardinality: Tensor, kept: Tensor, graph: Graph
    ) -> Tensor:
        width, edges = len(cardinality), (graph.offsets, graph.receiver_slot, graph.sender_slot)
        slope, attention = torch.empty_like(kept), torch.empty_like(kept)
        _run(_softmax, projected[:, width : width + 2].contiguous(), *edges, slope, attention)
        weights, result = attention * kept, projected.new_empty(graph.n_spots, width)
        _run(_sum, projected, cardinality, weights, graph.offsets, graph.sender_slot, result)
        ctx.save_for_backward(projected, cardinality, weights, attention, slope)
        ctx.graph, ctx.edges = graph, edges
        return result

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None, None]:
        projected, cardinality, weights, attention, slope = ctx.saved_tensors
        graph, upstream, width = ctx.graph, upstream.contiguous(), len(cardinality)
        by_edge, ends = torch.empty_like(weights), weights.new_zeros(len(projected), 2)
        by_column = upstream.new_zeros(chunk_count(graph.n_spots), width)
        _run(_products, upstream, projected, graph.offsets, graph.sender_slot, by_edge, by_column)
        _run(_softmax_backward, by_edge, weights, attention, slope, *ctx.edges, ends)

        gradient, by_sender = (
            torch.empty_like(projected),
            weights.index_select(0, graph.transposed_order),
        )
        transposed = graph.transposed_offsets, graph.transposed_receiver
        _run(_sum, upstream, cardinality, by_sender, *transposed, gradient)
        gradient[:, width : width + 2] = ends
        return gradient, by_column.sum(dim=0), None, None
