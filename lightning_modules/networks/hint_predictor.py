"""Identify visual hints: Eq. 2 to 4."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from datamodules.batches import Images
from lightning_modules.networks.layers import Energy, gather


class _NormalisedLinear(nn.Module):
    """One convolution of Eq. 2, with its batch norm and ReLU. Rows are real regions, so padding is never counted."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear, self.norm = nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs)

    def forward(self, regions: Tensor) -> Tensor:
        projected = self.linear(regions)
        if self.training and len(regions) == 1:  # one row has no statistics
            return self.norm(projected.expand(2, -1))[:1].relu()
        return self.norm(projected).relu()


class RelationBlock(nn.Module):
    """Eq. 2: a residual, dilated, one-dimensional convolution along each image's regions."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.before, self.after = _NormalisedLinear(width, width), _NormalisedLinear(width, width)
        self.dilated = _NormalisedLinear(3 * width, width)

    def forward(self, regions: Tensor, images: Images) -> Tensor:
        count, reach = len(regions), self.dilation
        # Row `count` is zeros: the neighbour of a region at either end of its image.
        padded = nn.functional.pad(images.slots.where(images.mask, count), (reach, reach), value=count)
        neighbours = padded.unfold(1, 2 * reach + 1, 1)[..., ::reach][images.mask]
        windows = gather(nn.functional.pad(self.before(regions), (0, 0, 0, 1)), neighbours).flatten(1)
        return self.after(self.dilated(windows)) + regions


class RelationEncoder(nn.Module):
    def __init__(self, width: int, dilations: Sequence[int]) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(RelationBlock(width, dilation) for dilation in dilations)

    def forward(self, regions: Tensor, images: Images) -> list[Tensor]:
        """V(0) to V(k), each [R, H]."""
        layers = [regions]
        for block in self.blocks:
            layers.append(block(layers[-1], images))
        return layers


class HintScorer(nn.Module):
    """Eq. 3 in each subspace, and the mean of Eq. 4 before its sigmoid."""

    def __init__(self, width: int, attention: int, subspaces: int) -> None:
        super().__init__()
        self.regions = nn.ModuleList(nn.Linear(width, attention, bias=False) for _ in range(subspaces))
        self.answers = nn.ModuleList(nn.Linear(width, attention) for _ in range(subspaces))
        self.omega = Energy(attention)

    def forward(self, layers: list[Tensor], answer: Tensor, slots: Tensor) -> Tensor:
        """[B, N] logits."""
        scores = [
            self.omega(gather(region(layer), slots).add_(project(answer)[:, None]).tanh_())
            for layer, region, project in zip(layers, self.regions, self.answers, strict=True)
        ]
        return torch.stack(scores).mean(0)


def likely_hints(logits: Tensor, mask: Tensor) -> Tensor:
    """The regions with p >= 0.5."""
    return (logits >= 0) & mask


def sample_hints(logits: Tensor, mask: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
    """A draw for each region, and log P(hints | image, answer) of Eq. 11."""
    tempered = logits / temperature
    hints = (torch.rand_like(tempered) < tempered.sigmoid()) & mask
    return hints, (nn.functional.logsigmoid(tempered.where(hints, -tempered)) * mask).sum(1)
