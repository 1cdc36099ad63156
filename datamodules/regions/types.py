"""The regions of one image."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass
class Regions:
    boxes: Tensor  # [N, 4] pixel x1, y1, x2, y2
    scores: Tensor  # [N] detector confidence
    labels: list[str]  # empty where no detector named the region
    features: Tensor  # [N, F]
    size: tuple[int, int]  # the image's width and height

    @classmethod
    def unnamed(cls, boxes: Tensor, size: tuple[int, int]) -> "Regions":
        return cls(boxes, torch.zeros(len(boxes)), [""] * len(boxes), torch.zeros(len(boxes), 0), size)

    def take(self, index: Tensor) -> "Regions":
        labels = [self.labels[position] for position in index.tolist()]
        return Regions(self.boxes[index], self.scores[index], labels, self.features[index], self.size)

    def relative_boxes(self) -> Tensor:
        return self.boxes / torch.tensor([*self.size, *self.size])

    def geometry(self) -> Tensor:
        """[N, 6]: corners, width and height, as shares of the image."""
        boxes = self.relative_boxes()
        return torch.cat([boxes, boxes[:, 2:] - boxes[:, :2]], dim=1)
