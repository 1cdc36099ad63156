"""Which rows make each batch, on each rank. All ranks get the same number of batches."""

from collections.abc import Iterator, Sequence
from math import ceil

import numpy as np
from torch.utils.data import Sampler


def _numbered(images: Sequence[str]) -> np.ndarray:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(image, len(numbers)) for image in images])


class TrainingBatches(Sampler[list[int]]):
    """Shuffled runs of pairs that share an image. The order depends on the seed and the epoch alone."""

    def __init__(
        self, images: Sequence[str], batch_size: int, pairs_per_image: int, seed: int, rank: int = 0, ranks: int = 1
    ) -> None:
        self.images, self.pairs_per_image = _numbered(images), pairs_per_image
        self.seed, self.epoch, self.rank, self.ranks = seed, 0, rank, ranks
        self.count = ceil(len(images) / (batch_size * ranks))

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[list[int]]:
        rng = np.random.default_rng([self.seed, self.epoch])
        order = rng.permutation(len(self.images))
        order = order[self.images[order].argsort(kind="stable")]
        place_in_image = np.arange(len(order)) - self.images[order].searchsorted(self.images[order])
        runs = np.cumsum(place_in_image % self.pairs_per_image == 0) - 1
        order = order[rng.permutation(runs[-1] + 1)[runs].argsort(kind="stable")]
        order = np.resize(order, max(len(order), self.count * self.ranks))  # no rank may go without
        for batch in np.array_split(order, self.count * self.ranks)[self.rank :: self.ranks]:
            yield batch.tolist()


def evaluation_batches(images: Sequence[str], batch_size: int, rank: int = 0, ranks: int = 1) -> list[list[int]]:
    """The same batches for any number of ranks. Some repeat to even out the shares, so gather results by row."""
    order = _numbered(images).argsort(kind="stable").tolist()
    batches = [order[start : start + batch_size] for start in range(0, len(order), batch_size)]
    return [batches[position % len(batches)] for position in range(rank, ceil(len(batches) / ranks) * ranks, ranks)]
