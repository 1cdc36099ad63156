"""The Bilinear Attention Network (Kim et al., 2018), without its counting module."""

import torch
from torch import Tensor, nn

from datamodules.batches import Images, Words
from datamodules.schema import Schema
from lightning_modules.networks.layers import RegionInput, gather, masked_softmax
from lightning_modules.networks.vqa.parts import classifier, dense, question_encoder


class BilinearAttention(nn.Module):
    def __init__(self, schema: Schema, hidden: int, dropout: float, glimpses: int = 2) -> None:
        super().__init__()
        self.question, self.regions = question_encoder(schema, hidden, dropout), RegionInput(schema, hidden, dropout)
        self.word_keys, self.region_keys = dense(hidden, hidden), dense(hidden, hidden)
        self.pooling = nn.Parameter(torch.randn(glimpses, 1, hidden) / hidden**0.5)
        self.word_values = nn.ModuleList(dense(hidden, hidden) for _ in range(glimpses))
        self.region_values = nn.ModuleList(dense(hidden, hidden) for _ in range(glimpses))
        self.residuals = nn.ModuleList(nn.Linear(hidden, hidden) for _ in range(glimpses))
        self.norm = nn.LayerNorm(hidden)
        self.classify = classifier(hidden, hidden, len(schema.answers), dropout)

    def forward(self, images: Images, question: Words) -> Tensor:
        words, word_mask = self.question.read_each(question)
        regions, slots = self.regions(images), images.pair_slots
        # Low-rank bilinear maps [B, glimpses, T, N], as one batched product; regions are projected once an image.
        queries = (self.word_keys(words)[:, None] * self.pooling).flatten(1, 2)
        scores = (queries @ gather(self.region_keys(regions), slots).mT).view(len(words), len(self.pooling), -1)
        mask = (word_mask[:, :, None] & images.pair_mask[:, None]).flatten(1)
        maps = masked_softmax(scores, mask[:, None]).unflatten(2, (words.shape[1], -1))
        layers = zip(maps.unbind(1), self.word_values, self.region_values, self.residuals, strict=True)
        for attention, word_values, region_values, residual in layers:
            joint = (word_values(words) * (attention @ gather(region_values(regions), slots))).sum(1)
            words = words + residual(joint)[:, None]
        return self.classify(self.norm((words * word_mask[..., None]).sum(1)))


NETWORKS = {"ban": BilinearAttention}
