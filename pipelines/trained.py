"""Trained models, used outside a Trainer."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning.utilities import move_data_to_device
from torch import Tensor

from datamodules.batches import Batch
from datamodules.dataset import PairDataset
from datamodules.errors import VisqError
from datamodules.feature_cache import FeatureCache
from datamodules.hardware import best_device, has_fast_bfloat16
from datamodules.pairs import EVALUATION_BATCH, blank_regions
from datamodules.records import Record
from datamodules.regions.types import Regions
from datamodules.samplers import evaluation_batches
from datamodules.schema import Schema
from datamodules.text import tokenize
from lightning_modules.checkpoints import contents, load_part, read_checkpoint
from lightning_modules.networks.discriminator import Discriminator
from lightning_modules.networks.generator import Generator
from lightning_modules.networks.search import unroll
from lightning_modules.networks.vqa.ensemble import Ensemble
from lightning_modules.questioning import described_hints, hint_chances, texts_of
from lightning_modules.vqa import Vqa


class _Trained:
    def __init__(self, path: Path, kind: str) -> None:
        self.checkpoint, self.device = read_checkpoint(path), best_device()
        saved = contents(self.checkpoint, (kind,), str(path))
        self.schema, self.architecture = Schema.from_checkpoint(saved["schema"]), saved["architecture"]

    def _load(self, network: torch.nn.Module, name: str) -> None:
        load_part(network, self.checkpoint, name)
        network.eval().to(self.device)

    def look_at(self, images: Sequence[str]) -> None:
        if not self.schema.blind:
            self._cache = FeatureCache(self.schema.regions, images)
            self._cache.fill(self.device)

    def regions_of(self, image: str) -> Regions:
        return blank_regions(image) if self.schema.blind else self._cache[image]

    def _batches(self, records: Sequence[Record], pixels: bool = False) -> Iterator[Batch]:
        images = [record.image for record in records]
        self.look_at(images)
        dataset = PairDataset(records, self.schema, self.regions_of, pixels=pixels)
        for rows in evaluation_batches(images, EVALUATION_BATCH):
            yield move_data_to_device(dataset[rows], self.device)

    @contextmanager
    def _running(self) -> Iterator[None]:
        with torch.no_grad(), torch.autocast(self.device.type, torch.bfloat16, has_fast_bfloat16(self.device.type)):
            yield


class Questioner(_Trained):
    """The generator and the discriminator of an adversarial stage."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "adversarial")
        self.generator = Generator(self.schema, **self.architecture["generator"])
        self.discriminator = Discriminator(self.schema, **self.architecture["discriminator"])
        self._load(self.generator, "generator")
        self._load(self.discriminator, "discriminator")

    def ask(
        self, requests: Sequence[Record], samples: int, temperature: float, seed: int
    ) -> list[list[dict[str, Any]]]:
        """For each image and answer, `samples` questions with their hints and discriminator scores."""
        torch.manual_seed(seed)
        asked: list[list[dict[str, Any]]] = [[] for _ in requests]
        for batch in self._batches(requests):
            rows = batch.rows.tolist()
            with self._running():
                encoding = self.generator(batch.prompt)
                context = encoding.take(torch.arange(len(rows), device=self.device).repeat(samples)).guided_by()
                heat = torch.full((samples * len(rows),), temperature, device=self.device)
                questions = unroll(self.generator.decoder, context, self.generator.max_words, heat)
                realism = (100 * self.discriminator(batch.prompt, questions).sigmoid()).flatten().tolist()
            named = {
                image: self.schema.named(self.regions_of(image)) for image in {requests[row].image for row in rows}
            }
            chances = zip(rows, hint_chances(encoding), strict=True)
            hints = {row: described_hints(shown, named[requests[row].image]) for row, shown in chances}
            for row, question, score in zip(rows * samples, texts_of(questions, self.schema), realism, strict=True):
                asked[row].append(
                    {"question": question, "hints": hints[row], "scores": {"discriminator": round(score, 2)}}
                )
        return asked


class Answerer(_Trained):
    def __init__(self, path: Path) -> None:
        super().__init__(path, Vqa.kind)
        self.network = Ensemble(self.schema, **self.architecture)
        self._load(self.network, "answerer")

    def probabilities(self, records: Sequence[Record]) -> Iterator[tuple[list[int], Tensor]]:
        """Rows, with their [B, A] probabilities over `schema.answers`."""
        for batch in self._batches(records, pixels=bool(self.network.backbones())):
            with self._running():
                chances = self.network.probabilities(batch.prompt.images, batch.question)
            yield batch.rows.tolist(), chances.cpu()


def answer_one(run: Path, image: Path, question: str) -> tuple[str, float]:
    """The answer, and its probability in percent."""
    candidates = [run, run / "best.ckpt", run / "vqa" / "best.ckpt", run / "augment-vqa" / "best.ckpt"]
    if (checkpoint := next(filter(Path.is_file, candidates), None)) is None:
        raise VisqError(f"{run} holds no VQA model. Make one with `visq run vqa`.")
    if not image.is_file():
        raise VisqError(f"{image}: no such image.")
    if not tokenize(question):
        raise VisqError("The question has no words.")
    answerer = Answerer(checkpoint)
    ((_, (chances,)),) = answerer.probabilities([Record("", str(image), "", question=question)])
    return answerer.schema.answers[int(chances.argmax())], 100 * chances.max().item()
