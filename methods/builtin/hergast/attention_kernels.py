"""Computes relational attention on the CPU, by compiled kernels for both passes.

`projected` has one row per slot: its message, its query score, its key score, and any padding.
Threads take fixed chunks of rows, so the result does not depend on how many there are.
"""

from typing import Any

import numpy as np
import torch
from numba import intp, prange
from torch import Tensor

from ...dic.tensor_graph import Graph
from ...nn.kernels import run
from ...numerics.arrays import Array
from ...numerics.exponential import exp
from ...numerics.jit import (
    HAS_AVX512,
    INDICES,
    ROWS,
    VALUES,
    chunk_count,
    chunk_rows,
    inner,
    parallel,
    prefetch,
)
from ...numerics.simd import load, store, total, zeros

NEGATIVE_SLOPE = np.float32(0.2)
# Columns summed at once. Where the registers allow, each default layer takes one pass of its edges.
WIDEST, WIDE, NARROW = 100 if HAS_AVX512 else 32, 32, 4
GROUP = 16  # rows whose neighbours stay in the cache from one strip of columns to the next
AHEAD = 8  # edges; the rows that they lead to lie anywhere in a matrix larger than the cache


@inner
def _softmax_rows(rows: Any, ends: Array, edges: Any, kept: Array, out: Any) -> None:
    offsets, receiver_slot, sender_slot = edges
    slope, attention, weights = out
    for spot in rows:
        received = range(offsets[spot], offsets[spot + 1])
        largest = np.float32(-np.inf)
        for edge in received:
            score = ends[receiver_slot[edge], 0] + ends[sender_slot[edge], 1]
            slope[edge] = np.float32(1) if score > 0 else NEGATIVE_SLOPE
            attention[edge] = score * slope[edge]
            largest = max(largest, score * slope[edge])
        for edge in received:
            attention[edge] -= largest
    of_all_rows = attention[offsets[rows.start] : offsets[rows.stop]]  # one long loop vectorises
    for edge in range(len(of_all_rows)):
        of_all_rows[edge] = exp(of_all_rows[edge])
    for spot in rows:
        received = range(offsets[spot], offsets[spot + 1])
        summed = np.float32(0)
        for edge in received:
            summed += attention[edge]
        for edge in received:
            attention[edge] /= summed
            weights[edge] = attention[edge] * kept[edge]


@parallel(ROWS, intp, INDICES, INDICES, INDICES, VALUES, VALUES, VALUES, VALUES)
def _softmax(
    projected: Array,
    width: int,
    offsets: Array,
    receiver_slot: Array,
    sender_slot: Array,
    kept: Array,
    slope: Array,
    attention: Array,
    weights: Array,
) -> None:
    """Fill in each edge's LeakyReLU slope, its attention, and its attention after dropout."""
    ends = np.empty((len(projected), 2), np.float32)  # side by side, the scores fit in the cache
    for slot in prange(len(projected)):
        ends[slot, 0], ends[slot, 1] = projected[slot, width], projected[slot, width + 1]
    for chunk in prange(chunk_count(len(offsets) - 1)):
        rows = chunk_rows(chunk, len(offsets) - 1)
        edges = offsets, receiver_slot, sender_slot
        _softmax_rows(rows, ends, edges, kept, (slope, attention, weights))


@inner
def _strips(width: int) -> tuple[range, range, range, range]:
    """Return the first columns of the strips of each size that cover `width`."""
    wide = width - width % WIDEST
    narrow = width - (width - wide) % WIDE
    single = width - width % NARROW
    return (
        range(0, wide, WIDEST),
        range(wide, narrow, WIDE),
        range(narrow, single, NARROW),
        range(single, width),
    )


@inner
def _sum_strip(rows: Any, column: int, zero: Any, inputs: Any, out: Array) -> None:
    values, shared, weights, offsets, senders = inputs
    for spot in rows:
        weighted = unweighted = zero
        for edge in range(offsets[spot], offsets[spot + 1]):
            if column == 0:
                prefetch(values, senders[min(edge + AHEAD, len(senders) - 1)])
            value = load(values, senders[edge], column, zero)
            weighted = weighted + value * weights[edge]
            unweighted = unweighted + value
        store(out, spot, column, weighted + unweighted * load(shared, 0, column, zero))


@inner
def _sum_rows(rows: Any, width: int, inputs: Any, out: Array) -> None:
    widest, wide, narrow, single = _strips(width)
    for start in range(rows.start, rows.stop, GROUP):
        group = range(start, min(start + GROUP, rows.stop))
        for column in widest:
            _sum_strip(group, column, zeros(WIDEST), inputs, out)
        for column in wide:
            _sum_strip(group, column, zeros(WIDE), inputs, out)
        for column in narrow:
            _sum_strip(group, column, zeros(NARROW), inputs, out)
        for column in single:
            _sum_strip(group, column, zeros(1), inputs, out)


@parallel(ROWS, ROWS, VALUES, INDICES, INDICES, ROWS)
def _sum(
    values: Array, shared: Array, weights: Array, offsets: Array, senders: Array, out: Array
) -> None:
    """Give each spot the sum of (weight + `shared`) × value over its edges."""
    for chunk in prange(chunk_count(len(out))):
        inputs = values, shared, weights, offsets, senders
        _sum_rows(chunk_rows(chunk, len(out)), out.shape[1], inputs, out)


@inner
def _dot_strip(rows: Any, column: int, zero: Any, inputs: Any, gradients: Any) -> None:
    upstream, values, offsets, senders = inputs
    by_weight, by_shared = gradients
    shared_sum = load(by_shared, 0, column, zero)
    for spot in rows:
        arriving = load(upstream, spot, column, zero)
        for edge in range(offsets[spot], offsets[spot + 1]):
            if column == 0:
                prefetch(values, senders[min(edge + AHEAD, len(senders) - 1)])
            products = arriving * load(values, senders[edge], column, zero)
            by_weight[edge] += total(products)
            shared_sum = shared_sum + products
    store(by_shared, 0, column, shared_sum)


@inner
def _dot_rows(rows: Any, width: int, inputs: Any, gradients: Any) -> None:
    """Add the gradients of `_sum` by its weights and by `shared`."""
    widest, wide, narrow, single = _strips(width)
    for start in range(rows.start, rows.stop, GROUP):
        group = range(start, min(start + GROUP, rows.stop))
        for column in widest:
            _dot_strip(group, column, zeros(WIDEST), inputs, gradients)
        for column in wide:
            _dot_strip(group, column, zeros(WIDE), inputs, gradients)
        for column in narrow:
            _dot_strip(group, column, zeros(NARROW), inputs, gradients)
        for column in single:
            _dot_strip(group, column, zeros(1), inputs, gradients)


@inner
def _softmax_backward_rows(
    rows: Any, edges: Any, softmax: Array, by_edge: Array, by_query: Array
) -> None:
    """Turn `by_edge` from the gradient by the weights into that by the scores."""
    offsets, receiver_slot = edges
    slope, attention, weights = softmax[0], softmax[1], softmax[2]
    for spot in rows:
        received = range(offsets[spot], offsets[spot + 1])
        summed = np.float32(0)
        for edge in received:
            summed += by_edge[edge] * weights[edge]
        for edge in received:
            by_edge[edge] = (by_edge[edge] * weights[edge] - attention[edge] * summed) * slope[edge]
            by_query[receiver_slot[edge]] += by_edge[edge]


@parallel(ROWS, ROWS, ROWS, INDICES, INDICES, INDICES, VALUES, VALUES, ROWS)
def _backward_by_receiver(
    upstream: Array,
    projected: Array,
    softmax: Array,
    offsets: Array,
    receiver_slot: Array,
    sender_slot: Array,
    by_score: Array,
    by_query: Array,
    by_shared: Array,
) -> None:
    """Add the gradients by each edge's score, by each slot's query score, and by `shared`."""
    for chunk in prange(len(by_shared)):
        rows = chunk_rows(chunk, len(upstream))
        inputs = upstream, projected, offsets, sender_slot
        _dot_rows(rows, upstream.shape[1], inputs, (by_score, by_shared[chunk : chunk + 1]))
        _softmax_backward_rows(rows, (offsets, receiver_slot), softmax, by_score, by_query)


@inner
def _backward_slots(slots: Any, inputs: Any, order: Array, by_edge: Any, out: Array) -> None:
    upstream, _, reordered, offsets, _ = inputs
    weights, by_score, by_query = by_edge
    width = upstream.shape[1]
    for edge in range(offsets[slots.start], offsets[slots.stop]):
        reordered[edge] = weights[order[edge]]
    _sum_rows(slots, width, inputs, out)
    for slot in slots:
        by_key = np.float32(0)
        for edge in range(offsets[slot], offsets[slot + 1]):
            by_key += by_score[order[edge]]
        out[slot, width], out[slot, width + 1] = by_query[slot], by_key
        for padding in range(width + 2, out.shape[1]):
            out[slot, padding] = 0


@parallel(ROWS, ROWS, INDICES, INDICES, INDICES, VALUES, VALUES, VALUES, ROWS)
def _backward_by_sender(
    upstream: Array,
    shared: Array,
    offsets: Array,
    order: Array,
    receiver: Array,
    weights: Array,
    by_score: Array,
    by_query: Array,
    out: Array,
) -> None:
    """Fill `out` with the gradient by `projected`, in one pass over the transposed graph."""
    reordered = np.empty(len(weights), np.float32)
    for chunk in prange(chunk_count(len(out))):
        inputs = upstream, shared, reordered, offsets, receiver
        slots = chunk_rows(chunk, len(out))
        _backward_slots(slots, inputs, order, (weights, by_score, by_query), out)


def attend(projected: Tensor, cardinality: Tensor, kept: Tensor, graph: Graph) -> Tensor:
    """Give each spot the sum of (attention × `kept` + `cardinality`) × message over its edges."""
    result: Tensor = _Attend.apply(projected, cardinality, kept, graph)  # type: ignore[no-untyped-call]
    return result


class _Attend(torch.autograd.Function):
    """Computes `attend` and its gradients."""

    @staticmethod
    def forward(
        ctx: Any, projected: Tensor, cardinality: Tensor, kept: Tensor, graph: Graph
    ) -> Tensor:
        width = len(cardinality)
        edges = graph.offsets, graph.receiver_slot, graph.sender_slot
        softmax = kept.new_empty(3, len(kept))
        slope, attention, weights = softmax
        run(_softmax, projected, width, *edges, kept, slope, attention, weights)
        result = projected.new_empty(graph.n_spots, width)
        run(_sum, projected, cardinality[None], weights, graph.offsets, graph.sender_slot, result)
        ctx.save_for_backward(projected, cardinality, softmax)
        ctx.graph = graph
        ctx.edges = edges
        return result

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None, None]:
        projected, cardinality, softmax = ctx.saved_tensors
        graph = ctx.graph
        upstream = upstream.contiguous()
        weights = softmax[2]
        by_scores = torch.zeros_like(weights), weights.new_zeros(len(projected))
        by_chunk = upstream.new_zeros(chunk_count(len(upstream)), len(cardinality))
        run(_backward_by_receiver, upstream, projected, softmax, *ctx.edges, *by_scores, by_chunk)
        transposed = graph.transposed_offsets, graph.transposed_order, graph.transposed_receiver
        out = torch.empty_like(projected)
        run(_backward_by_sender, upstream, cardinality[None], *transposed, weights, *by_scores, out)
        return out, by_chunk.sum(dim=0), None, None
