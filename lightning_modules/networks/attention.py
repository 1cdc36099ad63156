"""Additive attention, whose energy is w · tanh(key + query)."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from lightning_modules.networks.layers import full_precision, gather, masked_softmax

_VALUES_A_PART = 1 << 18


def _hidden(keys: Tensor, queries: Tensor, key_rows: Tensor, query_rows: Tensor) -> Tensor:
    return gather(keys, key_rows).add_(gather(queries, query_rows)).tanh_()


def _parts(width: int, *rows: Tensor) -> Iterator[tuple[Tensor, ...]]:
    return zip(*(each.split(max(1, _VALUES_A_PART // width)) for each in rows), strict=True)


class _InParts(torch.autograd.Function):
    """The hidden values would be the largest tensor of a step. Here they never leave the processor's cache."""

    @staticmethod
    def forward(
        ctx: Any, keys: Tensor, queries: Tensor, weight: Tensor, key_rows: Tensor, query_rows: Tensor
    ) -> Tensor:
        ctx.save_for_backward(keys, queries, weight, key_rows, query_rows)
        return torch.cat([_hidden(keys, queries, *rows) @ weight for rows in _parts(len(weight), key_rows, query_rows)])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        keys, queries, weight, key_rows, query_rows = ctx.saved_tensors
        of_keys, of_queries, of_weight = map(torch.zeros_like, (keys, queries, weight))
        for some_keys, some_queries, some in _parts(len(weight), key_rows, query_rows, gradient):
            hidden = _hidden(keys, queries, some_keys, some_queries)
            of_weight.addmv_(hidden.T, some)
            inner = torch.ops.aten.tanh_backward(some[:, None], hidden)
            of_keys.index_add_(0, some_keys, inner)
            of_queries.index_add_(0, some_queries, inner)
        return of_keys.mul_(weight), of_queries.mul_(weight), of_weight, None, None


class Energy(nn.Linear):
    """A one-column matrix product would leave its gradient transposed, and slow, so this takes a vector's."""

    def __init__(self, width: int) -> None:
        super().__init__(width, 1, bias=False)

    def forward(self, input: Tensor) -> Tensor:
        return full_precision(input @ self.weight[0].to(input.dtype))

    def of_pairs(self, keys: Tensor, queries: Tensor, key_rows: Tensor, query_rows: Tensor) -> Tensor:
        if not keys.is_cpu or len(key_rows) * keys.shape[1] <= 2 * _VALUES_A_PART:
            return self(_hidden(keys, queries, key_rows, query_rows))
        with torch.autocast("cpu", enabled=False):
            return _InParts.apply(full_precision(keys), full_precision(queries), self.weight[0], key_rows, query_rows)

    def of_slots(self, keys: Tensor, queries: Tensor, slots: Tensor) -> Tensor:
        """[B, N]: each of B queries with the keys in its slots."""
        query_rows = torch.arange(len(slots), device=slots.device)[:, None].expand_as(slots)
        return self.of_pairs(keys, queries, slots.flatten(), query_rows.flatten()).view(slots.shape)


class AdditiveAttention(nn.Module):
    """Pool each pair's regions by how well they match its query. Keys are projected once an image."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.key, self.query = nn.Linear(width, width, bias=False), nn.Linear(width, width)
        self.energy = Energy(width)

    def forward(self, query: Tensor, regions: Tensor, slots: Tensor, mask: Tensor) -> Tensor:
        energies = self.energy.of_slots(self.key(regions), self.query(query), slots)
        weights = masked_softmax(energies, mask)
        return nn.functional.embedding_bag(slots, regions.to(weights.dtype), per_sample_weights=weights, mode="sum")
